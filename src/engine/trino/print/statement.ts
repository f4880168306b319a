import type { PlannedQuery } from "../../engine.js";
import { requireKnownSyntax } from "./known-syntax.js";
import { pinnedTable } from "./pinned-table.js";
import { queryOf } from "./query.js";
import { duckDbType, refuse, type Type } from "./term.js";

export interface Statement {
  readonly sql: string;
  readonly types: readonly Type[];
}

export interface Target {
  readonly catalogs: ReadonlyMap<string, string>;
  readonly timeZone: string;
}

/** Trino's SQL for the first `cap` rows of a query. Throws `Unportable` for all that is outside the subset. */
export function printStatement(query: PlannedQuery, { catalogs, timeZone }: Target, cap: number): Statement {
  let names = 0;
  const scope = {
    zone: timeZone,
    nowMs: query.nowMs,
    tables: new Map(query.relations.map((relation) => [relation.standIn, pinnedTable(relation, catalogs)])),
    columns: [],
    fresh: () => `c${++names}`,
    subquery: queryOf,
  };
  const { sql, columns } = queryOf(query.statement.query, scope, cap);
  requireKnownSyntax(query.statement.query);
  const types = columns.map(({ type }) => type);

  // DuckDB has bound this query, so its types check ours. A decimal's precision decides only when it overflows.
  const essence = (type: string): string => type.replace(/DECIMAL\(\d+/g, "DECIMAL(").replaceAll('"', "");
  if (types.length !== query.columns.length) refuse("this select list");
  for (const [index, type] of types.entries()) {
    const bound = query.columns[index]?.type ?? "";
    const agrees = type.kind === "unknown" || essence(duckDbType(type)) === essence(bound);
    if (!agrees || type.kind === "interval") refuse(`this way to a ${bound} column`);
  }
  return { sql, types };
}
