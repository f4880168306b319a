import type { PlannedQuery } from "../../engine.js";
import { requireKnownSyntax } from "./known-syntax.js";
import { pinnedTable } from "./pinned-table.js";
import { printedQuery } from "./query.js";
import type { PrintScope } from "./scope.js";
import { duckDbType, refuse, type Type } from "./term.js";

interface Statement {
  readonly sql: string;
  readonly types: readonly Type[];
}

export interface TrinoTarget {
  readonly catalogs: ReadonlyMap<string, string>;
  readonly timeZone: string;
}

/**
 * Trino's SQL for a query, or for its first `cap` rows. Throws `Unportable` for anything that it cannot translate exactly.
 */
export function printStatement(query: PlannedQuery, { catalogs, timeZone }: TrinoTarget, cap?: number): Statement {
  let names = 0;
  const scope: PrintScope = {
    zone: timeZone,
    nowMs: query.nowMs,
    tables: new Map(),
    columns: [],
    newName: () => `c${++names}`,
    subquery: printedQuery,
  };
  const ofPolicies = { ...scope, variables: query.variables };
  const tables = new Map(query.relations.map((each) => [each.standIn, pinnedTable(each, catalogs, ofPolicies)]));
  const { sql, columns } = printedQuery(query.statement.query, { ...scope, tables }, cap);
  requireKnownSyntax(query.statement.query);
  const types = columns.map(({ type }) => type);

  // DuckDB has bound this query, so its types check ours. A decimal's precision decides only when it overflows.
  const withoutPrecision = (type: string): string => type.replace(/DECIMAL\(\d+/g, "DECIMAL(").replaceAll('"', "");
  if (types.length !== query.columns.length) refuse("this select list");
  for (const [index, type] of types.entries()) {
    const bound = query.columns[index]?.type ?? "";
    const agrees = type.kind === "unknown" || withoutPrecision(duckDbType(type)) === withoutPrecision(bound);
    if (!agrees || type.kind === "interval") refuse(`this way to a ${bound} column`);
  }
  return { sql, types };
}
