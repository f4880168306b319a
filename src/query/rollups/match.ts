import { functionName, isCall } from "../../sql/allow-list.js";
import { withSqlNames } from "../../sql/column-types.js";
import { AGGREGATE_FUNCTIONS, AGGREGATE_MACROS } from "../../sql/functions.js";
import { foldName } from "../../sql/quote.js";
import { isNotRowLocal, readsClock } from "../../sql/row-filter.js";
import {
  childNodes,
  descendants,
  listAt,
  type Node,
  nodeAt,
  nodesAt,
  nodesIn,
  pathOf,
  textAt,
  textsAt,
} from "../../sql/tree.js";
import type { Field } from "../../table/types.js";
import { type Key, type Measure, measureOf, type Need, ROW_COUNT } from "./definition.js";
import { operandsOf, readsOnlyDayOf } from "./whole-days.js";

const KEY_TYPES = /^(boolean|int|long|decimal|date|time|timestamp|timestamptz|string|uuid)$/;
const IGNORES_REPEATS = /^(min|max|bool_(and|or))$/;
/** The clauses in which an aggregate belongs to the SELECT itself. */
const OVER_GROUPS = ["select_list", "having", "qualify", "modifiers"];
const OVER_ROWS = ["from_table", "where_clause", "group_expressions"];

/** An aggregate of the query, and the measures from which it can be merged. */
export interface Merge {
  readonly call: Node;
  readonly kind: "sum" | "count" | "avg" | "min" | "max";
  /** For an average, a sum and a count. */
  readonly measures: readonly Measure[];
  /** Its FILTER is part of the measures. */
  readonly isFiltered: boolean;
}

export interface Match extends Need {
  readonly select: Node;
  readonly merges: readonly Merge[];
}

/**
 * What a rollup must hold to stand in for one table of an aggregating SELECT. Each row of a rollup stands for facts that
 * agree in every key, so conditions, joins and groups treat them all alike, and only the aggregates need rewriting. Any
 * name that could mean one of the table's columns makes that column a key, unless a measure takes it in.
 */
export function matchOf(query: Node, standIn: string, fields: readonly Field[]): Match | undefined {
  const isTable = (node: Node) => node.type === "BASE_TABLE" && pathOf(node).join() === standIn;
  for (const select of descendants(query)) {
    const table = select.type === "SELECT_NODE" && preserved(nodeAt(select, "from_table")).find(isTable);
    if (table) return new Matcher(select, table, fields).match(select === query);
  }
  return undefined;
}

/** The tables of a FROM clause whose rows are never replaced by NULLs. */
function preserved(from: Node | undefined): Node[] {
  if (from?.type !== "JOIN") return from ? [from] : [];
  const type = /^(REGULAR|CROSS)$/.test(textAt(from, "ref_type")) ? textAt(from, "join_type") : "";
  const sides = type === "INNER" ? ["left", "right"] : /^(LEFT|SEMI|ANTI)$/.test(type) ? ["left"] : [];
  return sides.flatMap((side) => preserved(nodeAt(from, side)));
}

const isAggregate = (node: Node): boolean =>
  node.class === "FUNCTION" &&
  (AGGREGATE_FUNCTIONS.has(functionName(node)) || AGGREGATE_MACROS.has(functionName(node)));

class Matcher {
  private readonly alias: string;
  private readonly columns: ReadonlyMap<string, Field>;
  private readonly shared: readonly string[];
  private readonly keys = new Map<number, Key>();
  private readonly merges: Merge[] = [];
  private fits: boolean;
  private aggregates: boolean;

  constructor(
    private readonly select: Node,
    table: Node,
    fields: readonly Field[],
  ) {
    this.alias = foldName(textAt(table, "alias"));
    this.columns = new Map(withSqlNames(fields).map((field) => [foldName(field.name), field]));
    const from = descendants(nodeAt(select, "from_table") ?? {});
    this.shared = from.flatMap((node) => textsAt(node, "using_columns")).map(foldName);
    this.aggregates = nodesAt(select, "group_expressions").length > 0;
    const isAliasTaken = from.some(
      (node) => node !== table && !node.class && foldName(textAt(node, "alias")) === this.alias,
    );
    const isRenamed = from.some((node) => node.type === "JOIN" && textAt(node, "alias"));
    this.fits =
      !listAt(table, "column_name_alias").length && !isAliasTaken && !isRenamed && !this.columns.has(this.alias);
  }

