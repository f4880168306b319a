import { childNodes, type Node, nodesAt, nodesIn, textAt } from "../../sql/tree.js";
import { planName, planType } from "./plan-constant.js";

const SAFE_KINDS = /^(BOUND_REF|VALUE_CONSTANT|CONJUNCTION_(AND|OR)|OPERATOR_(NOT|IS_NULL|IS_NOT_NULL)|COMPARE_\w+)$/;
const SAFE_FUNCTIONS = new Set(["prefix", "suffix", "contains", "~~", "!~~"]);
const NUMBERS = new Set(["TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "DECIMAL", "FLOAT"]);
/** Below these a filter may travel further when the query runs than it did here, and take a projection with it. */
const MAY_PUSH_FURTHER = /^LOGICAL_(FILTER|DELIM_JOIN|RECURSIVE_CTE)$/;
/** They compute over rows that have passed every filter below them. */
const COMPUTES_AFTER_FILTERS = /^LOGICAL_(PROJECTION|AGGREGATE_AND_GROUP_BY|ORDER_BY|WINDOW|DISTINCT)$/;

/**
 * Whether nothing that the optimizer can move down to a scan is able to fail. Such a query can cause no error on a hidden
 * row, so its conditions may run beside ours. Anything not listed here counts as able to fail.
 */
export function isLeakproof(operator: Node, movable = false): boolean {
  const type = textAt(operator, "type");
  const own = Object.entries(operator).flatMap(([key, value]) => (key === "children" ? [] : nodesIn(value)));
  if ((movable || !COMPUTES_AFTER_FILTERS.test(type)) && own.some(canFail)) return false;
  return nodesAt(operator, "children").every((child, index) =>
    isLeakproof(child, movable || MAY_PUSH_FURTHER.test(type) || (type === "LOGICAL_MATERIALIZED_CTE" && index === 0)),
  );
}

function canFail(node: Node): boolean {
  // No filter can take an aggregate below its own operator.
  if (node.expression_class === "BOUND_AGGREGATE") return false;
  return (node.expression_class !== undefined && !isSafe(node)) || childNodes(node).some(canFail);
}

function isSafe(expression: Node): boolean {
  if (SAFE_KINDS.test(textAt(expression, "type"))) return true;
  if (expression.type !== "OPERATOR_CAST") return SAFE_FUNCTIONS.has(planName(expression));
  const [from, to] = [planType(nodesAt(expression, "children")[0]), planType(expression)];
  return (NUMBERS.has(from) && to === "DOUBLE") || (from === "INTEGER" && to === "BIGINT");
}
