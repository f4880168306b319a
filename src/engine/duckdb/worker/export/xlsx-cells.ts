import { type DuckDBType, DuckDBTypeId as Id } from "@duckdb/node-api";

/** In UTF-16 code units. */
export const MAX_CELL_LENGTH = 32_767;
/** Excel rounds a number to this many digits. */
const MAX_DIGITS = 15;
const DAY_MS = 86_400_000;
/** Day 0 for every date from 1 March 1900. Earlier ones differ between programs, as Excel takes 1900 for a leap year. */
const EPOCH_MS = Date.UTC(1899, 11, 30);
/** Excel keeps milliseconds, and nothing finer. */
const MOMENT = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)(\.\d{1,3})?)?$/;
const TIME = /^(?:[01]\d|2[0-3]):\d\d:\d\d(\.\d{1,3})?$/;

/** A cell's style is its format's place here. */
export const NUMBER_FORMATS = [
  "General",
  ...["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "yyyy-mm-dd hh:mm:ss.000", "hh:mm:ss", "hh:mm:ss.000"],
  ...Array.from({ length: MAX_DIGITS + 1 }, (_, scale) => (0).toFixed(scale)),
];
const STYLE = { date: 1, timestamp: 2, timestampMs: 3, time: 4, timeMs: 5, integer: 6 };
/** These two follow the number formats. A quoted cell stays text even after someone edits it. */
export const QUOTED_STYLE = NUMBER_FORMATS.length;
export const HEADER_STYLE = QUOTED_STYLE + 1;

/** From DuckDB's text for a value to what follows `<c r="A1"`. Undefined when only text can hold the value exactly. */
type CellWriter = (text: string) => string | undefined;

const numberCell = (value: string | number, style: number) => ` s="${style}"><v>${value}</v></c>`;

function exact(scale: number): CellWriter {
  const style = scale > MAX_DIGITS ? 0 : STYLE.integer + scale;
  const digits = (text: string) => (scale ? text.replace(/0+$/, "").replace(".", "") : text).replace(/^-?0*/, "");
  return (text) =>
    text.length <= MAX_DIGITS || digits(text).length <= MAX_DIGITS ? numberCell(text, style) : undefined;
}

/** A cell holds a double with all of its bits, except for NaN, the infinities and the subnormal numbers. */
const float: CellWriter = (text) => {
  const size = Math.abs(Number(text));
  return size === 0 || (size >= 2 ** -1022 && size < 1e308) ? numberCell(text, 0) : undefined;
};

const moment: CellWriter = (text) => {
  const [, date = "", time, fraction = ""] = MOMENT.exec(text) ?? [];
  if (date < "1900-03-01") return undefined;
  const days = (Date.parse(`${date}T${time ?? "00:00:00"}${fraction}Z`) - EPOCH_MS) / DAY_MS;
  return numberCell(days, fraction ? STYLE.timestampMs : time ? STYLE.timestamp : STYLE.date);
};

const timeOfDay: CellWriter = (text) => {
  const match = TIME.exec(text);
  if (!match) return undefined;
  return numberCell(Date.parse(`1970-01-01T${text}Z`) / DAY_MS, match[1] ? STYLE.timeMs : STYLE.time);
};

/** What XML cannot hold is spelled `_x0001_`, so the underscore of text that looks like that is spelled so too. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what must be escaped
const ESCAPED = /[&<>\r\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[\dA-Fa-f]{4})/g;
const ENTITIES: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;" };

/** An inline string, which no program takes for a formula. */
export function textCell(text: string, style = /^\s*[-=+@]/.test(text) ? QUOTED_STYLE : 0): string {
  const escaped = text.replace(
    ESCAPED,
    (character) => ENTITIES[character] ?? `_x${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}_`,
  );
  return ` s="${style}" t="inlineStr"><is><t xml:space="preserve">${escaped}</t></is></c>`;
}

/** SQL for a column's values as text, and how each then becomes a cell. */
export function cellsOf(value: string, type: DuckDBType): { readonly sql: string; readonly cell: CellWriter } {
  const sql = `CAST(${value} AS VARCHAR)`;
  // Enough to tell that a value is too long, without fetching all of it.
  const bounded = `left(${sql}, ${MAX_CELL_LENGTH + 1})`;
  switch (type.typeId) {
    case Id.BOOLEAN:
      return { sql, cell: (text) => ` t="b"><v>${text === "true" ? 1 : 0}</v></c>` };
    case Id.DECIMAL:
      return { sql, cell: exact(type.scale) };
    case Id.FLOAT:
    case Id.DOUBLE:
      return { sql, cell: float };
    case Id.DATE:
    case Id.TIMESTAMP:
    case Id.TIMESTAMP_S:
    case Id.TIMESTAMP_MS:
    case Id.TIMESTAMP_NS:
      return { sql, cell: moment };
    case Id.TIMESTAMP_TZ:
    case Id.TIMESTAMP_TZ_NS: {
      // A cell has no zone. When the clocks go back, two instants share a local time, so one of them keeps its offset.
      const instant = `CAST(${value} AS TIMESTAMPTZ)`;
      const isCanonical = `CAST(CAST(${instant} AS TIMESTAMP) AS TIMESTAMPTZ) = ${instant}`;
      const local = `regexp_replace(${sql}, '(:\\d\\d(?:\\.\\d{1,3})?)[-+][\\d:]+$', '\\1')`;
      return { sql: `CASE WHEN TRY(${isCanonical}) THEN ${local} ELSE ${sql} END`, cell: moment };
    }
    case Id.TIME:
    case Id.TIME_NS:
      return { sql, cell: timeOfDay };
    case Id.VARCHAR:
    case Id.ENUM:
    case Id.UUID:
    case Id.SQLNULL:
      return { sql: bounded, cell: textCell };
    default:
      return { sql: bounded, cell: INTEGERS.has(type.typeId) ? exact(0) : () => undefined };
  }
}

const INTEGERS: ReadonlySet<Id> = new Set([
  ...[Id.TINYINT, Id.SMALLINT, Id.INTEGER, Id.BIGINT, Id.HUGEINT, Id.BIGNUM],
  ...[Id.UTINYINT, Id.USMALLINT, Id.UINTEGER, Id.UBIGINT, Id.UHUGEINT],
]);
