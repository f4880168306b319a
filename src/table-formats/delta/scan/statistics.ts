import { epochMicros, MICROS_PER_DAY, parseIsoDateTime } from "../../../table/calendar.js";
import { compareOrdered, type Extent, isFloating, type Ordered } from "../../../table/extent.js";
import type { StoredField } from "../../../table/scan-task.js";
import { childrenOf, type DataType, type Field, pathTo, type Schema } from "../../../table/types.js";
import { countOf, type FileAction, isObject, type Json, parseStats } from "../log/actions.js";
import type { DeltaSchema } from "../schemas.js";

/** The least and the greatest value that a recorded bound may stand for. */
type Range = readonly [Ordered | undefined, Ordered | undefined];

const UNKNOWN: Range = [undefined, undefined];
/** Below this, a double that is off by a few units in its last place still rounds to the decimal that it came from. */
const EXACT_DIGITS = 1e14;
/** A time in January 1970 is a placeholder, or in the wrong unit, so nothing recorded beside it is trusted. */
const FIRST_MONTH = 31n * MICROS_PER_DAY;
const ANY: Extent = { mayHaveNull: true, mayHaveNaN: false, mayHaveValue: true };
/** Zone offsets had seconds until 1972, and writers drop those. */
const WHOLE_MINUTE_OFFSETS = BigInt(Date.UTC(1973, 0)) * 1000n;

/**
 * What a file's statistics say of one field of `read`, given the schema of the file's version. Undefined where they can
 * say nothing. With a deletion vector, it may be true only of the rows that remain.
 */
export function columnExtent(id: number, read: Schema, own: DeltaSchema): ((file: FileAction) => Extent) | undefined {
  const [field, path] = [pathTo(read.fields, id)?.at(-1), pathTo(own.fields, id)];
  const written = path?.at(-1);
  if (!field || !path || !written || childrenOf(field.type).length || /^(unknown|variant)$/.test(field.type.kind)) {
    return undefined;
  }
  const parents = path.slice(0, -1);
  if (parents.some(({ type }) => type.kind !== "struct")) return undefined;
  const names = physicalPath(path, own.stored);
  const { type } = field;
  // After widening, older bounds are still a float's, and the float 0.1 is not the double 0.1.
  const mayBeFloat = [written.type, ...(written.widenedFrom ?? [])].some(({ kind }) => kind === "float");
  // Writers differ on whether a null struct counts as a null in each of its members.
  const countsEveryNull = parents.every(({ required }) => required);
  const key = JSON.stringify([names, type, mayBeFloat, countsEveryNull]);

  function measure(file: FileAction): Extent {
    const stats = statsOf(file);
    const rows = countOf(stats.numRecords);
    const [[lower, least], [greatest, upper]] = [
      rangeOf(statisticAt(stats.minValues, names), type, mayBeFloat),
      rangeOf(statisticAt(stats.maxValues, names), type, mayBeFloat),
    ];
    if (type.kind.startsWith("timestamp") && typeof upper === "bigint" && upper >= 0n && upper < FIRST_MONTH)
      return ANY;
    const isBounded = lower !== undefined && upper !== undefined;
    const isInOrder = !isBounded || compareOrdered(lower, upper) <= 0;
    const isTight = stats.tightBounds !== false && !file.vector;
    let nulls = countOf(statisticAt(stats.nullCount, names));
    // Loose statistics vouch only for no nulls or all nulls, and bounds contradict the latter.
    if (nulls && (rows === undefined || nulls > rows || (nulls === rows ? isBounded : !isTight))) nulls = undefined;
    const mayHaveValue = !nulls || nulls !== rows;
    return {
      mayHaveNull: nulls !== 0 || !countsEveryNull,
      // No writer counts them, and some leave them out of the bounds.
      mayHaveNaN: mayHaveValue && isFloating(type),
      mayHaveValue,
      lower: isInOrder ? lower : undefined,
      upper: isInOrder ? upper : undefined,
      exact:
        isTight &&
        isBounded &&
        isInOrder &&
        nulls !== undefined &&
        typeof lower === "bigint" &&
        lower === least &&
        upper === greatest,
      nullCount: countsEveryNull ? nulls : undefined,
    };
  }

  return (file) => {
    file.extents ??= {};
    file.extents[key] ??= measure(file);
    return file.extents[key];
  };
}

