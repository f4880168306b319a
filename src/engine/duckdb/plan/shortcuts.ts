import type { StandIn } from "../../../sql/analyzer.js";
import type { JoinKey, RowLimit, Shortcuts, SortKey, TableAggregate } from "../../../sql/shortcuts.js";
import { descendants, listAt, type Node, nodeAt, nodesAt, numberAt, textAt } from "../../../sql/tree.js";
import { allOf } from "../../../table/filter.js";
import { aggregateCall, tableAggregate } from "./aggregates.js";
import { applied, type PlanValue, planValue, UNKNOWN_VALUE } from "./expression.js";
import { isTableScan, standInOf } from "./fallible.js";
import { asSubquery, filtered, pinned, type Rowset, scanned, subplanOf, UNKNOWN_ROWS, unordered } from "./rowset.js";

/** Each comparison of a join as SQL, as the left side meets it, and as the right side does. */
const JOIN_COMPARISONS: Readonly<Record<string, readonly [string, JoinKey["op"]?, JoinKey["op"]?]>> = {
  COMPARE_EQUAL: ["=", "=", "="],
  COMPARE_NOT_DISTINCT_FROM: ["IS NOT DISTINCT FROM", "not-distinct", "not-distinct"],
  COMPARE_LESSTHAN: ["<", "<", ">"],
  COMPARE_LESSTHANOREQUALTO: ["<=", "<=", ">="],
  COMPARE_GREATERTHAN: [">", ">", "<"],
  COMPARE_GREATERTHANOREQUALTO: [">=", ">=", "<="],
  COMPARE_NOTEQUAL: ["<>"],
  COMPARE_DISTINCT_FROM: ["IS DISTINCT FROM"],
};
/** They reorder an operator's columns, and only optimizers that we leave off fill them in. */
const COLUMN_MAPS = ["projection_map", "left_projection_map", "right_projection_map", "projections"];
export const reordersColumns = (operator: Node): boolean => COLUMN_MAPS.some((key) => listAt(operator, key).length);

/** Reads a serialized plan from the scans up. An operator that is not understood offers no shortcut through it. */
export function shortcutsIn(root: Node, standIns: readonly StandIn[]): Shortcuts {
  const reader = new PlanReader(root, standIns);
  const page = limitOn(reader.read(root));
  const { joinKeys, limits, aggregates } = reader;
  return { joinKeys, limits, aggregates, page };
}

class PlanReader {
  readonly joinKeys: JoinKey[] = [];
  readonly limits: RowLimit[] = [];
  readonly aggregates: TableAggregate[] = [];
  private readonly ctes = new Map<unknown, Rowset>();
  private readonly nodes: readonly Node[];
  private aliases = 0;
  /** While a correlated subquery is read: the outer query's rows, cut down to the values that it is run for. */
  private outer?: Rowset;
  private readonly outerOf = new Map<PlanValue, PlanValue>();

  constructor(
    root: Node,
    private readonly standIns: readonly StandIn[],
  ) {
    this.nodes = descendants(root).filter((node) => isTableScan(node) || node.type === "LOGICAL_CTE_REF");
  }

