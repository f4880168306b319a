import type { Relation } from "../../engine/engine.js";
import { functionName } from "../../sql/allow-list.js";
import { withSqlNames } from "../../sql/column-types.js";
import { foldName } from "../../sql/quote.js";
import {
  childNodes,
  descendants,
  listAt,
  type Node,
  nodeAt,
  nodesAt,
  nodesIn,
  pathOf,
  queryIn,
  textAt,
} from "../../sql/tree.js";
import type { Field } from "../../table/types.js";
import {
  columnOf,
  fieldsIn,
  type Key,
  type Measure,
  measureOf,
  type Need,
  ROW_COUNT,
  reference,
} from "./definition.js";
import { mayHideCurrentDate, showsInAName, showsInAnOperand } from "./name-hazards.js";
import { isProjection, type Projection, projectionOf } from "./projection.js";
import { type Column, type Columns, isAggregate, isChained, namesOf, preserved, SelectScope } from "./select-scope.js";
import { isCurrentDate, operandsOf } from "./whole-days.js";

const KEY_TYPES = /^(boolean|int|long|decimal|date|time|timestamp|timestamptz|string|uuid)$/;
const IGNORES_REPEATS = /^(min|max|bool_(and|or))$/;
/** The clauses in which an aggregate belongs to the SELECT itself. */
const OVER_GROUPS = ["select_list", "having", "qualify", "modifiers"];
const OVER_ROWS = ["from_table", "where_clause", "group_expressions"];

type StandIn = Pick<Relation, "standIn" | "fields">;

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
  /** What lies between the table and that SELECT. */
  readonly projections: readonly Projection[];
}

/**
 * What a rollup must hold to stand in for a table whose rows are aggregated. Each row of a rollup stands for facts that
 * agree in every key, so conditions, joins and groups treat them all alike, and only the aggregates need rewriting. Any
 * name that could mean one of the table's columns makes that column a key, unless a measure takes it in.
 */
export function matchOf(
  query: Node,
  { standIn, fields }: StandIn,
  all: readonly StandIn[],
  floatSums = false,
): Match | undefined {
  const names = new Map(all.map((each) => [each.standIn, withSqlNames(each.fields).map(({ name }) => foldName(name))]));
  const nodes = descendants(query);
  if (nodes.some(isCurrentDate) && mayHideCurrentDate(nodes, all)) return undefined;
  const keys = new Map<number, Key>();
  const scopes: SelectScope[] = [];
  const projections: Projection[] = [];
  let source = onlyReference(nodes, standIn);
  let columns = listAt(source, "column_name_alias").length ? undefined : tableColumns(fields, keys);
  while (source && columns) {
    const select = selectOver(nodes, source);
    if (!select) break;
    const scope = new SelectScope(select, source, columns, names);
    scopes.push(scope);
    if (!isProjection(select)) {
      if (showsInAName(select, query, nodes) || showsInAnOperand(select, nodes)) break;
      const isNested = nodes.some((node) => node.class === "SUBQUERY" && descendants(node).includes(select));
      const merges = mergesOf(scope, fields, isNested);
      const hasKeyTypes = [...keys.values()].every(({ field }) => KEY_TYPES.test(field.type.kind));
      if (!merges || !hasKeyTypes || !scopes.every(({ fits }) => fits)) break;
      // An average is merged from whole numbers.
      const mayBeFloat = floatSums && merges.every(({ kind }) => kind !== "avg");
      const measures = merges.flatMap((merge) => merge.measures).map((measure) => ({ ...measure, mayBeFloat }));
      const distinct = new Map([ROW_COUNT, ...measures].map((measure) => [measure.name, measure]));
      return { select, keys: [...keys.values()], measures: [...distinct.values()], merges, projections };
    }
    const cte = nodes.find((node) => nodeAt(nodeAt(node, "value"), "query_node") === select);
    source = cte
      ? onlyReference(nodes, textAt(cte, "key"))
      : nodes.find((node) => node.type === "SUBQUERY" && queryIn(node) === select);
    const renames = [[source ?? {}, "column_name_alias"] as const, [nodeAt(cte, "value") ?? {}, "aliases"] as const];
    const projection = projectionOf(scope, renames);
    if (projection) projections.push(projection);
    columns = projection?.columns;
  }
  return undefined;
}

/** Stand-ins and CTEs have names of their own throughout a rewritten query. */
function onlyReference(nodes: readonly Node[], name: string): Node | undefined {
  const [first, second] = nodes.filter((node) => node.type === "BASE_TABLE" && pathOf(node).join() === name);
  return second ? undefined : first;
}

const selectOver = (nodes: readonly Node[], source: Node): Node | undefined =>
  nodes.find((node) => node.type === "SELECT_NODE" && preserved(nodeAt(node, "from_table")).includes(source));

