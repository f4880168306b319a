import { foldName } from "../../../sql/quote.js";
import { literalText, type Node, nodeAt, nodesAt, pathOf, queryIn, textAt, textsAt } from "../../../sql/tree.js";
import { AGGREGATES, callOverRows } from "./aggregates.js";
import { convert, namedType, unified } from "./casts.js";
import { coerced, compare, isIn, OPERATORS, predicate } from "./comparisons.js";
import { scalarCall } from "./functions.js";
import { attributeValue, constant, interval, parsed, parsedInterval } from "./literals.js";
import { member, type PrintScope, resolveColumn } from "./scope.js";
import { BOOLEAN, DATE, isFloating, isInteger, NULL, refuse, sqlOf, type Term, TIMESTAMPTZ } from "./term.js";

/** Some translations repeat their operands, so nesting them grows fast. Trino takes a million characters. */
export const MAX_LENGTH = 900_000;

const LIST_TESTS = new Set(["list_contains", "list_has", "array_contains", "array_has", "contains"]);

export function expression(node: Node | undefined, scope: PrintScope): Term {
  const term = translate(node ?? {}, scope);
  return term.sql.length > MAX_LENGTH ? refuse("an expression this large") : term;
}

export function condition(node: Node | undefined, scope: PrintScope): string {
  return convert(expression(node, scope), BOOLEAN, scope.zone).sql;
}

export const argumentsOf = (call: Node | undefined): Node[] =>
  nodesAt(call, "arguments").map((each) =>
    each.name ? refuse("a named argument") : (nodeAt(each, "expression") ?? {}),
  );

export const nameOf = (call: Node | undefined): string => foldName(textAt(call, "function_name"));

function translate(node: Node, scope: PrintScope): Term {
  const { zone } = scope;
  const at = (key: string): Term => expression(nodeAt(node, key), scope);
  switch (node.class) {
    case "CONSTANT":
      return constant(node);
    case "COLUMN_REF": {
      const path = textsAt(node, "column_names");
      return (
        resolveColumn(path, scope) ?? clock(foldName(path.join(".")), scope) ?? refuse(`this use of ${path.join(".")}`)
      );
    }
    case "CAST":
      return castOf(node, scope);
    case "COMPARISON":
      return compare(at("left"), OPERATORS[textAt(node, "type")] ?? refuse("this comparison"), at("right"), zone);
    case "BETWEEN": {
      const [value = NULL, lower = NULL, upper = NULL] = coerced([at("input"), at("lower"), at("upper")], zone);
      return predicate(`${compare(value, ">=", lower, zone).sql} AND ${compare(value, "<=", upper, zone).sql}`);
    }
    case "CONJUNCTION": {
      const parts = nodesAt(node, "children").map((child) => condition(child, scope));
      return predicate(parts.join(node.type === "CONJUNCTION_AND" ? " AND " : " OR "));
    }
    case "CASE": {
      const checks = nodesAt(node, "case_checks");
      const failures = checks.map((check) => failure(nodeAt(check, "then_expr"), scope));
      const results = checks.map((check, i) => (failures[i] ? NULL : expression(nodeAt(check, "then_expr"), scope)));
      const { terms, type } = unified([...results, at("else_expr")], zone);
      const arms = checks.map(
        (check, i) => `WHEN ${condition(nodeAt(check, "when_expr"), scope)} THEN ${failures[i] ?? terms[i]?.sql}`,
      );
      return { sql: `(CASE ${arms.join(" ")} ELSE ${terms.at(-1)?.sql} END)`, type };
    }
    case "OPERATOR":
      return operator(node, scope);
    case "FUNCTION":
    case "WINDOW":
      return call(node, scope);
    case "SUBQUERY":
      return subquery(node, scope);
    default:
      return refuse(`a ${textAt(node, "class").toLowerCase().replaceAll("_", " ")} expression`);
  }
}

/** `error('…')` as a branch of `CASE`. It is no `Term`, since one without a type may be replaced by NULL. */
function failure(node: Node | undefined, scope: PrintScope): string | undefined {
  if (node?.class !== "FUNCTION" || nameOf(node) !== "error" || pathOf(node).length > 1) return undefined;
  const { sql, text } = expression(argumentsOf(node)[0], scope);
  return text === undefined ? undefined : `fail(${sql})`;
}

/** `now()` and its like become the instant at which the query was planned, not the cluster's time. */
function clock(name: string, { nowMs, zone }: PrintScope): Term | undefined {
  if (nowMs === undefined) return undefined;
  const now = parsed(new Date(nowMs).toISOString(), TIMESTAMPTZ);
  if (["now", "current_timestamp", "get_current_timestamp"].includes(name)) return now;
  return ["today", "current_date"].includes(name) ? convert(now, DATE, zone) : undefined;
}

function castOf(node: Node, scope: PrintScope): Term {
  if (node.try_cast) refuse("TRY_CAST");
  const value = expression(nodeAt(node, "child"), scope);
  const target = nodeAt(node, "type_expr");
  const name = foldName(textAt(target, "type_name"));
  const sizes = nodesAt(target, "children").map((size) => Number(literalText(size) ?? refuse("this cast")));
  if (name === "interval" && !sizes.length) return parsedInterval(value.text ?? "");
  return convert(value, namedType(name, sizes), scope.zone);
}

