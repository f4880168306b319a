import { quoteText } from "../quote.js";
import { cast, unified } from "./casts.js";
import { arithmetic, comparable, compare, connected, truth } from "./operators.js";
import { refuse } from "./refusal.js";
import type { Functions } from "./signature.js";
import {
  condition,
  DOUBLE,
  decimal,
  INT,
  integerOf,
  isFloat,
  isInteger,
  isInterval,
  isNumber,
  LONG,
  listOf,
  NULL,
  nameOf,
  type Rules,
  STRING,
  type Term,
  textOf,
  typed,
  unless,
} from "./term.js";
import { TEXT_FUNCTIONS } from "./text-functions.js";
import { TIME_FUNCTIONS } from "./time-functions.js";

/** Each condition is followed by its value, and the last term is the value for no condition. */
function cases(rules: Rules, ...terms: Term[]): Term {
  const isCondition = (_: Term, index: number) => index % 2 === 0 && index < terms.length - 1;
  const { sqls, type } = unified(
    terms.filter((term, index) => !isCondition(term, index)),
    rules,
    "a CASE",
  );
  const whens = terms.filter(isCondition).map((when, index) => `WHEN ${truth(when, rules)} THEN ${sqls[index]}`);
  return { sql: `CASE ${whens.join(" ")} ELSE ${sqls.at(-1)} END`, type };
}

function coalesce(rules: Rules, ...terms: Term[]): Term {
  const { sqls, type } = unified(terms, rules, "coalesce()");
  return { sql: `coalesce(${sqls.join(", ")})`, type };
}

/** Trino gives NULL if any value is NULL, and NaN only if all are NaN. */
const extreme =
  (name: "greatest" | "least") =>
  (rules: Rules, ...terms: Term[]): Term => {
    const { sqls, type } = unified(terms, rules, `${name}()`);
    comparable(terms, rules);
    if (rules.isSpark) return typed(`${name}(${sqls.join(", ")})`, type);
    const value =
      name === "greatest" && isFloat(type)
        ? `-least(${sqls.map((sql) => `-${sql}`).join(", ")})`
        : `${name}(${sqls.join(", ")})`;
    return typed(`CASE WHEN ${sqls.map((sql) => `${sql} IS NOT NULL`).join(" AND ")} THEN ${value} END`, type);
  };

function round(rules: Rules, { sql, type }: Term, places?: Term): Term {
  const digits = places ? integerOf(places, "a number of digits") : 0;
  if (type.kind === "decimal") {
    const scale = rules.isSpark || !places ? Math.max(0, Math.min(type.scale, digits)) : type.scale;
    const whole = type.precision - type.scale + (rules.isSpark || places || type.scale ? 1 : 0);
    const precision = rules.isSpark && digits < 0 ? Math.max(whole, 1 - digits) : whole + scale;
    return typed(`round(CAST(${sql} AS DECIMAL(38,${type.scale})), ${digits})`, decimal(precision, scale));
  }
  if (isInteger(type)) return typed(`round(CAST(${sql} AS DECIMAL(38,0)), ${digits})`, type);
  if (type.kind === "float" || digits < 0 || digits > 15) refuse(`this round() of ${nameOf({ type })}`);
  if (!rules.isSpark || !digits) return typed(`round(${sql}, ${digits})`, type);
  // Spark rounds the digits that it would print.
  const rounded = cast(cast({ sql, type }, decimal(38, digits), rules), type, rules);
  return typed(`CASE WHEN abs(${sql}) < 1e16 THEN ${rounded.sql} ELSE ${sql} END`, type);
}

const whole =
  (name: string) =>
  ({ isSpark }: Rules, { sql, type }: Term): Term => {
    if (type.kind === "decimal")
      return typed(`${name}(${sql})`, decimal(type.precision - type.scale + Math.min(type.scale, 1), 0));
    return typed(isInteger(type) ? sql : `${name}(${sql})`, isSpark ? LONG : type);
  };

/** Outside its domain, Spark's logarithm is NULL. */
const logarithm =
  (name: string) =>
  ({ isSpark }: Rules, { sql }: Term): Term => {
    const outside = isSpark ? "NULL" : `CAST(CASE WHEN ${sql} = 0 THEN '-inf' ELSE 'nan' END AS DOUBLE)`;
    return typed(`CASE WHEN ${sql} <= 0 THEN ${outside} ELSE ${name}(${sql}) END`, DOUBLE);
  };

