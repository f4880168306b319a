import { quoteText } from "../../../sql/quote.js";
import { LeftOut } from "../conversion.js";
import { tidied } from "../imported-sql.js";
import type { Call, Expression } from "./python.js";

// Ibis expressions as SQL, with the meaning that Ibis gives them on DuckDB.

/** SQL that needs no brackets around it. The import has no lake, so a column's type is not known. */
export interface Value {
  readonly sql: string;
  readonly type?: "number" | "text" | "boolean" | "null";
  /** The names that lead to it, when it is a column or a member of one. */
  readonly path?: readonly string[];
}

/** What `_.name` and its members mean in one place. */
export interface Scope {
  resolve(path: readonly string[]): Value;
  /** Set where aggregates may stand. `rows` is the scope inside them. */
  readonly aggregates?: { readonly rows: Scope; readonly star: string; onColumn(method: string): void };
}

type Signature = readonly [sql: string, type?: Value["type"]];

/** By name and number of arguments. `$0` is the value whose method it is. */
const SCALARS = new Map<string, Signature>(
  Object.entries<Signature>({
    "abs/0": ["abs($0)", "number"],
    "sign/0": ["sign($0)", "number"],
    "ceil/0": ["CAST(ceil($0) AS BIGINT)", "number"],
    "floor/0": ["CAST(floor($0) AS BIGINT)", "number"],
    "round/0": ["CAST(round($0) AS BIGINT)", "number"],
    "round/1": ["round($0, $1)", "number"],
    "isnull/0": ["($0 IS NULL)", "boolean"],
    "notnull/0": ["($0 IS NOT NULL)", "boolean"],
    "identical_to/1": ["($0 IS NOT DISTINCT FROM $1)", "boolean"],
    "between/2": ["($0 BETWEEN $1 AND $2)", "boolean"],
    "fill_null/1": ["coalesce($0, $1)"],
    "coalesce/1": ["coalesce($0, $1)"],
    "coalesce/2": ["coalesce($0, $1, $2)"],
    "nullif/1": ["nullif($0, $1)"],
    "ifelse/2": ["(CASE WHEN $0 THEN $1 ELSE $2 END)"],
    "lower/0": ["lower($0)", "text"],
    "upper/0": ["upper($0)", "text"],
    "reverse/0": ["reverse($0)", "text"],
    "strip/0": ["trim($0, ' ' || chr(9) || chr(10) || chr(11) || chr(12) || chr(13))", "text"],
    "length/0": ["length($0)", "number"],
    "right/1": ["right($0, $1)", "text"],
    "replace/2": ["replace($0, $1, $2)", "text"],
    "contains/1": ["contains($0, $1)", "boolean"],
    "startswith/1": ["starts_with($0, $1)", "boolean"],
    "endswith/1": ["ends_with($0, $1)", "boolean"],
    "like/1": ["($0 LIKE $1)", "boolean"],
    "re_search/1": ["regexp_matches($0, $1)", "boolean"],
    "re_extract/2": ["regexp_extract($0, $1, $2)", "text"],
    "re_replace/2": ["regexp_replace($0, $1, $2, 'g')", "text"],
    "date/0": ["CAST($0 AS DATE)"],
    "strftime/1": ["strftime($0, $1)", "text"],
    "week_of_year/0": ["week($0)", "number"],
    ...Object.fromEntries(
      ["year", "quarter", "month", "day", "hour", "minute", "second"].map((part) => [
        `${part}/0`,
        [`${part}($0)`, "number"],
      ]),
    ),
  }),
);

const AGGREGATES = new Map(
  Object.entries({
    "count/0": "count($0)",
    "nunique/0": "count(DISTINCT $0)",
    "sum/0": "sum($0)",
    "mean/0": "avg(CAST($0 AS DOUBLE))",
    "min/0": "min($0)",
    "max/0": "max($0)",
    "median/0": "median($0)",
    "quantile/1": "quantile_cont($0, $1)",
    "std/0": "stddev_samp($0)",
    "var/0": "var_samp($0)",
    "any/0": "bool_or($0)",
    "all/0": "bool_and($0)",
  }),
);

const CASTS: readonly (readonly [RegExp, ...Signature])[] = [
  [/^int(64)?$/, "BIGINT", "number"],
  [/^int32$/, "INTEGER", "number"],
  [/^(float(64)?|double)$/, "DOUBLE", "number"],
  [/^decimal\(\d+, ?\d+\)$/, "$&", "number"],
  [/^str(ing)?$/, "VARCHAR", "text"],
  [/^bool(ean)?$/, "BOOLEAN", "boolean"],
  [/^(date|timestamp)$/, "$&"],
];

const UNITS = new Map(
  Object.entries({ Y: "year", Q: "quarter", M: "month", W: "week", D: "day", h: "hour", m: "minute" }),
);

const filledIn = (template: string, values: readonly Value[]): string =>
  template.replace(/\$(\d)/g, (_, at: string) => values[Number(at)]?.sql ?? "");

