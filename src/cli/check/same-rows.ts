import { isDeepStrictEqual } from "node:util";
import type { QueryResult } from "../../query/result.js";
import { NUMERIC_TYPE } from "../aligned-table.js";

type Row = readonly unknown[];

/** Floating-point sums depend on the order of their rows. FLOAT has only seven digits to begin with. */
const TOLERANCE: Readonly<Record<string, number>> = { DOUBLE: 1e-9, FLOAT: 1e-6 };

const withoutTrailingZeros = (digits: string): string => digits.replace(/(\.\d*?)0+$/, "$1").replace(/\.$/, "");

/** A decimal is text in a result, and a number or text in YAML. Either way it must be exact. */
function isSameValue(actual: unknown, expected: unknown, type: string): boolean {
  if (actual === null || expected === null || typeof actual === "object") return isDeepStrictEqual(actual, expected);
  if (String(actual) === String(expected)) return true;
  if (!NUMERIC_TYPE.test(type) || !/\d/.test(String(expected)) || typeof expected === "object") return false;
  const tolerance = TOLERANCE[type];
  if (tolerance) return Math.abs(Number(actual) - Number(expected)) <= tolerance * Math.abs(Number(expected));
  const [a, b] = [actual, expected].map((value) => withoutTrailingZeros(String(value)));
  return a === b || (/e/.test(String(expected)) && Number(actual) === expected);
}

/** The rows that only one side has. In order, a row must also be at its place. */
export function differingRows(
  { columns, rows }: Pick<QueryResult, "columns" | "rows">,
  expected: readonly Row[],
  inOrder: boolean,
): { unexpected: Row[]; missing: Row[] } {
  const isSame = (a: Row, b: Row) =>
    a.length === b.length && a.every((value, index) => isSameValue(value, b[index], columns[index]?.type ?? ""));
  const left = new Map(expected.entries());
  const unexpected = rows.filter((row, at) => {
    const [match] = [at, ...(inOrder || isSame(row, left.get(at) ?? []) ? [] : left.keys())].filter((index) =>
      isSame(row, left.get(index) ?? []),
    );
    return match === undefined || !left.delete(match);
  });
  return { unexpected, missing: [...left.values()] };
}

const MAX_ROWS_SHOWN = 3;

export function rowsText(rows: readonly Row[]): string {
  const shown = rows.slice(0, MAX_ROWS_SHOWN).map((row) => JSON.stringify(row).slice(0, 300));
  const more = rows.length > shown.length ? ` and ${rows.length - shown.length} more` : "";
  return shown.join(", ") + more || "no row";
}
