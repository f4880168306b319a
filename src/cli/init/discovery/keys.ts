import { distinctKeys } from "../../../sql/keys.js";
import { quoteName } from "../../../sql/quote.js";
import type { TableName } from "../../../table/names.js";
import type { Field } from "../../../table/types.js";
import { isIdLike, isQuantity, keyCandidates, keyFamily, namesTable } from "./guesses.js";
import { countsOf, type Profiler, tableSql } from "./profiler.js";
import { type Head, isUnique, type Sketch } from "./sketch.js";

const MAX_NAMED_GUESSES = 3;
/** In fewer rows, any column may happen not to repeat. */
export const ENOUGH_ROWS = 50;
const MAX_PARTS_TRIED = 12;
const MAX_COMPOSITE_GUESSES = 6;
/** Past this, a table that has a key is not searched for a second one. */
const MAX_ROWS_FOR_SECOND_KEY = 1_000_000;

export interface KeyEvidence {
  readonly table: TableName;
  readonly fields: readonly Field[];
  /** The table's identifier fields. Iceberg does not enforce them, so they are tested like any guess. */
  readonly declared: readonly Field[];
  readonly head: Head;
  readonly sketches: ReadonlyMap<Field, Sketch>;
}

/** Sets of columns that are unique and never NULL today, the primary key first. */
export async function keysOf(
  evidence: KeyEvidence,
  lake: readonly TableName[],
  profiler: Profiler,
): Promise<(readonly Field[])[]> {
  const { table, fields, declared, sketches } = evidence;
  const named = keyCandidates(table, fields, lake).slice(0, MAX_NAMED_GUESSES);
  const others = named.filter((field) => declared.length !== 1 || field !== declared[0]).map((field) => [field]);
  const verified = await firstVerified(declared.length ? [declared, ...others] : others, evidence, profiler);

  const rows = [...sketches.values()][0]?.rows ?? 0;
  const unnamed = fields.find((field, at) => {
    const sketch = sketches.get(field);
    if (!sketch || !keyFamily(field) || !isUnique(sketch) || sketch.values < rows || isQuantity(field)) return false;
    if (rows >= ENOUGH_ROWS || fields.length === 1) return at === 0 || isIdLike(field) || !isByChance([sketch]);
    return at === 0 && rows > 1 && !lake.some((other) => namesTable(field, other));
  });
  const key = verified ?? (unnamed && [unnamed]);
  if (key && (key.length > 1 || rows > MAX_ROWS_FOR_SECOND_KEY)) return [key];
  return [key, await compositeKey(evidence, profiler)].filter((each) => each !== undefined);
}

async function firstVerified(
  guesses: readonly (readonly Field[])[],
  { table, declared, sketches }: KeyEvidence,
  profiler: Profiler,
): Promise<readonly Field[] | undefined> {
  for (const key of guesses) {
    const subject = `(${key.map(({ name }) => name).join(", ")}) as the key of ${table.name}`;
    const sketch = key.length === 1 && key[0] ? sketches.get(key[0]) : undefined;
    const counts =
      sketch && !sketch.partial
        ? [sketch.rows, sketch.distinct]
        : await distinctCounts(table, [key], subject, profiler);
    if (!counts) break;
    const [rows, distinct] = counts;
    if (rows === distinct && (rows || key === declared)) return key;
    if (rows) profiler.note(`Did not take ${subject}: it repeats or is NULL in some rows.`);
  }
  return undefined;
}

/** The number of rows, then of distinct values of each key. */
function distinctCounts(table: TableName, keys: readonly (readonly Field[])[], subject: string, profiler: Profiler) {
  const counts = keys.map((key) => distinctKeys(key.map(({ name }) => quoteName(name))));
  return countsOf({ sql: `SELECT count(*), ${counts.join(", ")} FROM ${tableSql(table)}` }, subject, profiler);
}

/** Whether values that were drawn at random from these columns' own would hardly have repeated either. */
function isByChance(parts: readonly Sketch[]): boolean {
  const [{ rows, numbers } = { rows: 0 }] = parts;
  const single = numbers ? numbers.max - numbers.min + 1 : 1;
  const combinations = parts.length > 1 ? parts.reduce((product, { distinct }) => product * distinct, 1) : single;
  return (rows * (rows - 1)) / 2 / combinations < 5;
}

/** The fewest columns that tell rows apart, the leftmost first. The first rows refute most guesses without a query. */
async function compositeKey({ table, fields, head, sketches }: KeyEvidence, profiler: Profiler) {
  const parts = fields.flatMap((field) => {
    const sketch = sketches.get(field);
    if (!sketch || sketch.partial || sketch.values < sketch.rows || field.type.kind === "double") return [];
    // A column that is nearly unique is a key with duplicates, and a second column would only hide them.
    return sketch.distinct > 1 && sketch.distinct < 0.9 * sketch.rows && !isQuantity(field) ? { field, sketch } : [];
  });
  const guesses: Field[][] = [];
  for (const guess of [2, 3, 4].flatMap((size) => subsets(parts.slice(0, size < 4 ? MAX_PARTS_TRIED : 6), size))) {
    const key = guess.map(({ field }) => field);
    const isLeading = key.every((field, at) => field === fields[at] && isIdLike(field));
    const combinations = guess.reduce((product, { sketch }) => product * sketch.distinct, 1);
    if (combinations < (guess[0]?.sketch.rows ?? 0)) continue;
    if (!isLeading && isByChance(guess.map(({ sketch }) => sketch))) continue;
    const columns = key.map((field) => head.get(field) ?? []);
    const tuples = columns[0]?.map((_, row) => columns.map((cells) => cells[row]).join("\0")) ?? [];
    if (new Set(tuples).size < tuples.length) continue;
    if (tuples.length === guess[0]?.sketch.rows) return key;
    if (guesses.push(key) === MAX_COMPOSITE_GUESSES) break;
  }
  // The first guess is usually right, and each one costs a hash table of all the rows.
  for (const some of [guesses.slice(0, 1), guesses.slice(1)].filter(({ length }) => length)) {
    const [rows, ...counts] = (await distinctCounts(table, some, `a composite key of ${table.name}`, profiler)) ?? [];
    const key = some.find((_, at) => counts[at] === rows);
    if (key) return rows === undefined ? undefined : key;
  }
  return undefined;
}

function subsets<T>(items: readonly T[], size: number): T[][] {
  if (!size) return [[]];
  return items.flatMap((item, at) => subsets(items.slice(at + 1), size - 1).map((rest) => [item, ...rest]));
}
