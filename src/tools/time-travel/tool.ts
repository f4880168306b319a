import { z } from "zod";
import { asOf, cursor, maxRows, point, sql, table } from "../../arguments/common.js";
import { csvText, footerLines, pageFacts, resultText } from "../output/text.js";
import { defineTool, READ_ONLY } from "../tool.js";
import type { HistoryPage } from "./time-travel.js";

export const timeTravel = defineTool({
  name: "time-travel",
  title: "Travel in time",
  description:
    "With only table: its snapshots, tags and schema changes, newest first. With as_of: its rows then. With since: " +
    "the net changed rows from there to as_of (default: now), where _change is insert or delete and an update is " +
    "one of each.",
  input: z.object({
    table,
    as_of: asOf,
    since: point.describe("An earlier point, written like as_of"),
    sql: sql.optional().describe("A query over those rows, under the table's name"),
    max_rows: maxRows,
    cursor,
  }),
  annotations: READ_ONLY,
  async handle({ as_of, max_rows, ...rest }, { session, contracts, wiki, limits }) {
    const { travel } = await import("./time-travel.js");
    const page = await travel(session, contracts, { ...rest, asOf: as_of, maxRows: max_rows }, limits);
    return "history" in page ? page : wiki.withCautions(page);
  },
  text: (page) => ("history" in page ? historyText(page) : resultText(page)),
  rows: (page) => ("history" in page ? undefined : page.rows.length),
});

function historyText(page: HistoryPage): string {
  const header = ["snapshot", "committed_at", "operation", "refs", "parent", "in_main", "schema_changes", "summary"];
  const rows = page.history.map((entry) => [
    entry.snapshot,
    entry.committed_at,
    entry.operation,
    entry.refs.join(" ") || null,
    entry.parent ?? null,
    entry.in_main,
    entry.schema_changes?.join("; ") || null,
    Object.entries(entry.summary ?? {})
      .map(([name, count]) => `${name}=${count}`)
      .join(" ") || null,
  ]);
  return [csvText(header, rows), ...footerLines(pageFacts(page))].join("\n");
}
