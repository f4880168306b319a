import fc from "fast-check";
import type { Calls } from "../calls.js";
import { point, secretColumn, sometimes } from "../words.js";

const visible = fc.constantFrom("revenue", "customer_count");
const other = fc.constantFrom("phones", "revenues", "revenu", "margin", "secret", "planned_revenue", "revenue_share");
const field = fc.oneof(
  fc.constantFrom("orders.region", "customers.city", "customers.email", "customers.card", "time:month"),
  fc.constantFrom("plans.label", "reviews.label", "planned.label", "label", "noted.id", "customers.door"),
  secretColumn.map((name) => `customers.${name}`),
);

const metric = fc.oneof(visible, visible, visible, other);
const dataset = fc.constantFrom("customers", "customers", "orders", "plans", "reviews", "noted");
const per = fc.tuple(dataset, metric).map((names) => `per(${names})`);
const written = fc.oneof(
  fc.tuple(other, metric).map(([name, of]) => `${name} = ${of} * 2`),
  field.map((name) => `own = count(${name})`),
  field.map((name) => `own = max(${name}) FILTER (orders.total > 0)`),
  dataset.map((name) => `own = count(${name}.*)`),
  metric.map((name) => `own = sum(${name})`),
  per.map((call) => `own = avg(${call})`),
  metric.map((name) => `share(${name})`),
  fc.tuple(metric, field).map((names) => `own = share(${names})`),
);

const plain = fc.record({
  metrics: metric.map((name) => [name]),
  by: sometimes(field.map((name) => [name])),
  where: sometimes(sometimes(field.map((name) => `${name} IS NOT NULL`))),
  as_of: sometimes(sometimes(point)),
  compare_as_of: sometimes(sometimes(point)),
});
const composed = fc.record({
  metrics: fc.oneof(
    visible.map((name) => [name]),
    written.map((entry) => [entry]),
    fc.tuple(written, other),
  ),
  by: sometimes(fc.oneof(per, fc.constantFrom("orders.region", "time:week", "time:fiscal_year")).map((name) => [name])),
  where: sometimes(sometimes(per.map((call) => `${call} > 0`))),
  having: sometimes(sometimes(metric.map((name) => `rank() OVER (ORDER BY ${name} DESC) <= 2`))),
  totals: fc.boolean(),
});
const dated = fc.record({
  metrics: fc.constant(["revenue"]),
  by: sometimes(fc.constantFrom("orders.region", "time:month", "time:day_of_week", "time:term").map((name) => [name])),
  period: fc.constantFrom("2026", "2026-Q1", "2026-02", "FY2026", "Q2", "last term"),
  compare: sometimes(fc.constantFrom("1 month", "previous period", "1 term")),
  totals: fc.boolean(),
});

export default { arguments: fc.oneof(plain, plain, composed, composed, composed, dated), count: 120 } satisfies Calls;
