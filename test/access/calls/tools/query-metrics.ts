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

export default {
  arguments: fc.record({
    metrics: fc.oneof(visible, visible, visible, other).map((name) => [name]),
    by: sometimes(field.map((name) => [name])),
    where: sometimes(sometimes(field.map((name) => `${name} IS NOT NULL`))),
    as_of: sometimes(sometimes(point)),
    compare_as_of: sometimes(sometimes(point)),
  }),
  count: 80,
} satisfies Calls;
