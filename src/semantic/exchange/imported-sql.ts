import { hasCode } from "../../errors.js";
import { joinName, splitName } from "../../table/names.js";
import { expressionTemplate, queryTemplate, render, type SqlParser, type Template } from "../metrics/template.js";
import { isQuery } from "../model/model.js";
import { type ImportContext, LeftOut } from "./conversion.js";

const QUOTED = /('(?:[^']|'')*'|"(?:[^"]|"")*")/;
/** SQL that can have a value where all its inputs are NULL. */
export const FILLS_NULL = /\b(coalesce|ifnull|if|case|is|concat)\b/i;

/** SQL that the compiler would refuse leaves its entry out now, with the cause. */
export async function parseOrLeaveOut<T>(sql: string, parse: (sql: string) => Promise<T>): Promise<T> {
  if (/\{[{%]/.test(sql)) throw new LeftOut("Its SQL holds Jinja, which is not run.");
  try {
    return await parse(sql);
  } catch (error) {
    if (!hasCode(error, "INVALID_SQL", "NOT_ALLOWED", "LIMIT_EXCEEDED")) throw error;
    throw new LeftOut(`Its SQL cannot be used. ${error.message}`);
  }
}

export const parseExpression = (sql: string, parser: SqlParser): Promise<Template> =>
  parseOrLeaveOut(sql, (text) => expressionTemplate(text, parser));

/** A table's name, in the namespace that the import was given if there is one. */
export const tableName = (path: readonly string[], { namespace }: ImportContext): string =>
  joinName(namespace ? [...namespace, ...path.slice(-1)] : path);

/** A dataset's source, from a table's name or a query. */
export async function sourceOf(written: string, context: ImportContext): Promise<string> {
  if (isQuery(written)) {
    const template = await parseOrLeaveOut(written, (text) => queryTemplate(text, context.parser));
    return context.namespace ? render(template, ({ path }) => tableName(path, context)) : written;
  }
  try {
    return tableName(splitName(written.replaceAll("`", "")), context);
  } catch (error) {
    throw hasCode(error, "INVALID_ARGUMENT") ? new LeftOut(error.message) : error;
  }
}

/** The column that an expression is, when it is nothing more. */
export function onlyColumn([only, ...rest]: Template): string | undefined {
  return typeof only === "object" && only.kind === "name" && only.path.length === 1 && !rest.length
    ? only.path[0]
    : undefined;
}

// The rest is for SQL as DuckDB prints it, which has no comments and only these two kinds of quotes.

export function outsideQuotes(sql: string, change: (code: string) => string): string {
  return sql
    .split(QUOTED)
    .map((part, index) => (index % 2 ? part : change(part)))
    .join("");
}

/** The same length, with all that is quoted blanked. */
export const codeOf = (sql: string): string => sql.replace(new RegExp(QUOTED, "g"), (text) => "?".repeat(text.length));

/** Without the brackets that DuckDB prints around a whole expression, or its quotes around functions such as nullif. */
export function tidied(printed: string): string {
  const parts = printed.split(QUOTED);
  const sql = parts
    .map((part, index) => (/^"[a-z_]+"$/.test(part) && parts[index + 1]?.startsWith("(") ? part.slice(1, -1) : part))
    .join("");
  let depth = 0;
  const code = codeOf(sql).split("");
  const closes = code.findIndex((character) => {
    depth += character === "(" ? 1 : character === ")" ? -1 : 0;
    return depth === 0;
  });
  return sql.startsWith("(") && closes === sql.length - 1 ? sql.slice(1, -1) : sql;
}

export const andSql = (conditions: readonly string[]): string | undefined =>
  conditions.length > 1 ? conditions.map((each) => `(${each})`).join(" AND ") : conditions[0];
