import { AGGREGATE_FUNCTIONS } from "../../../sql/functions.js";
import { foldName } from "../../../sql/quote.js";
import type { Cte } from "../../../sql/scope.js";
import {
  childNodes,
  listAt,
  literalText,
  type Node,
  nodeAt,
  nodesAt,
  pathOf,
  queryIn,
  textAt,
  textsAt,
} from "../../../sql/tree.js";
import {
  columnsIn,
  columnValue,
  type Equality,
  equalitiesIn,
  type FromClause,
  type Operand,
  type RowSource,
  type TableAlias,
  valueIn,
  valueNamed,
} from "./from-clause.js";

/** A CTE that is named twice is written out twice, which could double at every level. */
const MAX_STEPS = 2000;
const NOTHING: FromClause = { sources: [], groupings: [], aliases: [], equalities: [], tested: [] };

/** What each table-like name in the query means. */
export interface ResolvedNames {
  readonly tables: ReadonlyMap<Node, { readonly name: string; readonly columns: readonly string[] }>;
  readonly ctes: ReadonlyMap<Node, Cte>;
}

type SelectItem = readonly [name: string, value: Operand | undefined];

/** The nodes of an expression, without those of its subqueries. */
export function ownNodes(node: Node): Node[] {
  return node.class === "SUBQUERY" ? [] : [node, ...childNodes(node).flatMap(ownNodes)];
}

export function isAggregate(node: Node): boolean {
  return node.class === "FUNCTION" && AGGREGATE_FUNCTIONS.has(foldName(textAt(node, "function_name")));
}

/** Reads the FROM clauses of one query. */
export class FromReader {
  private steps = 0;

  constructor(private readonly names: ResolvedNames) {}

  /** The rows of a SELECT before it groups them. */
  rowsOf(select: Node): FromClause {
    const from = this.read(nodeAt(select, "from_table"));
    return {
      ...from,
      equalities: [...from.equalities, ...equalitiesIn(nodeAt(select, "where_clause"), from.aliases)],
      tested: [...from.tested, ...columnsIn(nodeAt(select, "where_clause"), from.aliases)],
    };
  }

  private read(node: Node | undefined): FromClause {
    if (!node || node.type === "EMPTY") return NOTHING;
    const alias = foldName(textAt(node, "alias") || (pathOf(node).at(-1) ?? ""));
    if (++this.steps > MAX_STEPS) return this.opaque(alias);
    if (node.type === "JOIN") return this.join(node);
    const renames = textsAt(node, "column_name_alias");
    const table = this.names.tables.get(node);
    if (table) {
      const source = { id: this.steps, label: table.name, table: table.name };
      const outputs = table.columns.map(foldName).map((name): SelectItem => [name, columnValue(source, name)]);
      return { ...NOTHING, sources: [source], aliases: [bind(alias, renamed(outputs, renames))] };
    }
    const cte = nodeAt(this.names.ctes.get(node), "value");
    const query = cte ? nodeAt(cte, "query_node") : queryIn(node);
    if (!query || !isTransparent(query)) return this.opaque(alias);

    const inner = this.rowsOf(query);
    const { outputs, ...rows } = this.selected(query, inner, alias);
    const hasStar = nodesAt(query, "select_list").some((item) => item.class === "STAR");
    const open = hasStar ? inner.aliases.find((tableAlias) => tableAlias.open)?.open : undefined;
    return {
      ...rows,
      aliases: [{ ...bind(alias, renamed(renamed(outputs, textsAt(cte, "aliases")), renames)), open }],
    };
  }

  /** What a subquery makes of its rows. */
  private selected(query: Node, inner: FromClause, alias: string): FromClause & { outputs: SelectItem[] } {
    const items = nodesAt(query, "select_list");
    const keyNodes = uniqueBy(query, inner.aliases);
    if (!keyNodes) return { ...inner, outputs: items.flatMap((item) => outputsOf(item, inner.aliases)) };

    const result = { id: ++this.steps, label: alias || "a subquery" };
    const equalities = [...inner.equalities];
    const formulas = new Map<Operand, Operand>();
    const outputs = items.flatMap((item, at) =>
      outputsOf(item, inner.aliases).map(([name, value]): SelectItem => {
        const own = columnValue(result, name || `#${at + 1}`);
        if (!value || ownNodes(item).some(isAggregate)) return [name, own];
        if (value.column) return [name, value];
        // A formula gets a column of its own, so that a join on it can determine it.
        equalities.push([own, value]);
        formulas.set(value, own);
        return [name, { ...own, amounts: value.amounts }];
      }),
    );
    const readsOf = ({ reads }: Operand) => reads.map(({ source, name }) => `${source.id}.${name}`).join();
    const keys = keyNodes
      .flatMap((node) => outputsOf(node, inner.aliases).flatMap(([, value]) => value ?? []))
      .flatMap((key) => {
        const shown = key.column ? [] : [...formulas].filter(([value]) => readsOf(value) === readsOf(key));
        return shown.length ? shown.map(([, own]) => own) : key;
      });
    const groupings = [...inner.groupings, { result, keys, sources: inner.sources }];
    return { ...inner, sources: [...inner.sources, result], groupings, equalities, outputs };
  }

