import { type Apply, aggregates, windowFunctions } from "./aggregates.js";
import { cast, localTime } from "./casts.js";
import { member, SCALAR_FUNCTIONS } from "./functions.js";
import { comparable, truth } from "./operators.js";
import { refuse, Untranslatable } from "./refusal.js";
import { fitted, lookUp } from "./signature.js";
import { type Call, call, type Expression, type Query, type SortKey, type Window } from "./syntax.js";
import { condition, INT, isInteger, isInterval, isTime, LONG, type Rules, type Term, typed, unless } from "./term.js";

/** Some translations repeat an argument, so nested ones multiply. */
const MAX_LENGTH = 100_000;
const CASE_MAPS = /^(upper|lower|ucase|lcase)$/;

/** A column that an expression can name. */
export interface Column extends Term {
  readonly name: string;
  /** An alias, or a table's name as it was written. */
  readonly qualifier?: readonly string[];
  /** It was merged into another by USING, so it needs its qualifier. */
  readonly isMerged?: boolean;
}

export interface Relation {
  readonly sql: string;
  /** Those of a query are called c0, c1 and so on. */
  readonly columns: readonly Column[];
}

export interface Scope {
  readonly rules: Rules;
  /** A name means a column of the first of these that has it. */
  readonly levels: readonly (readonly Column[])[];
  /** In place of `levels` for the arguments of an aggregate, which never mean an alias. */
  readonly inputs?: Scope["levels"];
  /** Here NULL does what false does, as in WHERE. */
  readonly isFilter?: boolean;
  readonly windows?: ReadonlyMap<string, Window>;
  subquery(query: Query, outer: Scope["levels"]): Relation;
}

export const sameName = (a = "", b = ""): boolean => a.toLowerCase() === b.toLowerCase();

/** A qualifier may have more parts than were written in FROM, since the rest have defaults. */
export function isQualifiedBy({ qualifier = [] }: Column, path: readonly string[]): boolean {
  return (
    qualifier.length > 0 &&
    path.slice(-qualifier.length).every((part, at, all) => sameName(part, qualifier.at(at - all.length)))
  );
}

export function find(path: readonly string[], levels: Scope["levels"]): Term | undefined {
  for (const columns of levels) {
    for (let at = Math.min(path.length - 1, 4); at >= 0; at--) {
      const named = columns.filter(
        (each) => sameName(each.name, path[at]) && (at ? isQualifiedBy(each, path.slice(0, at)) : !each.isMerged),
      );
      const [first] = named;
      if (named.some(({ sql }) => sql !== first?.sql)) refuse("a name that could mean two columns", path.join("."));
      if (first) return path.slice(at + 1).reduce(member, { sql: first.sql, type: first.type });
    }
  }
  return undefined;
}

export function translate(expression: Expression, scope: Scope): Term {
  switch (expression.kind) {
    case "literal":
      return expression.term;
    case "star":
      return refuse("* inside an expression");
    case "name": {
      const found = find(expression.path, scope.levels);
      if (found) return found;
      throw new Untranslatable("names a column that its tables do not have", expression.path.join("."));
    }
    case "cast":
      return sized(expression, translate(expression.value, { ...scope, isFilter: false }), scope.rules);
    case "subquery":
      return subquery(expression, scope);
    case "call": {
      const term = translateCall(expression, scope);
      if (term.sql.length > MAX_LENGTH) throw new Untranslatable("is too large once translated");
      return term;
    }
  }
}

export const filterSql = (test: Expression, scope: Scope): string =>
  truth(translate(test, { ...scope, isFilter: true }), scope.rules);

function sized({ type: wanted, size, isTry }: Expression & { kind: "cast" }, value: Term, rules: Rules): Term {
  // A cast of a literal is no literal, which matters to the digits of Spark's decimals.
  const { sql, type } = cast(value, wanted, rules, isTry);
  if (size === undefined || rules.isSpark || size === (isTime(type) ? 6 : -1)) return { sql, type };
  if (type.kind === "string") {
    const cut =
      value.type.kind === "string"
        ? `left(${sql}, ${size})`
        : unless(`length(${sql}) > ${size}`, "a value too long for its VARCHAR", sql);
    return { sql: cut, type };
  }
  if (value.type.kind === "date") return { sql, type };
  if (size !== 0 && size !== 3) refuse(`a timestamp with ${size} digits`);
  const [unit, half] = size ? ["millisecond", 500] : ["second", 500_000];
  const rounded = `date_trunc('${unit}', ${localTime({ sql, type }, rules).sql} + to_microseconds(${half}))`;
  return typed(type.kind === "timestamptz" ? `timezone('UTC', ${rounded})` : rounded, type);
}

function subquery({ query, test }: Expression & { kind: "subquery" }, scope: Scope): Term {
  const { sql, columns } = scope.subquery(query, scope.levels);
  if (test === "exists") return condition(`EXISTS (${sql})`);
  const [column] = columns;
  if (!column || columns.length > 1) return refuse("a subquery of several columns");
  if (!test) return { sql: `(${sql})`, type: column.type };
  const {
    sqls: [value, member],
    mayBeNaN,
  } = comparable([translate(test, { ...scope, isFilter: false }), { sql: "c0", type: column.type }], scope.rules);
  if (mayBeNaN) refuse("IN over floating-point columns");
  const found = condition(`${value} IN (${member === "c0" ? sql : `SELECT ${member} FROM (${sql})`})`);
  // Where it should be NULL, Spark gives true or false, as its plan has it.
  return scope.rules.isSpark && !scope.isFilter
    ? condition(unless(`${found.sql} IS NULL`, "NULL in IN (SELECT …)", found.sql))
    : found;
}

export const isAggregate = ({ name, over }: Call, { dialect }: Rules): boolean =>
  !over && lookUp(aggregates(String, true), name, dialect) !== undefined;

