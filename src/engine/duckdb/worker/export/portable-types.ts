import { type DuckDBType, DuckDBTypeId as Id } from "@duckdb/node-api";
import { quoteName, quoteText } from "../../../../sql/quote.js";

interface PortableValue {
  readonly sql: string;
  /** Some part of the value had to become text. */
  readonly asText: boolean;
}

interface Destination {
  readonly format: "arrow" | "parquet";
  /** For errors. */
  readonly column: string;
}

const KEPT: ReadonlySet<Id> = new Set([
  ...[Id.TINYINT, Id.SMALLINT, Id.INTEGER, Id.BIGINT, Id.UTINYINT, Id.USMALLINT, Id.UINTEGER, Id.UBIGINT],
  ...[Id.BOOLEAN, Id.FLOAT, Id.DOUBLE, Id.DECIMAL, Id.VARCHAR, Id.BLOB, Id.UUID],
]);
/** Arrow counts an interval's time in 64 bits of nanoseconds. */
const MAX_INTERVAL_HOURS = 2_562_046;

/**
 * SQL for a value in a type that the format holds exactly. A type that it lacks becomes text, and a value that its type
 * lacks fails the export: left to DuckDB, a HUGEINT would be rounded, and `infinity` would be a day in the year 5881580.
 */
export function portable(value: string, type: DuckDBType, to: Destination, depth = 0): PortableValue {
  const kept = (sql: string): PortableValue => ({ sql, asText: false });
  const text = { sql: `CAST(${value} AS VARCHAR)`, asText: true };
  const unless = (condition: string, what: string, sql = value): PortableValue => {
    const message = `The format cannot hold ${what}, as in the column "${to.column.slice(0, 100)}". Cast it to VARCHAR.`;
    return kept(`CASE WHEN ${condition} THEN error(${quoteText(message)}) ELSE ${sql} END`);
  };
  const item = `x${depth}`;
  const inner = (sql: string, of: DuckDBType): PortableValue => portable(sql, of, to, depth + 1);

  switch (type.typeId) {
    case Id.HUGEINT:
    case Id.UHUGEINT: {
      const decimal = `TRY_CAST(${value} AS DECIMAL(38, 0))`;
      return unless(`${value} IS NOT NULL AND ${decimal} IS NULL`, "an integer of 39 digits", decimal);
    }
    case Id.DATE:
    case Id.TIMESTAMP:
    case Id.TIMESTAMP_S:
    case Id.TIMESTAMP_MS:
    case Id.TIMESTAMP_NS:
    case Id.TIMESTAMP_TZ:
    case Id.TIMESTAMP_TZ_NS:
      return unless(`${value} IN ('infinity', '-infinity')`, "an infinite date or time");
    case Id.TIME:
    case Id.TIME_NS:
      return unless(`${value} = '24:00:00'`, "the time 24:00:00");
    case Id.INTERVAL:
      // Parquet's intervals have neither a sign nor microseconds.
      if (to.format === "parquet") return text;
      return unless(`abs(hour(${value})) > ${MAX_INTERVAL_HOURS}`, "an interval of so many hours");
    case Id.SQLNULL:
    case Id.ENUM:
      return kept(text.sql);
    case Id.LIST:
    case Id.ARRAY: {
      const element = inner(item, type.valueType);
      if (type.typeId === Id.LIST && element.sql === item) return kept(value);
      return { ...element, sql: `list_transform(${value}, lambda ${item}: ${element.sql})` };
    }
    case Id.MAP: {
      const [key, entry] = [inner(`${item}.key`, type.keyType), inner(`${item}.value`, type.valueType)];
      const entries = `list_transform(map_entries(${value}), lambda ${item}: {k: ${key.sql}, v: ${entry.sql}})`;
      return { sql: `map_from_entries(${entries})`, asText: key.asText || entry.asText };
    }
    case Id.STRUCT: {
      if (!type.entryTypes.length) return text;
      const members = type.entryTypes.map((member, index) => {
        const name = type.entryNames[index];
        const { sql, asText } = inner(`struct_extract(${value}, ${name ? quoteText(name) : index + 1})`, member);
        return { sql: `${quoteName(name || `${index + 1}`)} := ${sql}`, asText };
      });
      return {
        sql: `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${members.map(({ sql }) => sql).join(", ")}) END`,
        asText: members.some(({ asText }) => asText),
      };
    }
    default:
      return KEPT.has(type.typeId) ? kept(value) : text;
  }
}

/**
 * Text that a spreadsheet could run, in a syntax that RE2 and JavaScript share. It also matches such text behind
 * apostrophes of its own, so that taking one apostrophe off always gives the original.
 */
const FORMULA = "^'*(?:[\\t\\r\\n]|[\\x00-\\x20\u00a0\u3000\ufeff]*[-=+@\uff0d\uff1d\uff0b\uff20])";
const NEGATIVE_NUMBER = "-[0-9]+(?:\\.[0-9]+)?(?:[eE][-+]?[0-9]+)?";

const NUMBERS: ReadonlySet<Id> = new Set([
  ...[Id.TINYINT, Id.SMALLINT, Id.INTEGER, Id.BIGINT, Id.HUGEINT, Id.BIGNUM, Id.DECIMAL, Id.FLOAT, Id.DOUBLE],
  ...[Id.UTINYINT, Id.USMALLINT, Id.UINTEGER, Id.UBIGINT, Id.UHUGEINT, Id.BOOLEAN],
]);

/** SQL for a value as DuckDB casts it to text, behind an apostrophe where it would otherwise be a formula. */
export function csvCell(value: string, type: DuckDBType): string {
  if (NUMBERS.has(type.typeId)) return value;
  // Not a CASE, which would repeat the cast: DuckDB's search for repeated expressions takes the square of their number.
  const guarded = `regexp_replace(CAST(${value} AS VARCHAR), ${quoteText(FORMULA)}, '''\\0')`;
  return `regexp_replace(${guarded}, ${quoteText(`^'(${NEGATIVE_NUMBER})$`)}, '\\1')`;
}

/** The same for text that is at hand. */
export function withoutFormula(text: string): string {
  return new RegExp(FORMULA).test(text) && !new RegExp(`^${NEGATIVE_NUMBER}$`).test(text) ? `'${text}` : text;
}
