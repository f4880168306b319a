import { LakehouseError } from "../errors.js";
import { foldName, quoteName } from "./quote.js";
import { type Cte, cteNamedBy, type ScopedNode, type TableReference } from "./scope.js";
import { descendants, listAt, type Node, nodeAt, nodesAt, pathOf, textAt, textsAt } from "./tree.js";

export interface ResolvedReference extends TableReference {
  /** The table's full name. */
  readonly parts: readonly string[];
  /** Columns that can be named but are left out of `*`. */
  readonly unlisted: readonly string[];
}

export const standInName = (index: number): string => `__table${index}`;
const cteName = (index: number): string => `__with${index}`;

/** Whether a name in rewritten SQL is one that the rewrite gave. */
export const isGeneratedName = (name: string): boolean => /^__(table|with)\d+$/.test(name);

/**
 * Points each table reference at its stand-in, in place. CTEs are renamed too, so no table-like name that the caller chose
 * is left: if we and DuckDB ever disagree about scope, the query fails to bind and cannot reach a file or a system view.
 * Returns a function that puts the caller's names back into text from the engine. It leaves out those of CTEs that are
 * `isPrivate`, since a caller can have the engine say any text.
 */
export function rewriteReferences(
  scoped: readonly ScopedNode[],
  references: readonly ResolvedReference[],
  isPrivate: (node: Node) => boolean = () => false,
): (text: string) => string {
  const written = new Map<string, { name: string; alias?: string }>();
  const rename = (node: Node, name: string, alias: string): void => {
    const path = pathOf(node);
    written.set(name, { name: path.join("."), alias: textAt(node, "alias") ? undefined : alias });
    const schema = isGeneratedName(name) && name.startsWith("__with") && path.length === 2 ? "recurring" : "";
    Object.assign(node, { alias, catalog_name: "", schema_name: schema, table_name: name, at_clause: null });
    node.qualified_name = { path: schema ? [schema, name] : [name] };
  };

  const aliases = aliasesFor(references);
  for (const [reference, alias] of aliases) {
    if (reference.unlisted.length) refuseImplicitUseOfUnlisted(scoped, reference, alias);
  }
  for (const entry of scoped) {
    if (entry.node.class === "COLUMN_REF") shortenColumn(entry, aliases);
    if (entry.node.class === "STAR") excludeUnlisted(entry, aliases);
  }

  const ctes = scoped.flatMap(({ node }) => nodesAt(nodeAt(node, "cte_map"), "map"));
  const uses = scoped.flatMap((entry): [Node, Cte][] => {
    const cte = entry.node.type === "BASE_TABLE" && cteNamedBy(entry);
    return cte ? [[entry.node, cte]] : [];
  });
  for (const [index, cte] of ctes.entries()) {
    written.set(cteName(index), { name: textAt(cte, "key") });
    cte.key = cteName(index);
    const body = nodeAt(nodeAt(cte, "value"), "query_node");
    if (body?.type === "RECURSIVE_CTE_NODE") body.cte_name = cte.key;
  }
  for (const [node, cte] of uses) {
    if (nodeAt(node, "at_clause")) {
      throw new LakehouseError(
        "INVALID_SQL",
        "AT (…) applies to a table, not to a CTE. Move it inside the WITH clause.",
      );
    }
    rename(node, textAt(cte, "key"), textAt(node, "alias") || (pathOf(node).at(-1) ?? ""));
  }
  const shown = new Set(uses.flatMap(([node, cte]) => (isPrivate(node) ? [] : cte)));
  for (const cte of ctes) if (isPrivate(cte) && !shown.has(cte)) written.delete(textAt(cte, "key"));
  for (const [index, reference] of references.entries()) {
    rename(reference.node, standInName(index), aliases.get(reference) ?? "");
  }

  return (text) =>
    text.replace(/\b(__(?:table|with)\d+)( AS (?:\w+|"(?:[^"]|"")*"))?/g, (whole, name: string, as = "") => {
      const original = written.get(name);
      if (!original) return whole;
      const added = original.alias && [original.alias, quoteName(original.alias)].includes(as.slice(4));
      return original.name + (added ? "" : as);
    });
}

export function aliasesFor<Reference extends ResolvedReference>(
  references: readonly Reference[],
): Map<Reference, string> {
  return new Map(references.map((reference) => [reference, aliasOf(reference, references)]));
}

/** The table's own name, as SQL has it, unless two different tables in one FROM share it. */
function aliasOf(reference: ResolvedReference, all: readonly ResolvedReference[]): string {
  const name = reference.path.at(-1) ?? "";
  const clashes = (other: ResolvedReference): boolean =>
    other.scope.selects[0] === reference.scope.selects[0] &&
    !textAt(other.node, "alias") &&
    foldName(other.path.at(-1) ?? "") === foldName(name) &&
    other.parts.join("\0") !== reference.parts.join("\0");
  return textAt(reference.node, "alias") || (all.some(clashes) ? reference.parts.join(".") : name);
}

/** `sales.orders.id` becomes `orders.id`, since a stand-in has no namespace. */
export function shortenColumn({ node, scope }: ScopedNode, aliases: ReadonlyMap<ResolvedReference, string>): void {
  const names = textsAt(node, "column_names");
  if (names.length < 3) return;
  for (const select of scope.selects) {
    for (let length = names.length - 1; length >= 2; length--) {
      const qualifier = foldName(names.slice(0, length).join("\0"));
      for (const [reference, alias] of aliases) {
        if (reference.scope.selects[0] !== select || textAt(reference.node, "alias")) continue;
        if (foldName(reference.parts.slice(-length).join("\0")) !== qualifier) continue;
        node.column_names = [alias, ...names.slice(length)];
        return;
      }
    }
  }
}

function excludeUnlisted({ node, scope }: ScopedNode, aliases: ReadonlyMap<ResolvedReference, string>): void {
  if (nodeAt(node, "expr")) return;
  const relation = foldName(textAt(node, "relation_name"));
  const excluded = new Set(textsAt(node, "exclude_list").map(foldName));
  for (const [reference, table] of aliases) {
    if (reference.scope.selects[0] !== scope.selects[0] || (relation && relation !== foldName(table))) continue;
    const entries = reference.unlisted
      .filter((column) => !excluded.has(column))
      .map((column) => ({ catalog: "", schema: "", table, column }));
    node.qualified_exclude_list = [...listAt(node, "qualified_exclude_list"), ...entries];
  }
}

/** Only `*` can be told to exclude an unlisted column, so other ways to take all columns are refused. */
function refuseImplicitUseOfUnlisted(scoped: readonly ScopedNode[], reference: ResolvedReference, alias: string): void {
  const select = reference.scope.selects[0];
  const over = (node: Node): boolean => descendants(node).includes(reference.node);
  const takesAll = ({ node, scope }: ScopedNode): boolean => {
    if (scope.selects[0] !== select) return false;
    if (node.class === "STAR") return nodeAt(node, "expr") !== undefined;
    if (node.class === "COLUMN_REF") return foldName(textsAt(node, "column_names").join("\0")) === foldName(alias);
    if (node.type === "JOIN") return node.ref_type === "NATURAL" && over(node);
    if (node.type === "PIVOT") return !listAt(node, "groups").length && over(node);
    return node.class === "POSITIONAL_REFERENCE";
  };
  if (!scoped.some(takesAll)) return;
  throw new LakehouseError(
    "UNSUPPORTED",
    `A query that names ${reference.unlisted.join(" or ")} cannot also use COLUMNS(pattern), #n, a whole row, ` +
      "NATURAL JOIN or PIVOT directly on that table. Select the columns that you need in a subquery first.",
  );
}
