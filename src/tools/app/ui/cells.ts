import type { Json } from "../../../engine/engine.js";
import type { QueryResult } from "../../../query/result.js";
import { isNumeric, isTemporal, millisecondsOf } from "../../chart/values.js";

export type Column = QueryResult["columns"][number];

/** Marks that reorder text would let one value pass for another. */
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

/** Every digit and character, as the server gave it. */
export function exactText(value: Json): string {
  if (value === null) return "NULL";
  return (typeof value === "string" ? value : JSON.stringify(value)).replace(REORDERING, "\ufffd");
}

const LITERAL = String.raw`(?:"[^"]*"|\\.|[_*].|\[\$[^\]]*\]|\[[A-Za-z]+\]|[^"\\[#0-9?.,/@A-Za-z])*`;
/** Text, whole digits, decimals, a comma for each thousand to divide by, and text. */
const SECTION = new RegExp(String.raw`^(${LITERAL})(?:([#0,]*[#0])(?:\.(0*)(#*))?(,*))?(${LITERAL})$`);
const formatters = new Map<string, Intl.NumberFormat>();

/** A value in its column's spreadsheet format. With no format, or one that is not understood, it is exact. */
export function formatted(value: Json, { type, format, unit }: Column): string {
  const text = exactText(value);
  const [, minus, digits, exponent = "0"] = /^(-?)([\d.]+)(?:e([-+]?\d+))?$/.exec(text) ?? [];
  if (!format || !digits || !isNumeric(type)) return text;
  // For positive numbers, negative ones and zero.
  const sections = format.match(/(?:"[^"]*"|\\.|[^;])+/g) ?? [];
  const own = sections[Number(digits) === 0 ? 2 : minus ? 1 : 0];
  const [whole, before = "", integer, zeros = "", hashes = "", commas = "", after = ""] =
    SECTION.exec(own ?? sections[0] ?? "") ?? [];
  if (whole === undefined || (!integer && Number(digits) !== 0)) return text;
  const percent = (before + after).replace(/"[^"]*"|\\./g, "").includes("%");
  const shape = `${integer}.${zeros}${hashes}`;
  const formatter =
    formatters.get(shape) ??
    new Intl.NumberFormat("en-US", {
      useGrouping: integer?.includes(","),
      minimumIntegerDigits: Math.min(21, integer?.match(/0/g)?.length ?? 1),
      minimumFractionDigits: Math.min(20, zeros.length),
      maximumFractionDigits: Math.min(20, zeros.length + hashes.length),
    });
  formatters.set(shape, formatter);
  // Given text, Intl rounds the decimal itself, where a JavaScript number would already have lost digits.
  const scaled = `${digits}e${Number(exponent) + (percent ? 2 : 0) - 3 * commas.length}` as `${number}`;
  const shown = literal(before) + (integer ? formatter.format(scaled) : "") + literal(after);
  // A section that marks a negative number only by its colour would leave it without a sign here.
  const signed = minus && !/[-−(▼↓]/.test(own ? shown : "") ? `-${shown}` : shown;
  return unit === "percentage points" ? signed.replace("%", "") : signed;
}

function literal(code: string): string {
  return code.replace(/"([^"]*)"|\\(.)|[_*].|\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]/g, "$1$2$3");
}

const SECONDS_IN: Readonly<Record<string, number>> = { year: 360 * 86_400, month: 30 * 86_400, day: 86_400 };
const collator = new Intl.Collator("en", { numeric: true });

/** The rows in a column's order, with NULL last either way. */
export function sortedBy<Row extends readonly Json[]>(
  rows: readonly Row[],
  index: number,
  { type }: Column,
  descending: boolean,
): Row[] {
  const numeric = isNumeric(type);
  const rankOf = numeric
    ? numberRank
    : isTemporal(type)
      ? timeRank
      : /^(INTERVAL|TIME(_NS)?)$/.test(type)
        ? seconds
        : undefined;
  const keyed = rows.flatMap((row) => {
    const value = row[index] ?? null;
    return value === null ? [] : { row, text: exactText(value), rank: rankOf?.(exactText(value)) ?? 0 };
  });
  // Values that one double stands for are told apart by their text.
  const tie = (a: string, b: string) =>
    numeric ? compareDigits(a, b) : rankOf ? compare(a, b) : collator.compare(a, b);
  keyed.sort((a, b) => (descending ? -1 : 1) * (compare(a.rank, b.rank) || tie(a.text, b.text)));
  return [...keyed.map(({ row }) => row), ...rows.filter((row) => row[index] === null)];
}

const compare = <T>(a: T, b: T): number => (a < b ? -1 : a > b ? 1 : 0);
/** As in DuckDB, NaN comes after infinity. */
const numberRank = (text: string): number => (/nan/i.test(text) ? Infinity : Number(text.replace(/inf$/, "Infinity")));

/** A column's decimals all have one scale, so without the point they compare as integers. */
function compareDigits(a: string, b: string): number {
  if (!/^[-\d.]+$/.test(a + b)) return compare(a, b);
  return compare(BigInt(a.replace(".", "")), BigInt(b.replace(".", "")));
}

function timeRank(text: string): number {
  if (text.endsWith("infinity")) return text.startsWith("-") ? -Infinity : Infinity;
  // A year that is not from 1 to 9999 only has to fall beyond those that are.
  return millisecondsOf(text) ?? Number.parseInt(text, 10) * (text.includes("BC") ? -1e15 : 1e15);
}

function seconds(text: string): number {
  const [, sign, hours = 0, minutes = 0, rest = 0] = /(-?)(\d+):(\d+):([\d.]+)/.exec(text) ?? [];
  const clock = (sign ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(rest));
  const spans = [...text.matchAll(/(-?\d+) (year|month|day)/g)];
  return spans.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (SECONDS_IN[unit] ?? 0), clock);
}
