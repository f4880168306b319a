import type { Relation } from "../../engine/engine.js";
import { columnDefinitions } from "../../sql/column-types.js";
import { foldName } from "../../sql/quote.js";
import { descendants, type Node, nodesAt, nodesIn, queryIn, textAt } from "../../sql/tree.js";
import { givesRows, isAggregate, namesOf, readsNames } from "./select-scope.js";
import { isCurrentDate } from "./whole-days.js";

// Ways in which a name, and not only a value, can decide a query's answer. Such a query is scanned.

/**
 * Whether some column or lambda parameter could be called `current_date`. PIVOT and COLUMNS put names together from parts,
 * and so can a struct, whose fields `unnest` or a star makes columns of.
 */
export function mayHideCurrentDate(nodes: readonly Node[], all: readonly Pick<Relation, "fields">[]): boolean {
  const written = nodes.flatMap((node) => (isCurrentDate(node) ? [] : Object.values(node).flat()));
  const texts = [...written, ...all.map(({ fields }) => columnDefinitions(fields))];
  const makesNames = (node: Node) =>
    node.type === "PIVOT" || node.columns === true || givesRows(node) || (node.class === "STAR" && node.relation_name);
  const isParameter = (node: Node) =>
    node.class === "LAMBDA" && nodesIn(node.lhs).flatMap(descendants).some(isCurrentDate);
  return (
    nodes.some((node) => makesNames(node) || isParameter(node)) ||
    texts.some((text) => typeof text === "string" && /current_date/i.test(text))
  );
}

/** A column without an alias is named after its SQL, so a query that reads that name would see it change in the rewrite. */
export function showsInAName(select: Node, query: Node, nodes: readonly Node[]): boolean {
  const nameless = new Set([query, ...nodes.filter((node) => node.class === "SUBQUERY").map(queryIn)]);
  const isRewritten = (part: Node, owner: Node) => (owner === select ? isAggregate(part) : part === select);
  return nodes.some(
    (owner) =>
      !nameless.has(owner) &&
      nodesAt(owner, "select_list").some(
        (item) => !textAt(item, "alias") && descendants(item).some((part) => isRewritten(part, owner)),
      ),
  );
}

/** `alias` and `struct_pack` name an operand after its SQL too, in which a result's alias is written out. */
export function showsInAnOperand(select: Node, nodes: readonly Node[]): boolean {
  const outputs = nodesAt(select, "select_list").map((item) => foldName(textAt(item, "alias")));
  const isOutput = (node: Node) => namesOf(node).some((name) => outputs.includes(name));
  const rewritten = new Set([select, ...descendants(select).filter((node) => isAggregate(node) || isOutput(node))]);
  return nodes
    .filter(readsNames)
    .flatMap((call) => nodesAt(call, "arguments"))
    .some((argument) => !textAt(argument, "name") && descendants(argument).some((part) => rewritten.has(part)));
}
