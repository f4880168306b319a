import { numeric } from "./arithmetic.js";
import { digitsOf } from "./casts.js";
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

/** `call` prints one of Trino's aggregates with this call's DISTINCT, FILTER and window. */
export function aggregate(name: string, args: readonly Term[], call: (name: string, argument: string) => string): Term {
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
      const plain = call(name, comparable(value).sql);
      if (name === "min" || !isFloating(type)) return { sql: plain, type };
      // Trino's max passes over NaN.
      return cast(`IF(${call("bool_or", `is_nan(${sql})`)}, nan(), ${plain})`, type);
    }
    case "bool_and":
    case "bool_or":
      return { sql: call(name, sql), type: BOOLEAN };
    default: {
      // Trino's average of decimals is rounded to their scale. DuckDB divides the exact, unscaled sum once.
      const unit = isFloating(numeric(value).type) ? 1n : 10n ** BigInt(digitsOf(type).scale);
      const total = cast(`${sum(value, call).sql} * DECIMAL '${unit}'`, DOUBLE).sql;
      return { sql: `(${total} / (${cast(call("count", sql), DOUBLE).sql} * ${unit}E0))`, type: DOUBLE };
    }
  }
}

/** DuckDB sums integers in 128 bits and floats as doubles. */
function sum(value: Term, call: (name: string, argument: string) => string): Term {
  const { sql, type } = value;
  if (type.kind === "decimal") return { sql: call("sum", sql), type: decimal(38, type.scale) };
  const wide = type.kind === "boolean" || isInteger(numeric(value).type) ? HUGEINT : DOUBLE;
  return { sql: call("sum", cast(sql, wide).sql), type: wide };
}
