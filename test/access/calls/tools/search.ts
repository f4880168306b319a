import fc from "fast-check";
import type { Calls } from "../calls.js";
import { secretColumn, table, word } from "../words.js";

export default {
  arguments: fc.record({
    query: fc
      .array(fc.oneof(word, word, table, secretColumn), { minLength: 1, maxLength: 3 })
      .map((words) => words.join(" ")),
  }),
  count: 50,
} satisfies Calls;
