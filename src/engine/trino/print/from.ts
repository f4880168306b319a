import { foldName } from "../../../sql/quote.js";
import { type Node, nodeAt, pathOf, queryIn, textAt, textsAt } from "../../../sql/tree.js";
import { unified } from "./casts.js";
import { compare } from "./comparisons.js";
import { condition } from "./expression.js";
import { innerScope, type PrintedQuery, type PrintScope, type ScopeColumn, unambiguous } from "./scope.js";
import { refuse, sqlOf } from "./term.js";

/** What follows FROM, and the columns that it brings into scope. */
interface FromClause {
  readonly sql: string;
  readonly columns: readonly ScopeColumn[];
  readonly sorted: boolean;
}

export function fromClause(node: Node | undefined, scope: PrintScope): FromClause {
  if (node?.sample) refuse("a sample");
  const named = (rows: PrintedQuery): FromClause =>
    aliased(renamed(rows, textsAt(node, "column_name_alias")), scope, foldName(textAt(node, "alias")));
  switch (node?.type) {
    case "EMPTY":
      return { sql: "(VALUES 0)", columns: [], sorted: false };
    case "BASE_TABLE":
      return named(scope.tables.get(pathOf(node).join(".")) ?? refuse("a recursive query"));
    case "SUBQUERY":
      return named(scope.subquery(queryIn(node), scope));
    case "JOIN":
      return joined(node, scope);
    default:
      return refuse(
        node?.type === "EXPRESSION_LIST" ? "VALUES" : `a ${textAt(node, "type").toLowerCase().replace("_", " ")}`,
      );
  }
}

/** DuckDB gives a repeated name a suffix, which could then hide a column of an outer query. */
export function renamed(rows: PrintedQuery, names: readonly string[]): PrintedQuery {
  const columns = rows.columns.map(({ name, type }, index) => ({ name: foldName(names[index] ?? name), type }));
  const given = columns.map(({ name }) => name).filter(Boolean);
  return new Set(given).size < given.length ? refuse("a subquery with two columns of one name") : { ...rows, columns };
}

export function aliased({ sql, columns, sorted }: PrintedQuery, scope: PrintScope, table?: string): FromClause {
  const own = columns.map((column) => ({ ...column, table, sql: scope.newName() }));
  return { sql: `(${sql}) AS ${scope.newName()}(${sqlOf(own)})`, columns: own, sorted };
}

function joined(node: Node, scope: PrintScope): FromClause {
  const kind = textAt(node, "join_type");
  if (node.alias || !["REGULAR", "CROSS"].includes(textAt(node, "ref_type"))) refuse("this kind of join");
  const left = fromClause(nodeAt(node, "left"), scope);
  const right = fromClause(nodeAt(node, "right"), { ...innerScope(scope, left.columns), lateral: true });
  const both = [...left.columns, ...right.columns];
  const rightSql = nodeAt(node, "right")?.type === "JOIN" ? `(${right.sql})` : right.sql;
  const sorted = left.sorted || right.sorted;
  if (node.ref_type === "CROSS") return { sql: `${left.sql} CROSS JOIN ${rightSql}`, columns: both, sorted };

  const pairs = textsAt(node, "using_columns").map((name) => [keyOf(left, name), keyOf(right, name)] as const);
  const on = pairs.length
    ? pairs.map(([a, b]) => compare(a, "=", b, scope.zone).sql).join(" AND ")
    : condition(nodeAt(node, "condition"), innerScope(scope, both));
  if (kind === "SEMI" || kind === "ANTI") {
    const test = `${kind === "ANTI" ? "NOT " : ""}EXISTS (SELECT 1 FROM ${right.sql} WHERE ${on})`;
    return { ...left, sql: `(SELECT * FROM ${left.sql} WHERE ${test})` };
  }
  if (!["INNER", "LEFT", "RIGHT", "FULL"].includes(kind)) refuse("this kind of join");

  const columns = both.flatMap((column): ScopeColumn[] => {
    const pair = pairs.find((each) => each.includes(column));
    if (!pair) return [column];
    const hidden = { ...column, merged: true };
    if (column === pair[1]) return [hidden];
    const { terms, type } = unified(pair, scope.zone);
    const value = kind === "FULL" ? { sql: `coalesce(${sqlOf(terms)})`, type } : pair[kind === "RIGHT" ? 1 : 0];
    return [{ name: column.name, sql: value.sql, type: value.type }, hidden];
  });
  return { sql: `${left.sql} ${kind} JOIN ${rightSql} ON ${on}`, columns, sorted };
}

function keyOf({ columns }: FromClause, name: string): ScopeColumn {
  return (
    unambiguous(columns.filter((column) => column.name === foldName(name) && !column.merged)) ?? refuse("this USING")
  );
}
