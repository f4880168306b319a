import { LakehouseError } from "../errors.js";
import { checkAllowed, ONLY_QUERIES } from "./allow-list.js";
import type { Analyzer } from "./analyzer.js";
import { checkExpansion, tooComplex } from "./expansion.js";
import { markOpenPivots } from "./pivot.js";
import { positionIn, SqlError } from "./position.js";
import { isGeneratedName } from "./rewrite.js";
import {
  childNodes,
  descendants,
  type Node,
  nodeAt,
  nodesAt,
  parseTree,
  pathOf,
  statementJson,
  textAt,
} from "./tree.js";

export const MAX_SQL_LENGTH = 100_000;
export const MAX_SQL_DEPTH = 250;
/** Characters of syntax tree for each one of SQL. Nested list literals, the densest, take about 200. */
const MAX_TREE_GROWTH = 400;

export interface ParsedQuery {
  /** The text that the tree's locations count in. */
  readonly sql: string;
  readonly query: Node;
}

/** Parses one read-only query and checks it against the allow-list. The tree is new, so it may be changed in place. */
export async function parseQuery(text: string, analyzer: Analyzer, signal: AbortSignal): Promise<ParsedQuery> {
  const parsed = await parseUnchecked(text, analyzer, signal);
  checkAllowed(parsed.query, parsed.sql);
  return parsed;
}

/** The same for a whole query as a caller writes it, which may also read `metrics('…')`. */
export async function parseCallerQuery(text: string, analyzer: Analyzer, signal: AbortSignal): Promise<ParsedQuery> {
  const parsed = await parseUnchecked(text, analyzer, signal);
  checkAllowed(parsed.query, parsed.sql, { metrics: true });
  return parsed;
}

/** For SQL with functions of our own, such as `principal()`. Replace those, then call `checkAllowed`. */
export async function parseUnchecked(text: string, analyzer: Analyzer, signal: AbortSignal): Promise<ParsedQuery> {
  if (text.length > MAX_SQL_LENGTH) {
    throw new LakehouseError("LIMIT_EXCEEDED", `The SQL is longer than ${MAX_SQL_LENGTH} characters. Shorten it.`);
  }
  if (text.includes("\0")) throw new LakehouseError("INVALID_SQL", "The SQL holds a NUL character. Write chr(0).");
  let sql = text.replace(/^\uFEFF/, "");
  let reply = await parseReply(sql, analyzer, signal);
  if (reply.error_type === "not implemented" && /pivot/i.test(sql)) {
    sql = markOpenPivots(sql, await analyzer.tokenize(sql, signal));
    reply = await parseReply(sql, analyzer, signal);
  }
  const query = onlyQuery(reply, sql);
  checkExpansion(query);
  return { sql, query };
}

async function parseReply(sql: string, analyzer: Analyzer, signal: AbortSignal): Promise<Node> {
  const json = await analyzer.parse(sql, signal);
  // The parser itself copies the x of CASE x WHEN, and reading a tree so large would block every other call.
  if (json.length > MAX_TREE_GROWTH * Math.max(sql.length, 5000)) throw tooComplex();
  try {
    const reply = parseTree(json);
    if (depthOf(reply) <= MAX_SQL_DEPTH) return reply;
  } catch (error) {
    // DuckDB accepts longer chains of operators than the stack can follow.
    if (!(error instanceof RangeError)) throw error;
  }
  throw tooDeep();
}

function onlyQuery(reply: Node, sql: string): Node {
  if (reply.error === true) throw parseError(reply, sql);
  const statements = nodesAt(reply, "statements");
  const query = nodeAt(statements[0], "node");
  if (!query) throw new LakehouseError("INVALID_SQL", "The SQL holds no query.");
  if (statements.length > 1) {
    throw new LakehouseError("NOT_ALLOWED", `The SQL holds ${statements.length} statements. Send one query a call.`);
  }
  return query;
}

/** Counts expressions, queries and joins, not the records that wrap them. */
function depthOf(node: Node): number {
  const own = node.class !== undefined || node.cte_map !== undefined || node.type === "JOIN" ? 1 : 0;
  return own + childNodes(node).reduce((deepest, child) => Math.max(deepest, depthOf(child)), 0);
}

function parseError(reply: Node, sql: string): LakehouseError {
  const message = textAt(reply, "error_message");
  if (message.startsWith("Only SELECT")) {
    const hint = /^\s*explain\b/i.test(sql) ? " For a query's columns and cost, use dry_run." : "";
    return new LakehouseError("NOT_ALLOWED", ONLY_QUERIES + hint);
  }
  if (/max expression depth/i.test(message)) return tooDeep();
  const position = textAt(reply, "position");
  return new SqlError(
    message.slice(0, 500),
    positionIn(sql, position ? Number(position) : undefined),
    dialectHint(sql),
  );
}

export function tooDeep(): LakehouseError {
  return new LakehouseError("LIMIT_EXCEEDED", `The SQL is nested more than ${MAX_SQL_DEPTH} levels deep. Flatten it.`);
}

function dialectHint(sql: string): string {
  if (/\b(version|timestamp|system_time|system_version)\s+as\s+of\b/i.test(sql)) {
    return (
      " To read a table at a point in its history, write FROM t AT (VERSION => 123), AT (VERSION => 'tag') or" +
      " AT (TIMESTAMP => '2026-03-01 12:00'), or pass as_of."
    );
  }
  if (/\bat\s*\(\s*(version|timestamp)\b/i.test(sql))
    return " An alias goes before AT: FROM t AS x AT (VERSION => 123).";
  if (sql.includes("`")) return ' DuckDB quotes names with "double quotes", not backticks.';
  if (/\bselect\s+top\s+\d/i.test(sql)) return " DuckDB has LIMIT in place of TOP.";
  return "";
}

export async function printQuery(query: Node, analyzer: Analyzer, signal: AbortSignal): Promise<string> {
  return (await analyzer.print(statementJson(query), signal)).sql;
}

/**
 * The SQL to run for a rewritten tree. The printed text is parsed and checked again, so that a bug in DuckDB's printer,
 * such as a name that it fails to quote, causes a refusal and cannot get past the allow-list.
 */
export async function printRewritten(
  query: Node,
  analyzer: Analyzer,
  signal: AbortSignal,
  hasPolicies = false,
): Promise<ParsedQuery> {
  const { sql, treeJson } = await analyzer.print(statementJson(query), signal);
  const reply = parseTree(treeJson);
  if (reply.error === true && !/max expression depth/i.test(treeJson)) throw unprintable(reply.error_message);
  const printed = onlyQuery(reply, sql);
  checkAllowed(printed, sql, { hasPolicies });
  const tables = descendants(printed).filter((node) => node.type === "BASE_TABLE");
  if (!tables.every((table) => isGeneratedName(pathOf(table).at(-1) ?? ""))) throw unprintable(sql);
  return { sql, query: printed };
}

function unprintable(cause: unknown): LakehouseError {
  return new LakehouseError("UNSUPPORTED", "The query uses syntax that cannot be checked. Write it another way.", {
    cause,
  });
}
