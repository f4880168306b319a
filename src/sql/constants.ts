import { functionName, isCall } from "./allow-list.js";
import { foldName } from "./quote.js";
import { isNotRowLocal } from "./row-filter.js";
import {
  childNodes,
  cloneNode,
  descendants,
  listAt,
  type Node,
  nodeAt,
  nodesAt,
  nodesIn,
  pathOf,
  queryIn,
  replaceNode,
  textAt,
  textsAt,
} from "./tree.js";

/** The single row of a SELECT that reads no table. A column without a name has the name "". */
type ConstantRow = readonly (readonly [name: string, value: Node])[];
/** By folded name, bare and qualified. */
type Constants = ReadonlyMap<string, Node>;

/** Constants can be built from one another, and so double in size at each step. */
const MAX_NODES_IN_A_VALUE = 200;
const MAX_USES = 100;
const MAKES_ROWS = ["unnest", "unlist", "generate_subscripts", "regexp_split_to_table"];
/** These are parsed as columns, and a real column of that name could capture them where they are put. */
const CLOCK_WORDS = new Map([
  ["current_date", "today"],
  ["current_timestamp", "now"],
  ["localtimestamp", "current_localtimestamp"],
]);

/**
 * A copy of a rewritten query in which conditions hold the values of one-row CTEs and subqueries, such as
 * `WITH params AS (SELECT DATE '2026-03-01' AS since)`, in place of their names. DuckDB joins to such a row, which prunes
 * nothing. The copy has the same answer, and is only ever planned. Undefined when no condition uses such a value.
 */
export function withConstantsInlined(original: Node): Node | undefined {
  if (!descendants(original).some((node) => node.type === "EMPTY")) return undefined;
  const query = cloneNode(original);
  const nodes = descendants(query);
  const rows = new ConstantRows(nodes.flatMap((node) => nodesAt(nodeAt(node, "cte_map"), "map")));
  const uses: [Node, Node][] = [];

  function findUses(node: Node, constants: Constants): void {
    const scalar = node.subquery_type === "SCALAR" && rows.ofSelect(queryIn(node));
    const value = scalar ? scalar[0]?.[1] : constants.get(nameOf(node));
    if (value) uses.push([node, value]);
    else if (!dependsOnNames(node)) for (const child of childNodes(node)) findUses(child, constants);
  }

  for (const node of nodes) {
    const condition = nodeAt(node, node.type === "JOIN" && isPlainJoin(node) ? "condition" : "where_clause");
    const sides = ["from_table", "left", "right"].flatMap((key) => nodesIn(node[key]));
    if (condition) findUses(condition, rows.constantsIn(sides));
  }
  for (const [use, value] of uses.slice(0, MAX_USES)) replaceNode(use, { ...value, alias: use.alias });
  return uses.length ? query : undefined;
}

class ConstantRows {
  private readonly known = new Map<Node, ConstantRow | undefined>();
  private readonly ctes: ReadonlyMap<string, Node | undefined>;

  /** The rewrite has given each CTE a name of its own, so scope does not matter. */
  constructor(ctes: readonly Node[]) {
    this.ctes = new Map(ctes.map((cte) => [textAt(cte, "key"), nodeAt(cte, "value")]));
  }

  /** The constant columns that a condition over these sources can name. */
  constantsIn(sources: readonly Node[]): Constants {
    // USING and NATURAL give a bare name to a column that several sources have.
    const joins = sources.flatMap(joinsIn);
    const merged = new Set(joins.flatMap((join) => textsAt(join, "using_columns")).map(foldName));
    const constants = new Map<string, Node>();
    if (joins.some((join) => join.ref_type === "NATURAL")) return constants;
    for (const source of sources.flatMap(neverNullExtended)) {
      for (const [name, value] of this.ofSource(source) ?? []) {
        if (!name || merged.has(name)) continue;
        constants.set(name, value).set(`${foldName(textAt(source, "alias"))}\0${name}`, value);
      }
    }
    return constants;
  }

  ofSelect(select: Node | undefined): ConstantRow | undefined {
    if (!select) return undefined;
    if (!this.known.has(select)) this.known.set(select, this.evaluate(select));
    return this.known.get(select);
  }

  private ofSource(source: Node): ConstantRow | undefined {
    if (source.sample) return undefined;
    if (source.type === "EMPTY") return [];
    const cte = source.type === "BASE_TABLE" ? this.ctes.get(pathOf(source).join(".")) : undefined;
    if (!cte && source.type !== "SUBQUERY") return undefined;
    const row = this.ofSelect(cte ? nodeAt(cte, "query_node") : queryIn(source));
    const [inner, outer] = [textsAt(cte, "aliases"), textsAt(source, "column_name_alias")];
    return withUniqueNames(row?.map(([name, value], index) => [foldName(outer[index] ?? inner[index] ?? name), value]));
  }

