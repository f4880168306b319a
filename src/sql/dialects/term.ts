import type { DataType } from "../../table/types.js";
import { sqlType } from "../column-types.js";
import { quoteText } from "../quote.js";
import { refuse } from "./refusal.js";
import type { Dialect } from "./tokens.js";

/**
 * A type of the view's engine. `unknown` is that of a bare NULL, and the last two are intervals. `zoned` comes of
 * Trino's AT TIME ZONE. It holds only the local time, so it can give its parts but is no instant.
 */
export type Type = DataType | { readonly kind: "byte" | "short" | "zoned" | "months" | "duration" };
export type Decimal = Extract<Type, { kind: "decimal" }>;

/** A translated expression. Its SQL needs no parentheses, and has in DuckDB exactly the type that stands for `type`. */
export interface Term {
  readonly sql: string;
  readonly type: Type;
  /** The text of a string or number literal. For an interval, the smallest unit that was written. */
  readonly literal?: string;
}

/** Whose rules a view's SQL follows. */
export interface Rules {
  readonly dialect: Dialect;
  readonly isSpark: boolean;
  /** The session's zone, which is the server's. */
  readonly isUtc: boolean;
  /** Whether the Spark that made the view has ANSI mode on by default, as it does from version 4. Undefined if unknown. */
  readonly isAnsi?: boolean;
  /** Trino 477 changed the scales of decimal results. */
  readonly hasNewDecimals: boolean;
}

export const UNKNOWN: Type = { kind: "unknown" };
export const BOOLEAN: Type = { kind: "boolean" };
export const INT: Type = { kind: "int" };
export const LONG: Type = { kind: "long" };
export const DOUBLE: Type = { kind: "double" };
export const STRING: Type = { kind: "string" };
export const DATE: Type = { kind: "date" };
export const TIMESTAMP: Type = { kind: "timestamp" };
export const TIMESTAMPTZ: Type = { kind: "timestamptz" };
/** Trino's instants keep a zone. Iceberg's are in UTC, and this one may be in the session's, so it has no known local time. */
export const SESSION_INSTANT: Type = { kind: "timestamptz" };
export const NULL: Term = { sql: "NULL", type: UNKNOWN };

export const decimal = (precision: number, scale: number): Decimal => ({
  kind: "decimal",
  precision: Math.max(1, Math.min(38, precision)),
  scale,
});

export const listOf = (type: DataType): Type => ({
  kind: "list",
  element: { id: 0, name: "element", type, required: false },
});

export const INTEGERS = ["byte", "short", "int", "long"];
export const isInteger = ({ kind }: Type): boolean => INTEGERS.includes(kind);
export const isFloat = ({ kind }: Type): boolean => kind === "float" || kind === "double";
export const isNumber = (type: Type): boolean => isInteger(type) || isFloat(type) || type.kind === "decimal";
export const isTime = ({ kind }: Type): boolean => kind === "date" || kind === "timestamp" || kind === "timestamptz";
export const isInterval = ({ kind }: Type): boolean => kind === "months" || kind === "duration";

export function typeSql(type: Type): string {
  switch (type.kind) {
    case "byte":
      return "TINYINT";
    case "short":
      return "SMALLINT";
    case "zoned":
      return "TIMESTAMP";
    case "months":
    case "duration":
      return "INTERVAL";
    default:
      return sqlType(type);
  }
}

export const sameType = (a: Type, b: Type): boolean => a.kind === b.kind && typeSql(a) === typeSql(b);

/** For SQL that has the right value, in whatever type DuckDB gives it. */
export const typed = (sql: string, type: Type): Term => ({ sql: `CAST(${sql} AS ${typeSql(type)})`, type });
export const condition = (sql: string): Term => ({ sql: `(${sql})`, type: BOOLEAN });
export const text = (sql: string): Term => ({ sql, type: STRING });
export const textLiteral = (value: string): Term => ({ ...typed(quoteText(value), STRING), literal: value });

/** Fails the query for a value on which the engines are not known to agree, and otherwise gives `sql`. */
export const unless = (isDoubtful: string, what: string, sql: string): string =>
  `CASE WHEN ${isDoubtful} THEN error(${quoteText(`A view met ${what}, which cannot be translated faithfully.`)}) ELSE ${sql} END`;

export const matches = (sql: string, pattern: string): string => `regexp_matches(${sql}, ${quoteText(pattern)})`;

export function textOf(term: Term | undefined, what: string): string {
  return (term?.type.kind === "string" ? term.literal : undefined) ?? refuse(`${what} that is not a literal`);
}

export function integerOf(term: Term, what: string): number {
  return isInteger(term.type) && term.literal ? Number(term.literal) : refuse(`${what} that is not a literal`);
}

/** A number as it was written, with its sign and any of Spark's suffixes. */
export function numberLiteral(written: string, { isSpark }: Rules): Term {
  const [, digits = "", exponent = "", suffix = ""] = /^(-?[\d.]+)(e[+-]?\d+)?(\w*)$/.exec(written.toLowerCase()) ?? [];
  const of = (type: Type): Term => ({ ...typed(quoteText(digits + exponent), type), literal: digits + exponent });
  const named = ({ y: "byte", s: "short", l: "long", f: "float", d: "double" } as const)[suffix];
  if (suffix && !(isSpark && (named || (suffix === "bd" && !exponent)))) refuse("this form of number", written);
  if (named || exponent) return of({ kind: named ?? "double" });
  if (!digits.includes(".") && !suffix) {
    const fits = (bits: number) => BigInt.asIntN(bits, BigInt(digits)) === BigInt(digits);
    if (fits(64)) return of(fits(32) ? INT : LONG);
  }
  const [whole = "", fraction = ""] = digits.replace(/^-?0*/, "").split(".");
  if (whole.length + fraction.length > 38) refuse("a number of more than 38 digits");
  return of(decimal(whole.length + fraction.length, fraction.length));
}

/** The decimal that holds every value of an exact number's type. */
export function asDecimal(type: Type, { isSpark }: Rules): Decimal {
  if (type.kind === "decimal") return type;
  return decimal([3, 5, 10, isSpark ? 20 : 19][INTEGERS.indexOf(type.kind)] ?? 1, 0);
}

export const nameOf = ({ type }: Pick<Term, "type">): string =>
  ({ zoned: "a time AT TIME ZONE", struct: "a struct", list: "an array", map: "a map", unknown: "NULL" })[
    type.kind as string
  ] ?? typeSql(type).replace(/\(.*/, "");
