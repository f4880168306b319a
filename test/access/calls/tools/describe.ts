import fc from "fast-check";
import type { Calls } from "../calls.js";
import { point, sometimes, table } from "../words.js";

export default {
  arguments: fc.record({ table, as_of: sometimes(point) }),
  count: 40,
} satisfies Calls;
