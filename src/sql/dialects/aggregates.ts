import { cast, unified } from "./casts.js";
import { comparable, quotient, truth, unscaled } from "./operators.js";
import { refuse } from "./refusal.js";
import type { Functions } from "./signature.js";
import {
  BOOLEAN,
  DOUBLE,
  decimal,
  INT,
  integerOf,
  isInteger,
  LONG,
  NULL,
  type Rules,
  type Term,
  text,
  textOf,
  typed,
} from "./term.js";

/** Calls one of DuckDB's aggregates with the DISTINCT, ORDER BY, FILTER and OVER of the call that is being translated. */
export type Apply = (name: string, args: string) => string;

function sum(apply: Apply, { isSpark }: Rules, { sql, type }: Term): Term {
  if (type.kind === "decimal") return typed(apply("sum", sql), decimal(isSpark ? type.precision + 10 : 38, type.scale));
  return typed(apply("sum", sql), isInteger(type) ? LONG : isSpark ? DOUBLE : type);
}

function average(apply: Apply, rules: Rules, value: Term): Term {
  const { sql, type } = value;
  const count = typed(apply("count", sql), LONG);
  const mean = (values: string) => `CAST(${apply("sum", values)} AS DOUBLE) / nullif(${count.sql}, 0)`;
  if (type.kind !== "decimal") return typed(mean(sql), type.kind === "float" && !rules.isSpark ? type : DOUBLE);
  const result = rules.isSpark ? decimal(type.precision + 4, Math.min(38, type.scale + 4)) : type;
  // Spark's optimizer averages short decimals as doubles, which shows where the exact mean ends in a 5.
  if (rules.isSpark && result.precision <= 15) {
    return cast(typed(`${mean(unscaled(value))} / 1e${type.scale}`, DOUBLE), result, rules);
  }
  return quotient(typed(apply("sum", sql), decimal(38, type.scale)), count, result);
}

/** To Trino's `max`, NaN is the smallest value. */
function extreme(apply: Apply, name: string, rules: Rules, value: Term): Term {
  const { mayBeNaN } = comparable([value], rules);
  return typed(mayBeNaN && name === "max" ? `- ${apply("min", `- ${value.sql}`)}` : apply(name, value.sql), value.type);
}

const each = (names: string, entry: (name: string) => Functions[string]): Functions =>
  Object.fromEntries(names.split(" ").map((name) => [name, entry(name)]));

export const aggregates = (apply: Apply, isOrdered: boolean): Functions => ({
  count: [
    "?a+",
    (_, ...values) => {
      const sqls = values.map(({ sql }) => sql);
      const whole = `CASE WHEN ${sqls.map((sql) => `${sql} IS NOT NULL`).join(" AND ")} THEN row(${sqls.join(", ")}) END`;
      return typed(apply("count", sqls.length > 1 ? whole : (sqls[0] ?? "*")), LONG);
    },
  ],
  count_if: ["a", (rules, test) => typed(apply("count", `CASE WHEN ${truth(test, rules)} THEN 1 END`), LONG)],
  sum: ["n", (rules, value) => sum(apply, rules, value)],
  "avg spark:mean": ["n", (rules, value) => average(apply, rules, value)],
  ...each("min max", (name) => ["a", (rules, value) => extreme(apply, name, rules, value)]),
  ...each("min_by max_by", (name) => [
    "aa",
    (rules, value, key) => {
      const [by, negates] = [key.sql, comparable([key], rules).mayBeNaN && name === "max_by"];
      return typed(
        apply(
          negates || name === "min_by" ? "arg_min_null" : "arg_max_null",
          `${value.sql}, ${negates ? "- " : ""}${by}`,
        ),
        value.type,
      );
    },
  ]),
  "bool_and every": ["a", (rules, test) => typed(apply("bool_and", truth(test, rules)), BOOLEAN)],
  "bool_or spark:any spark:some": ["a", (rules, test) => typed(apply("bool_or", truth(test, rules)), BOOLEAN)],
  ...each("stddev stddev_samp stddev_pop variance var_samp var_pop", (name) => [
    "f",
    (_, value) => typed(apply(name, value.sql), DOUBLE),
  ]),
  "spark:median": ["f", (_, value) => typed(apply("median", value.sql), DOUBLE)],
  "listagg spark:string_agg": [
    "s?s",
    (_, value, separator?: Term) => {
      if (!isOrdered) refuse("listagg() without an order");
      if (separator) textOf(separator, "a separator");
      return text(apply("string_agg", `${value.sql}, ${separator?.sql ?? "''"}`));
    },
  ],
});

export const windowFunctions = (apply: Apply): Functions => ({
  ...each("row_number rank dense_rank", (name) => ["", ({ isSpark }) => typed(apply(name, ""), isSpark ? INT : LONG)]),
  ...each("percent_rank cume_dist", (name) => ["", () => typed(apply(name, ""), DOUBLE)]),
  ntile: ["i", ({ isSpark }, count) => typed(apply("ntile", count.sql), isSpark ? INT : LONG)],
  ...each("lag lead", (name) => [
    "a?ia",
    (rules, value, offset?: Term, fallback = NULL) => {
      // Spark casts the default to the value's type.
      const { sqls, type } = unified(
        [value, rules.isSpark ? cast(fallback, value.type, rules) : fallback],
        rules,
        `${name}()`,
      );
      return typed(apply(name, `${sqls[0]}, ${offset ? integerOf(offset, "an offset") : 1}, ${sqls[1]}`), type);
    },
  ]),
  "first_value spark:first": ["a", (_, value) => typed(apply("first_value", value.sql), value.type)],
  "last_value spark:last": ["a", (_, value) => typed(apply("last_value", value.sql), value.type)],
  nth_value: [
    "ai",
    (_, value, n) => typed(apply("nth_value", `${value.sql}, ${integerOf(n, "a position")}`), value.type),
  ],
});