  /** Only the outermost query may have columns that are named after their SQL, since rewriting changes that. */
  match(isOutermost: boolean): Match | undefined {
    const { select } = this;
    for (const name of this.shared) this.addKey(this.columns.get(name), false);
    for (const node of OVER_ROWS.flatMap((clause) => nodesIn(select[clause]))) this.visit(node, false);
    const items = nodesAt(select, "select_list");
    const outputs = items.map((item) => foldName(textAt(item, "alias")));
    const orders = nodesAt(select, "modifiers").flatMap((modifier) => nodesAt(modifier, "orders"));
    const isAll = (node: Node | undefined) => orders.length === 1 && node?.class === "STAR" && !nodeAt(node, "expr");
    const byOutput = orders.filter((order) => {
      const value = nodeAt(order, "expression");
      return isAll(value) || (namesOf(value).length === 1 && outputs.includes(namesOf(value).join()));
    });
    for (const node of OVER_GROUPS.flatMap((clause) => nodesIn(select[clause]))) this.visit(node, true, byOutput);

    const isUnnamed = items.some((item) => !textAt(item, "alias") && descendants(item).some(isAggregate));
    if (!this.fits || !this.aggregates || (isUnnamed && !isOutermost)) return undefined;
    const measures = [ROW_COUNT, ...this.merges.flatMap((merge) => merge.measures)];
    const distinct = new Map(measures.map((measure) => [measure.name, measure]));
    return { select, keys: [...this.keys.values()], measures: [...distinct.values()], merges: this.merges };
  }

  private visit(node: Node, isOverGroups: boolean, skipped: readonly Node[] = []): void {
    const visitAll = (nodes: readonly Node[], over = isOverGroups) => {
      for (const each of nodes) if (!skipped.includes(each)) this.visit(each, over, skipped);
    };
    const day = readsOnlyDayOf(node);
    const time = day && this.fieldOf(day.time);
    // `x.f()` reads x, and a star or a position may read any column.
    const isOpaque =
      node.class === "STAR" || node.class === "POSITIONAL_REFERENCE" || (isCall(node) && isChained(node));
    if (isOpaque) this.fits = false;
    else if (day && time && /^timestamp(tz)?$/.test(time.type.kind)) {
      this.addKey(time, true);
      visitAll(day.others);
    } else if (node.class === "COLUMN_REF") {
      const names = namesOf(node);
      if (names.join() === this.alias) this.fits = false;
      for (const name of names.slice(0, names[0] === this.alias ? 2 : 1)) this.addKey(this.columns.get(name), false);
    } else if (node.class === "SUBQUERY" && isOverGroups) {
      // An aggregate in there that reads only our columns would be ours.
      if (descendants(nodeAt(node, "subquery") ?? {}).some(isAggregate)) this.fits = false;
      visitAll(childNodes(node));
    } else if (isOverGroups && isAggregate(node)) visitAll(this.aggregate(node), false);
    else visitAll(childNodes(node));
  }

  /** Gives the parts of the call that are still to be read from keys. */
  private aggregate(call: Node): Node[] {
    this.aggregates = true;
    const name = functionName(call);
    const [operand, ...others] = operandsOf(call);
    const filter = nodeAt(call, "filter");
    const isPlain = !others.length && !nodesAt(nodeAt(call, "order_bys"), "orders").length;
    const kind = name === "count_star" ? "count" : name;
    const isMergeable = kind === "sum" || kind === "count" || kind === "avg" || kind === "min" || kind === "max";
    if (isPlain && isMergeable && !call.distinct && (!operand || this.isOwn(operand))) {
      // A condition on time changes from one question to the next, and its days are few enough to be keys.
      const isFiltered = filter !== undefined && this.isOwn(filter) && !this.readsTime(filter);
      const measures = (kind === "avg" ? (["sum", "count"] as const) : ([kind] as const)).map((part) =>
        measureOf(part, operand, isFiltered ? filter : undefined, (node) => this.fieldOf(node)),
      );
      this.merges.push({ call, kind, measures, isFiltered });
      return filter && !isFiltered ? [filter] : [];
    }
    const ignoresRepeats = IGNORES_REPEATS.test(name) || (call.distinct === true && name === "count");
    if (!isPlain || !ignoresRepeats) this.fits = false;
    return childNodes(call);
  }

  /** The column that a reference surely means. */
  private fieldOf(node: Node): Field | undefined {
    const names = namesOf(node);
    const [name = "", ...members] = names[0] === this.alias ? names.slice(1) : names;
    return members.length || this.shared.includes(name) ? undefined : this.columns.get(name);
  }

  /** Whether its value is given by one row of the table alone, today and tomorrow. */
  private isOwn(expression: Node): boolean {
    const isForeign = (node: Node) =>
      isNotRowLocal(node) ||
      isAggregate(node) ||
      node.class === "LAMBDA" ||
      (isCall(node) && (isChained(node) || /^(getvariable|unnest)$/.test(functionName(node)))) ||
      (node.class === "COLUMN_REF" &&
        !KEY_TYPES.test(this.fieldOf(node)?.type.kind.replace(/float|double/, "int") ?? ""));
    return !readsClock(expression) && !descendants(expression).some(isForeign);
  }

  private readsTime(expression: Node): boolean {
    return descendants(expression).some((node) => /^(date|timestamp)/.test(this.fieldOf(node)?.type.kind ?? ""));
  }

  private addKey(field: Field | undefined, byDay: boolean): void {
    if (!field) return;
    if (!KEY_TYPES.test(field.type.kind)) this.fits = false;
    this.keys.set(field.id, { field, byDay: byDay && this.keys.get(field.id)?.byDay !== false });
  }
}

const namesOf = (node: Node | undefined): string[] => textsAt(node, "column_names").map(foldName);
const isChained = (call: Node): boolean => !/^(main)?$/.test(pathOf(call).slice(0, -1).join());