  private join(node: Node): FromClause {
    const left = this.read(nodeAt(node, "left"));
    if (["SEMI", "ANTI"].includes(textAt(node, "join_type"))) return left;
    const rightNode = nodeAt(node, "right");
    // The other kinds, such as ASOF, choose among the rows that match.
    const right = ["REGULAR", "NATURAL", "CROSS"].includes(textAt(node, "ref_type"))
      ? this.read(rightNode)
      : this.opaque(foldName(textAt(rightNode, "alias") || (pathOf(rightNode).at(-1) ?? "")));
    const aliases = [...left.aliases, ...right.aliases];
    const namesIn = (side: FromClause) => side.aliases.flatMap(({ columns }) => [...columns.keys()]);
    const shared =
      node.ref_type === "NATURAL"
        ? namesIn(left).filter((name) => namesIn(right).includes(name))
        : textsAt(node, "using_columns");
    const using = shared.flatMap((name): Equality[] => {
      const [a, b] = [valueNamed(left.aliases, [name]), valueNamed(right.aliases, [name])];
      return a && b ? [[a, b]] : [];
    });
    return {
      sources: [...left.sources, ...right.sources],
      groupings: [...left.groupings, ...right.groupings],
      aliases,
      equalities: [
        ...left.equalities,
        ...right.equalities,
        ...using,
        ...equalitiesIn(nodeAt(node, "condition"), aliases),
      ],
      tested: [
        ...left.tested,
        ...right.tested,
        ...using.flat().flatMap(({ reads }) => reads),
        ...columnsIn(nodeAt(node, "condition"), aliases),
      ],
    };
  }

  private opaque(alias: string): FromClause {
    const source: RowSource = { id: ++this.steps, label: alias || "a subquery" };
    return { ...NOTHING, sources: [source], aliases: [{ alias, columns: new Map(), open: source }] };
  }
}

/** Whether it only filters and groups its rows, and does not pick among them as LIMIT and QUALIFY do. */
function isTransparent(query: Node): boolean {
  return (
    query.type === "SELECT_NODE" &&
    listAt(query, "group_sets").length < 2 &&
    !["qualify", "sample"].some((key) => nodeAt(query, key)) &&
    nodesAt(query, "modifiers").every(({ type }) => type === "ORDER_MODIFIER" || type === "DISTINCT_MODIFIER") &&
    !nodesAt(query, "select_list")
      .flatMap(ownNodes)
      .some((item) => item.class === "WINDOW" || isReshapingStar(item))
  );
}

/** The expressions that no two of a SELECT's rows share. Undefined when it does not merge rows. */
function uniqueBy(select: Node, aliases: readonly TableAlias[]): Node[] | undefined {
  const items = nodesAt(select, "select_list");
  const distinct = nodesAt(select, "modifiers").find(({ type }) => type === "DISTINCT_MODIFIER");
  const targets = nodesAt(distinct, "distinct_on_targets");
  if (targets.length) return targets.map((key) => meantBy(key, select, aliases));
  const aggregates = items.flatMap(ownNodes).some(isAggregate);
  if (distinct && !aggregates) return items;
  const keys = groupKeys(select, aliases);
  return aggregates || keys.length || nodeAt(select, "having") ? keys : undefined;
}

/** Under ROLLUP and its like, only the keys that every grouping set has. */
export function groupKeys(select: Node, aliases: readonly TableAlias[]): Node[] {
  if (select.aggregate_handling === "FORCE_AGGREGATES")
    return nodesAt(select, "select_list").filter((item) => !ownNodes(item).some(isAggregate));
  const sets = listAt(select, "group_sets");
  return nodesAt(select, "group_expressions")
    .filter((_, index) => sets.every((set) => Array.isArray(set) && set.includes(index)))
    .map((key) => meantBy(key, select, aliases));
}

/** A key may be the position or the alias of an item. */
export function meantBy(key: Node, select: Node, aliases: readonly TableAlias[]): Node {
  const items = nodesAt(select, "select_list");
  if (key.class === "CONSTANT") return items[Number(literalText(key)) - 1] ?? key;
  const name = foldName(textsAt(key, "column_names").join("."));
  if (!name || aliases.some(({ columns }) => columns.has(name))) return key;
  return items.find((item) => foldName(textAt(item, "alias")) === name) ?? key;
}

function isReshapingStar(node: Node): boolean {
  const reshapes = ["replace_list", "rename_list", "qualified_exclude_list"].some((key) => nodesAt(node, key).length);
  return node.class === "STAR" && (reshapes || node.columns === true);
}

export function outputsOf(item: Node, aliases: readonly TableAlias[]): SelectItem[] {
  if (item.class !== "STAR") {
    return [[foldName(textAt(item, "alias") || (textsAt(item, "column_names").at(-1) ?? "")), valueIn(item, aliases)]];
  }
  const only = foldName(textAt(item, "relation_name"));
  const excluded = textsAt(item, "exclude_list").map(foldName);
  return aliases
    .filter(({ alias }) => !only || alias === only)
    .flatMap(({ columns }) => [...columns].filter(([name]) => !excluded.includes(name)));
}

function renamed(outputs: readonly SelectItem[], names: readonly string[]): SelectItem[] {
  return outputs.map(([name, value], index) => [foldName(names[index] ?? name), value]);
}

/** Of two outputs with one name, the first keeps it. */
function bind(alias: string, outputs: readonly SelectItem[]): TableAlias {
  const columns = new Map<string, Operand | undefined>();
  for (const [name, value] of outputs) if (!columns.has(name)) columns.set(name, value);
  return { alias, columns };
}
