import { foldName } from "../../../sql/quote.js";
import { childNodes, listAt, type Node, nodeAt, nodesAt, textAt, textsAt } from "../../../sql/tree.js";
import { AGGREGATES } from "./aggregates.js";
import { argumentsOf, condition, expression, nameOf } from "./expression.js";
import { sourceOf } from "./from.js";
import { type Column, inside, type Scope } from "./scope.js";
import { comparable, refuse, sqlOf, type Term } from "./term.js";
import { series } from "./times.js";

/** A query before DISTINCT, ORDER BY and LIMIT, which may need more columns of it than it shows. */
export interface Body {
  readonly outputs: readonly Column[];
  /** From the word FROM on. */
  readonly clauses: string;
  readonly qualify?: string;
  /** For expressions in ORDER BY. */
  readonly scope?: Scope;
  readonly sorted: boolean;
}

/** Whether it holds such a node outside any subquery. */
function holds(node: Node, test: (node: Node) => boolean): boolean {
  return (
    test(node) ||
    Object.entries(node).some(
      ([key, value]) => key !== "subquery" && childNodes({ value }).some((child) => holds(child, test)),
    )
  );
}

const isAggregate = (node: Node): boolean => node.class === "FUNCTION" && AGGREGATES.has(nameOf(node));

export function selectBody(node: Node, outer: Scope): Body {
  if (node.sample) refuse("a sample");
  const source = sourceOf(nodeAt(node, "from_table"), outer);
  const items = nodesAt(node, "select_list");
  const rows = inside(outer, source.columns);
  const outputs: Column[] = [];
  const aliases: Column[] = [];
  const scope = { ...rows, aliases };
  let from = source.sql;

  const plain: Term[] = [];
  for (const item of items) {
    if (item.class === "STAR") {
      outputs.push(...expand(item, source.columns));
      plain.push(...expand(item, source.columns));
      continue;
    }
    const alias = foldName(textAt(item, "alias"));
    const steps = items.length === 1 ? seriesIn(item, node, rows) : undefined;
    from += steps?.joins ?? "";
    const { sql, type } = steps?.value ?? expression(item, scope);
    const column = { name: alias || foldName(textsAt(item, "column_names").at(-1) ?? ""), sql, type };
    if (node.aggregate_handling === "FORCE_AGGREGATES" && isGroupedByAll(item, source.columns)) plain.push(column);
    outputs.push(column);
    if (alias) aliases.push(column);
  }

  const keys = nodesAt(node, "group_expressions").map((key) => {
    const term = expression(key, scope);
    return term.integer === undefined ? term : (outputs[Number(term.integer) - 1] ?? refuse("this GROUP BY"));
  });
  const sets = listAt(node, "group_sets");
  if (sets.length > 1) refuse("ROLLUP, CUBE or GROUPING SETS");
  const groups = [
    ...new Set((node.aggregate_handling === "FORCE_AGGREGATES" ? plain : keys).map((key) => comparable(key).sql)),
  ];
  const aggregates = sets.length > 0 || groups.length > 0 || items.some((item) => holds(item, isAggregate));
  const late = { ...scope, contested: true };
  const clause = (word: string, key: string, within: Scope): string =>
    node[key] ? ` ${word} ${condition(nodeAt(node, key), within)}` : "";
  const grouping = groups.length || sets.length ? ` GROUP BY ${groups.join(", ") || "()"}` : "";

  const unordered = (each: Node): boolean =>
    each.class === "WINDOW" && !nodesAt(each, "orders").length && nameOf(each) === "row_number";
  if (source.sorted && holds(node, unordered)) refuse("row_number over the order of a subquery");
  return {
    outputs,
    clauses: `FROM ${from}${clause("WHERE", "where_clause", scope)}${grouping}${clause("HAVING", "having", late)}`,
    qualify: node.qualify ? condition(nodeAt(node, "qualify"), late) : undefined,
    scope: late,
    sorted: source.sorted && !aggregates,
  };
}

/** GROUP BY ALL takes the items that read a column and hold no aggregate. */
function isGroupedByAll(item: Node, columns: readonly Column[]): boolean {
  if (holds(item, (node) => node.class === "WINDOW" || node.class === "SUBQUERY"))
    refuse("GROUP BY ALL with this select list");
  if (holds(item, isAggregate)) return false;
  const isOwn = (name: string): boolean =>
    columns.some((column) => [column.name, column.table].includes(foldName(name)));
  const paths = (test: (first: string) => boolean) => (node: Node) =>
    textsAt(node, "column_names").slice(0, 1).some(test);
  if (
    holds(
      item,
      paths((name) => !isOwn(name)),
    )
  )
    refuse("GROUP BY ALL with an alias in the select list");
  return holds(item, paths(isOwn));
}

function seriesIn(item: Node, select: Node, scope: Scope): ReturnType<typeof series> | undefined {
  const [list, ...options] = nameOf(item) === "unnest" ? argumentsOf(item) : [];
  const alone = !options.length && !select.having && !select.qualify && !listAt(select, "group_sets").length;
  if (nameOf(list) !== "generate_series" || !alone || holds(item, isAggregate)) return undefined;
  return series(
    argumentsOf(list).map((arg) => expression(arg, scope)),
    scope.fresh,
  );
}

function expand(star: Node, columns: readonly Column[]): Column[] {
  const extras = ["replace_list", "rename_list", "qualified_exclude_list"].some((key) => listAt(star, key).length);
  if (star.columns || star.expr || extras) refuse("COLUMNS, REPLACE, RENAME or a qualified EXCLUDE");
  const table = foldName(textAt(star, "relation_name"));
  const excluded = textsAt(star, "exclude_list").map(foldName);
  const shown = columns.filter((column) => (table ? column.table === table : !column.merged));
  return shown.length ? shown.filter(({ name }) => !excluded.includes(name)) : refuse("the members of a struct as *");
}

export const selectList = (terms: readonly Term[], names: readonly string[]): string =>
  sqlOf(terms.map(({ sql }, index) => ({ sql: `${sql} AS ${names[index]}` })));