/** Past the end, only Trino's `element_at` is sure to give NULL. */
function element(rules: Rules, { sql, type }: Term, key: Term, isSubscript: boolean): Term {
  const mayMiss = !rules.isSpark && !isSubscript;
  if (type.kind === "map") {
    if (!isInteger(type.key.type) && type.key.type.kind !== "string") refuse("a map with such keys");
    const wanted = unified([typed("NULL", type.key.type), key], rules, "a map's key").sqls[1];
    const value = `map_extract_value(${sql}, ${wanted})`;
    const isMissing = `NOT map_contains(${sql}, ${wanted})`;
    return { sql: rules.isSpark || mayMiss ? value : unless(isMissing, "a missing key", value), type: type.value.type };
  }
  if (type.kind !== "list") return refuse(`an element of ${nameOf({ type })}`);
  const index = integerOf(key, "an index") + Number(rules.isSpark && isSubscript);
  if (index === 0 || (isSubscript && index < 0)) refuse("an index before an array's start");
  const value = `list_extract(${sql}, ${index})`;
  return {
    sql: mayMiss ? value : unless(`len(${sql}) < ${Math.abs(index)}`, "an index past an array's end", value),
    type: type.element.type,
  };
}

export function member({ sql, type }: Term, name: string): Term {
  const found =
    type.kind === "struct" ? type.fields.filter((field) => field.name.toLowerCase() === name.toLowerCase()) : [];
  const [field] = found;
  if (!field || found.length > 1) return refuse(`a member of ${nameOf({ type })} that is missing or unclear`, name);
  return { sql: `struct_extract(${sql}, ${quoteText(field.name)})`, type: field.type };
}

function isIn(rules: Rules, value: Term, ...list: Term[]): Term {
  const {
    sqls: [first, ...rest],
    mayBeNaN,
  } = comparable([value, ...list], rules);
  if (mayBeNaN && list.some(({ literal }) => literal === undefined)) refuse("IN over floating-point columns");
  // Spark's legacy mode would compare the value as text.
  const isText = ({ type, literal = "" }: Term) =>
    type.kind === "string" && !(value.type.kind === "date" && literal.length === 10);
  if (!rules.isAnsi && value.type.kind !== "string" && list.some(isText)) refuse(`IN of ${nameOf(value)} and text`);
  // Trino 476 can lose the NULL as it turns the list into a range.
  if (!rules.isSpark && list.includes(NULL)) refuse("NULL in the list of IN");
  return condition(`${first} IN (${rest.join(", ")})`);
}

const each = (names: string, entry: (name: string) => Functions[string]): Functions =>
  Object.fromEntries(names.split(",").map((name) => [name, entry(name)]));

