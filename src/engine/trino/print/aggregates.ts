import { numeric } from "./arithmetic.js";
import {
  BIGINT,
  BOOLEAN,
  cast,
  comparable,
  DOUBLE,
  decimal,
  HUGEINT,
  isFloating,
  isInteger,
  refuse,
  type Term,
} from "./term.js";

export const AGGREGATES = new Set(["count", "count_star", "sum", "avg", "mean", "min", "max", "bool_and", "bool_or"]);

/** Prints one of Trino's aggregates with this call's DISTINCT, FILTER and window. */
type Call = (name: string, argument: string) => string;

/** A `plain` call has none of those three. */
export function aggregate(name: string, args: readonly Term[], call: Call, plain = false): Term {
  const [value] = args;
  if (!value && name.startsWith("count")) return { sql: call("count", "*"), type: BIGINT };
  if (!value || args.length > 1 || !AGGREGATES.has(name)) return refuse(`the function ${name}`);
  const { sql, type } = value;
  switch (name) {
    case "count":
      return { sql: call(name, type.kind === "struct" ? sql : comparable(value).sql), type: BIGINT };
    case "sum":
      return sum(value, call);
    case "min":
    case "max": {
      const found = call(name, comparable(value).sql);
      if (name === "min" || !isFloating(type)) return { sql: found, type };
      // Trino's max passes over NaN.
      return cast(`IF(${call("bool_or", `is_nan(${sql})`)}, nan(), ${found})`, type);
    }
    case "bool_and":
    case "bool_or":
      return { sql: call(name, sql), type: BOOLEAN };
    default:
      return average(numeric(value), call, plain);
  }
}

/** DuckDB sums integers in 128 bits and floats as doubles. */
function sum(value: Term, call: Call): Term {
  const { sql, type } = value;
  if (type.kind === "decimal") return { sql: call("sum", sql), type: decimal(38, type.scale) };
  const wide = type.kind === "boolean" || isInteger(numeric(value).type) ? HUGEINT : DOUBLE;
  return { sql: call("sum", cast(sql, wide).sql), type: wide };
}

/**
 * Trino's average of decimals is rounded to their scale. DuckDB turns a plain average into sum / count, and otherwise
 * divides the unscaled sum, which can differ in the last digit.
 */
function average(value: Term, call: Call, plain: boolean): Term {
  const unit = !plain && value.type.kind === "decimal" ? 10n ** BigInt(value.type.scale) : 1n;
  const total = cast(`${sum(value, call).sql} * DECIMAL '${unit}'`, DOUBLE).sql;
  return { sql: `(${total} / (${call("count", value.sql)} * ${unit}E0))`, type: DOUBLE };
}
