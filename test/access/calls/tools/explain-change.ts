import fc from "fast-check";
import type { Calls } from "../calls.js";
import { point, secretColumn, sometimes } from "../words.js";

const visible = fc.constantFrom(undefined, ["orders.region", "customers.city"], ["customers.email"]);
const hidden = fc.oneof(
  fc.constant("plans.label"),
  secretColumn.map((name) => `customers.${name}`),
);
const known = fc.constantFrom("2026-03-05", "2026-03-07");

export default {
  arguments: fc.oneof(
    fc.record({ metric: fc.constant("revenue"), by: visible, compare_as_of: known }),
    fc.record({ metric: fc.constant("revenue"), by: visible, period: fc.constantFrom("2026-03", "2026-03-02") }),
    fc.record({
      metric: fc.constantFrom("revenue", "customer_count", "phones", "margin", "secret"),
      by: sometimes(hidden.map((name) => [name])),
      compare_as_of: point,
    }),
  ),
  count: 12,
} satisfies Calls;
