import { LakehouseError } from "../errors.js";
import type { Analyzer } from "./analyzer.js";
import { parseUnchecked, printQuery } from "./parse.js";
import { foldName } from "./quote.js";
import { cloneNode, descendants, type Node, nodeAt, nodesAt, nodesIn, numberAt, replaceNode, textAt } from "./tree.js";

/** A value for `?`, `$1` or `$name`. */
export interface Parameter {
  readonly name: string;
  /** A constant. */
  readonly sql: string;
}

const placeholdersIn = (query: Node): Node[] => descendants(query).filter((node) => node.class === "PARAMETER");
const nameOf = (placeholder: Node): string => foldName(textAt(placeholder, "identifier"));

/** The keys of ORDER BY, GROUP BY and DISTINCT ON, where a bare integer is the position of a column. */
const keysIn = (query: Node): Node[] =>
  descendants(query)
    .flatMap((node) => [
      ...nodesAt(node, "orders").flatMap((order) => nodesIn(order.expression)),
      ...nodesAt(node, "group_expressions"),
      ...nodesAt(node, "distinct_on_targets"),
    ])
    .map((key) => (key.class === "COLLATE" && nodeAt(key, "child")) || key);

/** In the order in which their values are given: by number, or else as they are first written. */
function namesIn(query: Node): string[] {
  const place = (node: Node) => Number(nameOf(node)) || (numberAt(node, "query_location") ?? 0);
  return [
    ...new Set(
      placeholdersIn(query)
        .sort((a, b) => place(a) - place(b))
        .map(nameOf),
    ),
  ];
}

export async function parameterNames(sql: string, analyzer: Analyzer, signal: AbortSignal): Promise<string[]> {
  return /[?$]/.test(sql) ? namesIn((await parseUnchecked(sql, analyzer, signal)).query) : [];
}

/**
 * The query with its parameters' values written in. They enter its tree, so none can change its shape, and they prune files
 * as any constant does. The result is as unchecked as the query was.
 */
export async function withParameters(
  sql: string,
  parameters: readonly Parameter[],
  analyzer: Analyzer,
  signal: AbortSignal,
): Promise<string> {
  const { query } = await parseUnchecked(sql, analyzer, signal);
  const names = namesIn(query);
  if (names.length !== parameters.length) {
    throw new LakehouseError(
      "INVALID_ARGUMENT",
      `The query has ${names.length} parameters, and ${parameters.length} values were given.`,
    );
  }
  if (!names.length) return sql;
  const given = parameters.map(({ name }) => foldName(name));
  const order = names.every((name) => !Number(name) && given.includes(name)) ? given : names;
  const parsed = async (write: (constant: string) => string) => {
    const list = parameters.map((each) => write(each.sql)).join(", ");
    return nodesAt((await parseUnchecked(`SELECT ${list}`, analyzer, signal)).query, "select_list");
  };
  const keys = new Set(keysIn(query).filter((node) => node.class === "PARAMETER"));
  const values = await parsed(String);
  const keyValues = keys.size ? await parsed((constant) => `CASE WHEN true THEN ${constant} END`) : [];
  for (const placeholder of placeholdersIn(query)) {
    const value = (keys.has(placeholder) ? keyValues : values)[order.indexOf(nameOf(placeholder))];
    if (value) replaceNode(placeholder, { ...cloneNode(value), alias: placeholder.alias });
  }
  return printQuery(query, analyzer, signal);
}
