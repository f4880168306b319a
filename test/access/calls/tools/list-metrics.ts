import fc from "fast-check";
import type { Calls } from "../calls.js";
import { word } from "../words.js";

export default {
  arguments: fc.record({ pattern: word }),
  count: 25,
} satisfies Calls;
