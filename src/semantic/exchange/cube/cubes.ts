import { named } from "../../model/model.js";
import { Dependencies, type ImportContext, LeftOut, type Warnings } from "../conversion.js";
import type { YamlItem } from "../documents.js";
import { DatasetDraft, type Documentation, documentationOf } from "../draft.js";
import { sourceOf } from "../imported-sql.js";
import {
  type CubeDimension,
  type CubeHead,
  type CubeJoin,
  type CubeMeasure,
  cubeSchema,
  dimensionSchema,
  joinSchema,
  measureSchema,
  segmentSchema,
} from "./schema.js";

export type Member = CubeDimension | CubeMeasure;

/** A cube with all that it inherits. */
export interface Cube extends CubeHead {
  /** Segments too, which are boolean dimensions. */
  readonly dimensions: readonly CubeDimension[];
  readonly measures: readonly CubeMeasure[];
  readonly joins: readonly CubeJoin[];
  readonly policies: readonly YamlItem[];
  readonly draft: DatasetDraft;
}

export async function readCubes(documents: readonly YamlItem[], context: ImportContext): Promise<Cube[]> {
  const { warnings } = context;
  const heads = warnings.distinct(
    "cube",
    documents
      .flatMap((document) => document.list("cubes"))
      .flatMap((item) => item.read("cube", cubeSchema, warnings).map((head) => ({ ...head, item }))),
  );
  const built: Dependencies<(typeof heads)[number], Cube> = new Dependencies(
    "cube",
    warnings,
    async ({ item, ...own }) => {
      const parent = own.extends ? await built.require(own.extends, named(heads, own.extends)) : undefined;
      const { sql, sql_table } = own.sql || own.sql_table ? own : (parent ?? own);
      const head = { ...own, sql, sql_table, public: own.public ?? own.shown ?? parent?.public };
      const kept = <T extends { name: string }>(inherited: readonly T[] = [], ...keys: string[]) =>
        inherited.filter(({ name }) => !keys.some((key) => named(item.list(key), name))).map((each) => ({ ...each }));
      const cube = {
        ...head,
        draft: new DatasetDraft(head.name, await cubeSource(head, context), cubeDocumentation(head)),
        dimensions: warnings.distinct<CubeDimension>("dimension", [
          ...kept(parent?.dimensions, "dimensions", "segments"),
          ...item.list("dimensions").flatMap((each) => each.read("dimension", dimensionSchema, warnings)),
          ...item.list("segments").flatMap((each) => each.read("segment", segmentSchema, warnings)),
        ]),
        measures: warnings.distinct("measure", [
          ...kept(parent?.measures, "measures"),
          ...item.list("measures").flatMap((each) => each.read("measure", measureSchema, warnings)),
        ]),
        policies: [...(parent?.policies ?? []), ...accessPoliciesOf(item)],
        joins: [
          ...kept(parent?.joins, "joins"),
          ...item.list("joins").flatMap((each) => each.read("join", joinSchema, warnings)),
        ],
      };
      listExtras(cube, warnings);
      return cube;
    },
  );
  const cubes: Cube[] = [];
  for (const head of heads) {
    const cube = await built.get(head);
    if (cube) cubes.push(cube);
  }
  return cubes;
}

export function cubeDocumentation({
  name,
  title,
  description,
  meta,
}: CubeHead | CubeDimension | CubeMeasure): Documentation {
  return documentationOf(name, title, description, typeof meta?.ai_context === "string" ? meta.ai_context : undefined);
}

function listExtras(cube: Cube, warnings: Warnings): void {
  if (cube.hierarchies) warnings.leftOut("hierarchies of", cube, "Their levels are fields.");
  if (cube.pre_aggregations) warnings.leftOut("pre-aggregations of", cube, "Queries read the table itself.");
  for (const { name, place, granularities } of cube.dimensions) {
    const entry = { name: `${cube.name}.${name}`, place };
    if (granularities) warnings.leftOut("custom granularities of", entry, "The grains are hour to year.");
  }
}

export const accessPoliciesOf = (item: YamlItem): YamlItem[] => [
  ...item.list("access_policy"),
  ...item.list("accessPolicy"),
];

function cubeSource({ sql, sql_table }: CubeHead, context: ImportContext): Promise<string> {
  const written = (sql_table ?? sql)?.trim();
  if (!written) throw new LeftOut("It needs sql_table or sql.");
  const [reference] = /\{\s*[A-Za-z_][\w.]*\s*[}(]/.exec(written) ?? [];
  if (reference) throw new LeftOut(`Its SQL holds ${reference}…, which only Cube can fill in.`);
  return sourceOf(written, context);
}