  read(operator: Node): Rowset {
    const children = nodesAt(operator, "children");
    if (operator.type === "LOGICAL_MATERIALIZED_CTE" && children[0] && children[1]) {
      this.ctes.set(operator.table_index, this.read(children[0]));
      return this.read(children[1]);
    }
    if (operator.type === "LOGICAL_DELIM_JOIN" && children[0] && children[1])
      return this.correlated(operator, children[0], children[1]);
    const inputs = children.map((child) => this.read(child));
    const [input = UNKNOWN_ROWS, second = UNKNOWN_ROWS] = inputs;
    const valuesAt = (key: string) => nodesAt(operator, key).map((node) => planValue(node, input.columns ?? []));
    if (reordersColumns(operator)) return UNKNOWN_ROWS;
    switch (operator.type) {
      case "LOGICAL_GET":
        return this.scan(operator);
      case "LOGICAL_CTE_REF":
        return this.cteReference(operator);
      case "LOGICAL_DUMMY_SCAN":
        return {
          ...UNKNOWN_ROWS,
          columns: [],
          from: `(SELECT 1) AS ${this.alias()}`,
          exact: true,
          narrowedBy: "condition",
        };
      case "LOGICAL_EXPRESSION_GET":
        return children[0]?.type === "LOGICAL_DUMMY_SCAN" ? this.listedRows(operator) : UNKNOWN_ROWS;
      case "LOGICAL_PROJECTION":
        return { ...input, columns: valuesAt("expressions") };
      case "LOGICAL_FILTER": {
        const conditions = valuesAt("expressions");
        this.joinKeys.push(...conditions.flatMap(({ implies = [] }) => implies));
        return filtered(input, conditions);
      }
      // Its rows are those of its input, so they can give a join its keys. But each of them bears on the others' values.
      case "LOGICAL_WINDOW": {
        const { from, where, exact, standIns, narrowedBy } = input;
        const columns = pinned(input.columns)?.concat(nodesAt(operator, "expressions").map(() => UNKNOWN_VALUE));
        return { columns, from, where, exact, standIns, narrowedBy, reducible: [] };
      }
      case "LOGICAL_ORDER_BY":
        return sorted(input, nodesAt(operator, "orders"));
      case "LOGICAL_LIMIT":
        return this.limit(operator, input);
      case "LOGICAL_DISTINCT":
        return operator.distinct_type === "DISTINCT"
          ? this.distinct(input, valuesAt("distinct_targets"))
          : UNKNOWN_ROWS;
      case "LOGICAL_AGGREGATE_AND_GROUP_BY":
        return this.aggregate(operator, unordered(input), valuesAt("groups"));
      case "LOGICAL_UNION":
        return operator.setop_all ? this.union(inputs.map(unordered)) : UNKNOWN_ROWS;
      case "LOGICAL_CROSS_PRODUCT":
        return this.join("INNER", unordered(input), second, []);
      case "LOGICAL_COMPARISON_JOIN":
        return this.join(textAt(operator, "join_type"), unordered(input), second, nodesAt(operator, "conditions"));
      case "LOGICAL_DELIM_GET":
        return this.outerValues();
      default:
        return UNKNOWN_ROWS;
    }
  }

  private alias(): string {
    return `__part${this.aliases++}`;
  }

  private scan(operator: Node): Rowset {
    const standIn = isTableScan(operator) && this.standIns.find(({ name }) => name === standInOf(operator));
    if (!standIn) return UNKNOWN_ROWS;
    const rows = scanned(operator, standIn);
    // What one scan of a stand-in can do without, another may need.
    return this.nodes.filter((node) => standInOf(node) === standIn.name).length > 1 ? shared(rows) : rows;
  }

  private cteReference({ cte_index: index }: Node): Rowset {
    const rows = asSubquery(this.ctes.get(index) ?? UNKNOWN_ROWS, this.alias());
    return this.nodes.filter((node) => node.cte_index === index).length > 1 ? shared(rows) : rows;
  }

  private listedRows(operator: Node): Rowset {
    const rows = listAt(operator, "expressions").map((row) =>
      nodesAt({ row }, "row").map((node) => planValue(node, []).sql),
    );
    const [alias, names] = [this.alias(), rows[0]?.map((_, index) => `c${index}`) ?? []];
    if (rows.flat().includes(undefined)) return { ...UNKNOWN_ROWS, columns: names.map(() => UNKNOWN_VALUE) };
    return {
      ...UNKNOWN_ROWS,
      columns: names.map((name) => ({ ...UNKNOWN_VALUE, sql: `${alias}.${name}` })),
      from: `(VALUES ${rows.map((row) => `(${row.join(", ")})`).join(", ")}) AS ${alias}(${names.join(", ")})`,
      exact: true,
      narrowedBy: "condition",
    };
  }

