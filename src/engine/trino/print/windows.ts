import { type Node, nodeAt, nodesAt, textAt } from "../../../sql/tree.js";
import { aggregate } from "./aggregates.js";
import { convert } from "./casts.js";
import { type Direction, sortKeys } from "./comparisons.js";
import { BIGINT, BOOLEAN, comparable, DOUBLE, refuse, sqlOf, type Term } from "./term.js";

type Print = (node: Node | undefined) => Term;

export const directionOf = (order: Node): Direction => ({
  descending: order.type === "DESCENDING",
  nullsFirst: order.null_order === "NULLS FIRST",
});

/** A call of an aggregate or a window function. */
export function callOverRows(node: Node, name: string, args: readonly Term[], print: Print, zone: string): Term {
  const test = nodeAt(node, "filter") ?? nodeAt(node, "filter_expr");
  const filter = test ? convert(print(test), BOOLEAN, zone).sql : undefined;
  const distinct = node.distinct ? "DISTINCT " : "";
  if (distinct) args.forEach(comparable);
  if (node.class !== "WINDOW") {
    const where = filter ? ` FILTER (WHERE ${filter})` : "";
    return aggregate(name, args, (call, value) => `${call}(${distinct}${value})${where}`, !distinct && !filter);
  }

  if (distinct || node.ignore_nulls || node.exclude_clause !== "NO_OTHER" || nodesAt(node, "arg_orders").length) {
    refuse("DISTINCT, IGNORE NULLS, EXCLUDE or ordered arguments in a window");
  }
  const partitions = nodesAt(node, "partitions").map(print).map(comparable);
  const orders = nodesAt(node, "orders").flatMap((order) =>
    sortKeys(print(nodeAt(order, "expression")), directionOf(order)),
  );
  const window = `${partitions.length ? `PARTITION BY ${sqlOf(partitions)}` : ""}${orders.length ? ` ORDER BY ${orders.join(", ")}` : ""}`;
  const framed = (): string => {
    const unit = [node.start, node.end].some((edge) => `${edge}`.endsWith("_ROWS")) ? "ROWS" : "RANGE";
    if (unit === "ROWS" && !orders.length) refuse("a frame of ROWS without ORDER BY");
    return `OVER (${window} ${unit} BETWEEN ${edgeOf(node, "start", print)} AND ${edgeOf(node, "end", print)})`;
  };
  const [value, offset, fallback] = args;

  if (["row_number", "rank", "dense_rank"].includes(name)) return { sql: `${name}() OVER (${window})`, type: BIGINT };
  if (["percent_rank", "cume_dist"].includes(name)) return { sql: `${name}() OVER (${window})`, type: DOUBLE };
  if (value && orders.length && (name === "first_value" || name === "last_value")) {
    return { sql: `${name}(${comparable(value).sql}) ${framed()}`, type: value.type };
  }
  if (value && orders.length && (name === "lag" || name === "lead")) {
    const otherwise = fallback ? `, ${convert(fallback, value.type, zone).sql}` : "";
    const sql = `${name}(${comparable(value).sql}, ${offset ? rowCount(offset) : 1}${otherwise}) OVER (${window})`;
    return { sql, type: value.type };
  }
  // Trino has no FILTER on a window, but these aggregates all skip NULLs.
  const kept = (sql: string): string => (filter ? `IF(${filter}, ${sql === "*" ? 1 : sql})` : sql);
  return aggregate(name, args, (call, sql) => `${call}(${kept(sql)}) ${framed()}`);
}

function edgeOf(node: Node, side: "start" | "end", print: Print): string {
  const edge = textAt(node, side);
  if (edge === "UNBOUNDED_PRECEDING" || edge === "UNBOUNDED_FOLLOWING") return edge.replace("_", " ");
  if (edge === "CURRENT_ROW_ROWS" || edge === "CURRENT_ROW_RANGE") return "CURRENT ROW";
  const [, direction] = /^EXPR_(PRECEDING|FOLLOWING)_ROWS$/.exec(edge) ?? refuse("a frame of RANGE or GROUPS");
  return `${rowCount(print(nodeAt(node, `${side}_expr`)))} ${direction}`;
}

export function rowCount({ integer }: Term): number {
  return integer !== undefined && integer >= 0n && integer < 2n ** 30n
    ? Number(integer)
    : refuse("this number of rows");
}
