import fc from "fast-check";
import type { Calls } from "../calls.js";
import { query } from "../queries.js";
import { point, sometimes, table } from "../words.js";

export default {
  arguments: fc.record({
    sql: query,
    as_of: sometimes(point),
    max_rows: sometimes(fc.constant(3)),
    dry_run: sometimes(fc.boolean()),
    snapshots: sometimes(sometimes(table.map((name) => [`${name}@12`]))),
  }),
  count: 160,
} satisfies Calls;
