import { z } from "zod";
import { quoteName } from "../../../sql/quote.js";
import { firstIndex } from "../../../table/extent.js";
import type { TableName } from "../../../table/names.js";
import type { Field } from "../../../table/types.js";
import type { Operator } from "../../check/operator.js";
import { isTime, keyFamily } from "./guesses.js";
import { firstRow, tableSql, withinLimits } from "./profiler.js";

const HEAD_ROWS = 1000;
const MAX_COLUMNS = 200;
/** Longer text is prose, and no key. */
const MAX_KEY_LENGTH = 64;
/** A key keeps more hashes, so that a column with few of its values still meets some of them. */
const HASHES = { unique: 8192, repeating: 512 };
const OPAQUE = ["unknown", "boolean", "binary", "fixed", "variant", "geometry", "geography"];

/** The first rows of each column, as text. They may be personal, so they are dropped once the table is profiled. */
export type Head = ReadonlyMap<Field, readonly (string | null)[]>;

/**
 * A bottom-k sketch: the distinct values with the smallest hashes. Every column thus samples the same values, and any
 * two can be compared without a query.
 */
export interface Sketch {
  /** Only columns of one family can be joined. */
  readonly family: string;
  /** Of the rows that were read. */
  readonly rows: number;
  /** Those that are not NULL. */
  readonly values: number;
  readonly distinct: number;
  /** Only a sample of the table was read. */
  readonly partial: boolean;
  /** In rising order. */
  readonly hashes: Float64Array;
  /** For integers, and for text such as `INV-0042`. `sample` is in rising order. */
  readonly numbers?: {
    readonly prefix: string;
    readonly min: number;
    readonly max: number;
    readonly sample: Float64Array;
  };
  /** For text: how many values could be spelt from the characters that each position has. */
  readonly spellings: number;
}

export async function headOf(table: TableName, fields: readonly Field[], operator: Operator): Promise<Head> {
  const read = fields.filter(({ type }) => !OPAQUE.includes(type.kind)).slice(0, MAX_COLUMNS);
  if (!read.length) return new Map();
  const cells = read.map(({ name }) => `left(${quoteName(name)}::VARCHAR, 200)`).join(", ");
  const sql = `SELECT list(cells) FROM (SELECT [${cells}] AS cells FROM ${tableSql(table)} LIMIT ${HEAD_ROWS})`;
  const [reply] = (await withinLimits(firstRow({ sql }, operator))) ?? [];
  const rows = z.array(z.array(z.string().nullable())).nullish().parse(reply);
  return new Map(rows ? read.map((field, at) => [field, rows.map((row) => row[at] ?? null)]) : []);
}

const Entry = z.object({ hash: z.number(), number: z.number().nullable() });
const Summary = z.object({
  count: z.number(),
  ndv: z.number(),
  min: z.number().nullable(),
  max: z.number().nullable(),
  entries: z.array(Entry).nullable(),
});

/** Of every column that could be part of a key, in one query. It reads a sample if told to, or if a limit stops it. */
export async function sketchesOf(
  table: TableName,
  head: Head,
  bySample: boolean,
  operator: Operator,
): Promise<Map<Field, Sketch>> {
  const plans = [...head].flatMap(([field, cells]) => planFor(field, cells) ?? []);
  if (!plans.length) return new Map();
  const summaries = plans.map(({ value, number, size }) => {
    // 52 bits, which a JavaScript number holds.
    const entry = `{hash: (hash(${value}) >> 12)::BIGINT, number: ${number}}`;
    return `{count: count(${value}), ndv: count(DISTINCT ${value}), min: min(${number}), max: max(${number}),
      entries: min(DISTINCT ${entry}, ${size}) FILTER (WHERE ${value} IS NOT NULL)}`;
  });
  const sql = `SELECT count(*), ${summaries.join(", ")} FROM ${tableSql(table)}`;
  const whole = bySample ? undefined : await withinLimits(firstRow({ sql }, operator));
  const [rows, ...cells] = whole ?? (await withinLimits(firstRow({ sql, sample: table.name }, operator))) ?? [];

  const sketches = new Map<Field, Sketch>();
  for (const [at, { field, family, prefix, spellings }] of cells.length ? plans.entries() : []) {
    const { count, ndv, min, max, entries } = Summary.parse(cells[at]);
    const sample = Float64Array.from(entries?.flatMap(({ number }) => number ?? []) ?? []).sort();
    sketches.set(field, {
      family,
      rows: Number(rows),
      values: count,
      distinct: ndv,
      partial: !whole,
      hashes: Float64Array.from(entries ?? [], ({ hash }) => hash).sort(),
      numbers: prefix === undefined || min === null || max === null ? undefined : { prefix, min, max, sample },
      spellings,
    });
  }
  return sketches;
}

