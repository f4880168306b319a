import { metricArguments, requestOf } from "../semantic/metrics/arguments.js";
import { csvRow, footerLines, resultText } from "./output/text.js";
import { defineTool, READ_ONLY } from "./tool.js";

export const queryMetrics = defineTool({
  name: "query-metrics",
  title: "Query metrics",
  description:
    "Compute defined metrics by name, with joins and time handled so that nothing is counted twice. Prefer it to " +
    "run-sql whenever list-metrics has what you need. With no metrics, it lists the values of the by fields.",
  input: metricArguments,
  annotations: READ_ONLY,
  app: true,
  async handle(args, { session, model, contracts, wiki }) {
    const { queryMetrics: query } = await import("../semantic/metrics/query-metrics.js");
    const result = await query(session, model, requestOf(args), (...key) => contracts.duplicatesOf(...key));
    return wiki.withCautions(result);
  },
  text(result, { dry_run }) {
    const before = result.snapshots_before ? [`snapshots_before: ${result.snapshots_before.join(", ")}`] : [];
    const totals = result.totals ? [`totals: ${csvRow(result.totals)}`] : [];
    return [
      resultText(result),
      ...footerLines([...totals, ...before, ...(dry_run ? [`sql: ${result.sql}`] : [])]),
    ].join("\n");
  },
  rows: (result) => result.rows.length,
});
