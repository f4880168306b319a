import fc from "fast-check";
import type { Calls } from "../calls.js";
import { secretColumn, table, word } from "../words.js";

export default {
  arguments: fc.record({
    id: fc.oneof(
      table.map((name) => `table:${name}`),
      table.map((name) => `lakehouse://table/${name}`),
      fc.oneof(secretColumn, fc.constantFrom("city", "email", "door")).map((name) => `column:crm.customers.${name}`),
      word.map((name) => `wiki:${name}`),
      word.map((name) => `metric:${name}`),
    ),
  }),
  count: 70,
} satisfies Calls;
