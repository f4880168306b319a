import { LakehouseError } from "../errors.js";
import { checkAllowed } from "./allow-list.js";
import type { Analyzer } from "./analyzer.js";
import { onlyQuery, type ParsedQuery } from "./parse.js";
import { isGeneratedName } from "./rewrite.js";
import { descendants, type Node, parseTree, pathOf, statementJson } from "./tree.js";

export async function printQuery(query: Node, analyzer: Analyzer, signal: AbortSignal): Promise<string> {
  return (await analyzer.print(statementJson(query), signal)).sql;
}

/**
 * The SQL to run for a rewritten tree. What runs is text, so the text is checked again: a slip in DuckDB's printer, such
 * as a name that it fails to quote, is then a refusal.
 */
export async function printRewritten(query: Node, analyzer: Analyzer, signal: AbortSignal): Promise<ParsedQuery> {
  const { sql, treeJson } = await analyzer.print(statementJson(query), signal);
  const reply = parseTree(treeJson);
  if (reply.error === true && !/max expression depth/i.test(treeJson)) throw unprintable(reply.error_message);
  const printed = onlyQuery(reply, sql);
  checkAllowed(printed, sql);
  const tables = descendants(printed).filter((node) => node.type === "BASE_TABLE");
  if (!tables.every((table) => isGeneratedName(pathOf(table).at(-1) ?? ""))) throw unprintable(sql);
  return { sql, query: printed };
}

function unprintable(cause: unknown): LakehouseError {
  return new LakehouseError("UNSUPPORTED", "The query uses syntax that cannot be checked. Write it another way.", {
    cause,
  });
}
