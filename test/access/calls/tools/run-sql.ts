import fc from "fast-check";
import type { Calls } from "../calls.js";
import { query } from "../queries.js";
import { point, sometimes, table } from "../words.js";
import queryMetrics from "./query-metrics.js";

const overMetrics = queryMetrics.arguments.map(
  (args) => `FROM metrics('${JSON.stringify(args).replaceAll("'", "''")}') ORDER BY ALL`,
);

export default {
  arguments: fc.record({
    sql: fc.oneof({ arbitrary: query, weight: 7 }, overMetrics),
    as_of: sometimes(point),
    max_rows: sometimes(fc.constant(3)),
    dry_run: sometimes(fc.boolean()),
    snapshots: sometimes(sometimes(table.map((name) => [`${name}@12`]))),
  }),
  count: 160,
} satisfies Calls;
