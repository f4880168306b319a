import { childNodes, type Node, nodeAt, nodesAt, nodesIn, numberAt, textAt } from "../../../sql/tree.js";
import { planName, planType } from "./constants.js";

// Which parts of a serialized plan can raise an error on some value. Whatever is not listed here counts as able to.

const SAFE_KINDS =
  /^(BOUND_(COLUMN_)?REF|VALUE_CONSTANT|CASE_EXPR|CONJUNCTION_(AND|OR)|OPERATOR_(NOT|IS_NULL|IS_NOT_NULL|COALESCE)|COMPARE_\w+|WINDOW_(ROW_NUMBER|RANK|RANK_DENSE))$/;
const ON_ANY_VALUE = new Set(["count", "count_star", "bool_and", "bool_or", "struct_extract"]);
const ON_TEXT = new Set(["prefix", "suffix", "contains", "starts_with", "~~", "!~~", "lower", "upper", "length"]);
const ON_DATES = new Set(["year", "quarter", "month", "day"]);
/** They give infinity where integers and decimals overflow. */
const ON_DOUBLES = new Set(["+", "-", "*", "sum", "avg"]);
const INTEGER_DIGITS: Readonly<Record<string, number>> = { TINYINT: 3, SMALLINT: 5, INTEGER: 10, BIGINT: 19 };
const SAFE_OPERATORS =
  /^LOGICAL_(PROJECTION|FILTER|AGGREGATE_AND_GROUP_BY|WINDOW|DISTINCT|ORDER_BY|LIMIT|UNION|EXCEPT|INTERSECT|CROSS_PRODUCT|(COMPARISON|ANY|DELIM)_JOIN|MATERIALIZED_CTE|CTE_REF|(DELIM|EXPRESSION|CHUNK)_GET|DUMMY_SCAN|EMPTY_RESULT)$/;

export const isTableScan = (node: Node): boolean => node.type === "LOGICAL_GET" && planName(node) === "seq_scan";

export const expressionsOf = (operator: Node): Node[] =>
  Object.entries(operator).flatMap(([key, value]) => (key === "children" ? [] : nodesIn(value)));

/** Of the operator itself, without its inputs. */
export function operatorCanFail(operator: Node): boolean {
  const known = isTableScan(operator) || SAFE_OPERATORS.test(textAt(operator, "type"));
  // A limit that a subquery gives may be out of range.
  if (operator.type === "LOGICAL_LIMIT") return expressionsOf(operator).some((bound) => nodeAt(bound, "expression"));
  // A single join stands for a scalar subquery, which fails on a second row.
  return !known || operator.join_type === "SINGLE" || expressionsOf(operator).some(canFail);
}

export function canFail(node: Node): boolean {
  return (node.expression_class !== undefined && !isSafe(node)) || childNodes(node).some(canFail);
}

function isSafe(expression: Node): boolean {
  // With an order of its own, even a rank has a frame.
  if (nodesAt(expression, "arg_orders").length) return false;
  if (SAFE_KINDS.test(textAt(expression, "type"))) return true;
  const operands = nodesAt(expression, "children");
  if (expression.type === "OPERATOR_CAST") return isWidening(operands[0], expression);
  // A window's frame can fail whatever its function is.
  if (expression.expression_class === "BOUND_WINDOW") return false;
  const name = planName(expression);
  const takes = (...types: string[]): boolean => operands.every((operand) => types.includes(typeOf(operand).id));
  return (
    ON_ANY_VALUE.has(name) ||
    // A second argument is how many to keep, which may be out of range.
    ((name === "min" || name === "max") && operands.length === 1) ||
    (ON_TEXT.has(name) && takes("VARCHAR")) ||
    // A position past 32 bits is an error.
    (name === "substring" && typeOf(operands[0]).id === "VARCHAR" && operands.slice(1).every(isSmallConstant)) ||
    (ON_DATES.has(name) && takes("DATE")) ||
    (ON_DOUBLES.has(name) && takes("DOUBLE")) ||
    // Numbers of up to 64 bits are added up in 128.
    ((name === "sum" || name === "avg") && operands.every((operand) => digitsOf(operand).all <= 19))
  );
}

/** A constant has its type on its value. */
function typeOf(expression: Node | undefined): { id: string; info?: Node } {
  const type = nodeAt(expression, "return_type") ?? nodeAt(nodeAt(expression, "value"), "type");
  return { id: textAt(type, "id"), info: nodeAt(type, "type_info") };
}

const isSmallConstant = (expression: Node): boolean =>
  expression.type === "VALUE_CONSTANT" && Math.abs(Number(nodeAt(expression, "value")?.value)) < 2 ** 31;

function isWidening(operand: Node | undefined, cast: Node): boolean {
  const [from, to] = [digitsOf(operand), digitsOf(cast)];
  if (planType(cast) === "DOUBLE") return Number.isFinite(from.all) || /^(FLOAT|HUGEINT)$/.test(planType(operand));
  if (planType(cast) === "DECIMAL") return from.scale <= to.scale && from.all - from.scale <= to.all - to.scale;
  return planType(cast) in INTEGER_DIGITS && from.scale === 0 && from.all < to.all;
}

/** How many digits an exact number can have, and how many of them follow the point. Infinite for any other value. */
function digitsOf(expression: Node | undefined): { all: number; scale: number } {
  const { id, info } = typeOf(expression);
  const decimal = id === "DECIMAL" ? info : undefined;
  return {
    all: numberAt(decimal, "width") ?? INTEGER_DIGITS[id] ?? Number.POSITIVE_INFINITY,
    scale: numberAt(decimal, "scale") ?? 0,
  };
}

export const standInOf = (scan: Node): string => textAt(nodeAt(scan, "function_data"), "table");
