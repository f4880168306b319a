import type { Check } from "../contract.js";

const SPELLED_OTHERWISE = /\\u([0-9a-fA-F]{4})|\\u\{([0-9a-fA-F]+)\}|\\.|\(\?<\w+>/g;
const REFUSAL =
  /invalid (perl operator|escape sequence|character class|repetition size|named capture)|bad repetition|pattern too large|missing [\])]/;

/** The engine's patterns are RE2's, which spells code points, named groups and the end of the text differently. */
export function inRe2(pattern: string): string {
  return pattern.replace(SPELLED_OTHERWISE, (whole, short, long) => {
    if (short ?? long) return `\\x{${short ?? long}}`;
    return whole === "\\Z" ? "\\z" : whole.startsWith("(") ? "(" : whole;
  });
}

/** Whether the error is about the rule's pattern, such as a count above 1,000, and so says nothing about the data. */
export function refusesPattern(check: Check, error: string): boolean {
  return check.kind === "values" && check.test.kind === "invalid" && REFUSAL.test(error);
}