  private limit(operator: Node, input: Rowset): Rowset {
    const [count, offset] = ["limit_val", "offset_val"].map((key) => {
      const node = nodeAt(operator, key);
      if (node?.type === "UNSET") return key === "offset_val" ? 0 : undefined;
      return node?.type === "CONSTANT_VALUE" ? numberAt(node, "constant_integer") : undefined;
    });
    const unknown = { ...UNKNOWN_ROWS, columns: input.columns?.map(() => UNKNOWN_VALUE) };
    if (count === undefined || offset === undefined || !Number.isSafeInteger(count + offset)) return unknown;
    const limit = limitOn(input);
    if (limit) this.limits.push({ ...limit, rows: count + offset });

    // Which rows are kept is left to chance among ties, but the values of their keys are not.
    const terms = input.order?.terms ?? [];
    if (!input.exact || !terms.length || terms.some(({ value }) => value.sql === undefined)) return unknown;
    const keys = input.columns?.map((column) =>
      terms.some(({ value }) => value.sql === column.sql) ? column : UNKNOWN_VALUE,
    );
    const order = terms.map(({ value, direction }) => `${value.sql} ${direction}`).join(", ");
    const select = (list: string, from: string) =>
      `SELECT ${list} ${from} ORDER BY ${order} LIMIT ${count} OFFSET ${offset}`;
    return { ...asSubquery({ ...input, columns: pinned(keys) }, this.alias(), select), narrowedBy: "aggregate" };
  }

  private distinct(input: Rowset, targets: readonly PlanValue[]): Rowset {
    const { columns } = input;
    // With a collation it compares something other than the columns themselves.
    if (!columns || targets.length !== columns.length || !columns.every((each) => targets.includes(each)))
      return UNKNOWN_ROWS;
    this.aggregates.push(...tableAggregate(unordered(input), columns, []));
    const rows = asSubquery(input, this.alias(), (list, from) => `SELECT DISTINCT ${list} ${from}`);
    return { ...rows, exact: rows.exact && columns.every(({ sql }) => sql !== undefined) };
  }

  private union(inputs: readonly Rowset[]): Rowset {
    const [first] = inputs;
    if (!first?.columns || inputs.some(({ columns }) => columns?.length !== first.columns?.length)) return UNKNOWN_ROWS;
    const alias = this.alias();
    const parts = inputs.map(subplanOf);
    const across = first.columns.map((_, index) => inputs.map(({ columns }) => columns?.[index] ?? UNKNOWN_VALUE));
    const printed = across.map((values) => parts.every(Boolean) && values.every(({ sql }) => sql !== undefined));
    const selects = parts.map((part, at) => {
      const list = across.map((values, index) => `${printed[index] ? values[at]?.sql : "NULL"} AS c${index}`);
      return `SELECT ${list.join(", ") || "1"} ${part?.sql}`;
    });
    return {
      columns: across.map((values, index) => ({
        sql: printed[index] ? `${alias}.c${index}` : undefined,
        movable: new Map(values.flatMap(({ movable }) => [...movable])),
      })),
      from: parts.every(Boolean) ? `(${selects.join(" UNION ALL ")}) AS ${alias}` : undefined,
      where: [],
      exact: inputs.every(({ exact }) => exact),
      standIns: new Set(inputs.flatMap(({ standIns }) => [...standIns])),
      reducible: inputs.flatMap(({ reducible }) => reducible),
      narrowedBy: inputs.every(({ narrowedBy }) => narrowedBy) ? "condition" : undefined,
    };
  }