function operator(node: Node, scope: PrintScope): Term {
  const terms = nodesAt(node, "children").map((child) => expression(child, scope));
  const [first = NULL, second] = terms;
  switch (node.type) {
    case "OPERATOR_NOT":
      return predicate(`NOT ${convert(first, BOOLEAN, scope.zone).sql}`);
    case "OPERATOR_IS_NULL":
      return predicate(`${first.sql} IS NULL`);
    case "OPERATOR_IS_NOT_NULL":
      return predicate(`${first.sql} IS NOT NULL`);
    case "COMPARE_IN":
      return isIn(terms, scope.zone);
    case "COMPARE_NOT_IN":
      return predicate(`NOT ${isIn(terms, scope.zone).sql}`);
    case "OPERATOR_COALESCE": {
      const values = unified(terms, scope.zone);
      return { sql: `coalesce(${sqlOf(values.terms)}${second ? "" : ", NULL"})`, type: values.type };
    }
    case "STRUCT_EXTRACT":
    case "ARRAY_EXTRACT":
      return member(first, second?.text ?? refuse("this subscript"));
    default:
      return refuse(`the operator ${textAt(node, "type").toLowerCase()}`);
  }
}

function call(node: Node, scope: PrintScope): Term {
  const name = nameOf(node);
  if (pathOf(node).length > 1) refuse("a qualified or chained function call");
  if (node.export_state || nodesAt(nodeAt(node, "order_bys"), "orders").length) refuse("an ordered aggregate");
  const args = argumentsOf(node);
  const [, unit] = /^to_(year|quarter|month|week|day|hour|minute|second)s$/.exec(name) ?? [];
  if (unit) {
    const count = expression(withinIntervalSyntax(args[0]), scope);
    return isInteger(count.type) ? interval(count.sql, unit) : refuse("an interval of other than a whole number");
  }
  if (node.class === "WINDOW" || AGGREGATES.has(name)) {
    const rows = node.class === "WINDOW" ? scope : { ...scope, aliasesCompete: false };
    const print = (child: Node | undefined): Term => expression(child, rows);
    return callOverRows(node, name, args.map(print), print, scope.zone);
  }
  const attribute = attributeCall(name, args, scope);
  if (attribute) return attribute;
  const terms = args.map((arg) => expression(arg, scope));
  return clock(name, scope) ?? scalarCall(name, terms, scope.zone);
}

/** `principal('name')` in a row filter, or a test of whether that list holds a value. */
function attributeCall(name: string, [first, second]: readonly Node[], scope: PrintScope): Term | undefined {
  const variable = (key: Node | undefined) => scope.variables?.get(literalText(key) ?? "");
  if (name === "getvariable") {
    const value = variable(first);
    return value === undefined || typeof value === "object" ? undefined : attributeValue(value);
  }
  const list = LIST_TESTS.has(name) && nameOf(first) === "getvariable" ? variable(argumentsOf(first)[0]) : undefined;
  if (!Array.isArray(list)) return undefined;
  const item = expression(second, scope);
  const values = list.map(attributeValue);
  // DuckDB makes text of a list of mixed types, and casts the list where IN would cast a literal.
  if (values.some(({ type }) => type.kind !== item.type.kind && !(isInteger(type) && isInteger(item.type))))
    refuse("a list of another type");
  return values.length ? isIn([item, ...values], scope.zone) : predicate(`IF(${item.sql} IS NOT NULL, FALSE)`);
}

/** `INTERVAL n DAY` parses as `to_days(CAST(trunc(CAST(n AS DOUBLE)) AS INTEGER))`. */
function withinIntervalSyntax(count: Node | undefined): Node | undefined {
  const isCastTo = (node: Node | undefined, ...names: string[]): boolean =>
    node?.class === "CAST" && !node.try_cast && names.includes(textAt(nodeAt(node, "type_expr"), "type_name"));
  const child = nodeAt(count, "child");
  const inner = isCastTo(count, "INTEGER", "BIGINT") && nameOf(child) === "trunc" ? argumentsOf(child)[0] : count;
  return isCastTo(inner, "DOUBLE") ? nodeAt(inner, "child") : count;
}

function subquery(node: Node, scope: PrintScope): Term {
  const { sql, columns } = scope.subquery(queryIn(node), scope);
  if (node.subquery_type === "EXISTS") return predicate(`EXISTS (${sql})`);
  const [column] = columns;
  if (!column || columns.length > 1) return refuse("a subquery of several columns");
  const inner = { sql: `(${sql})`, type: column.type };
  if (node.subquery_type === "SCALAR") return inner;
  if (node.subquery_type !== "ANY" || node.comparison_type !== "COMPARE_EQUAL") return refuse("ANY or ALL");
  const [value = NULL, list] = coerced([expression(nodeAt(node, "child"), scope), inner], scope.zone);
  if (isFloating(value.type) || list?.sql !== inner.sql) refuse("IN with a subquery of floats or of another type");
  return predicate(`${value.sql} IN ${inner.sql}`);
}
