import type { Comparison, Filter, Predicate } from "./filter.js";
import type { DataType, Value } from "./types.js";

/** A value in a form that `compare` orders as DuckDB does: text is its UTF-8 bytes, and a boolean is 0 or 1. */
export type Ordered = bigint | number | Uint8Array;

/** What is known of one column over some rows. Whatever is not known is possible, so that doubt keeps a file. */
export interface Extent {
  readonly mayHaveNull: boolean;
  readonly mayHaveNaN: boolean;
  /** A value that is neither null nor NaN. The bounds enclose only those, and need not be among them. */
  readonly mayHaveValue: boolean;
  readonly lower?: Ordered;
  readonly upper?: Ordered;
  /** Both bounds are values that occur. */
  readonly exact?: boolean;
  /** Given only where it is certain. */
  readonly nullCount?: number;
}

/** False only when no row of the subject can match. */
export type MightMatch<Subject> = (subject: Subject) => boolean;

export const ALWAYS = () => true;

/** Compiles a filter, given a way to compile each of its predicates. Gives `ALWAYS` itself when nothing can prune. */
export function compileFilter<S>(filter: Filter, compile: (predicate: Predicate) => MightMatch<S>): MightMatch<S> {
  if ("fieldId" in filter) return compile(filter);
  const terms = filter.terms.map((term) => compileFilter(term, compile));
  if (filter.kind === "or") return terms.includes(ALWAYS) ? ALWAYS : (subject) => terms.some((term) => term(subject));
  const telling = terms.filter((term) => term !== ALWAYS);
  return telling.length === 0 ? ALWAYS : (subject) => telling.every((term) => term(subject));
}

export const isFloating = ({ kind }: DataType) => kind === "float" || kind === "double";
const isNotANumber = (value: unknown) => Number.isNaN(value);

export function ordered(value: Value): Ordered {
  if (typeof value === "string") return Buffer.from(value);
  return typeof value === "boolean" ? BigInt(value) : value;
}

export function compareOrdered(a: Ordered, b: Ordered): number {
  if (typeof a === "object" && typeof b === "object") return Buffer.compare(a, b);
  return a < b ? -1 : a > b ? 1 : 0;
}

/** The extent of rows that all hold one value. */
export function extentOf(value: Value | null): Extent {
  const only = value === null || isNotANumber(value) ? undefined : ordered(value);
  const mayHaveValue = only !== undefined;
  return {
    mayHaveNull: value === null,
    mayHaveNaN: isNotANumber(value),
    mayHaveValue,
    lower: only,
    upper: only,
    exact: true,
  };
}

export function extentMightMatch(predicate: Predicate): MightMatch<Extent> {
  switch (predicate.kind) {
    case "is-null":
      return (extent) => extent.mayHaveNull;
    case "not-null":
      return (extent) => extent.mayHaveValue || extent.mayHaveNaN;
    case "in":
      return mightHoldAny(predicate.values);
    case "compare": {
      const { op } = predicate;
      if (op === "=") return mightHoldAny([predicate.value]);
      const value = ordered(predicate.value);
      if (isNotANumber(value)) {
        const [nanMatches, numbersMatch] = [op === "<=" || op === ">=", op !== ">" && op !== ">="];
        return (extent) => (nanMatches && extent.mayHaveNaN) || (numbersMatch && extent.mayHaveValue);
      }
      const nanMatches = op !== "<" && op !== "<=";
      return (extent) => (nanMatches && extent.mayHaveNaN) || (extent.mayHaveValue && boundsAllow(extent, op, value));
    }
  }
}

/** Whether two sets of rows might share a value, where NULL equals NULL. */
export function extentsMightMeet(a: Extent, b: Extent): boolean {
  if ((a.mayHaveNull && b.mayHaveNull) || (a.mayHaveNaN && b.mayHaveNaN)) return true;
  return a.mayHaveValue && b.mayHaveValue && !endsBefore(a, b) && !endsBefore(b, a);
}

function endsBefore({ upper }: Extent, { lower }: Extent): boolean {
  return upper !== undefined && lower !== undefined && compareOrdered(upper, lower) < 0;
}

function boundsAllow({ lower, upper }: Extent, op: Exclude<Comparison, "=">, value: Ordered): boolean {
  switch (op) {
    case "<":
      return lower === undefined || compareOrdered(lower, value) < 0;
    case "<=":
      return lower === undefined || compareOrdered(lower, value) <= 0;
    case ">":
      return upper === undefined || compareOrdered(upper, value) > 0;
    case ">=":
      return upper === undefined || compareOrdered(upper, value) >= 0;
    case "!=":
      return (
        lower === undefined ||
        upper === undefined ||
        compareOrdered(lower, value) !== 0 ||
        compareOrdered(upper, value) !== 0
      );
  }
}

function mightHoldAny(values: readonly Value[]): MightMatch<Extent> {
  const wantsNaN = values.some(isNotANumber);
  const sorted = values
    .filter((value) => !isNotANumber(value))
    .map(ordered)
    .sort(compareOrdered);
  return ({ mayHaveNaN, mayHaveValue, lower, upper }) => {
    if (wantsNaN && mayHaveNaN) return true;
    if (!mayHaveValue) return false;
    const least = sorted[lower === undefined ? 0 : firstIndex(sorted, (value) => compareOrdered(value, lower) >= 0)];
    return least !== undefined && (upper === undefined || compareOrdered(least, upper) <= 0);
  };
}

/** The index of the first item that passes, or the length when none does. Every item after it must pass too. */
export function firstIndex<T>(sorted: ArrayLike<T>, passes: (item: T) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    // In range by construction.
    if (passes(sorted[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The extent of several sets of rows together. */
export function mergeExtents(extents: readonly Extent[]): Extent {
  const valued = extents.filter(({ mayHaveValue }) => mayHaveValue);
  const furthest = (end: "lower" | "upper", sign: number): Ordered | undefined => {
    const bounds = valued.flatMap((extent) => extent[end] ?? []);
    if (!bounds.length || bounds.length < valued.length) return undefined;
    return bounds.reduce((best, bound) => (sign * compareOrdered(bound, best) > 0 ? bound : best));
  };
  const nulls = extents.reduce((sum, { nullCount = Number.NaN }) => sum + nullCount, 0);
  return {
    mayHaveNull: extents.some(({ mayHaveNull }) => mayHaveNull),
    mayHaveNaN: extents.some(({ mayHaveNaN }) => mayHaveNaN),
    mayHaveValue: valued.length > 0,
    lower: furthest("lower", -1),
    upper: furthest("upper", 1),
    exact: valued.every(({ exact }) => exact),
    nullCount: Number.isNaN(nulls) ? undefined : nulls,
  };
}
