import fc from "fast-check";
import { CHART_TYPES } from "../../../../src/tools/chart/plot.js";
import type { Calls } from "../calls.js";
import { point, secretColumn, sometimes } from "../words.js";

const grouped = (table: string, ...columns: string[]) =>
  fc
    .oneof({ arbitrary: fc.constantFrom(...columns), weight: 6 }, secretColumn)
    .map((column) => `SELECT ${column} AS k, count(*) AS n FROM ${table} GROUP BY ALL ORDER BY ALL`);

// Replies are compared whole, so the pictures must agree to the byte.
export default {
  arguments: fc.record({
    sql: fc.oneof(
      grouped("orders", "tenant", "region", "placed_on", "total"),
      grouped("customers", "email", "phone", "address.street"),
    ),
    type: fc.oneof(fc.constant("bar"), fc.constantFrom(...CHART_TYPES)),
    x: fc.oneof({ arbitrary: fc.constant("k"), weight: 6 }, secretColumn),
    y: fc.constant("n"),
    color: sometimes(fc.constant("k")),
    stack: sometimes(sometimes(fc.constant(true))),
    as_of: sometimes(point),
  }),
  count: 16,
} satisfies Calls;