function planFor(field: Field, cells: readonly (string | null)[]) {
  const texts = cells.filter((cell) => cell !== null);
  // pandas writes a column of integers as doubles once it has a NULL.
  const isWhole = field.type.kind === "double" && texts.length > 0 && texts.every((text) => /^-?\d+\.0$/.test(text));
  const family = isWhole ? "integer" : isTime(field) ? field.type.kind : keyFamily(field);
  const prose = texts.filter((text) => text.length > MAX_KEY_LENGTH || text.split(" ").length > 4);
  if (!family || prose.length > texts.length / 10) return undefined;

  const name = quoteName(field.name);
  const value = family === "integer" ? `TRY_CAST(${name} AS HUGEINT)` : name;
  const prefix = family === "integer" ? "" : family === "string" ? numberPrefix(texts) : undefined;
  const digits = family === "integer" ? value : `TRY_CAST(regexp_extract(${name}, '^\\D*(\\d{1,18})$', 1) AS BIGINT)`;
  return {
    field,
    family,
    value,
    prefix,
    number: `${prefix === undefined ? "NULL" : digits}::DOUBLE`,
    size: new Set(texts).size === texts.length ? HASHES.unique : HASHES.repeating,
    spellings: spellingsOf(texts),
  };
}

/** What stands before the number, in nine values of ten. */
function numberPrefix(texts: readonly string[]): string | undefined {
  const prefixes = texts.map((text) => /^(\D*)\d{1,18}$/.exec(text)?.[1]);
  const middle = prefixes.toSorted()[texts.length >> 1];
  return prefixes.filter((prefix) => prefix === middle).length >= 0.9 * texts.length ? middle : undefined;
}

function spellingsOf(texts: readonly string[]): number {
  const longest = Math.max(0, ...texts.map(({ length }) => length));
  return Array.from({ length: longest }, (_, at) => new Set(texts.map((text) => text[at])).size).reduce(
    (a, b) => a * b,
    1,
  );
}

export const isUnique = ({ values, distinct, partial }: Sketch): boolean =>
  values > 0 && values === distinct && !partial;

export const isComplete = ({ hashes, distinct, partial }: Sketch): boolean => hashes.length === distinct && !partial;

/** How many numbers of a sorted list are below `limit`. */
export const countBelow = (sorted: Float64Array, limit: number): number => firstIndex(sorted, (each) => each >= limit);

/** Of the column's distinct values, how many can be looked up in the key's sketch, and how many of those it has. */
export function overlap(column: Sketch, key: Sketch): { tested: number; found: number } {
  const limit = key.hashes.length === key.distinct ? Infinity : (key.hashes.at(-1) ?? 0);
  let [tested, found] = [0, 0];
  for (const hash of column.hashes) {
    // Most pairs have nothing in common, which the first few show.
    if (hash > limit || (tested >= 16 && found < tested / 4)) break;
    tested++;
    if (key.hashes[countBelow(key.hashes, hash)] === hash) found++;
  }
  return { tested, found };
}
