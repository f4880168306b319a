import { type Node, nodeAt, textAt } from "../../../sql/tree.js";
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
  isInteger,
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
  if (isInteger(type) && /^-?\d+$/.test(text)) return number(text);
  if (type.kind === "double" && /^-?\d+(\.\d+)?$/.test(text)) return cast(trinoText(text), DOUBLE);
  if (type.kind === "decimal" && /^-?\d+(\.\d+)?$/.test(text)) return number(text);
  return refuse(`this spelling of a ${duckDbType(type)}`);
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
