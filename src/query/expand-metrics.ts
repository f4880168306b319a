import { LakehouseError } from "../errors.js";
import { functionName } from "../sql/allow-list.js";
import { parseQuery } from "../sql/parse.js";
import { foldName } from "../sql/quote.js";
import { descendants, listAt, type Node, nodeAt, nodesAt, nodesIn, pathOf, replaceNode, textAt } from "../sql/tree.js";
import type { QueryContext, QueryRequest } from "./context.js";

const MAX_CALLS = 10;

/**
 * Replaces each `metrics('JSON')` by the query that it stands for, in place, and gives those metrics' notices. Each becomes
 * a CTE ahead of all the caller's own, where no CTE or column of the caller's can stand in for a name that it uses.
 */
export async function expandMetrics(query: Node, request: QueryRequest, context: QueryContext): Promise<string[]> {
  const nodes = descendants(query);
  const calls = nodes.filter(
    (node) => node.type === "TABLE_FUNCTION" && functionName(nodeAt(node, "function") ?? {}) === "metrics",
  );
  if (!calls.length) return [];
  if (!context.metrics) throw new LakehouseError("NOT_ALLOWED", "metrics() is not available here.");
  if (calls.length > MAX_CALLS)
    throw new LakehouseError(
      "LIMIT_EXCEEDED",
      `The query calls metrics() more than ${MAX_CALLS} times. Ask for several metrics in one call, or name it in a CTE.`,
    );
  if (request.changes)
    throw new LakehouseError(
      "INVALID_ARGUMENT",
      "metrics() cannot read a table's changes. Leave out since, and give it compare_as_of.",
    );

  const written = nodes.flatMap((node) => [textAt(node, "key"), ...pathOf(node)]).map(foldName);
  let prefix = "__metrics";
  while (written.some((name) => name.startsWith(prefix))) prefix += "_";
  // DESCRIBE sees no CTE outside itself.
  const described = nodes.flatMap((node) => (node.type === "SHOW_REF" ? nodesIn(node.query) : []));
  const notices: string[] = [];
  for (const [index, call] of calls.entries()) {
    const compiled = await context.metrics(argumentOf(call), request);
    const sql = `WITH ${prefix}${index} AS (${compiled.sql}\n) FROM ${prefix}${index}`;
    const { query: wrapper } = await parseQuery(sql, context.analyzer, context.signal);
    // An error's position counts in the caller's text.
    for (const node of descendants(wrapper)) delete node.query_location;
    const { sample, column_name_alias } = call;
    const alias = textAt(call, "alias") || "metrics";
    replaceNode(call, { ...nodeAt(wrapper, "from_table"), alias, sample, column_name_alias });
    const host = described.findLast((each) => descendants(each).includes(call)) ?? query;
    host.cte_map = { map: [wrapper, host].flatMap((each) => listAt(nodeAt(each, "cte_map"), "map")) };
    notices.push(...compiled.notices);
  }
  return notices;
}

function argumentOf(call: Node): string {
  const [argument, ...others] = nodesAt(nodeAt(call, "function"), "arguments");
  const literal = nodeAt(nodeAt(argument, "expression"), "literal");
  if (textAt(literal, "kind") !== "STRING" || others.length || textAt(argument, "name"))
    throw new LakehouseError(
      "INVALID_SQL",
      `metrics() takes one string, with query-metrics' arguments as JSON: metrics('{"metrics": ["revenue"], "by": ["time:month"]}').`,
    );
  if (textAt(call, "with_ordinality") === "WITH_ORDINALITY")
    throw new LakehouseError("INVALID_SQL", "metrics() takes no WITH ORDINALITY. Use row_number().");
  return textAt(literal, "text");
}
