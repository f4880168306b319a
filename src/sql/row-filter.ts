import { LakehouseError } from "../errors.js";
import { childrenOf, type Field } from "../table/types.js";
import { checkAllowed, functionName, isCall } from "./allow-list.js";
import type { Analyzer } from "./analyzer.js";
import { AGGREGATE_FUNCTIONS, CLOCK_FUNCTIONS, RANDOM_FUNCTIONS } from "./functions.js";
import { parseUnchecked, printQuery } from "./parse.js";
import { foldName } from "./quote.js";
import { childNodes, descendants, literalText, type Node, nodeAt, nodesAt, pathOf, textAt, textsAt } from "./tree.js";

/** A policy's condition on rows. It reads each of the caller's attributes from a variable, never from SQL text. */
export interface RowFilter {
  readonly sql: string;
  readonly tree: Node;
  readonly attributes: readonly string[];
  /** Every part of every column name in it, in folded case. */
  readonly names: readonly string[];
  /** Its dotted names, less the clock and the parameters of lambdas. */
  readonly columns: readonly (readonly string[])[];
  readonly readsClock: boolean;
}

/** Variable names ignore letter case and attribute names do not, hence the hex. */
export const attributeVariable = (attribute: string): string => `attribute_${Buffer.from(attribute).toString("hex")}`;

const CLOCK_WORD = /^(current_(date|time|timestamp)|localtime(stamp)?)$/i;
const PREFIX = "SELECT 1 WHERE ";

export async function parseRowFilter(text: string, analyzer: Analyzer, signal: AbortSignal): Promise<RowFilter> {
  const { sql, query } = await parseUnchecked(`${PREFIX}${text}\n`, analyzer, signal);
  const condition = nodeAt(query, "where_clause");
  const bare = await printQuery({ ...query, where_clause: null }, analyzer, signal);
  if (!condition || bare !== "SELECT 1") throw invalid("it must be one condition");

  const nodes = descendants(condition);
  if (nodes.some(isNotRowLocal))
    throw invalid("it may not hold a subquery, a star, an aggregate, a window or a random value");
  // A filter runs inside TRY, in which DuckDB allows no `error`.
  if (nodes.some((node) => isCall(node) && functionName(node) === "error"))
    throw invalid("it may not call error(). Write false to hide a row");
  const calls = nodes.filter((node) => isCall(node) && functionName(node) === "principal");
  const attributes = calls.map(attributeNamedBy);
  for (const call of calls) nameCall(call, "lower");
  checkAllowed(query, sql);
  for (const call of calls) nameCall(call, "getvariable");
  return {
    sql: (await printQuery(query, analyzer, signal)).slice(PREFIX.length),
    tree: condition,
    attributes,
    names: nodes.flatMap(columnPath).map(foldName),
    columns: columnsIn(condition, []),
    readsClock: readsClock(condition),
  };
}

/** SQL ignores letter case, so beside an earlier `TENANT` a filter on `tenant` would judge rows by the wrong column. */
export function misreadColumn(filter: RowFilter, fields: readonly Field[]): string | undefined {
  const written = filter.columns.flat();
  for (const [at, { name, type }] of fields.entries()) {
    const first = written.includes(name) && fields.slice(0, at).find((each) => foldName(each.name) === foldName(name));
    if (first) return `the row filter names ${name}, which SQL cannot tell from ${first.name}`;
    const problem = childrenOf(type).length && misreadColumn(filter, childrenOf(type));
    if (problem) return problem;
  }
  return undefined;
}

/** The dotted name that a node reads, if any. `name.upper()` is a call whose path starts with a column. */
export function columnPath(node: Node): string[] {
  const path = isCall(node) ? pathOf(node).slice(0, -1) : textsAt(node, "column_names");
  return isCall(node) && ["main", "system"].includes(path[0] ?? "") ? [] : path;
}

function columnsIn(node: Node, parameters: readonly string[]): string[][] {
  const isLambda = node.class === "LAMBDA" && node.syntax_type !== "SINGLE_ARROW";
  const own = isLambda ? descendants(nodeAt(node, "lhs") ?? {}).flatMap(columnPath) : [];
  const path = columnPath(node);
  const first = foldName(path[0] ?? "");
  const isColumn = path.length > 0 && !parameters.includes(first) && !CLOCK_WORD.test(path.join("."));
  const below = childNodes(node).flatMap((child) => columnsIn(child, [...parameters, ...own.map(foldName)]));
  return isColumn ? [path, ...below] : below;
}

/** Whether the value of a query or condition can depend on when it runs. */
export function readsClock(root: Node): boolean {
  return descendants(root).some((node) =>
    CLOCK_FUNCTIONS.has(isCall(node) ? functionName(node) : foldName(textsAt(node, "column_names").join("."))),
  );
}

/** Whether the node's value depends on more than named columns of the current row. */
export function isNotRowLocal(node: Node): boolean {
  if (["SUBQUERY", "WINDOW", "STAR", "POSITIONAL_REFERENCE"].includes(textAt(node, "class"))) return true;
  return isCall(node) && (AGGREGATE_FUNCTIONS.has(functionName(node)) || RANDOM_FUNCTIONS.has(functionName(node)));
}

/** The attribute that a `principal('name')` call names. Replaces the argument with the name of its variable. */
function attributeNamedBy(call: Node): string {
  const [argument, ...rest] = nodesAt(call, "arguments").map((entry) => nodeAt(entry, "expression"));
  const attribute = literalText(argument);
  if (!argument || attribute === undefined || rest.length) throw invalid("principal() takes one name in single quotes");
  argument.literal = { kind: "STRING", text: attributeVariable(attribute) };
  return attribute;
}

function nameCall(call: Node, name: string): void {
  Object.assign(call, { function_name: name, schema: "", catalog: "", qualified_name: { path: [name] } });
}

function invalid(reason: string): LakehouseError {
  return new LakehouseError("INVALID_SQL", `The row filter is not valid: ${reason}.`);
}
