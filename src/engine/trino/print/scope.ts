import { foldName, quoteName } from "../../../sql/quote.js";
import type { Node } from "../../../sql/tree.js";
import type { PlannedQuery } from "../../engine.js";
import { refuse, type Term, type Type } from "./term.js";

/** Every column gets a name of ours that is unique in the statement, so Trino's own rules of scope never come into it. */
export interface ScopeColumn extends Term {
  /** What the query calls it, folded. */
  readonly name: string;
  readonly table?: string;
  /** A join key that USING merged into another column. It can be named only with its table. */
  readonly merged?: boolean;
}

/** A query, and the types and folded names of its columns. */
export interface PrintedQuery {
  readonly sql: string;
  readonly columns: readonly { readonly name: string; readonly type: Type }[];
  /** DuckDB would keep the order of its rows in a query around it. Trino would not. */
  readonly sorted: boolean;
}

export interface PrintScope {
  readonly zone: string;
  readonly nowMs?: number;
  /** The caller's attributes, which only a row filter may read. */
  readonly variables?: PlannedQuery["variables"];
  /** Pinned tables and CTEs, by the names that the rewrite gave them. */
  readonly tables: ReadonlyMap<string, PrintedQuery>;
  readonly columns: readonly ScopeColumn[];
  /** The select list's names that this clause may use. */
  readonly aliases?: readonly ScopeColumn[];
  /** After grouping, DuckDB may prefer either a column or an alias of the same name, so such a name is refused. */
  readonly aliasesCompete?: boolean;
  /** These columns are those to the left of a subquery in FROM. */
  readonly lateral?: boolean;
  readonly outer?: PrintScope;
  newName(): string;
  subquery(node: Node | undefined, outer: PrintScope): PrintedQuery;
}

export const innerScope = (outer: PrintScope, columns: readonly ScopeColumn[]): PrintScope => ({
  ...outer,
  columns,
  aliases: undefined,
  aliasesCompete: false,
  lateral: false,
  outer,
});

export function unambiguous<T extends Term>(matches: readonly T[]): T | undefined {
  if (matches.some(({ sql }) => sql !== matches[0]?.sql)) refuse("a name that has two meanings");
  return matches[0];
}

export function resolveColumn(
  path: readonly string[],
  scope: PrintScope | undefined,
  nested = false,
): Term | undefined {
  if (!scope) return undefined;
  const [first, second] = path.map(foldName);
  const qualified = unambiguous(scope.columns.filter(({ table, name }) => table === first && name === second));
  const columns = scope.columns.filter(({ name, merged }) => name === first && !merged);
  const aliases = scope.aliases?.filter(({ name }) => name === first) ?? [];
  const found = qualified ?? unambiguous(scope.aliasesCompete || !columns.length ? [...columns, ...aliases] : columns);
  if (!found) {
    if (scope.columns.some(({ table }) => table === first) && path.length === 1) refuse("a whole row as a value");
    return resolveColumn(path, scope.outer, true);
  }
  if (scope.lateral) refuse("a lateral join");
  if (nested && !qualified && !columns.length) refuse("an alias used inside a subquery");
  return path.slice(qualified ? 2 : 1).reduce(member, { sql: found.sql, type: found.type });
}

export function member({ sql, type }: Term, name: string): Term {
  const fields = type.kind === "struct" ? type.fields.filter((each) => foldName(each.name) === foldName(name)) : [];
  const [field] = fields;
  return field && fields.length === 1
    ? { sql: `${sql}.${quoteName(field.name)}`, type: field.type }
    : refuse("this subscript");
}
