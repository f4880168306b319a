import { LakehouseError } from "../errors.js";
import { didYouMean, nearest } from "../suggest.js";
import { ALLOWED_FUNCTIONS, ALLOWED_TABLE_FUNCTIONS, ENGINE_FUNCTION } from "./functions.js";
import { positionIn, SqlError } from "./position.js";
import { foldName } from "./quote.js";
import { descendants, type Node, nodeAt, numberAt, pathOf, textAt } from "./tree.js";

const QUERIES = ["SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"];
const SOURCES = ["BASE_TABLE", "JOIN", "SUBQUERY", "TABLE_FUNCTION", "EXPRESSION_LIST", "PIVOT", "SHOW_REF", "EMPTY"];
const MODIFIERS = ["ORDER_MODIFIER", "LIMIT_MODIFIER", "LIMIT_PERCENT_MODIFIER", "DISTINCT_MODIFIER"];
const ORDERS = ["ORDER_DEFAULT", "ASCENDING", "DESCENDING"];
const ALLOWED_NODES = new Set([...QUERIES, ...SOURCES, ...MODIFIERS, ...ORDERS]);
const ALLOWED_EXPRESSIONS = new Set([
  "BETWEEN",
  "CASE",
  "CAST",
  "COLLATE",
  "COLUMN_REF",
  "COMPARISON",
  "CONJUNCTION",
  "CONSTANT",
  "FUNCTION",
  "LAMBDA",
  "OPERATOR",
  "POSITIONAL_REFERENCE",
  "STAR",
  "SUBQUERY",
  "TYPE",
  "WINDOW",
]);

export const ONLY_QUERIES = "Only one read-only query is run: SELECT, WITH, FROM, PIVOT, DESCRIBE or SUMMARIZE.";

export function functionName(node: Node): string {
  return foldName(pathOf(node).at(-1) ?? textAt(node, "function_name"));
}

export function isCall(node: Node): boolean {
  return node.class === "FUNCTION" || node.class === "WINDOW";
}

/**
 * Refuses a query unless every node and function in it, at any depth, is known to read nothing but its tables.
 * `hasPolicies` is for a query that passed once, and into which we have since written a view's row filters or masks.
 */
export function checkAllowed(query: Node, sql: string, { metrics = false, hasPolicies = false } = {}): void {
  const tableFunctions = new Set<Node | undefined>();
  for (const node of descendants(query)) {
    if (node.type === "TABLE_FUNCTION") tableFunctions.add(nodeAt(node, "function"));
    if (node.class === undefined) checkStructure(node);
    else if (node.class === "PARAMETER")
      throw notAllowed("Parameters are not supported. Write the value in the query.");
    else if (!ALLOWED_EXPRESSIONS.has(textAt(node, "class"))) throw notAllowed(ONLY_QUERIES);
    else if (tableFunctions.has(node)) checkTableFunction(node, metrics);
    else if (isCall(node) && !(hasPolicies && functionName(node) === "getvariable")) checkFunction(node, sql);
  }
}

function checkStructure(node: Node): void {
  if (typeof node.type === "string" && !ALLOWED_NODES.has(node.type)) throw notAllowed(ONLY_QUERIES);
  if (
    node.type === "SHOW_REF" &&
    !(nodeAt(node, "query") && ["DESCRIBE", "SUMMARY"].includes(textAt(node, "show_type")))
  ) {
    throw notAllowed("SHOW is not available. Use list-tables to find tables, and DESCRIBE for a table's columns.");
  }
}

function checkTableFunction(node: Node, metrics: boolean): void {
  const name = functionName(node);
  if (ALLOWED_TABLE_FUNCTIONS.has(name) || (name === "metrics" && metrics)) return;
  if (name === "metrics")
    throw notAllowed("metrics() is for queries. A dataset's source, a view or a rule cannot use it.");
  throw notAllowed(
    `The table function ${name}() is not available. A query reads the lake's tables by name (see list-tables), ` +
      `and may use metrics, ${[...ALLOWED_TABLE_FUNCTIONS].join(", ")}.`,
  );
}

function checkFunction(node: Node, sql: string): void {
  const name = functionName(node);
  if (node.export_state === true) throw notAllowed("EXPORT_STATE is not available.");
  if (ALLOWED_FUNCTIONS.has(name)) return;
  if (ENGINE_FUNCTION.test(name)) {
    throw notAllowed(
      `The function ${name}() is not available: it reaches for files, settings or the engine's own state.`,
    );
  }
  throw new SqlError(
    `DuckDB's SQL has no function ${name}()`,
    positionIn(sql, numberAt(node, "query_location")),
    didYouMean(nearest(name, ALLOWED_FUNCTIONS)),
  );
}

function notAllowed(message: string): LakehouseError {
  return new LakehouseError("NOT_ALLOWED", message);
}