/** Every operator and scalar function that is translated. */
export const SCALAR_FUNCTIONS: Functions = {
  ...each("+,-,*,/,%,DIV", (operator) => ["aa", (rules, a, b) => arithmetic(operator, a, b, rules)]),
  ...each("=,<>,<,<=,>,>=", (operator) => ["aa", (rules, a, b) => compare(operator, a, b, rules)]),
  ...each("AND,OR", (operator) => ["a+", (rules, ...terms) => connected(operator, terms, rules)]),
  NOT: ["a", (rules, a) => condition(`NOT ${truth(a, rules)}`)],
  DISTINCT: ["aa", (rules, a, b) => compare("IS DISTINCT FROM", a, b, rules)],
  SAME: ["aa", (rules, a, b) => compare("IS NOT DISTINCT FROM", a, b, rules)],
  IN: ["aa+", isIn],
  CASE: ["aaa+", cases],
  PLUS: ["n", (_, { sql, type }) => ({ sql, type })],
  NEGATE: [
    "a",
    (_, a) =>
      isNumber(a.type) || isInterval(a.type)
        ? { ...a, sql: `(- ${a.sql})`, literal: isNumber(a.type) ? undefined : a.literal }
        : refuse(`-${nameOf(a)}`),
  ],
  MEMBER: ["as", (_, struct, name) => member(struct, textOf(name, "a member"))],
  SUBSCRIPT: ["aa", (rules, from, key) => element(rules, from, key, true)],
  element_at: ["aa", (rules, from, key) => element(rules, from, key, false)],
  "spark:try_element_at": ["aa", (rules, from, key) => element({ ...rules, isSpark: false }, from, key, false)],
  isnull: ["a", (_, a) => condition(`${a.sql} IS NULL`)],
  "spark:isnotnull": ["a", (_, a) => condition(`${a.sql} IS NOT NULL`)],
  "spark:isnan": ["f", (_, a) => condition(`coalesce(isnan(${a.sql}), false)`)],
  "trino:is_nan": ["f", (_, a) => condition(`isnan(${a.sql})`)],
  if: ["aa?a", (rules, test, a, b = NULL) => cases(rules, test, a, b)],
  "coalesce spark:nvl spark:ifnull": ["a+", coalesce],
  "spark:nvl2": ["aaa", (rules, test, a, b) => cases(rules, condition(`${test.sql} IS NOT NULL`), a, b)],
  nullif: ["aa", (rules, a, b) => cases(rules, compare("=", a, b, rules), NULL, a)],
  greatest: ["a+", extreme("greatest")],
  least: ["a+", extreme("least")],
  abs: ["n", (_, a) => typed(`abs(${a.sql})`, a.type)],
  "sign spark:signum": [
    "n",
    ({ isSpark }, { sql, type }) => {
      const sign = isFloat(type) ? `CASE WHEN isnan(${sql}) THEN ${sql} ELSE sign(${sql}) END` : `sign(${sql})`;
      return typed(sign, isSpark ? DOUBLE : type.kind === "decimal" ? decimal(1, 0) : type);
    },
  ],
  round: ["n?i", round],
  floor: ["n", whole("floor")],
  "ceil ceiling": ["n", whole("ceil")],
  mod: ["nn", (rules, a, b) => arithmetic("%", a, b, rules)],
  "TRY_DIVIDE spark:try_divide": [
    "nn",
    (rules, a, b) => {
      const quotient = arithmetic("/", a, b, rules);
      return isFloat(quotient.type) && !rules.isSpark
        ? quotient
        : cases(rules, condition(`${b.sql} <> 0`), quotient, NULL);
    },
  ],
  sqrt: ["f", (_, { sql }) => typed(`CASE WHEN ${sql} < 0 THEN CAST('nan' AS DOUBLE) ELSE sqrt(${sql}) END`, DOUBLE)],
  "pow power": [
    "ff",
    (_, a, b) =>
      typed(unless(`NOT isfinite(${b.sql})`, "an exponent that is not finite", `pow(${a.sql}, ${b.sql})`), DOUBLE),
  ],
  exp: ["f", (_, a) => typed(`exp(${a.sql})`, DOUBLE)],
  ...each("ln,log10", (name) => ["f", logarithm(name)]),
  ...Object.fromEntries(
    Object.entries({ string: STRING, int: INT, bigint: LONG, double: DOUBLE }).map(([name, type]) => [
      `spark:${name}`,
      ["a", (rules: Rules, value: Term) => cast(value, type, rules)],
    ]),
  ),
  array: [
    "a+",
    (rules, ...items) => {
      const { sqls, type } = unified(items, rules, "an array");
      if (type.kind === "string" || type.kind === "int" || type.kind === "long") {
        return { sql: `list_value(${sqls.join(", ")})`, type: listOf(type) };
      }
      return refuse(`an array of ${nameOf({ type })}`);
    },
  ],
  "cardinality spark:size spark:array_size": [
    "a",
    ({ isSpark, isAnsi }, { sql, type }) => {
      if (type.kind !== "list" && type.kind !== "map") refuse(`the size of ${nameOf({ type })}`);
      const size = `${type.kind === "list" ? "len" : "cardinality"}(${sql})`;
      // Spark's legacy mode gives -1 for NULL.
      return typed(
        isSpark && !isAnsi ? unless(`${sql} IS NULL`, "the size of NULL", size) : size,
        isSpark ? INT : LONG,
      );
    },
  ],
  "spark:array_contains trino:contains": [
    "aa",
    (rules, { sql, type }, item) => {
      if (type.kind !== "list" || isFloat(type.element.type)) refuse(`a search in ${nameOf({ type })}`);
      const sought = comparable([typed("NULL", type.element.type), item], rules).sqls[1];
      const found = `list_contains(${sql}, ${sought})`;
      return condition(`${found} OR CASE WHEN list_count(${sql}) = len(${sql}) THEN ${found} END`);
    },
  ],
  ...TEXT_FUNCTIONS,
  ...TIME_FUNCTIONS,
};