function physicalPath([field, ...below]: readonly Field[], stored: readonly StoredField[]): string[] {
  const found = stored.find(({ id }) => id === field?.id);
  return found ? [found.name, ...physicalPath(below, found.fields)] : [];
}

/** A filter asks one file about several columns in turn, so its statistics are parsed once. */
let last: { readonly file: FileAction; readonly stats: Json } | undefined;

function statsOf(file: FileAction): Json {
  if (last?.file !== file) last = { file, stats: parseStats(file.stats) };
  return last.stats;
}

function statisticAt(struct: unknown, names: readonly string[]): unknown {
  return names.reduce((at, name) => (isObject(at) && Object.hasOwn(at, name) ? at[name] : undefined), struct);
}

/** A bound is JSON's text or number, or what a checkpoint's struct holds: also a bigint or a `Date`. */
function rangeOf(bound: unknown, type: DataType, mayBeFloat: boolean): Range {
  switch (type.kind) {
    case "int":
    case "long": {
      if (typeof bound === "bigint") return [bound, bound];
      const limit = type.kind === "int" ? 2n ** 31n : 2n ** 63n;
      return Number.isInteger(bound) ? around(Number(bound), Number.MAX_SAFE_INTEGER, -limit, limit - 1n) : UNKNOWN;
    }
    case "decimal": {
      const value = typeof bound === "number" || typeof bound === "bigint" ? Number(bound) : Number.NaN;
      const most = 10n ** BigInt(type.precision) - 1n;
      // delta-rs computes these as doubles, and holds whole ones to 64 bits.
      return Math.abs(value) === 2 ** 63 ? UNKNOWN : around(value * 10 ** type.scale, EXACT_DIGITS, -most, most);
    }
    case "float":
    case "double": {
      if (typeof bound !== "number" || Number.isNaN(bound)) return UNKNOWN;
      const other = mayBeFloat ? Math.fround(bound) : bound;
      return [Math.min(bound, other), Math.max(bound, other)];
    }
    case "date": {
      const micros = microsOf(bound, type);
      return micros === undefined || micros % MICROS_PER_DAY
        ? UNKNOWN
        : [micros / MICROS_PER_DAY, micros / MICROS_PER_DAY];
    }
    case "timestamp":
    case "timestamptz": {
      const micros = microsOf(bound, type);
      if (micros === undefined) return UNKNOWN;
      // Writers cut a time to milliseconds.
      return micros < WHOLE_MINUTE_OFFSETS ? [micros - 60_000_000n, micros + 60_000_000n] : [micros, micros + 999n];
    }
    case "string": {
      if (typeof bound !== "string") return UNKNOWN;
      // Text is cut short, and Spark ends a cut maximum with a character that need not be high enough. No text holds FF.
      // Older Spark may cut through a surrogate pair, and writes the half that is left as a question mark.
      const kept = Buffer.from(bound.replace(/\??[\ufffd\p{Cs}]+$/u, ""));
      return [kept, Buffer.concat([kept, Buffer.of(0xff)])];
    }
    default:
      return UNKNOWN;
  }
}

/** The whole numbers that a double may have been rounded from, among those that the type holds. */
function around(value: number, exactUpTo: number, least: bigint, most: bigint): Range {
  if (!Number.isFinite(value)) return UNKNOWN;
  const whole = BigInt(Math.round(value));
  const error = Math.abs(value) <= exactUpTo ? 0n : BigInt(Math.ceil(Math.abs(value) / EXACT_DIGITS));
  const [low, high] = [whole - error < least ? least : whole - error, whole + error > most ? most : whole + error];
  return low <= high ? [low, high] : UNKNOWN;
}

function microsOf(bound: unknown, { kind }: DataType): bigint | undefined {
  if (bound instanceof Date) return Number.isNaN(bound.getTime()) ? undefined : BigInt(bound.getTime()) * 1000n;
  const time = typeof bound === "string" ? parseIsoDateTime(bound) : undefined;
  // An instant without an offset is in the writer's zone, and a local time with one has been shifted.
  if (!time || (kind === "timestamptz" ? time.offsetSeconds === undefined : time.offsetSeconds)) return undefined;
  return epochMicros(time);
}
