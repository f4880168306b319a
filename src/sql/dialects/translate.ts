import type { Field } from "../../table/types.js";
import { cast } from "./casts.js";
import { sameName } from "./expression.js";
import { QueryParser } from "./parse-query.js";
import { QueryTranslator, type SourceTable } from "./query.js";
import { refuse, Untranslatable } from "./refusal.js";
import { isInteger, isNumber, type Rules, sameType, type Type, typeSql } from "./term.js";
import type { Dialect } from "./tokens.js";

const MAX_LENGTH = 100_000;

/** The columns that a view declares. */
interface Declared {
  readonly fields: readonly Field[];
  /** What its query called them, where that differs. */
  readonly names?: readonly string[];
  /** A mask may have made text of any of them, or taken members away. */
  readonly isMasked: boolean;
}

export interface ParsedView {
  /** Each reference to a table, as it was written. */
  readonly tables: readonly (readonly string[])[];
  /** DuckDB's SQL for the same rows, given a table for each reference. */
  translate(tables: readonly SourceTable[], declared: Declared): string;
}

/** Both steps throw `Untranslatable` for whatever is not known to give the same rows as in the view's own engine. */
export function parseView(
  sql: string,
  dialect: Dialect,
  engineVersion: string | undefined,
  timeZone: string,
): ParsedView {
  if (sql.length > MAX_LENGTH) throw new Untranslatable(`is longer than ${MAX_LENGTH} characters`);
  const version = Number.parseInt(engineVersion ?? "", 10);
  const rules: Rules = {
    dialect,
    isSpark: dialect === "spark",
    isUtc: /^(Etc\/)?(UTC|GMT)$/i.test(timeZone),
    hasNewDecimals: dialect === "trino" && version >= 477,
    isAnsi: dialect === "spark" && version ? version >= 4 : undefined,
  };
  const parser = new QueryParser(sql, rules);
  const query = withinStack(() => parser.statement());
  return {
    tables: parser.tables,
    translate(tables, { fields, names = fields.map(({ name }) => name), isMasked }) {
      const { sql, columns } = withinStack(() => new QueryTranslator(tables, rules).query(query, []));
      // Columns go by position, and `*` moves them when a table changes. Spark ignores those past the view's.
      const isInPlace = (name: string, at: number) => !columns[at]?.name || sameName(name, columns[at].name);
      const hasMoved = (name: string, at: number) =>
        !isInPlace(name, at) && (!rules.isSpark || columns.some((each) => sameName(each.name, name)));
      const isTooLong = columns.length > fields.length && !(rules.isSpark && names.every(isInPlace));
      const isStale = isTooLong || (parser.hasStar && names.some(hasMoved));
      const values = fields.map(({ type }, index) => {
        const column = columns[index];
        if (column?.type.kind === "zoned") refuse("AT TIME ZONE for a column of its own");
        if (column && isMasked && !isStale && /^(string|struct|list|map)$/.test(column.type.kind)) return column.sql;
        if (column && !isStale && fits(column.type, type)) return cast(column, type, rules).sql;
        throw new Untranslatable(
          "no longer gives the view's columns, so its owner must create it again",
          column && !fits(column.type, type)
            ? `column ${index + 1} is ${typeSql(column.type)}, not ${typeSql(type)}`
            : undefined,
        );
      });
      return `SELECT ${values.join(", ")} FROM (${sql})`;
    },
  };
}

/** A scale other than the declared one means that the engine rounded differently, or that a table has changed. */
function fits(found: Type, declared: Type): boolean {
  if (found.kind === "decimal" && declared.kind === "decimal") return found.scale === declared.scale;
  if (found.kind === "unknown" || sameType(found, declared)) return true;
  // Spark has no type for a UUID, and reads it as text.
  if (found.kind === "uuid") return declared.kind === "string";
  return isInteger(found) ? isNumber(declared) : found.kind === "decimal" && declared.kind === "double";
}

/** A long chain of operators or joins is a deep tree. */
function withinStack<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof RangeError ? new Untranslatable("is nested too deeply") : error;
  }
}
