import { z } from "zod";
import { asOf, maxRows, snapshots, sql } from "../../arguments/common.js";
import { resultText } from "../output/text.js";
import { defineTool, READ_ONLY } from "../tool.js";

export const runSql = defineTool({
  name: "run-sql",
  title: "Run SQL",
  description:
    "Run one read-only query in DuckDB's dialect. Call describe on its tables first: the wiki defines business terms " +
    "and known traps. Results are capped, so aggregate in SQL, and filter on partition columns. To read one table " +
    "at its own point: FROM t AT (VERSION => 'tag') or AT (TIMESTAMP => '2026-03-01 12:00').",
  input: z.object({
    sql,
    max_rows: maxRows,
    as_of: asOf,
    snapshots,
    dry_run: z.boolean().optional().describe("Give only the columns and the scan's cost"),
  }),
  annotations: READ_ONLY,
  app: true,
  async handle({ sql, max_rows, as_of, snapshots, dry_run }, context) {
    const { queryWithFanOutCheck } = await import("./fan-out/check.js");
    const request = { sql, maxRows: max_rows, asOf: as_of, snapshots, dryRun: dry_run };
    return context.wiki.withCautions(await queryWithFanOutCheck(context, request, context.limits.maxResultBytes));
  },
  text: resultText,
  rows: (result) => result.rows.length,
});
