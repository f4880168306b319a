import { commonType, convert, digitsOf, rounded } from "./casts.js";
import {
  BIGINT,
  cast,
  DATE,
  DOUBLE,
  decimal,
  duckDbType,
  isExact,
  isFloating,
  isInteger,
  isTemporal,
  refuse,
  type Term,
  type Type,
} from "./term.js";
import { shifted } from "./times.js";

export function numeric(term: Term): Term {
  return isExact(term.type) || isFloating(term.type) ? term : refuse(`arithmetic on ${duckDbType(term.type)}`);
}

export function arithmetic(a: Term, operator: string, b: Term, zone: string): Term {
  if (isTemporal(a.type) || isTemporal(b.type)) return onTimes(a, operator, b, zone);
  const types = [numeric(a).type, numeric(b).type];
  const on = (type: Type, symbol = operator): string =>
    `(${convert(a, type, zone).sql} ${symbol} ${convert(b, type, zone).sql})`;

  if (types.every(isInteger) && operator !== "/") {
    const type = commonType([a, b]);
    if (operator !== "//") return cast(on(type), type);
    // Trino rounds a quotient of decimals, so the remainder goes first.
    return cast(type.kind === "hugeint" ? `(${a.sql} - ${on(type, "%")}) / ${b.sql}` : on(type, "/"), type);
  }
  if (operator === "//") return refuse("// on numbers other than integers");
  if (types.some(isFloating) || operator === "/") {
    const type = types.some(isFloating) ? commonType([a, b]) : DOUBLE;
    return { sql: on(type), type };
  }
  return cast(`${a.sql} ${operator} ${b.sql}`, decimalResult(a.type, operator, b.type));
}

function decimalResult(a: Type, operator: string, b: Type): Type {
  const [x, y] = [digitsOf(a), digitsOf(b)];
  const scale = operator === "*" ? x.scale + y.scale : Math.max(x.scale, y.scale);
  const aligned = Math.max(x.precision - x.scale, y.precision - y.scale) + scale;
  if (operator === "%") return aligned > 38 ? refuse("% on decimals this wide") : decimal(aligned, scale);
  const wanted = operator === "*" ? x.precision + y.precision : aligned + 1;
  // DuckDB stays within 64 bits when its operands do, and fails on overflow.
  const most = Math.max(x.precision, y.precision) <= 18 && scale < 18 ? 18 : 38;
  return decimal(Math.min(wanted, most), scale);
}

function onTimes(a: Term, operator: string, b: Term, zone: string): Term {
  if (operator === "+" && !isTemporal(a.type)) return onTimes(b, operator, a, zone);
  if ((operator === "+" || operator === "-") && isTemporal(a.type)) {
    const amount = `${operator}${b.sql}`;
    if (b.type.kind === "interval") return shifted(a, b.type.unit, amount, zone);
    if (a.type.kind === "date" && b.type.kind === "int")
      return { sql: `date_add('day', ${amount}, ${a.sql})`, type: DATE };
    if (a.type.kind === "date" && b.type.kind === "date" && operator === "-") {
      return { sql: `date_diff('day', ${b.sql}, ${a.sql})`, type: BIGINT };
    }
  }
  return refuse(`${duckDbType(a.type)} ${operator} ${duckDbType(b.type)}`);
}

export function round(value: Term, places: Term | undefined): Term {
  const digits = places ? Number(places.integer ?? -1) : 0;
  if (digits < 0 || digits > 15) return refuse("round to other than a constant 0 to 15 places");
  const { sql, type } = numeric(value);
  if (isInteger(type)) return { sql, type };
  if (type.kind === "decimal") return cast(sql, decimal(type.precision, Math.min(digits, type.scale)));
  const scaled = `(${cast(sql, DOUBLE).sql} * 1E${digits})`;
  return cast(`IF(is_finite(${scaled}), ${rounded(scaled)} / 1E${digits}, ${sql})`, type);
}

export function toWhole(name: "floor" | "ceil", value: Term): Term {
  const { sql, type } = numeric(value);
  return cast(
    `${name}(${sql})`,
    type.kind === "decimal" ? decimal(type.precision, 0) : isInteger(type) ? DOUBLE : type,
  );
}
