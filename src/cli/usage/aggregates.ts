import { endsWith } from "../../access/rules.js";
import type { Session } from "../../query/session.js";
import { sqlName, sqlPath } from "../../semantic/metrics/sql-text.js";
import { expressionTemplate, hasAggregate, type Template } from "../../semantic/metrics/template.js";
import { named, sameName } from "../../semantic/model/model.js";
import { parseQuery, printQuery } from "../../sql/parse.js";
import { foldName } from "../../sql/quote.js";
import { scopedNodes, tableReferences } from "../../sql/scope.js";
import { descendants, type Node, nodeAt, nodesAt, textAt } from "../../sql/tree.js";
import { splitName } from "../../table/names.js";

/** A value that a query computes over the rows of one table. Its names are that table's columns, unqualified. */
export interface Aggregate {
  readonly table: string;
  readonly expression: Template;
  /** What the query called it, if anything. */
  readonly alias: string;
  /** Those of its WHERE that choose a kind of row in that table. A range is a question's period, not a definition. */
  readonly conditions: readonly Template[];
}

interface Source {
  readonly table: string;
  readonly alias: string;
  readonly columns: readonly { readonly name: string }[];
}

const RANGE = /^COMPARE_(BETWEEN|(GREATER|LESS)THAN)/;

/** `tables` are the full names of those that the query read. */
export async function aggregatesIn(sql: string, tables: readonly string[], session: Session): Promise<Aggregate[]> {
  const parse = async (text: string) => (await session.analyze((...engine) => parseQuery(text, ...engine))).query;
  const [query, bare] = [await parse(sql), await parse("SELECT 1")];
  const templateOf = async (node: Node) => {
    const select = { ...bare, select_list: [{ ...node, alias: "" }] };
    return expressionTemplate(
      (await session.analyze((...engine) => printQuery(select, ...engine))).slice("SELECT ".length),
      session,
    );
  };
  const references = tableReferences(scopedNodes(query));
  const isPlain = (node: Node) =>
    !descendants(node).some((each) => each.class === "SUBQUERY" || each.class === "WINDOW");

  const found: Aggregate[] = [];
  for (const select of descendants(query).filter(({ type }) => type === "SELECT_NODE")) {
    const inputs = joined(nodeAt(select, "from_table"));
    const sources: Source[] = [];
    for (const { node, path } of references.filter(({ node }) => inputs.includes(node))) {
      const table = tables.find((name) => endsWith(splitName(name), path));
      if (!table) continue;
      const shape = inputs.length > 1 ? await (await session.table(table)).shape() : undefined;
      sources.push({ table, alias: textAt(node, "alias") || (path.at(-1) ?? ""), columns: shape?.fields ?? [] });
    }
    if (!sources.length || sources.length < inputs.length) continue;

    const conditions = [];
    for (const node of conjuncts(nodeAt(select, "where_clause")).filter(isPlain)) {
      if (!descendants(node).some((each) => RANGE.test(textAt(each, "type"))))
        conditions.push(overOne(await templateOf(node), sources));
    }
    for (const item of nodesAt(select, "select_list").filter(
      (each) => each.class !== "COLUMN_REF" && each.class !== "STAR" && isPlain(each),
    )) {
      const own = overOne(await templateOf(item), sources);
      if (!own || !hasAggregate(own.template)) continue;
      found.push({
        table: own.source.table,
        expression: own.template,
        alias: textAt(item, "alias"),
        conditions: conditions.flatMap((each) => (each?.source === own.source ? [each.template] : [])),
      });
    }
  }
  return found;
}

const joined = (from: Node | undefined): Node[] =>
  from?.type === "JOIN" ? [...joined(nodeAt(from, "left")), ...joined(nodeAt(from, "right"))] : from ? [from] : [];

const conjuncts = (node: Node | undefined): Node[] =>
  node?.type === "CONJUNCTION_AND" ? nodesAt(node, "children").flatMap(conjuncts) : node ? [node] : [];

/** The template without qualifiers, if all of its names are of one source. */
function overOne(whole: Template, sources: readonly Source[]): { source: Source; template: Template } | undefined {
  const owners = new Set<Source | undefined>(sources.length === 1 ? sources : []);
  const unqualified = (template: Template): Template =>
    template.map((part) => {
      if (typeof part === "string") return part;
      if (part.kind === "aggregate") return { ...part, parts: unqualified(part.parts) };
      const [first = "", ...rest] = part.path;
      const byAlias = rest.length ? sources.find(({ alias }) => sameName(alias, first)) : undefined;
      owners.add(byAlias ?? (sources.length === 1 ? sources[0] : sources.find(({ columns }) => named(columns, first))));
      return byAlias ? { ...part, path: rest } : part;
    });
  const template = unqualified(whole);
  const [source] = owners;
  return source && owners.size === 1 ? { source, template } : undefined;
}

/** As a model writes it over this dataset. A name that has the dataset's already stays. */
export function spelt(template: Template, dataset: string): string {
  return template
    .map((part) => {
      if (typeof part === "string") return part.replaceAll("count_star()", `count(${sqlName(dataset)}.*)`);
      if (part.kind === "aggregate") return spelt(part.parts, dataset);
      const path = part.path.length > 1 && sameName(part.path[0] ?? "", dataset) ? part.path.slice(1) : part.path;
      return path[0] === "*" ? `${sqlName(dataset)}.*` : sqlPath([dataset, ...path.map(foldName)]);
    })
    .join("");
}