  /** A correlated subquery cannot be run by itself, but its tables can, without the conditions that correlate them. */
  private correlated(operator: Node, outerNode: Node, innerNode: Node): Rowset {
    const enclosing = this.outer;
    const isPlain = !operator.delim_flipped && !reordersColumns(operator);
    if (!isPlain) this.outer = undefined;
    const left = unordered(this.read(outerNode));
    const values = nodesAt(operator, "duplicate_eliminated_columns").map((node) => planValue(node, left.columns ?? []));
    this.outer = isPlain ? { ...left, columns: values } : undefined;
    const { columns, correlations = [] } = this.read(innerNode);
    this.outer = enclosing;
    const right = { ...UNKNOWN_ROWS, columns: columns?.map(() => UNKNOWN_VALUE) };
    return isPlain ? this.join(textAt(operator, "join_type"), left, right, [], correlations) : UNKNOWN_ROWS;
  }

  private outerValues(): Rowset {
    const { outer } = this;
    if (!outer) return UNKNOWN_ROWS;
    const rows = { ...asSubquery(shared(outer), this.alias()), exact: false };
    for (const [index, column] of rows.columns?.entries() ?? [])
      this.outerOf.set(column, outer.columns?.[index] ?? UNKNOWN_VALUE);
    return rows;
  }

  /** `leftKeys` are what a row of the left side must meet to have a match, beside what the conditions say. */
  private join(
    type: string,
    left: Rowset,
    unwrapped: Rowset,
    conditions: readonly Node[],
    leftKeys: readonly JoinKey[] = [],
  ): Rowset {
    if (!["INNER", "SEMI", "LEFT", "ANTI", "MARK", "SINGLE"].includes(type)) return UNKNOWN_ROWS;
    const right = asSubquery(unwrapped, this.alias());
    const needsMatch = type === "INNER" || type === "SEMI";
    const [keys, correlations] = [[...leftKeys], [] as JoinKey[]];
    const on = conditions.map((condition) => {
      const [sql, leftOp, rightOp] = JOIN_COMPARISONS[textAt(condition, "comparison")] ?? [];
      const [one, other] = [nodeAt(condition, "left"), nodeAt(condition, "right")];
      if (!sql) return planValue(one, left.columns ? [...left.columns, ...(right.columns ?? [])] : []).sql;
      const [a, b] = [planValue(one, left.columns ?? []), planValue(other, right.columns ?? [])];
      keys.push(...joinKeys(a, leftOp, b, right));
      // A mark is NULL, not false, beside a NULL key, so it tells of rows that match nothing.
      if (type !== "MARK") this.joinKeys.push(...joinKeys(b, rightOp, a, left));
      const outerValue = type === "INNER" && this.outerOf.get(planValue(other, unwrapped.columns ?? []));
      if (outerValue) correlations.push(...joinKeys(outerValue, rightOp, a, left));
      return applied((x, y) => `${x} ${sql} ${y}`, [a, b]).sql;
    });
    if (needsMatch) this.joinKeys.push(...keys);

    const exact = left.exact && right.exact && !on.includes(undefined) && type !== "MARK" && type !== "SINGLE";
    // Without the right side, what is left holds every value of the left's columns that the join would.
    const joins = left.from !== undefined && right.from !== undefined && (exact || needsMatch);
    const terms = on.filter((term) => term !== undefined).join(" AND ") || "true";
    const own = (type === "INNER" ? right.columns : pinned(right.columns))?.map((column) =>
      joins ? column : { ...column, sql: undefined },
    );
    const added =
      type === "MARK" ? [{ ...UNKNOWN_VALUE, implies: keys }] : type === "SEMI" || type === "ANTI" ? [] : own;
    return {
      columns: left.columns && added && [...left.columns, ...added],
      from: joins ? `${left.from} ${type} JOIN ${right.from} ON ${terms}` : left.from,
      where: left.where,
      correlations,
      exact: exact && joins,
      standIns: new Set([...left.standIns, ...(joins ? right.standIns : [])]),
      reducible: [...left.reducible, ...(needsMatch ? right.reducible : [])],
      narrowedBy: left.narrowedBy || (joins && needsMatch && right.narrowedBy) ? "condition" : undefined,
    };
  }

