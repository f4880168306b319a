import { functionName } from "../../sql/allow-list.js";
import { literalText, type Node, nodeAt, nodesAt, nodesIn, textAt, textsAt } from "../../sql/tree.js";

// Which uses of a timestamp give the same for all instants of one local day. Whatever is not listed here may not.

const DAY_OR_LONGER = /^(day|week|month|quarter|year|isodow|dow|doy|isoyear)s?$/i;
const OF_A_DAY = /^(year|quarter|month|week|day|isoyear|isodow|dayof(week|month|year)|dayname|monthname|last_day)$/;
const WHOLE_DAYS = /^\s*-?\d+\s+(day|week|month|year)s?\s*$/i;
const MIDNIGHT = /^\d{4}-\d\d-\d\d( 00:00(:00)?)?$/;

export const operandsOf = (call: Node): Node[] =>
  nodesAt(call, "arguments").flatMap((each) => nodesIn(each.expression));

const callName = (node: Node): string => (node.class === "FUNCTION" ? functionName(node) : "");
export const castType = (node: Node): string =>
  node.class === "CAST" ? textAt(nodeAt(node, "type_expr"), "type_name").toUpperCase() : "";

/**
 * If the expression needs only the day of one of its operands: that operand, and the rest of them. Where a timestamp with
 * a zone is cast to one without, it stays in its day.
 */
export function readsOnlyDayOf(node: Node): { time: Node; others: Node[] } | undefined {
  const found = (time: Node | undefined, ...others: Node[]) =>
    time && { time: (castType(time) === "TIMESTAMP" && nodeAt(time, "child")) || time, others };
  const [first, second] = operandsOf(node);
  const [left, right] = [nodeAt(node, "left"), nodeAt(node, "right")];
  if (castType(node) === "DATE") return found(nodeAt(node, "child"));
  if (OF_A_DAY.test(callName(node)) && !second) return found(first);
  if (/^date_?(trunc|part)$/.test(callName(node)) && isDayOrLonger(first)) return found(second);
  switch (node.type) {
    case "OPERATOR_IS_NULL":
    case "OPERATOR_IS_NOT_NULL":
      return found(nodesAt(node, "children")[0]);
    case "COMPARE_GREATERTHANOREQUALTO":
    case "COMPARE_LESSTHAN":
      return right && isMidnight(right) ? found(left, right) : undefined;
    case "COMPARE_LESSTHANOREQUALTO":
    case "COMPARE_GREATERTHAN":
      return left && isMidnight(left) ? found(right, left) : undefined;
    default:
      return undefined;
  }
}

const isDayOrLonger = (unit: Node | undefined): boolean => DAY_OR_LONGER.test(literalText(unit) ?? "");

function isMidnight(node: Node): boolean {
  const child = nodeAt(node, "child");
  const [unit, truncated] = /^date_?trunc$/.test(callName(node)) ? operandsOf(node) : [];
  return (
    isDate(node) ||
    (truncated !== undefined && isDayOrLonger(unit) && isLocalMidnight(truncated)) ||
    MIDNIGHT.test(literalText(castType(node) === "TIMESTAMP" ? child : node) ?? "") ||
    isMoved(node, isLocalMidnight)
  );
}

/** Not text, which takes its type from what it meets. With a zone, adding days can land beside midnight. */
const isLocalMidnight = (node: Node): boolean => node.class !== "CONSTANT" && isMidnight(node);

/** It is parsed as a column's name, and means today only where no column has that name. */
export const isCurrentDate = (node: Node): boolean => /^current_date$/i.test(textsAt(node, "column_names").join());

const isDate = (node: Node): boolean =>
  castType(node) === "DATE" ||
  isCurrentDate(node) ||
  /^(today|current_date)$/.test(callName(node)) ||
  isMoved(node, isDate, true);

/** A start that `isStart` accepts, plus or minus whole days. */
function isMoved(node: Node, isStart: (node: Node) => boolean, byNumber = false): boolean {
  const [start, by] = operandsOf(node);
  if (!/^[-+]$/.test(callName(node)) || !start || !by || !isStart(start)) return false;
  if (byNumber) return textAt(nodeAt(by, "literal"), "kind") === "INTEGER";
  return (
    /^to_(days|weeks|months|quarters|years)$/.test(callName(by)) ||
    (castType(by) === "INTERVAL" && WHOLE_DAYS.test(literalText(nodeAt(by, "child")) ?? ""))
  );
}
