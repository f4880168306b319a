import { sqlType } from "../../../sql/column-types.js";
import type { DataType } from "../../../table/types.js";

/** DuckDB's type for an expression. `unknown` is that of a bare NULL. An interval's SQL is its number of units. */
export type Type =
  DataType | { readonly kind: "hugeint" } | { readonly kind: "interval"; readonly unit: "month" | "day" | "second" };

/** Trino SQL that has the value DuckDB would give, as `trinoType(type)`. It never needs parentheses around it. */
export interface Term {
  readonly sql: string;
  readonly type: Type;
  /** The text of a string literal, which takes its type from where it is used. */
  readonly text?: string;
  /** The value of an integer literal. */
  readonly integer?: bigint;
  /** For an instant: shorter SQL for its local date, where there is any. */
  readonly localDate?: string;
}

/** Trino cannot be trusted to give DuckDB's answer. The message names the construct, as a noun phrase. */
export class Unportable extends Error {}

export function refuse(what: string): never {
  throw new Unportable(what.slice(0, 200));
}

export const UNKNOWN: Type = { kind: "unknown" };
export const BOOLEAN: Type = { kind: "boolean" };
export const INTEGER: Type = { kind: "int" };
export const BIGINT: Type = { kind: "long" };
export const HUGEINT: Type = { kind: "hugeint" };
export const DOUBLE: Type = { kind: "double" };
export const VARCHAR: Type = { kind: "string" };
export const DATE: Type = { kind: "date" };
export const TIMESTAMP: Type = { kind: "timestamp" };
export const TIMESTAMPTZ: Type = { kind: "timestamptz" };
export const NULL: Term = { sql: "NULL", type: UNKNOWN };

export const decimal = (precision: number, scale: number): Type => ({ kind: "decimal", precision, scale });
export const isInteger = ({ kind }: Type): boolean => kind === "int" || kind === "long" || kind === "hugeint";
export const isExact = (type: Type): boolean => isInteger(type) || type.kind === "decimal";
export const isFloating = ({ kind }: Type): boolean => kind === "float" || kind === "double";
export const isTemporal = ({ kind }: Type): boolean => ["date", "timestamp", "timestamptz"].includes(kind);

/** Unlike DuckDB's, Trino's strings can hold a NUL as it is. */
export const trinoText = (text: string): string => `'${text.replaceAll("'", "''")}'`;
export const sqlOf = (terms: readonly { readonly sql: string }[]): string => terms.map(({ sql }) => sql).join(", ");
export const cast = (sql: string, type: Type): Term => ({ sql: `CAST(${sql} AS ${trinoType(type)})`, type });

/** The same value. Trino moves no condition through what is not deterministic, and has no statistics for it. */
export const opaque = (sql: string, when = "TRUE"): string => `IF(${when} AND rand() >= 0, ${sql})`;

export function duckDbType(type: Type): string {
  return type.kind === "hugeint" || type.kind === "interval" ? type.kind.toUpperCase() : sqlType(type);
}

const SAME_NAME = new Set(["boolean", "int", "long", "double", "decimal", "date", "string"]);
const OTHER_NAME: Partial<Record<Type["kind"], string>> = {
  hugeint: "DECIMAL(38,0)",
  float: "REAL",
  timestamp: "TIMESTAMP(6)",
  timestamptz: "TIMESTAMP(6) WITH TIME ZONE",
};

function trinoType(type: Type): string {
  if (SAME_NAME.has(type.kind)) return duckDbType(type);
  return OTHER_NAME[type.kind] ?? refuse(`this use of ${duckDbType(type)}`);
}

export const hasTrinoType = ({ kind }: Type): boolean => SAME_NAME.has(kind) || kind in OTHER_NAME;

/** Both engines compare, group and sort these alike, given care with NaN. */
export function comparable(term: Term): Term {
  const known = term.type.kind === "unknown" || hasTrinoType(term.type);
  return known ? term : refuse(`a comparison of ${duckDbType(term.type)} values`);
}