function translateCall(expression: Call, scope: Scope): Term {
  const { rules } = scope;
  const { name, args, distinct, filter, order = [], ignoresNulls, over } = expression;
  const [first, second] = args;
  if (name === "CLOCK" && first?.kind === "literal") {
    // In Spark a column of that name comes first, unless keywords are reserved.
    const word = first.term.literal ?? "";
    return rules.isSpark && find([word], scope.levels)
      ? refuse(`a column called ${word}`)
      : translate(call(word), scope);
  }
  if (name === "try" && first?.kind === "cast" && /^(name|literal)$/.test(first.value.kind)) {
    return translate({ ...first, isTry: true }, scope);
  }
  if (name === "try" && first?.kind === "call" && first.name === "/")
    return translate(call("TRY_DIVIDE", ...first.args), scope);
  if (/^(AND|OR)$/.test(name) && first?.kind === "call" && first.name === name) {
    return translateCall(call(name, ...first.args, ...args.slice(1)), scope);
  }
  if (
    rules.isSpark &&
    over &&
    /^(first|last)(_value)?$/.test(name) &&
    first &&
    second?.kind === "literal" &&
    args.length === 2
  ) {
    const skips = /true/i.test(truth(second.term, rules));
    return translateCall({ ...expression, args: [first], ignoresNulls: skips || ignoresNulls }, scope);
  }

  // Spark's optimizer drops the inner call, which changes what becomes of İ and ß.
  if (rules.isSpark && CASE_MAPS.test(name) && first?.kind === "call" && CASE_MAPS.test(first.name)) {
    return translateCall({ ...expression, args: first.args }, scope);
  }

  const levels = (isAggregate(expression, rules) && scope.inputs) || scope.levels;
  const inner = { ...scope, levels, isFilter: false };
  const isFilter = (index: number): boolean | undefined => {
    if (/^(CASE|if)$/.test(name)) return index % 2 === 0 && index < args.length - 1;
    return (/^(AND|OR)$/.test(name) || (name === "NOT" && first?.kind === "subquery")) && scope.isFilter;
  };
  const terms = () => args.map((each, index) => translate(each, { ...inner, isFilter: isFilter(index) }));
  if (name === "grouping")
    return typed(
      `GROUPING(${terms()
        .map(({ sql }) => sql)
        .join(", ")})`,
      rules.isSpark ? { kind: "byte" } : args.length > 31 ? LONG : INT,
    );
  const apply: Apply = (function_, list) =>
    `${function_}(${distinct ? "DISTINCT " : ""}${list}${orderSql(order, inner)}${ignoresNulls ? " IGNORE NULLS" : ""})` +
    `${filter ? ` FILTER (WHERE ${filterSql(filter, inner)})` : ""}${over ? ` OVER (${windowSql(over, inner)})` : ""}`;
  const isPlain = !(distinct || filter || order.length || ignoresNulls || over);
  const found =
    (isPlain ? lookUp(SCALAR_FUNCTIONS, name, rules.dialect) : undefined) ??
    (over && lookUp(windowFunctions(apply), name, rules.dialect)) ??
    lookUp(aggregates(apply, order.length > 0), name, rules.dialect);
  if (!found) return refuse(name === "row" ? "a row of several values" : `the function ${name.slice(0, 60)}()`);
  return found[1](rules, ...fitted(name, found[0], terms(), rules));
}

/** The item of a select list that a number stands for. */
export function byPosition(value: Expression, items: readonly Column[]): Term | undefined {
  if (!items.length || value.kind !== "literal" || !isInteger(value.term.type)) return undefined;
  const item = value.term.type.kind === "int" ? items[Number(value.term.literal) - 1] : undefined;
  return item ?? refuse("a position that is not in the select list");
}

export function orderSql(keys: readonly SortKey[], scope: Scope, items: readonly Column[] = []): string {
  const list = keys.map(({ value, descending, nullsFirst }) => {
    const term = byPosition(value, items) ?? translate(value, scope);
    // With NULLS FIRST, Trino takes NaN for the smallest value.
    const flips = comparable([term], scope.rules).mayBeNaN && nullsFirst;
    const sql = flips ? `- ${term.sql}` : items.findIndex((item) => item.sql === term.sql) + 1 || term.sql;
    return `${sql} ${descending === flips ? "ASC" : "DESC"} NULLS ${nullsFirst ? "FIRST" : "LAST"}`;
  });
  return list.length ? ` ORDER BY ${list.join(", ")}` : "";
}

function windowSql(window: Window, scope: Scope): string {
  const base = window.base === undefined ? window : scope.windows?.get(window.base.toLowerCase());
  if (!base || base.base !== undefined) return refuse("a window that builds on another");
  const order = window.order.length ? window.order : base.order;
  const frame = window.frame ?? base.frame;
  const partition = base.partition.map((each) => translate(each, scope).sql).join(", ");
  const bounds = frame?.bounds.map(({ offset, sql }) => {
    if (!offset) return sql;
    const term = translate(offset, scope);
    const key = frame.unit === "range" && order[0] ? translate(order[0].value, scope).type : LONG;
    const fits = isInterval(term.type)
      ? key.kind === "timestamp" ||
        (key.kind === "timestamptz" && scope.rules.isUtc) ||
        (key.kind === "date" && term.literal === "day")
      : isInteger(term.type) && (isInteger(key) || key.kind === "decimal" || key.kind === "date");
    return fits && term.literal ? `${term.sql} ${sql}` : refuse("this offset in a window's frame");
  });
  return `${partition && `PARTITION BY ${partition}`}${orderSql(order, scope)}${frame ? ` ${frame.unit} BETWEEN ${bounds?.join(" AND ")}` : ""}`;
}
