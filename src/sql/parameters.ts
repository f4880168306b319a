import { LakehouseError } from "../errors.js";
import type { Analyzer } from "./analyzer.js";
import { parseUnchecked, printQuery } from "./parse.js";
import { foldName } from "./quote.js";
import { cloneNode, descendants, type Node, nodesAt, numberAt, replaceNode, textAt } from "./tree.js";

/** A value for `?`, `$1` or `$name`. */
export interface Parameter {
  readonly name: string;
  /** A constant. */
  readonly sql: string;
}

const placeholdersIn = (query: Node): Node[] => descendants(query).filter((node) => node.class === "PARAMETER");
const nameOf = (placeholder: Node): string => foldName(textAt(placeholder, "identifier"));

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
  const listed = await parseUnchecked(`SELECT ${parameters.map((each) => each.sql).join(", ")}`, analyzer, signal);
  const values = nodesAt(listed.query, "select_list");
  for (const placeholder of placeholdersIn(query)) {
    const value = values[order.indexOf(nameOf(placeholder))];
    if (value) replaceNode(placeholder, { ...cloneNode(value), alias: placeholder.alias });
  }
  return printQuery(query, analyzer, signal);
}
