import fc from "fast-check";
import type { Calls } from "../calls.js";
import { customersQuery, ordersQuery } from "../queries.js";
import { point, readableTable, sometimes, table } from "../words.js";

export default {
  arguments: fc.oneof(
    fc.record({ table, max_rows: sometimes(fc.constant(2)) }),
    fc.record({ table, as_of: point, max_rows: fc.constant(7) }),
    fc.record({ table: readableTable, since: point, as_of: sometimes(point), max_rows: fc.constant(7) }),
    fc.record({ table: fc.constant("orders"), since: sometimes(point), sql: ordersQuery }),
    fc.record({ table: fc.constant("customers"), since: sometimes(point), sql: customersQuery }),
  ),
  count: 70,
} satisfies Calls;
