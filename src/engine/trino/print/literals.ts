import { decimalText } from "../../../sql/literal.js";
import { type Node, nodeAt, textAt } from "../../../sql/tree.js";
import type { DataType, Value } from "../../../table/types.js";
import {
  BIGINT,
  BOOLEAN,
  cast,
  DATE,
  DOUBLE,
  decimal,
  duckDbType,
  HUGEINT,
  INTEGER,
  isExact,
  isInteger,
  isTemporal,
  NULL,
  refuse,
  type Term,
  TIMESTAMP,
  TIMESTAMPTZ,
  type Type,
  trinoText,
  VARCHAR,
} from "./term.js";

export function constant(node: Node): Term {
  const literal = nodeAt(node, "literal");
  const text = textAt(literal, "text");
  switch (textAt(literal, "kind")) {
    case "NULL_LITERAL":
      return NULL;
    case "BOOLEAN":
      return { sql: text === "true" ? "TRUE" : "FALSE", type: BOOLEAN };
    case "STRING":
      return { ...cast(trinoText(text), VARCHAR), text };
    case "INTEGER":
    case "NUMERIC":
      return number(text);
    default:
      return refuse("this kind of literal");
  }
}

/** With the type that the embedded engine gives a caller's attribute. */
export function attributeValue(value: string | number | boolean): Term {
  if (typeof value === "string") return { ...cast(trinoText(value), VARCHAR), text: value };
  if (typeof value === "boolean") return { sql: value ? "TRUE" : "FALSE", type: BOOLEAN };
  return cast(trinoText(`${value}`), Number.isSafeInteger(value) ? BIGINT : DOUBLE);
}

/** A value of a table's column. Undefined for floats, bytes and times of day, and for far-off years. */
export function columnValue(value: Value, type: DataType): Term | undefined {
  if (typeof value === "string" || typeof value === "boolean") return attributeValue(value);
  if (typeof value !== "bigint") return undefined;
  if (isExact(type)) return number(decimalText(value, type.kind === "decimal" ? type.scale : 0));
  if (!isTemporal(type)) return undefined;
  const micros = type.kind === "date" ? value * 86_400_000_000n : value;
  const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n;
  const second = new Date(Number((micros - fraction) / 1000n));
  if (!(second.getUTCFullYear() >= 1600 && second.getUTCFullYear() <= 9999)) return undefined;
  const time = `${second.toISOString().slice(0, 19)}.${`${fraction}`.padStart(6, "0")}`;
  return parsed(type.kind === "date" ? time.slice(0, 10) : type.kind === "timestamp" ? time : `${time}Z`, type);
}

function number(text: string): Term {
  if (/^-?(\d+\.?\d*|\.\d+)e[-+]?\d+$/i.test(text)) return cast(trinoText(text), DOUBLE);
  const [, whole = "", fraction] = /^-?(\d*)(?:\.(\d*))?$/.exec(text) ?? [];
  const digits = whole.length + (fraction?.length ?? 0);
  if (digits < 1 || digits > 38) return refuse(`the number ${text}`);
  if (fraction !== undefined) return cast(`DECIMAL '${text}'`, decimal(digits, fraction.length));
  const integer = BigInt(text);
  const fits = (bits: number): boolean => BigInt.asIntN(bits, integer) === integer;
  return { ...cast(`DECIMAL '${integer}'`, fits(32) ? INTEGER : fits(64) ? BIGINT : HUGEINT), integer };
}

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[ T]([01]\d|2[0-3])(:\d\d)(:[0-5]\d(?:\.\d{1,6})?)?(Z|[-+]\d\d(?::\d\d)?)?)?$/;

/** A string literal as a value of another type, in the plainest spellings only. A time with no offset stays local. */
export function parsed(text: string, type: Type): Term {
  const [, day, hour = "00", minute = ":00", second = ":00", offset] = ISO_TIME.exec(text) ?? [];
  const local = `${day} ${hour}${minute}${second}`;
  if (day && type.kind === "date" && text === day) return { sql: `DATE '${day}'`, type: DATE };
  if (day && !offset && type.kind.startsWith("timestamp")) return cast(`TIMESTAMP '${local}'`, TIMESTAMP);
  if (day && offset && type.kind === "timestamptz") {
    const zone = offset === "Z" ? "UTC" : offset.padEnd(6, ":00");
    return cast(`TIMESTAMP '${local} ${zone}' AT TIME ZONE 'UTC'`, TIMESTAMPTZ);
  }
  if (type.kind === "boolean" && /^(t|true|f|false)$/i.test(text))
    return { sql: /^t/i.test(text) ? "TRUE" : "FALSE", type };
  if (type.kind === "double" && /^nan$/i.test(text)) return { sql: "nan()", type };
  if (type.kind === "double" && /^-?inf(inity)?$/i.test(text))
    return { sql: `(${text[0] === "-" ? "-" : ""}infinity())`, type };
  if (isInteger(type) && /^-?\d+$/.test(text)) return numberWithin(text, type);
  if (type.kind === "double" && /^-?\d+(\.\d+)?$/.test(text)) return cast(trinoText(text), DOUBLE);
  if (type.kind === "decimal" && /^-?\d+(\.\d+)?$/.test(text)) return numberWithin(text, type);
  return refuse(`this spelling of a ${duckDbType(type)}`);
}

/** DuckDB fails on text that does not fit its type, even in a term of an OR that Trino would pass over. */
function numberWithin(text: string, type: Type): Term {
  const term = number(text);
  const value = term.integer ?? 0n;
  const fits =
    type.kind === "decimal"
      ? Math.abs(Number(text)) + 10 ** -type.scale / 2 < 10 ** (type.precision - type.scale)
      : BigInt.asIntN(type.kind === "int" ? 32 : type.kind === "long" ? 64 : 128, value) === value;
  return fits ? term : refuse(`a number too large for ${duckDbType(type)}`);
}

const UNITS = {
  year: ["month", 12],
  quarter: ["month", 3],
  month: ["month", 1],
  week: ["day", 7],
  day: ["day", 1],
  hour: ["second", 3600],
  minute: ["second", 60],
  second: ["second", 1],
} as const;

export function interval(count: string, name: string): Term {
  const [unit, factor] = Object.entries(UNITS).find(([key]) => key === name)?.[1] ?? refuse(`an interval in ${name}s`);
  return { sql: `(CAST(${count} AS BIGINT) * ${factor})`, type: { kind: "interval", unit } };
}

export function parsedInterval(text: string): Term {
  const [, count, unit] = /^(-?\d{1,9}) ([a-z]+?)s?$/.exec(text.toLowerCase()) ?? [];
  return count && unit ? interval(count, unit) : refuse("an interval other than a whole number of one unit");
}
