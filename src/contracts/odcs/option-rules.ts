import {
  COMPARISON_WORDS,
  type ColumnPath,
  type Comparison,
  pathName,
  type Rule,
  type ValueTest,
} from "../contract.js";
import { withPattern } from "./pattern.js";
import type { Options } from "./schema.js";
import type { Spot } from "./spot.js";

const SIZES = [
  ["minLength", ">=", "characters"],
  ["maxLength", "<=", "characters"],
  ["minItems", ">=", "items"],
  ["maxItems", "<=", "items"],
  ["minProperties", ">=", "properties"],
  ["maxProperties", "<=", "properties"],
] as const;

const BOUNDS = [
  ["minimum", ">=", "exclusiveMinimum", ">"],
  ["maximum", "<=", "exclusiveMaximum", "<"],
] as const;

/** The rules in a property's `logicalTypeOptions`. */
export function optionRules(options: Options, column: ColumnPath, spot: Spot): Rule[] {
  const name = pathName(column);
  const rules: Rule[] = [];
  const add = (key: string, demand: string, test: ValueTest) =>
    rules.push({ label: `${name} must ${demand}`, check: { kind: "values", column, test }, place: spot.at(key).place });
  const { multipleOf, uniqueItems, pattern, format, defaultTimezone: timeZone, required = [] } = options;
  const addBound = (key: string, mustBe: Comparison, value: string | number) =>
    add(key, `be ${COMPARISON_WORDS[mustBe]} ${value}`, { kind: "bound", mustBe, value, format, timeZone });

  for (const [key, mustBe, things] of SIZES) {
    const value = options[key];
    if (value !== undefined)
      add(key, `have ${COMPARISON_WORDS[mustBe]} ${value} ${things}`, { kind: "size", mustBe, value });
  }
  for (const [key, loosely, exclusiveKey, strictly] of BOUNDS) {
    const [value, exclusive] = [options[key], options[exclusiveKey]];
    if (value !== undefined) addBound(key, exclusive === true ? strictly : loosely, value);
    if (exclusive !== undefined && typeof exclusive !== "boolean") addBound(exclusiveKey, strictly, exclusive);
  }

  if (multipleOf) add("multipleOf", `be a multiple of ${multipleOf}`, { kind: "multiple", of: multipleOf });
  if (uniqueItems) add("uniqueItems", "not repeat an item", { kind: "repeated-items" });
  if (pattern !== undefined) {
    const here = spot.at("pattern");
    const check = withPattern(pattern, { kind: "values", column, test: { kind: "invalid", pattern } }, here);
    rules.push({ label: `${name} must match ${pattern}`, check, place: here.place });
  }
  if (format !== undefined) {
    const check = { kind: "not-run", why: "formats are not checked" } as const;
    rules.push({ label: `${name} has the format ${format}`, check, place: spot.at("format").place });
  }
  for (const member of required) {
    rules.push({
      label: `${name}.${member} is required`,
      check: { kind: "values", column: [...column, member], test: { kind: "null" } },
      place: spot.at("required").place,
    });
  }
  return rules;
}
