import { z } from "zod";
import { describeTable, type TableDescription } from "../analysis/table-description.js";
import { joinName } from "../config/names.js";
import type { ColumnFacts } from "../query/session.js";
import { asOf, table } from "./common-arguments.js";
import { oneLine } from "./result-text.js";
import { defineTool, READ_ONLY } from "./tool.js";

export const describe = defineTool({
  name: "describe",
  title: "Describe a table",
  description:
    "All that is needed to query a table correctly: its columns and their meaning, partitioning, freshness, " +
    "wiki pages and cautions.",
  input: z.object({ table, as_of: asOf }),
  annotations: READ_ONLY,
  handle: ({ table, as_of }, { session, wiki, limits }) =>
    describeTable(session, wiki, { table, asOf: as_of }, limits.maxResultBytes),
  text: descriptionText,
});

function descriptionText(table: TableDescription): string {
  const facts = Object.entries({
    Table: table.name,
    Description: table.description,
    Snapshot: table.snapshot,
    Updated: table.updated_at,
    Rows: table.row_count?.toString(),
    Key: table.key.join(", "),
    "Partitioned by": table.partitioning.join(", "),
  }).flatMap(([label, value]) => (value ? [`${label}: ${value}`] : []));
  const notices = table.notices.map((notice) => `Notice: ${notice}`);
  const schema = [...facts, ...notices, "Columns:", ...table.columns.map(columnLine)].map(oneLine).join("\n");
  const pages = table.wiki.map(({ title, markdown }) => markdown ?? `Wiki page not shown: ${title}`);
  return [schema, ...pages].join("\n\n");
}

function columnLine({ name, type, mask, description }: ColumnFacts): string {
  return `- ${joinName([name])} ${type}${mask ? ` (mask: ${mask})` : ""}${description ? `: ${description}` : ""}`;
}