  private evaluate(select: Node): ConstantRow | undefined {
    const from = nodeAt(select, "from_table");
    const hasClause =
      ["where_clause", "having", "qualify", "sample"].some((key) => select[key]) ||
      ["modifiers", "group_expressions", "group_sets"].some((key) => listAt(select, key).length);
    if (!from || hasClause || !this.ofSource(from)) return undefined;

    const constants = new Map(this.constantsIn([from]));
    const row: [string, Node][] = [];
    for (const item of nodesAt(select, "select_list")) {
      const value = selfContained(item, constants);
      if (!value) return undefined;
      const name = foldName(textAt(item, "alias") || (textsAt(item, "column_names").at(-1) ?? ""));
      row.push([name, value]);
      // A column of the source wins over an alias.
      if (name && !constants.has(name)) constants.set(name, value);
    }
    return withUniqueNames(row);
  }
}

function withUniqueNames(row: ConstantRow | undefined): ConstantRow | undefined {
  const names = row?.map(([name]) => name).filter(Boolean) ?? [];
  return new Set(names).size === names.length ? row : undefined;
}

const nameOf = (node: Node): string => foldName(textsAt(node, "column_names").join("\0"));
const isPlainJoin = (join: Node): boolean => join.ref_type === "REGULAR" || join.ref_type === "CROSS";

function joinsIn(source: Node): Node[] {
  return source.type === "JOIN" ? [source, ...childNodes(source).flatMap(joinsIn)] : [];
}

/** The sources that no outer join fills with NULLs. */
function neverNullExtended(source: Node): Node[] {
  if (source.type !== "JOIN") return [source];
  if (!isPlainJoin(source) || source.alias || source.sample) return [];
  const sides = source.join_type === "INNER" ? ["left", "right"] : source.join_type === "LEFT" ? ["left"] : [];
  return sides.flatMap((side) => nodesIn(source[side])).flatMap(neverNullExtended);
}

/**
 * Whether the node opens a scope of its own, or would notice a column being replaced by its value, as `alias()` does.
 */
function dependsOnNames(node: Node): boolean {
  if (isCall(node)) return functionName(node) === "alias";
  return ["SUBQUERY", "LAMBDA", "STAR"].includes(textAt(node, "class"));
}

/** The expression with no name left in it, if it gives one value that means the same in any place. */
function selfContained(expression: Node, constants: Constants): Node | undefined {
  const copy: Node = { ...cloneNode(expression), alias: "" };
  let size = 0;
  for (const node of descendants(copy)) {
    if (isNotRowLocal(node) || dependsOnNames(node) || node.class === "COLLATE") return undefined;
    // `name.upper()` is a call whose path starts with a column.
    const onColumn = !/^((system\.)?main)?$/.test(pathOf(node).slice(0, -1).join("."));
    if (isCall(node) && (onColumn || MAKES_ROWS.includes(functionName(node)))) return undefined;
    const value = node.class === "COLUMN_REF" ? (constants.get(nameOf(node)) ?? clockCall(nameOf(node))) : node;
    size += value && value !== node ? descendants(value).length : 1;
    if (!value || size > MAX_NODES_IN_A_VALUE) return undefined;
    if (value !== node) replaceNode(node, { ...value, alias: node.alias });
  }
  return copy.class === "CONSTANT" ? typed(copy) : copy;
}

/**
 * Wraps a literal in CASE to fix its type: a bare literal adopts the type it is compared with, and a column does not.
 */
function typed(literal: Node): Node {
  const constant = (kind: string, text: string): Node => ({ ...literal, literal: { kind, text } });
  return {
    class: "CASE",
    type: "CASE_EXPR",
    alias: "",
    case_checks: [{ when_expr: constant("BOOLEAN", "true"), then_expr: literal }],
    else_expr: constant("NULL_LITERAL", ""),
  };
}

function clockCall(word: string): Node | undefined {
  const name = CLOCK_WORDS.get(word);
  if (!name) return undefined;
  const order = { type: "ORDER_MODIFIER", orders: [] };
  const plain = { arguments: [], filter: null, order_bys: order, distinct: false, is_operator: false };
  return { class: "FUNCTION", type: "FUNCTION", function_name: name, qualified_name: { path: [name] }, ...plain };
}
