import { joinName } from "../../table/names.js";
import { meaning, oneLine, sqlBlock } from "../output/text.js";
import type { TableDescription } from "./description.js";
import type { DescribedColumn, TableJoin } from "./model.js";

/** A description as text that also reads as Markdown. */
export function descriptionText(table: TableDescription): string {
  const facts = Object.entries({
    Table: table.name,
    Format: table.format,
    Description: table.description,
    "Also called": table.synonyms?.join(", "),
    Snapshot: table.snapshot,
    Updated: table.updated_at,
    Rows: table.row_count?.toString(),
    Key: table.key.join(", "),
    "Partitioned by": table.partitioning.join(", "),
    Contract: table.contract?.status,
    Owner: table.contract?.owner,
  }).flatMap(([label, value]) => (value ? [`${label}: ${value}`] : []));
  const lines = [
    ...facts,
    ...table.notes.map((note) => `Note: ${note}`),
    ...table.notices.map((notice) => `Notice: ${notice}`),
    ...list("Columns", table.columns.map(columnLine)),
    ...list(
      "Formula fields (not columns; in SQL, write the expression)",
      table.fields.map((field) => `${field.name} = ${field.expression}${meaning(field)}`),
    ),
    ...list("Joins", table.joins.map(joinLine)),
    ...list(
      "Metrics (use query-metrics)",
      table.metrics.map((metric) => `${metric.name}${meaning(metric)}`),
    ),
  ];
  const queries = table.verified_queries.map(
    ({ question, sql }) => `Verified query: ${oneLine(question)}\n${sqlBlock(sql)}`,
  );
  const pages = table.wiki.map(({ title, markdown }) => markdown ?? `Wiki page not shown: ${title}`);
  return [lines.map(oneLine).join("\n"), ...queries, ...pages].join("\n\n");
}

function list(heading: string, items: readonly string[]): string[] {
  return items.length ? [`${heading}:`, ...items.map((item) => `- ${item}`)] : [];
}

function columnLine(column: DescribedColumn): string {
  return `${joinName([column.name])} ${column.type}${column.mask ? ` (mask: ${column.mask})` : ""}${meaning(column)}`;
}

function joinLine({ table, on, cardinality, aliases = {}, description }: TableJoin): string {
  const names = Object.entries(aliases).map(([alias, source]) => `; ${alias} is ${source}`);
  return `${table} ON ${on} (${cardinality}${names.join("")})${meaning({ description })}`;
}
