import { cast } from "./casts.js";
import { refuse } from "./refusal.js";
import {
  DATE,
  DOUBLE,
  isFloat,
  isInteger,
  isNumber,
  isTime,
  LONG,
  nameOf,
  type Rules,
  STRING,
  type Term,
} from "./term.js";
import type { Dialect } from "./tokens.js";

/** An argument that a signature allows to be left out must be declared optional. */
type Translate = (rules: Rules, ...args: Term[]) => Term;

/**
 * By names with spaces between, each of which may start with `spark:` or `trino:`. A signature has a letter for each
 * argument: `s`tring, `i`nteger, `n`umber, `f` for a number as a double, `d`ate, `t` for a date or a timestamp, `l` for that or a local time, or
 * `a`ny. Those after `?` may be left out, and `+` repeats the last.
 */
export type Functions = Readonly<Record<string, readonly [signature: string, translate: Translate]>>;

export function lookUp(functions: Functions, name: string, dialect: Dialect): Functions[string] | undefined {
  const isNamed = (names: string) => names.split(" ").some((each) => each === name || each === `${dialect}:${name}`);
  return Object.entries(functions).find(([names]) => isNamed(names))?.[1];
}

/** Makes only the implicit casts that the engine makes in every mode. */
export function fitted(name: string, signature: string, args: readonly Term[], rules: Rules): Term[] {
  const letters = signature.replace(/[?+]/g, "");
  const fewest = signature.replace(/\?.*|\+/, "").length;
  if (args.length < fewest || (args.length > letters.length && !signature.endsWith("+"))) {
    refuse(`${name.toLowerCase()}() with ${args.length} arguments`);
  }
  return args.map((term, index) => {
    const { type } = term;
    const letter = letters[index] ?? letters.at(-1);
    const isNull = type.kind === "unknown";
    const isSparkText = rules.isSpark && type.kind === "string";
    if (letter === "s" && (type.kind === "string" || isNull || (rules.isSpark && !isFloat(type))))
      return cast(term, STRING, rules);
    if (letter === "i" && (isInteger(type) || isNull)) return isNull ? cast(term, LONG, rules) : term;
    if (letter === "f" && (isNumber(type) || isNull)) return cast(term, DOUBLE, rules);
    if (letter === "d" && (isTime(type) || isNull || isSparkText)) return cast(term, DATE, rules);
    if (letter === "l" && (isTime(type) || type.kind === "zoned")) return term;
    if (letter === "a" || (letter === "n" && isNumber(type)) || (letter === "t" && isTime(type))) return term;
    return refuse(`${name.toLowerCase()}() of ${nameOf(term)}`);
  });
}
