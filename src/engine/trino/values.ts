import { withSqlNames } from "../../sql/column-types.js";
import type { Json } from "../engine.js";
import type { Type } from "./print/term.js";

/** One of Trino's values, whose numbers are still their digits, as the embedded engine would give it. */
export function exactValue(value: unknown, type: Type, zone: string): Json {
  if (value === null || value === undefined) return null;
  // A struct is an array of its members.
  const items: unknown[] = Array.isArray(value) ? value : [];
  switch (type.kind) {
    case "list":
      return items.map((item) => exactValue(item, type.element.type, zone));
    case "struct":
      return Object.fromEntries(
        withSqlNames(type.fields).map((field, i) => [field.name, exactValue(items[i], field.type, zone)]),
      );
    default:
      return primitive(String(value), type, zone);
  }
}

function primitive(text: string, type: Type, zone: string): Json {
  switch (type.kind) {
    case "boolean":
      return text === "true";
    case "int":
    case "long":
    case "hugeint":
      return Number.isSafeInteger(Number(text)) ? Number(text) : text;
    case "float":
    case "double":
      if (!Number.isFinite(Number(text))) return text.toLowerCase().replace("infinity", "inf");
      return type.kind === "float" ? shortestFloat(Math.fround(Number(text))) : Number(text);
    case "decimal":
      return type.precision === type.scale ? text.replace("0.", ".") : text;
    case "date":
    case "time":
    case "timestamp":
      return timeText(text);
    case "timestamptz":
      return zonedText(text, zone);
    case "binary":
    case "fixed":
      return Buffer.from(text, "base64")
        .toString("latin1")
        .replace(/[^ -~]|["'\\]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`);
    default:
      return text;
  }
}

function shortestFloat(value: number): number {
  for (let digits = 1; digits <= 9 && value !== 0; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
  return value;
}

/** DuckDB drops a fraction's trailing zeros, and has no year 0. */
function timeText(text: string): string {
  return text
    .replace(/\.?0*$/, (zeros) => (text.includes(".") ? "" : zeros))
    .replace(/^([-+]?\d+)(-\d\d-\d\d)/, (_, year, rest) => {
      const common = Number(year) > 0;
      return `${String(common ? Number(year) : 1 - Number(year)).padStart(4, "0")}${rest}${common ? "" : " (BC)"}`;
    });
}

const formats = new Map<string, Intl.DateTimeFormat>();

function zonedText(text: string, timeZone: string): string {
  const [, year, day, time, fraction = ""] = /^([-+]?\d+)(-\d\d-\d\d) ([\d:]+)(\.\d+)? UTC$/.exec(text) ?? [];
  if (!year) throw new TypeError("Trino gave an instant that is not in UTC");
  const ms = Date.parse(`${Number(year) < 0 ? "-" : "+"}${year.replace(/\D/, "").padStart(6, "0")}${day}T${time}Z`);
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  formats.set(timeZone, format);
  const [, sign = "+", hours = "00", minutes = "00", seconds = "0"] =
    /GMT([-+])(\d\d):(\d\d)(?::(\d\d))?/.exec(format.format(ms)) ?? [];
  const offset = Number(`${sign}1`) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  const local = new Date(ms + offset * 1000).toISOString().slice(0, -5).replace("T", " ");
  return `${timeText(local + fraction)}${sign}${hours}${minutes === "00" ? "" : `:${minutes}`}`;
}
