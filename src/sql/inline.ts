import type { Analyzer } from "./analyzer.js";
import { parseUnchecked } from "./parse.js";
import { foldName, quoteName } from "./quote.js";
import { aliasesFor, type ResolvedReference, shortenColumn } from "./rewrite.js";
import { scopedNodes } from "./scope.js";
import { listAt, type Node, nodeAt, nodesAt, pathOf, textAt } from "./tree.js";

export interface Replacement extends ResolvedReference {
  /** A checked query that takes the reference's place. Without it, the reference stays. */
  readonly sql?: string;
}

/**
 * Puts queries in the place of table references, in place, and gives the tree of each. They become the first CTEs of the
 * whole query, where no name of the query's own is in scope. In a subquery, a column of an earlier table could take the
 * place of `current_date`, and a CTE that of a table.
 */
export async function inline(
  query: Node,
  references: readonly Replacement[],
  analyzer: Analyzer,
  signal: AbortSignal,
): Promise<Node[]> {
  const scoped = scopedNodes(query);
  const aliases = aliasesFor(references);
  for (const entry of scoped) if (entry.node.class === "COLUMN_REF") shortenColumn(entry, aliases);
  const taken = new Set(
    scoped
      .flatMap(({ node }) => [pathOf(node).join("\0"), ...ctesOf(node).map((cte) => textAt(cte, "key"))])
      .map(foldName),
  );
  const added: Node[] = [];
  for (const reference of references) {
    const { node, parts, sql } = reference;
    node.alias = aliases.get(reference);
    if (sql === undefined) continue;
    // Errors and the names of columns may show it.
    let name = parts.join(".");
    while (taken.has(foldName(name))) name += " ";
    taken.add(foldName(name));
    added.push(
      ...ctesOf((await parseUnchecked(`WITH ${quoteName(name)} AS (${sql}) SELECT 1`, analyzer, signal)).query),
    );
    Object.assign(node, { catalog_name: "", schema_name: "", table_name: name, at_clause: null });
    node.qualified_name = { path: [name] };
  }
  const host = withinDescribe(query);
  host.cte_map = { map: [...added, ...listAt(nodeAt(host, "cte_map"), "map")] };
  return added;
}

/** DuckDB prints DESCRIBE and SUMMARIZE without their WITH clause, so it goes on the query that they are about. */
function withinDescribe(query: Node): Node {
  const from = nodeAt(query, "from_table");
  const described = from?.type === "SHOW_REF" && nodeAt(from, "query");
  return described ? withinDescribe(described) : query;
}

const ctesOf = (node: Node): Node[] => nodesAt(nodeAt(node, "cte_map"), "map");
