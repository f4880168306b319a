import { foldName } from "../../sql/quote.js";
import { descendants, listAt, literalText, type Node, nodeAt, nodesAt, textAt, textsAt } from "../../sql/tree.js";
import { type FromReader, isAggregate, ownNodes } from "./from-clause.js";
import { type Binding, type Column, columnsIn, equalitiesIn, type Relation, valueIn } from "./relation.js";

const SUMS = ["sum", "fsum", "kahan_sum", "sumkahan"];
const AVERAGES = ["avg", "mean", "favg"];

/** Whether the text could hold a total. It saves parsing the many queries that have none. */
export const MENTIONS_TOTAL = new RegExp(`\\b(${[...SUMS, ...AVERAGES].join("|")})\\b`, "i");

/** An aggregate whose value changes when a row comes twice. */
export interface Total {
  readonly kind: "sum" | "avg";
  readonly amounts: readonly Column[];
  /** The columns that have one value within each of its groups. */
  readonly grouped: readonly Column[];
  /** With the conditions of its own FILTER or CASE. */
  readonly rows: Relation;
}

export function totalsIn(query: Node, reader: FromReader): Total[] {
  return descendants(query)
    .filter(({ type }) => type === "SELECT_NODE")
    .flatMap((select) => {
      const clauses = [nodesAt(select, "select_list"), nodesAt(select, "modifiers"), nodeAt(select, "having") ?? []];
      const nodes = clauses.flat().flatMap(ownNodes);
      const groups = nodes.some(isAggregate) || nodesAt(select, "group_expressions").length > 0;
      // A window over groups sees no joined row.
      const calls = nodes.filter((node) => kindOf(node) && node.class === (groups ? "FUNCTION" : "WINDOW"));
      if (!calls.length) return [];
      const rows = reader.rowsOf(select);
      return calls.flatMap((call) => totalOf(call, select, rows) ?? []);
    });
}

function kindOf(node: Node): Total["kind"] | undefined {
  const name = foldName(textAt(node, "function_name"));
  return SUMS.includes(name) ? "sum" : AVERAGES.includes(name) ? "avg" : undefined;
}

function totalOf(call: Node, select: Node, rows: Relation): Total | undefined {
  const kind = kindOf(call);
  const argument = nodeAt(nodesAt(call, "arguments")[0], "expression");
  const amounts = argument && valueIn(argument, rows.bindings)?.amounts;
  if (!kind || call.distinct === true || !amounts?.length) return undefined;

  const checks = nodesAt(argument, "case_checks");
  const conditions = [
    nodeAt(call, "filter"),
    nodeAt(call, "filter_expr"),
    checks.length === 1 ? nodeAt(checks[0], "when_expr") : undefined,
  ];
  const equalities = [...rows.equalities, ...conditions.flatMap((each) => equalitiesIn(each, rows.bindings))];
  const keys = call.class === "WINDOW" ? nodesAt(call, "partitions") : groupKeys(select);
  const grouped = keys.flatMap((key) => columnsOfKey(key, select, rows.bindings));
  const tested = [...rows.tested, ...columnsIn(call, rows.bindings)];
  return { kind, amounts, grouped, rows: { ...rows, equalities, tested } };
}

/** Under ROLLUP and its like, only the keys that every grouping set has. */
function groupKeys(select: Node): Node[] {
  const items = nodesAt(select, "select_list");
  if (select.aggregate_handling === "FORCE_AGGREGATES")
    return items.filter((item) => !ownNodes(item).some(isAggregate));
  const sets = listAt(select, "group_sets");
  return nodesAt(select, "group_expressions")
    .filter((_, index) => sets.every((set) => Array.isArray(set) && set.includes(index)))
    .map((key) => (key.class === "CONSTANT" && items[Number(literalText(key)) - 1]) || key);
}

function columnsOfKey(key: Node, select: Node, bindings: readonly Binding[]): Column[] {
  if (key.class === "STAR") {
    const only = foldName(textAt(key, "relation_name"));
    const starred = bindings.filter(({ alias }) => !only || alias === only);
    return starred.flatMap(({ columns }) => [...columns.values()].flatMap((value) => value?.column ?? []));
  }
  const name = foldName(textsAt(key, "column_names").join("."));
  const isColumn = bindings.some(({ columns }) => columns.has(name));
  const aliased = nodesAt(select, "select_list").find((item) => name && foldName(textAt(item, "alias")) === name);
  const column = valueIn((!isColumn && aliased) || key, bindings)?.column;
  return column ? [column] : [];
}
