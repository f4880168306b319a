import { randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import { LakehouseError } from "../../errors.js";
import type { Session } from "../../query/session.js";
import { checkAllowed, functionName } from "../../sql/allow-list.js";
import type { Analyzer } from "../../sql/analyzer.js";
import { AGGREGATE_FUNCTIONS } from "../../sql/functions.js";
import { parseQuery, parseUnchecked, printQuery } from "../../sql/parse.js";
import { SqlError } from "../../sql/position.js";
import { scopedNodes, tableReferences } from "../../sql/scope.js";
import {
  childNodes,
  descendants,
  type Node,
  nodeAt,
  nodesAt,
  pathOf,
  replaceNode,
  textAt,
  textsAt,
} from "../../sql/tree.js";
import { sqlPath } from "./sql-text.js";

/** Parsing needs no lake, so a model can be read without one. */
export type SqlParser = Pick<Session, "analyze">;

/** A dotted name in an expression, or a table's name in a query. */
export interface Identifier {
  readonly kind: "name";
  readonly path: readonly string[];
  /** Set for `share(of, within…)`, whose `path` is its own text. */
  readonly share?: { readonly of: Template; readonly within: readonly (readonly string[])[] };
}

// `per(customers, revenue)` is a field of customers, so it is read as the name `customers."per(revenue)"`.

/** What a field's name asks of `per`, if it is of that form. */
export function perIn(name: string): { readonly metric: string; readonly allTime: boolean } | undefined {
  const [, metric, allTime] = /^per\((.*?)(, all_time)?\)$/s.exec(name) ?? [];
  return metric ? { metric, allTime: Boolean(allTime) } : undefined;
}

/** A name as it was written, for messages. */
export function writtenName(path: readonly string[]): string {
  const last = path.at(-1) ?? "";
  return path.length > 1 && perIn(last) ? last.replace("(", () => `(${path.slice(0, -1).join(".")}, `) : path.join(".");
}

export interface AggregateCall {
  readonly kind: "aggregate";
  readonly name: string;
  /** The whole call. */
  readonly parts: Template;
  /** It has no DISTINCT and no ORDER BY. */
  readonly plain: boolean;
  readonly filtered: boolean;
}

/** SQL as DuckDB prints it, split at its names and aggregates. Filling those in needs no parser, and cannot break a quote. */
export type Template = readonly (string | Identifier | AggregateCall)[];

const AGGREGATE_MACROS = ["geomean", "geometric_mean", "wavg", "weighted_avg", "json_group_array", "json_group_object"];
const CLOCK_WORDS = ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"];
const FILTER = ") FILTER (WHERE ";
const MARK = `mark${randomBytes(8).toString("hex")}`;
const TOKEN = new RegExp(`(${MARK}_name\\d+|${MARK}_open\\d+\\(|, ${MARK}_close\\))`);

const parsed = new LRUCache<string, readonly Template[]>({
  maxSize: 4_000_000,
  sizeCalculation: (_, key) => key.length + 100,
});

export async function expressionTemplate(text: string, session: SqlParser): Promise<Template> {
  return (await cached("expression", text, session, (...tools) => expressions(text, false, ...tools)))[0] ?? [];
}

/** The parts of a condition that must all hold. */
export function conditionTemplates(text: string, session: SqlParser): Promise<readonly Template[]> {
  return cached("condition", text, session, (...tools) => expressions(text, true, ...tools));
}

/** A query with a placeholder for each of the lake's tables. One that is read AT a point of its own is left as it is. */
export async function queryTemplate(sql: string, session: SqlParser, parse = parseQuery): Promise<Template> {
  const [template] = await cached(parse.name, sql, session, async (analyzer, signal) => {
    const { query } = await parse(sql, analyzer, signal).catch((error: unknown) => {
      throw restateSyntaxError(sql, error, 0);
    });
    const placeholders: (Identifier | AggregateCall)[] = [];
    for (const { node, path, at } of tableReferences(scopedNodes(query))) {
      if (at) continue;
      const name = `${MARK}_name${placeholders.push({ kind: "name", path }) - 1}`;
      const alias = textAt(node, "alias") || (path.at(-1) ?? "");
      Object.assign(node, {
        alias,
        catalog_name: "",
        schema_name: "",
        table_name: name,
        qualified_name: { path: [name] },
      });
    }
    return [fill((await printQuery(query, analyzer, signal)).split(TOKEN), placeholders)];
  });
  return template ?? [];
}

export function namesIn(template: Template): Identifier[] {
  return template.flatMap((part) =>
    typeof part === "string" ? [] : part.kind === "name" ? [part] : namesIn(part.parts),
  );
}

/** An aggregate without its FILTER clause, and that clause's condition, which is empty where there is none. */
export function splitFilter(aggregate: AggregateCall): { call: AggregateCall; condition: Template } {
  const { parts, filtered } = aggregate;
  const at = filtered ? parts.findIndex((part) => typeof part === "string" && part.includes(FILTER)) : -1;
  const joint = parts[at];
  if (typeof joint !== "string") return { call: aggregate, condition: [] };
  const cut = joint.indexOf(FILTER);
  return {
    call: { ...aggregate, filtered: false, parts: [...parts.slice(0, at), joint.slice(0, cut + 1)] },
    condition: [`(${joint.slice(cut + FILTER.length)}`, ...parts.slice(at + 1)],
  };
}

export const hasAggregate = (template: Template): boolean =>
  template.some((part) => typeof part !== "string" && part.kind === "aggregate");

export function render(template: Template, sqlFor: (name: Identifier) => string): string {
  return template
    .map((part) => (typeof part === "string" ? part : part.kind === "name" ? sqlFor(part) : render(part.parts, sqlFor)))
    .join("");
}

async function cached(
  kind: string,
  text: string,
  session: SqlParser,
  parse: (analyzer: Analyzer, signal: AbortSignal) => Promise<readonly Template[]>,
): Promise<readonly Template[]> {
  const key = `${kind}:${text}`;
  const templates = parsed.get(key) ?? (await session.analyze(parse));
  parsed.set(key, templates);
  return templates;
}

async function expressions(text: string, split: boolean, analyzer: Analyzer, signal: AbortSignal): Promise<Template[]> {
  const parse = async () => {
    const { query, sql } = await parseUnchecked(`SELECT (\n${text}\n)`, analyzer, signal);
    const shares = replaceOwnFunctions(query);
    checkAllowed(query, sql);
    return { query, shares };
  };
  const { query, shares } = await parse().catch((error: unknown) => {
    throw restateSyntaxError(text, error, 1);
  });
  const [root, ...others] = nodesAt(query, "select_list");
  const clauses = [
    query.where_clause,
    query.having,
    query.qualify,
    ...nodesAt(query, "modifiers"),
    ...nodesAt(query, "group_expressions"),
  ];
  if (
    !root ||
    others.length ||
    nodeAt(query, "from_table")?.type !== "EMPTY" ||
    clauses.some(Boolean) ||
    textAt(root, "alias")
  ) {
    throw new LakehouseError("INVALID_SQL", "It must be one expression.");
  }
  if (descendants(root).some((node) => node.class === "SUBQUERY")) {
    throw new LakehouseError(
      "INVALID_SQL",
      "It may not hold a subquery. Name a related dataset's field, or use run-sql.",
    );
  }
  const conjuncts = (node: Node): Node[] =>
    node.type === "CONJUNCTION_AND" ? nodesAt(node, "children").flatMap(conjuncts) : [node];
  const roots = split ? conjuncts(root) : [root];
  const placeholders: (Identifier | AggregateCall)[] = [];
  for (const node of roots) markPlaceholders(node, placeholders, shares, []);
  query.select_list = roots.flatMap((node) => [column(`${MARK}_next`), node]);
  const printed = await printQuery(query, analyzer, signal);
  return printed
    .split(new RegExp(`(?:^SELECT |, )${MARK}_next, `))
    .slice(1)
    .map((sql) => fill(sql.split(TOKEN), placeholders));
}

type Shares = ReadonlyMap<Node, readonly (readonly string[])[]>;

/** Leaves no call of `per` or `share` for the allow-list to refuse. Returns each share's node, with the fields that it is within. */
function replaceOwnFunctions(query: Node): Shares {
  const shares = new Map<Node, string[][]>();
  const calls = (name: string) =>
    descendants(query).filter(
      (node) => node.class === "FUNCTION" && pathOf(node).length < 2 && functionName(node) === name,
    );
  const argumentsOf = (node: Node, usage: string): Node[] => {
    const args = nodesAt(node, "arguments");
    const hasClause =
      node.distinct === true || nodeAt(node, "filter") || nodesAt(nodeAt(node, "order_bys"), "orders").length;
    if (hasClause || !args.length || args.some((each) => textAt(each, "name")))
      throw new LakehouseError("INVALID_SQL", usage);
    return args.map((each) => nodeAt(each, "expression") ?? {});
  };
  const nameIn = (node: Node, usage: string): string[] => {
    if (node.class !== "COLUMN_REF") throw new LakehouseError("INVALID_SQL", usage);
    return textsAt(node, "column_names");
  };
  for (const node of calls("per")) {
    const usage = "per takes a dataset and a metric's name, as in per(customers, revenue), and may end with all_time.";
    const [dataset = [], metric, ...rest] = argumentsOf(node, usage).map((each) => nameIn(each, usage));
    if (!metric || !/^(all_time)?$/i.test(rest.join())) throw new LakehouseError("INVALID_SQL", usage);
    const field = `per(${metric.join(".")}${rest.length ? ", all_time" : ""})`;
    replaceNode(node, { ...column(...dataset, field), alias: textAt(node, "alias") });
  }
  for (const node of calls("share")) {
    const usage = "share takes a metric and then any fields, as in share(revenue) or share(revenue, customers.region).";
    const [of = {}, ...within] = argumentsOf(node, usage);
    shares.set(
      node,
      within.map((each) => nameIn(each, usage)),
    );
    replaceNode(node, { ...call("abs", [of]), alias: textAt(node, "alias") });
  }
  return shares;
}

/** Replaces names with markers, in place, and wraps aggregates in them. `bound` are the parameters of enclosing lambdas. */
function markPlaceholders(
  node: Node,
  placeholders: (Identifier | AggregateCall)[],
  shares: Shares,
  bound: readonly string[],
): void {
  const alias = textAt(node, "alias");
  if (node.class === "COLUMN_REF" || node.class === "STAR") {
    const path =
      node.class === "STAR" ? [textAt(node, "relation_name"), "*"].filter(Boolean) : textsAt(node, "column_names");
    const first = path[0]?.toLowerCase() ?? "";
    if (bound.includes(first) || (path.length === 1 && CLOCK_WORDS.includes(first))) return;
    replaceNode(node, { ...column(`${MARK}_name${placeholders.push({ kind: "name", path }) - 1}`), alias });
    return;
  }
  if (node.class === "FUNCTION") spellOut(node);
  const isLambda = node.class === "LAMBDA" && node.syntax_type !== "SINGLE_ARROW";
  const parameters = isLambda
    ? descendants(nodeAt(node, "lhs") ?? {}).flatMap((part) => textsAt(part, "column_names"))
    : [];
  for (const child of childNodes(node))
    markPlaceholders(child, placeholders, shares, [...bound, ...parameters.map((name) => name.toLowerCase())]);

  const within = shares.get(node);
  if (within) {
    const opening = `${MARK}_open${placeholders.push({ kind: "name", path: [], share: { of: [], within } }) - 1}`;
    const of = nodeAt(nodesAt(node, "arguments")[0], "expression") ?? {};
    replaceNode(node, { ...call(opening, [of, column(`${MARK}_close`)]), alias });
    return;
  }
  const name = node.class === "FUNCTION" ? functionName(node) : "";
  if (!AGGREGATE_FUNCTIONS.has(name) && !AGGREGATE_MACROS.includes(name)) return;
  const plain = node.distinct !== true && !nodesAt(nodeAt(node, "order_bys"), "orders").length;
  const filtered = nodeAt(node, "filter") !== undefined;
  const opening = `${MARK}_open${placeholders.push({ kind: "aggregate", name, plain, filtered, parts: [] }) - 1}`;
  replaceNode(node, { ...call(opening, [{ ...node, alias: "" }, column(`${MARK}_close`)]), alias });
}

/** `a.b.f()` is `f(a.b)`, and a division by zero is NULL. */
function spellOut(node: Node): void {
  const path = pathOf(node);
  const name = functionName(node);
  const args = nodesAt(node, "arguments");
  if (path.length > 1 && !["main", "system"].includes(path[0] ?? "")) {
    args.unshift({ name: "", expression: column(...path.slice(0, -1)) });
    Object.assign(node, { arguments: args, schema: "", catalog: "", qualified_name: { path: [name] } });
  }
  const divisor = nodeAt(args[1], "expression");
  if (!["/", "//", "%"].includes(name) || !args[1] || !divisor) return;
  if (functionName(divisor) === "nullif" || Number(textAt(nodeAt(divisor, "literal"), "text")) > 0) return;
  const zero = { class: "CONSTANT", type: "VALUE_CONSTANT", alias: "", literal: { kind: "INTEGER", text: "0" } };
  args[1].expression = call("nullif", [divisor, zero]);
}

function column(...names: string[]): Node {
  return { class: "COLUMN_REF", type: "COLUMN_REF", alias: "", column_names: names };
}

function call(name: string, args: readonly Node[]): Node {
  return {
    class: "FUNCTION",
    type: "FUNCTION",
    function_name: name,
    order_bys: { type: "ORDER_MODIFIER", orders: [] },
    arguments: args.map((expression) => ({ name: "", expression })),
    qualified_name: { path: [name] },
  };
}

/** Consumes tokens up to the end of the current aggregate or share. */
function fill(tokens: string[], placeholders: readonly (Identifier | AggregateCall)[]): Template {
  const parts: (string | Identifier | AggregateCall)[] = [];
  for (let token = tokens.shift(); token !== undefined && token !== `, ${MARK}_close)`; token = tokens.shift()) {
    const placeholder = token.startsWith(MARK) ? placeholders[Number(/(\d+)\(?$/.exec(token)?.[1])] : undefined;
    if (placeholder?.kind === "aggregate") parts.push({ ...placeholder, parts: fill(tokens, placeholders) });
    else if (placeholder?.share) parts.push(shareOf(fill(tokens, placeholders), placeholder.share.within));
    else if (placeholder || token) parts.push(placeholder ?? token);
  }
  return parts;
}

function shareOf(of: Template, within: readonly (readonly string[])[]): Identifier {
  if (namesIn(of).some(({ share }) => share)) throw new LakehouseError("INVALID_SQL", "A share cannot hold another.");
  const args = [render(of, ({ path }) => sqlPath(path)), ...within.map(sqlPath)];
  return { kind: "name", path: [`share(${args.join(", ")})`], share: { of, within } };
}

const SHOWN = 40;

/**
 * Restates a parser's error in terms of `text`, which it was given after `linesBefore` lines of ours. The text is
 * quoted, since a bare line and column would be taken for those of the model's file.
 */
export function restateSyntaxError(text: string, error: unknown, linesBefore: number): unknown {
  if (!(error instanceof SqlError)) return error;
  const { line: row = Number.NaN, column = 0 } = error.position ?? {};
  const lines = text.split("\n");
  const index = row - 1 - linesBefore;
  const line = lines[index];
  if (line !== undefined) {
    return error.at(`${lines.length > 1 ? `line ${index + 1}, ` : ""}column ${column} of ${around(line, column)}`);
  }
  if (!linesBefore || !error.problem.startsWith("syntax error")) return error.withoutPosition();
  const whole = text.trim().replace(/\s+/g, " ");
  return new LakehouseError(
    error.code,
    `syntax error: ${around(whole, whole.length)} ends too soon, or its brackets do not match.`,
  );
}

function around(line: string, column: number): string {
  const [start, end] = [Math.max(0, column - SHOWN), column + SHOWN];
  return `\`${start ? "…" : ""}${line.slice(start, end).trim()}${end < line.length ? "…" : ""}\``;
}
