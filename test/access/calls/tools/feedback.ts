import fc from "fast-check";
import type { Calls } from "../calls.js";
import { query } from "../queries.js";
import { sometimes, word } from "../words.js";

export default {
  arguments: fc.record({ kind: fc.constantFrom("correction", "missing"), text: word, sql: sometimes(query) }),
  count: 8,
  ignoresLake: true,
} satisfies Calls;