/** Those that are required are added to `keys`. */
function tableColumns(fields: readonly Field[], keys: Map<number, Key>): Columns {
  return new Map(
    withSqlNames(fields).map((field): [string, Column] => {
      const { kind } = field.type;
      const isScalar = KEY_TYPES.test(kind) || kind === "float" || kind === "double";
      const column: Column = {
        time: kind === "timestamp" || kind === "timestamptz" ? kind : undefined,
        formula: () => (isScalar ? reference(columnOf(field)) : undefined),
        require: (byDay) => keys.set(field.id, { field, byDay: byDay && keys.get(field.id)?.byDay !== false }),
      };
      return [foldName(field.name), column];
    }),
  );
}

/**
 * Undefined when the SELECT does not aggregate, or not in a way that can be merged. One that `isNested` in an expression
 * can read the columns of the queries around it.
 */
function mergesOf(scope: SelectScope, fields: readonly Field[], isNested: boolean): Merge[] | undefined {
  const { select } = scope;
  const items = nodesAt(select, "select_list");
  const outputs = items.map((item) => foldName(textAt(item, "alias")));
  const orders = nodesAt(select, "modifiers").flatMap((modifier) => nodesAt(modifier, "orders"));
  const isAll = (node: Node | undefined) => orders.length === 1 && node?.class === "STAR" && !nodeAt(node, "expr");
  const byOutput = orders.filter((order) => {
    const value = nodeAt(order, "expression");
    return isAll(value) || (namesOf(value).length === 1 && outputs.includes(namesOf(value).join()));
  });

  const merges: Merge[] = [];
  let aggregates = nodesAt(select, "group_expressions").length > 0;
  function checkNested(node: Node, inner: readonly string[] = []): boolean {
    const isInner = (column: Node) => namesOf(column).length === 1 && inner.includes(namesOf(column).join());
    if (isAggregate(node) && !staysInItsSelect(node, isInner)) scope.fits = false;
    return false;
  }
  function takeAggregate(node: Node): boolean {
    if (node.class === "SUBQUERY") {
      for (const part of childNodes(node)) scope.visit(part, part === node.subquery ? checkNested : takeAggregate);
      return true;
    }
    if (!isAggregate(node)) return byOutput.includes(node);
    aggregates = true;
    if (isNested && !staysInItsSelect(node, (column) => scope.columnOf(column) !== undefined)) scope.fits = false;
    const merge = mergeOf(node, scope, fields);
    if (merge) merges.push(merge);
    else if (!ignoresRepeats(node)) scope.fits = false;
    const fromKeys = merge ? (merge.isFiltered ? [] : nodesIn(node.filter)) : childNodes(node);
    for (const part of fromKeys) scope.visit(part);
    return true;
  }
  for (const node of OVER_ROWS.flatMap((clause) => nodesIn(select[clause]))) scope.visit(node);
  for (const node of OVER_GROUPS.flatMap((clause) => nodesIn(select[clause]))) scope.visit(node, takeAggregate);
  return aggregates ? merges : undefined;
}

/** An aggregate that reads only the columns of an outer query belongs to that query. */
function staysInItsSelect(call: Node, isOwn: (column: Node) => boolean): boolean {
  const parts = descendants(call);
  const columns = parts.filter((part) => part.class === "COLUMN_REF");
  const hasOtherNames = parts.some((part) => part.class === "LAMBDA" || part.class === "SUBQUERY");
  return !hasOtherNames && (!columns.length || columns.some(isOwn));
}

/** In `amount.sum()`, the operand is not among the arguments. */
const isPlain = (call: Node): boolean =>
  !isChained(call) && operandsOf(call).length <= 1 && !nodesAt(nodeAt(call, "order_bys"), "orders").length;

const ignoresRepeats = (call: Node): boolean =>
  isPlain(call) &&
  (IGNORES_REPEATS.test(functionName(call)) || (call.distinct === true && functionName(call) === "count"));

function mergeOf(call: Node, scope: SelectScope, fields: readonly Field[]): Merge | undefined {
  const kind = functionName(call).replace(/^count_star$/, "count");
  const isMergeable = kind === "sum" || kind === "count" || kind === "avg" || kind === "min" || kind === "max";
  if (!isMergeable || !isPlain(call) || call.distinct) return undefined;
  const [written] = operandsOf(call);
  const operand = written && scope.formulaOf(written);
  if (written && !operand) return undefined;
  const [condition] = nodesIn(call.filter).map((each) => scope.formulaOf(each));
  // A condition on time changes from one question to the next, and its days are few enough to be keys.
  const readsTime = fieldsIn([condition], fields).some(({ type }) => /^(date|timestamp)/.test(type.kind));
  const filter = readsTime ? undefined : condition;
  const parts = kind === "avg" ? (["sum", "count"] as const) : ([kind] as const);
  const measures = parts.map((part) => measureOf(part, operand, filter, fields));
  return { call, kind, measures, isFiltered: filter !== undefined };
}
