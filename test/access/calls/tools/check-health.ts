import fc from "fast-check";
import type { Calls } from "../calls.js";
import { table } from "../words.js";

export default {
  arguments: fc.record({ table: fc.option(table, { nil: undefined, freq: 4 }) }),
  count: 25,
} satisfies Calls;
