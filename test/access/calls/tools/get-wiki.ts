import fc from "fast-check";
import type { Calls } from "../calls.js";
import { table, word } from "../words.js";

export default {
  arguments: fc.record({ topic: fc.oneof(fc.constant(undefined), word, word, table) }),
  count: 50,
} satisfies Calls;