  private aggregate(operator: Node, input: Rowset, groups: readonly PlanValue[]): Rowset {
    const calls = nodesAt(operator, "expressions").map((node) => aggregateCall(node, input.columns ?? []));
    this.aggregates.push(...tableAggregate(input, groups, calls));
    const keys = calls.flatMap(({ name, operands: [operand], filter }) =>
      (name === "min" || name === "max") && operand && !filter ? (sortKey(operand, name === "max", false) ?? []) : [],
    );
    const limit = !groups.length && keys.length > 0 && keys.length === calls.length && limitOn(input, keys);
    if (limit) this.limits.push({ ...limit, rows: 1 });

    if (listAt(operator, "grouping_sets").length > 1 || listAt(operator, "grouping_functions").length)
      return UNKNOWN_ROWS;
    const isWhole = input.exact && groups.every(({ sql }) => sql !== undefined);
    const results = calls.map(({ sql }) => ({ ...UNKNOWN_VALUE, sql: isWhole ? sql : undefined }));
    const columns = [...groups.map(({ sql, movable, reads }) => ({ sql, movable, reads })), ...results];
    // By position, since a constant would be taken for one. Values that are not printed are left out of the list.
    const positions = groups.filter(({ sql }) => sql !== undefined).map((_, index) => index + 1);
    const select = (list: string, from: string) => `SELECT ${list} ${from} GROUP BY ${positions.join(", ") || "()"}`;
    const rows = asSubquery({ ...input, columns }, this.alias(), select);
    return { ...rows, exact: isWhole, reducible: [], narrowedBy: groups.length ? input.narrowedBy : "aggregate" };
  }
}

function joinKeys(key: PlanValue, op: JoinKey["op"] | undefined, { sql: value }: PlanValue, other: Rowset): JoinKey[] {
  const side = subplanOf(other);
  if (!op || !side || value === undefined) return [];
  const [only, ...others] = new Set(key.reads?.map(({ columnId }) => columnId));
  const rest = { op, side, value, narrowedBy: other.narrowedBy, fieldId: others.length ? undefined : only };
  return [...key.movable].map(([standIn, expression]) => ({ standIn, expression, ...rest }));
}

function shared(rows: Rowset): Rowset {
  return { ...rows, columns: pinned(rows.columns), reducible: [], table: undefined };
}

function sorted(input: Rowset, orders: readonly Node[]): Rowset {
  const terms = orders.map((order) => ({
    value: planValue(nodeAt(order, "expression"), input.columns ?? []),
    direction: `${order.type === "DESCENDING" ? "DESC" : "ASC"} ${order.null_order === "NULLS FIRST" ? "NULLS FIRST" : "NULLS LAST"}`,
  }));
  const [first] = terms;
  const key = first && sortKey(first.value, first.direction.startsWith("DESC"), first.direction.endsWith("FIRST"));
  return { ...unordered(input), order: { key, terms } };
}

function sortKey(
  { plain, sql: value, movable }: PlanValue,
  descending: boolean,
  nullsFirst: boolean,
): SortKey | undefined {
  const expression = plain && movable.get(plain.standIn);
  if (!plain || value === undefined || expression === undefined) return undefined;
  return { standIn: plain.standIn, fieldId: plain.field.id, value, expression, descending, nullsFirst };
}

function limitOn(rows: Rowset, keys = rows.order?.key ? [rows.order.key] : []): Omit<RowLimit, "rows"> | undefined {
  const { exact, reducible, order, table, where } = rows;
  const of = subplanOf(rows);
  const sortedTables = new Set(keys.map(({ standIn }) => standIn));
  if (!of || !exact || !reducible.length || (order && !order.key)) return undefined;
  if (sortedTables.size > 1 || keys.some(({ standIn }) => !reducible.includes(standIn))) return undefined;
  const filters = where.flatMap(({ filter }) => filter ?? []);
  return {
    of,
    reducible,
    keys,
    isOneTable: table !== undefined,
    filter: table !== undefined && filters.length === where.length ? allOf(filters) : undefined,
  };
}
