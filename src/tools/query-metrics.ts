import { z } from "zod";
import { asOf, maxRows, point, snapshots } from "./common-arguments.js";
import { footerLines, resultText } from "./output/text.js";
import { defineTool, READ_ONLY } from "./tool.js";

const names = z.array(z.string().trim().min(1).max(500)).max(50).optional();
const condition = z.string().max(20_000).optional();
const date = z.string().trim().max(100).optional();

export const queryMetrics = defineTool({
  name: "query-metrics",
  title: "Query metrics",
  description:
    "Compute defined metrics by name, with joins and time handled so that nothing is counted twice. Prefer it to " +
    "run-sql whenever list-metrics has what you need. With no metrics, it lists the values of the by fields.",
  input: z.object({
    metrics: names,
    by: names.describe("dataset.field, dataset.field:month, or time:month (hour, day, week, month, quarter, year)"),
    where: condition.describe("SQL over fields, e.g. orders.status = 'shipped'"),
    having: condition.describe("SQL over metrics"),
    from: date.describe("First date, YYYY-MM-DD"),
    to: date.describe("Last date, included"),
    order_by: names.describe("name [asc|desc]"),
    max_rows: maxRows,
    as_of: asOf,
    snapshots,
    compare_as_of: point.describe("Like as_of; adds each metric's _before and _change"),
    dry_run: z.boolean().optional(),
  }),
  annotations: READ_ONLY,
  async handle(args, { session, model, contracts, wiki }) {
    const { queryMetrics: query } = await import("../semantic/metrics/query-metrics.js");
    const request = {
      metrics: args.metrics ?? [],
      by: args.by ?? [],
      where: args.where?.trim() || undefined,
      having: args.having?.trim() || undefined,
      from: args.from || undefined,
      to: args.to || undefined,
      orderBy: args.order_by ?? [],
      maxRows: args.max_rows,
      asOf: args.as_of,
      snapshots: args.snapshots,
      compareAsOf: args.compare_as_of,
      dryRun: args.dry_run,
    };
    const result = await query(session, model, request, (...key) => contracts.duplicatesOf(...key));
    return wiki.withCautions(result);
  },
  text(result, { dry_run }) {
    const before = result.snapshots_before ? [`snapshots_before: ${result.snapshots_before.join(", ")}`] : [];
    return [resultText(result), ...footerLines([...before, ...(dry_run ? [`sql: ${result.sql}`] : [])])].join("\n");
  },
  rows: (result) => result.rows.length,
});
