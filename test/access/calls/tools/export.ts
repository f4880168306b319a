import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import fc from "fast-check";
import type { Calls } from "../calls.js";
import { query } from "../queries.js";
import { point, sometimes } from "../words.js";

export default {
  arguments: fc.record({
    sql: query,
    format: fc.constantFrom("arrow", "parquet", "csv", "xlsx"),
    as_of: sometimes(sometimes(point)),
    since: sometimes(sometimes(point)),
  }),
  count: 90,
  /** The file's every byte stands in for its random name. */
  steady(json) {
    const { path, expires_at } = JSON.parse(json).structuredContent ?? {};
    if (!path) return json;
    const content = createHash("sha256").update(readFileSync(path)).digest("hex");
    return json.replaceAll(JSON.stringify(path).slice(1, -1), content).replaceAll(expires_at, "later");
  },
} satisfies Calls;
