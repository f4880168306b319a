import type { Json } from "../../engine/engine.js";
import { LakehouseError } from "../../errors.js";
import type { QueryResult } from "../../query/result.js";
import { didYouMean, nearest } from "../../suggest.js";

const NUMERIC = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|FLOAT|DOUBLE|DECIMAL\(\d+, ?\d+\))$/;
const TEMPORAL = /^(DATE|TIMESTAMP(TZ)?(_S|_MS|_NS)?( WITH TIME ZONE)?)$/;
const MOMENT = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)(\.\d+)?)?(?:([+-])(\d\d(?::\d\d){0,2}))?$/;
/** Beyond this, the length of an axis overflows. */
const MAX_MAGNITUDE = 1e300;
/** What XML cannot hold, and the marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\ufffe\uffff\u202a-\u202e\u2066-\u2069]/gu;

export const isNumeric = (type: string) => NUMERIC.test(type);
export const isTemporal = (type: string) => TEMPORAL.test(type);
export const isZoned = (type: string) => /TZ|TIME ZONE/.test(type);
export const startsDay = (value: Json) => /^\S+( 00:00:00([+-].*)?)?$/.test(String(value));

/** Decimals and large integers come as text. Null for what has no place on an axis. */
export function numberOf(value: Json): number | null {
  const number = value === null ? Number.NaN : Number(value);
  return Math.abs(number) <= MAX_MAGNITUDE ? number : null;
}

/** Reads DuckDB's text for a date or timestamp. Null for NULL, infinity, and years outside 1 to 9999. */
export function millisecondsOf(value: Json): number | null {
  const [, date, time = "00:00:00", fraction = "0", sign, offset = "0"] = MOMENT.exec(String(value)) ?? [];
  if (!date) return null;
  const [hours = 0, minutes = 0, seconds = 0] = offset.split(":").map(Number);
  const ahead = (sign === "-" ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
  return Date.parse(`${date}T${time}Z`) + (Number(fraction) - ahead) * 1000;
}

/** One printable line. A long one loses its middle, since names that start alike tend to differ at the end. */
export function labelOf(value: Json, maxLength = 40): string {
  if (value === null) return "(NULL)";
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const characters = [...text.replace(/\s+/g, " ").trim().replace(UNPRINTABLE, "\ufffd")];
  if (!characters.length) return "(blank)";
  if (characters.length <= maxLength) return characters.join("");
  const tail = Math.floor(maxLength / 3);
  return [...characters.slice(0, maxLength - tail - 1), "…", ...characters.slice(-tail)].join("");
}

/** Labels for distinct values. Long ones that would come out alike keep the part where they differ. */
export function labelsOf(values: readonly Json[]): string[] {
  const entries = values.map((value) => ({
    label: labelOf(value),
    whole: [...labelOf(value, Number.POSITIVE_INFINITY)],
  }));
  return entries.map(({ label, whole }) => {
    const partings = entries
      .filter((other) => other.label === label)
      .map((other) => whole.findIndex((character, index) => character !== other.whole[index]));
    const parting = Math.max(...partings);
    if (parting < 0) return label;
    const [from, to] = [parting - 10, parting + 18];
    return [...whole.slice(0, 10), "…", ...whole.slice(from, to), to < whole.length ? "…" : ""].join("");
  });
}

const MAX_COLUMNS_LISTED = 20;

type ResultColumn = QueryResult["columns"][number];

export interface ChartColumn extends ResultColumn {
  /** The name, fit for an axis or a message. */
  readonly title: string;
  readonly values: readonly Json[];
}

/** The column that an argument names. Letter case is forgiven where that is unambiguous. */
export function columnNamed(
  { columns, rows }: Pick<QueryResult, "columns" | "rows">,
  argument: string,
  wanted: string,
): ChartColumn {
  const exact = columns.filter(({ name }) => name === wanted);
  const [column, twin] = exact.length
    ? exact
    : columns.filter(({ name }) => name.toLowerCase() === wanted.toLowerCase());
  const subject = `${argument} is "${labelOf(wanted)}"`;
  if (twin) {
    throw new LakehouseError("INVALID_ARGUMENT", `${subject}, which names several columns. Tell them apart with AS.`);
  }
  if (!column) {
    const names = columns.map(({ name }) => labelOf(name));
    const listed = `${names.slice(0, MAX_COLUMNS_LISTED).join(", ")}${names.length > MAX_COLUMNS_LISTED ? " and more" : ""}`;
    throw new LakehouseError(
      "INVALID_ARGUMENT",
      `${subject}, which is not a column of the result.${didYouMean(nearest(wanted, names, 1))} It has: ${listed}.`,
    );
  }
  const index = columns.indexOf(column);
  return { ...column, title: labelOf(column.name, 50), values: rows.map((row) => row[index] ?? null) };
}
