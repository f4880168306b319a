import type { z } from "zod";
import { sqlName } from "../../metrics/sql-text.js";
import { hasAggregate } from "../../metrics/template.js";
import { named } from "../../model/model.js";
import { type ImportContext, LeftOut, type Warnings } from "../conversion.js";
import type { YamlItem } from "../documents.js";
import type { FieldDraft } from "../draft.js";
import { parseExpression, sourceOf, tableName } from "../imported-sql.js";
import {
  attributeSchema,
  connectionSchema,
  datasetSchema,
  relationshipSchema,
  type SmlAttribute,
  type SmlDataset,
  type SmlRelationship,
} from "./schema.js";

/** The files of an SML repository, each of which holds one object. */
export interface Repository {
  objects(type: string): YamlItem[];
  readonly datasets: readonly Dataset[];
  readonly dimensions: readonly Dimension[];
}

export interface Dataset extends SmlDataset {
  readonly source: string;
  readonly calculated: readonly FieldDraft[];
}

export interface Dimension {
  readonly name: string;
  readonly place: string;
  readonly item: YamlItem;
  readonly isDegenerate: boolean;
  readonly levels: readonly SmlAttribute[];
  /** The levels, their secondary attributes and their aliases. */
  readonly attributes: readonly SmlAttribute[];
  /** The names of each one's levels, from the top. */
  readonly hierarchies: readonly (readonly string[])[];
  readonly relationships: readonly SmlRelationship[];
}

/** SML's names hold spaces and signs, which would need quotes in every request. */
export const identifier = (name: string): string =>
  name
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, "_")
    .replace(/^_|_$/g, "") || "unnamed";

export const readAll = <T extends object>(
  what: string,
  items: readonly YamlItem[],
  schema: z.ZodType<T>,
  warnings: Warnings,
) => items.flatMap((item) => item.read(what, schema, warnings).map((each) => ({ ...each, name: item.name })));

export const levelsOf = (dimension: YamlItem): YamlItem[] =>
  dimension.list("hierarchies").flatMap((hierarchy) => hierarchy.list("levels"));

export const isSecurity = (relationship: YamlItem): boolean =>
  relationship.at("to").at("row_security").value !== undefined;

export const relationshipsOf = (item: YamlItem, warnings: Warnings): SmlRelationship[] =>
  readAll(
    "relationship",
    item.list("relationships").filter((each) => !isSecurity(each)),
    relationshipSchema,
    warnings,
  );

export async function readRepository(documents: readonly YamlItem[], context: ImportContext): Promise<Repository> {
  const { warnings } = context;
  const objects = (type: string) => documents.filter((document) => document.at("object_type").value === type);
  const connections = warnings.distinct(
    "connection",
    readAll("connection", objects("connection"), connectionSchema, warnings),
  );
  const datasets: Dataset[] = [];
  for (const dataset of warnings.distinct("dataset", readAll("dataset", objects("dataset"), datasetSchema, warnings))) {
    await warnings.attempt("dataset", dataset, async () => {
      const connection = named(connections, dataset.connection_id);
      const query = sqlOf(dataset, context);
      if (!query && !dataset.table) throw new LeftOut("It needs table or sql.");
      if (!query && !connection && !context.namespace)
        throw new LeftOut(`Its connection ${dataset.connection_id} is left out or not defined. Give --namespace.`);
      const path = [connection?.database, connection?.schema, dataset.table].flatMap((part) => part ?? []);
      const source = query ? await sourceOf(query.trim(), context) : tableName(path, context);
      datasets.push({ ...dataset, source, calculated: await calculatedColumns(dataset, context) });
    });
  }
  const dimensions = warnings.distinct("dimension", objects("dimension")).map((item): Dimension => {
    const levels = readAll("level", item.list("level_attributes"), attributeSchema, warnings);
    const others = levelsOf(item).flatMap((level) => [...level.list("secondary_attributes"), ...level.list("aliases")]);
    return {
      name: item.name,
      place: item.place,
      item,
      isDegenerate: item.at("is_degenerate").value === true || levels.some((level) => level.shared_degenerate_columns),
      levels,
      attributes: [...levels, ...readAll("attribute", others, attributeSchema, warnings)],
      hierarchies: item.list("hierarchies").map((hierarchy) => hierarchy.list("levels").map(({ name }) => name)),
      relationships: relationshipsOf(item, warnings),
    };
  });
  return { objects, datasets, dimensions };
}

/** The SQL for the warehouse that `--dialect` names, where it has some of its own. */
const sqlOf = (
  { sql, dialects }: Pick<SmlDataset, "sql" | "dialects">,
  { dialect }: ImportContext,
): string | undefined => dialects.find((each) => dialect && each.dialect.toLowerCase().startsWith(dialect))?.sql ?? sql;

async function calculatedColumns(
  { name: owner, place, columns }: SmlDataset,
  context: ImportContext,
): Promise<FieldDraft[]> {
  const fields: FieldDraft[] = [];
  for (const column of columns.filter((each) => each.sql || each.parent_column)) {
    await context.warnings.attempt("column", { name: `${owner}.${column.name}`, place }, async () => {
      const expression = sqlOf(column, context)?.trim();
      if (!expression) throw new LeftOut("It is taken from a map of delimited text.");
      if (hasAggregate(await parseExpression(expression, context.parser))) throw new LeftOut("It holds an aggregate.");
      fields.push({ name: column.name, expression });
    });
  }
  return fields;
}

/** The SQL for a column of a dataset, over its table's columns. */
export function columnSql({ name: owner, columns, calculated }: Dataset, name: string): string {
  const column = named(columns, name);
  const formula = named(calculated, name)?.expression;
  if (!formula && (column?.sql || column?.parent_column)) throw new LeftOut(`Its column ${owner}.${name} is left out.`);
  return formula ?? sqlName(name);
}
