import type { Origin, StandIn } from "../../../sql/analyzer.js";
import { descendants, listAt, type Node, nodesAt, numberAt, textAt } from "../../../sql/tree.js";
import { isTableScan, standInOf } from "./fallible.js";
import { reordersColumns } from "./shortcuts.js";

/** For each of an operator's columns, by position, what its values are computed from. */
type Columns = readonly (readonly Origin[])[];

/** The origins of a plan's columns. Undefined if it has an operator that is not understood. */
export function originsIn(root: Node, standIns: readonly StandIn[]): Columns | undefined {
  const ctes = new Map<unknown, Columns | undefined>();

  /** In a correlated subquery, `outer` are the values that it is run for. */
  function read(operator: Node | undefined, outer?: Columns): Columns | undefined {
    if (!operator || reordersColumns(operator) || operator.delim_flipped) return undefined;
    if (isTableScan(operator)) return scanned(operator, standIns);
    const [first, ...others] = nodesAt(operator, "children");
    const input = first ? read(first, outer) : [];
    if (!input) return undefined;
    const over = (key: string) => nodesAt(operator, key).map((expression) => originsOf(expression, input));
    switch (operator.type) {
      case "LOGICAL_DUMMY_SCAN":
        return [[]];
      case "LOGICAL_EXPRESSION_GET":
        return listAt(operator, "expr_types").map(() => input.flat());
      case "LOGICAL_CHUNK_GET":
        return listAt(operator, "chunk_types").map(() => []);
      case "LOGICAL_EMPTY_RESULT":
        return listAt(operator, "return_types").map(() => []);
      case "LOGICAL_DELIM_GET":
        return outer;
      case "LOGICAL_MATERIALIZED_CTE":
        ctes.set(operator.table_index, input);
        return read(others[0], outer);
      case "LOGICAL_CTE_REF":
        return ctes.get(operator.cte_index);
      case "LOGICAL_FILTER":
      case "LOGICAL_ORDER_BY":
      case "LOGICAL_LIMIT":
      case "LOGICAL_DISTINCT":
      case "LOGICAL_EXCEPT":
      case "LOGICAL_INTERSECT":
        return input;
      case "LOGICAL_PROJECTION":
        return over("expressions");
      case "LOGICAL_WINDOW":
      case "LOGICAL_UNNEST":
        return [...input, ...over("expressions")];
      case "LOGICAL_AGGREGATE_AND_GROUP_BY":
        return [...over("groups"), ...over("expressions"), ...listAt(operator, "grouping_functions").map(() => [])];
      case "LOGICAL_UNION": {
        const sides = others.map((side) => read(side, outer));
        if (sides.includes(undefined)) return undefined;
        return input.map((origins, at) => [...new Set([...origins, ...sides.flatMap((side) => side?.[at] ?? [])])]);
      }
      case "LOGICAL_CROSS_PRODUCT":
      case "LOGICAL_ANY_JOIN":
      case "LOGICAL_ASOF_JOIN":
      case "LOGICAL_COMPARISON_JOIN":
        return joined(operator, input, read(others[0], outer));
      case "LOGICAL_DELIM_JOIN":
        return joined(operator, input, read(others[0], over("duplicate_eliminated_columns")));
      default:
        return undefined;
    }
  }
  return read(root);
}

function scanned(scan: Node, standIns: readonly StandIn[]): Columns {
  const standIn = standIns.findIndex(({ name }) => name === standInOf(scan));
  const columns = nodesAt(scan, "column_indexes").map((index) => {
    const field = standIns[standIn]?.fields[numberAt(index, "index") ?? -1];
    return field ? [{ standIn, fieldId: field.id }] : [];
  });
  const projection = listAt(scan, "projection_ids");
  return projection.length ? projection.map((at) => columns[Number(at)] ?? []) : columns;
}

function originsOf(expression: Node, input: Columns): Origin[] {
  const references = descendants(expression).filter(({ type }) => type === "BOUND_REF");
  return [...new Set(references.flatMap((reference) => input[numberAt(reference, "index") ?? -1] ?? []))];
}

function joined(join: Node, left: Columns, right: Columns | undefined): Columns | undefined {
  const type = textAt(join, "join_type");
  if (type === "SEMI" || type === "ANTI") return left;
  if (!right || type.startsWith("RIGHT_")) return undefined;
  if (type !== "MARK") return [...left, ...right];
  const compared = nodesAt(join, "conditions").flatMap((condition) => nodesAt(condition, "left"));
  return [...left, [...compared.flatMap((value) => originsOf(value, left)), ...right.flat()]];
}
