import { sqlName } from "../../metrics/sql-text.js";
import { hasAggregate } from "../../metrics/template.js";
import { GRAINS, named, sameName } from "../../model/model.js";
import { type ImportContext, LeftOut } from "../conversion.js";
import { DatasetDraft, documentationOf } from "../draft.js";
import { onlyColumn, parseExpression } from "../imported-sql.js";
import type { DbtDimension, DbtEntity, DbtModel } from "./schema.js";

/** dbt's grains under an hour, which cannot be asked for here. */
export const SHORT_GRAINS: readonly string[] = ["millisecond", "second", "minute"];
export const DBT_GRAINS: readonly string[] = [...SHORT_GRAINS, ...GRAINS];

/** A semantic model, and what became of it. */
export interface DbtDataset {
  readonly name: string;
  readonly model: DbtModel;
  readonly draft: DatasetDraft;
  /** Those that were carried over. Each is the field of its name. */
  readonly dimensions: readonly DbtDimension[];
  /** `key` is for joins, which name columns first; `field` is for expressions. */
  readonly entities: readonly (DbtEntity & { readonly key: string; readonly field: string })[];
}

export async function datasetOf(
  model: DbtModel,
  table: string,
  { parser, warnings }: ImportContext,
): Promise<DbtDataset> {
  const { name, place } = model;
  const draft = new DatasetDraft(name, table, documentationOf(name, model.label, model.description));
  const parse = (what: string, part: DbtDimension | DbtEntity) =>
    warnings.attempt(what, { name: `${name}.${part.name}`, place }, async () => {
      const sql = part.expr?.trim() ?? sqlName(part.name);
      const template = await parseExpression(sql, parser);
      if (hasAggregate(template)) throw new LeftOut("It holds an aggregate.");
      return { sql, column: onlyColumn(template) };
    });

  const dimensions: DbtDimension[] = [];
  for (const dimension of warnings.distinct(
    "dimension",
    model.dimensions.map((each) => ({ ...each, place })),
  )) {
    const parsed = await parse("dimension", dimension);
    if (!parsed) continue;
    dimensions.push(dimension);
    // MetricFlow cuts a time to its declared grain wherever it is used.
    const declared = declaredGrain(dimension);
    const grain = GRAINS.find((each) => each === declared);
    const exact = sameName(parsed.column ?? "", dimension.name) ? undefined : parsed.sql;
    const expression = declared && SHORT_GRAINS.includes(declared) ? `date_trunc('${declared}', ${parsed.sql})` : exact;
    draft.fields.push({
      name: dimension.name,
      expression,
      grain,
      ...documentationOf(dimension.name, dimension.label, dimension.description),
    });
  }
  const entities: DbtDataset["entities"][number][] = [];
  for (const entity of model.entities) {
    const parsed = await parse("entity", entity);
    if (!parsed) continue;
    const key = parsed.column ?? draft.formula(`${entity.name}_key`, parsed.sql);
    entities.push({ ...entity, key, field: parsed.column ? draft.column(key) : key });
  }
  const dataset = { name, model, draft, dimensions, entities };
  draft.time = named(dimensions, model.defaults?.agg_time_dimension ?? "")?.name;

  // A partitioned table may hold each entity once in every partition.
  const partitions = dimensions.filter((each) => each.is_partition).map((each) => keyOf(dataset, each));
  for (const { type, key } of entities) {
    if (type === "primary" && !draft.primaryKey.length) draft.primaryKey = [key, ...partitions];
    else if (type === "primary" || type === "unique") draft.uniqueKeys.push([key, ...partitions]);
  }
  return dataset;
}

export const declaredGrain = ({ type, type_params }: DbtDimension): string | undefined =>
  type === "time" ? (type_params?.time_granularity ?? "day") : undefined;

/** In a key a column wins over a field of the same name, so a dimension that is a formula needs a second name. */
export function keyOf({ draft }: DbtDataset, { name }: DbtDimension): string {
  const field = named(draft.fields, name);
  return (field?.expression ?? field?.grain) ? draft.formula(`${name}_key`, draft.path(name)) : name;
}
