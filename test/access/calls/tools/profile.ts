import fc from "fast-check";
import type { Calls } from "../calls.js";
import { point, secretColumn, sometimes, table } from "../words.js";

const column = fc.oneof(secretColumn, fc.constantFrom("id", "code", "email", "phone", "address", "card"));

export default {
  arguments: fc.record({
    table,
    columns: sometimes(column.map((name) => [name])),
    like: sometimes(fc.constantFrom("secret", "globex", "osloo", "1")),
    as_of: sometimes(point),
  }),
  count: 40,
} satisfies Calls;
