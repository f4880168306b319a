import { z } from "zod";
import { table } from "../../arguments/common.js";
import { contractLines } from "../../contracts/health/contract-summary.js";
import type { TableHealth } from "../../contracts/health/table-health.js";
import { footerLines, oneLine } from "../output/text.js";
import { defineTool, READ_ONLY } from "../tool.js";
import type { HealthReport } from "./report.js";

export const checkHealth = defineTool({
  name: "check-health",
  title: "Check the health of tables",
  description:
    "Whether data can be trusted now: contract rules and owner, late loads, unusual volume or NULLs, schema changes, " +
    "and the metrics affected. Without table: every table, worst first.",
  input: z.object({ table: table.optional() }),
  annotations: READ_ONLY,
  handle: async ({ table }, context) => (await import("./report.js")).reportHealth(table, context),
  text: reportText,
});

function reportText({ tables, counts, notices }: HealthReport): string {
  const tally = Object.entries(counts).map(([status, count]) => `${count} ${status}`);
  const lines = tables.length ? tables.flatMap(tableLines) : ["No tables."];
  const several = Object.values(counts).reduce((sum, count) => sum + count, 0) > 1;
  return [...lines, ...footerLines([...(several ? [tally.join(", ")] : []), ...notices])].join("\n");
}

function tableLines({ name, status, error, loaded_at, contract, signals, downstream, notices }: TableHealth): string[] {
  const affected = Object.entries({
    metrics: downstream?.metrics.join(", "),
    "verified queries": downstream?.verified_queries.map((question) => `"${question}"`).join(", "),
    "wiki pages": downstream?.wiki.join(", "),
  }).flatMap(([kind, names]) => (names ? [`Downstream ${kind}: ${names}`] : []));
  const details = [
    ...(error ? [`Cannot be read: ${error}`] : []),
    ...notices,
    ...(contract ? contractLines(contract) : []),
    ...signals.map(({ kind, message }) => `Signal (${kind}): ${message}`),
    ...affected,
  ];
  const heading = `${name}: ${status}${loaded_at ? ` (last load ${loaded_at})` : ""}`;
  return [oneLine(heading), ...details.map((line) => `  ${oneLine(line)}`)];
}
