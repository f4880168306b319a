import { z } from "zod";
import { asOf, maxRows, point, snapshots } from "../../arguments/common.js";

const names = z.array(z.string().trim().min(1).max(500)).max(50).optional();
const condition = z.string().max(20_000).optional();
const date = z.string().trim().max(100).optional();

/** What `query-metrics` takes, and so also `metrics('…')` in SQL. */
export const metricArguments = z.object({
  metrics: z
    .array(z.string().trim().min(1).max(5000))
    .max(50)
    .optional()
    .describe("Names, or your own: part = share(revenue, customers.region), typical = avg(per(customers, revenue))"),
  by: names.describe(
    "dataset.field, dataset.field:month, or time:month (hour, day, week, month, quarter, year, fiscal_quarter, fiscal_year, day_of_week, day_of_month, month_of_year)",
  ),
  where: condition.describe("SQL over fields, e.g. orders.status = 'shipped' or per(customers, revenue) > 100"),
  having: condition.describe("SQL over metrics, e.g. rank() OVER (PARTITION BY a.b ORDER BY revenue DESC) <= 3"),
  from: date.describe("First date, YYYY-MM-DD"),
  to: date.describe("Last date, included"),
  period: date.describe("In place of from and to: 2026-Q2, 2026-05, FY2026, last 7 days, last month, year to date"),
  compare: date.describe("1 year, 4 weeks or previous period; adds each metric's _before and _change"),
  totals: z.boolean().optional(),
  order_by: names.describe("name [asc|desc]"),
  max_rows: maxRows,
  as_of: asOf,
  snapshots,
  compare_as_of: point.describe("Like compare, against an earlier as_of"),
  dry_run: z.boolean().optional(),
});

export function requestOf(args: z.output<typeof metricArguments>) {
  return {
    metrics: args.metrics ?? [],
    by: args.by ?? [],
    where: args.where?.trim() || undefined,
    having: args.having?.trim() || undefined,
    from: args.from || undefined,
    to: args.to || undefined,
    period: args.period || undefined,
    compare: args.compare || undefined,
    totals: args.totals,
    orderBy: args.order_by ?? [],
    maxRows: args.max_rows,
    asOf: args.as_of,
    snapshots: args.snapshots,
    compareAsOf: args.compare_as_of,
    dryRun: args.dry_run,
  };
}