export function translate(node: Expression, scope: Scope): Value {
  switch (node.kind) {
    case "literal":
      return { type: node.type, sql: node.type === "text" ? quoteText(node.value) : node.value };
    case "attribute":
      return { ...scope.resolve(pathOf(node)), path: pathOf(node) };
    case "unary": {
      const { sql, type } = translate(node.operand, scope);
      if (node.operator === "-") return { sql: `(-${sql})`, type: "number" };
      if (type === "number") throw bitwise();
      return { sql: `(NOT ${sql})`, type: "boolean" };
    }
    case "binary":
      return share(node, scope) ?? operation(node.operator, translate(node.left, scope), translate(node.right, scope));
    case "call":
      return aggregate(node, scope) ?? scalar(node, scope);
    case "list":
    case "table":
      throw new LeftOut(`It uses a ${node.kind} as a value.`);
  }
}

function pathOf(node: Expression): string[] {
  if (node.kind === "table") return [];
  if (node.kind !== "attribute") throw new LeftOut("It takes a member of a value that is computed.");
  return [...pathOf(node.of), node.name];
}

/** `a / _.all(a)`, also with a factor before the division, as in `100 * a / _.all(a)`. */
function share({ operator, left, right }: Expression & { kind: "binary" }, scope: Scope): Value | undefined {
  const [whole] = right.kind === "call" && right.of.kind === "table" && right.method === "all" ? right.args : [];
  if (operator !== "/" || !whole) return undefined;
  const { sql } = translate(whole, scope);
  const factors = left.kind === "binary" && left.operator === "*" ? [left.left, left.right] : [left];
  const values = factors.map((factor) => translate(factor, scope).sql);
  const at = values.indexOf(sql);
  return at < 0 ? undefined : { sql: `(${values.with(at, `share(${sql})`).join(" * ")})`, type: "number" };
}

const bitwise = () => new LeftOut("It mixes a condition with a number, as bitwise arithmetic does.");

function operation(operator: string, left: Value, right: Value): Value {
  const has = (type: Value["type"]) => left.type === type || right.type === type;
  const infix = (word: string, type?: Value["type"]) => ({ sql: `(${left.sql} ${word} ${right.sql})`, type });
  switch (operator) {
    case "&":
    case "|":
      if (has("number")) throw bitwise();
      return infix(operator === "&" ? "AND" : "OR", "boolean");
    case "//":
      return { sql: `CAST(floor(${left.sql} / ${right.sql}) AS BIGINT)`, type: "number" };
    case "**":
      return { sql: `power(${left.sql}, ${right.sql})`, type: "number" };
    case "+":
      return has("text") ? infix("||", "text") : infix("+");
    case "-":
      return infix("-");
    case "*":
    case "/":
    case "%":
      return infix(operator, "number");
    default:
      if (has("boolean") && has("number")) throw bitwise();
      if (operator === "==") return infix(has("null") ? "IS NOT DISTINCT FROM" : "=", "boolean");
      return infix(operator === "!=" && has("null") ? "IS DISTINCT FROM" : operator, "boolean");
  }
}

function aggregate({ of, method, args, keywords }: Call, { aggregates }: Scope): Value | undefined {
  const template = AGGREGATES.get(`${method}/${args.length}`);
  if (!template) return undefined;
  if (!aggregates) throw new LeftOut(`It holds the aggregate ${method}() where a value of each row is needed.`);
  const { where, how, ...unknown } = Object.fromEntries(keywords);
  const isPopulation = how?.kind === "literal" && how.value === "pop";
  if (Object.keys(unknown).length || (how && how.kind !== "literal")) throw untranslated(method);
  const inner = (node: Expression) => translate(node, aggregates.rows);
  const value = of.kind === "table" && method === "count" ? { sql: aggregates.star } : inner(of);
  if (value.path) aggregates.onColumn(method);
  const call = filledIn(isPopulation ? template.replace("_samp", "_pop") : template, [value, ...args.map(inner)]);
  return { sql: where ? `${call} FILTER (WHERE ${tidied(inner(where).sql)})` : call };
}

function scalar({ of, method, args, keywords }: Call, scope: Scope): Value {
  if (of.kind === "table" || keywords.size) throw untranslated(method);
  const [first, second] = args.map((node) => (node.kind === "literal" ? node.value : undefined));
  const value = translate(of, scope);
  const [list] = args;
  if ((method === "isin" || method === "notin") && list?.kind === "list" && list.items.length) {
    const items = list.items.map((item) => translate(item, scope).sql);
    return { sql: `(${value.sql} ${method === "isin" ? "IN" : "NOT IN"} (${items.join(", ")}))`, type: "boolean" };
  }
  const cast = method === "cast" && CASTS.find(([name]) => name.test(first ?? ""));
  if (cast) return { sql: `CAST(${value.sql} AS ${first?.replace(cast[0], cast[1])})`, type: cast[2] };
  if (method === "truncate" && UNITS.has(first ?? ""))
    return { sql: `date_trunc('${UNITS.get(first ?? "")}', ${value.sql})` };
  if (method === "substr" && args.every((node) => node.kind === "literal" && /^\d+$/.test(node.value)) && first)
    return { sql: `substring(${[value.sql, Number(first) + 1, second ?? []].flat().join(", ")})`, type: "text" };

  const [template, type] = SCALARS.get(`${method}/${args.length}`) ?? [];
  if (!template) throw untranslated(method);
  const values = args.map((node) => translate(node, scope));
  return {
    sql: filledIn(template, [value, ...values]),
    type: type ?? values.find((each) => each.type !== "null")?.type,
  };
}

const untranslated = (method: string) => new LeftOut(`Ibis's ${method}(), as it is called here, is not translated.`);
