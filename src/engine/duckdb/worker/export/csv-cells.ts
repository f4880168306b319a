import { type DuckDBType, DuckDBTypeId as Id } from "@duckdb/node-api";
import { quoteText } from "../../../../sql/quote.js";

/**
 * Text that a spreadsheet could run, in a syntax that RE2 and JavaScript share. It also matches such text behind
 * apostrophes of its own, so that taking one apostrophe off always gives the original.
 */
const FORMULA = "^'*(?:[\\t\\r\\n]|[\\x00-\\x20\u00a0\u3000\ufeff]*[-=+@\uff0d\uff1d\uff0b\uff20])";
const NEGATIVE_NUMBER = "^-[0-9]+(?:\\.[0-9]+)?(?:[eE][-+]?[0-9]+)?$";

const NUMBERS: ReadonlySet<Id> = new Set([
  ...[Id.TINYINT, Id.SMALLINT, Id.INTEGER, Id.BIGINT, Id.HUGEINT, Id.BIGNUM, Id.DECIMAL, Id.FLOAT, Id.DOUBLE],
  ...[Id.UTINYINT, Id.USMALLINT, Id.UINTEGER, Id.UBIGINT, Id.UHUGEINT, Id.BOOLEAN],
]);

/** SQL for a value as DuckDB casts it to text, behind an apostrophe where it would otherwise be a formula. */
export function csvCell(value: string, type: DuckDBType): string {
  if (NUMBERS.has(type.typeId)) return value;
  const text = `CAST(${value} AS VARCHAR)`;
  const matches = (pattern: string) => `regexp_matches(${text}, ${quoteText(pattern)})`;
  return `CASE WHEN ${matches(FORMULA)} AND NOT ${matches(NEGATIVE_NUMBER)} THEN '''' || ${text} ELSE ${text} END`;
}

export function csvHeader(name: string): string {
  return new RegExp(FORMULA).test(name) && !new RegExp(NEGATIVE_NUMBER).test(name) ? `'${name}` : name;
}
