import { LosslessNumber, parse, stringify } from "lossless-json";

/**
 * DuckDB's own syntax tree, as `json_serialize_sql` gives it. It is read loosely, by key, so that a walk reaches every
 * node, including those in places that we have never heard of.
 */
export interface Node {
  [key: string]: NodeValue | undefined;
}
export type NodeValue = null | boolean | number | string | LosslessNumber | Node | NodeValue[];

/**
 * DuckDB must get numbers back exactly as it wrote them (`10.0` is not `10`). Only a SAMPLE clause has numbers that
 * JSON.parse would change, so the slower, lossless parser is used only then.
 */
export function parseTree(json: string): Node {
  const located = json.replaceAll('"query_location":18446744073709551615,', "");
  const exactly = (digits: string) => (/^-?\d{1,15}$/.test(digits) ? Number(digits) : new LosslessNumber(digits));
  const tree = located.includes('"sample_size":') ? parse(located, null, exactly) : JSON.parse(located);
  if (!isNode(tree)) throw new TypeError("a syntax tree is an object");
  return tree;
}

export function statementJson(query: Node): string {
  return treeJson({ error: false, statements: [{ node: query, named_param_map: [] }] });
}

function treeJson(tree: Node): string {
  const json = JSON.stringify(tree);
  return json.includes('"isLosslessNumber":') ? (stringify(tree) ?? "") : json;
}

function isNode(value: unknown): value is Node {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof LosslessNumber);
}

export function textAt(node: Node | undefined, key: string): string {
  const value = node?.[key];
  return typeof value === "string" ? value : "";
}

export function numberAt(node: Node | undefined, key: string): number | undefined {
  const value = node?.[key];
  return typeof value === "number" ? value : undefined;
}

export function nodeAt(node: Node | undefined, key: string): Node | undefined {
  const value = node?.[key];
  return isNode(value) ? value : undefined;
}

export function listAt(node: Node | undefined, key: string): NodeValue[] {
  const value = node?.[key];
  return Array.isArray(value) ? value : [];
}

export function nodesAt(node: Node | undefined, key: string): Node[] {
  return listAt(node, key).filter(isNode);
}

export function textsAt(node: Node | undefined, key: string): string[] {
  return listAt(node, key).filter((value) => typeof value === "string");
}

/** The parts of a table's or function's name, which only `qualified_name` holds in full. */
export function pathOf(node: Node | undefined): string[] {
  return textsAt(nodeAt(node, "qualified_name"), "path");
}

/** The query of a subquery, in an expression or in FROM. */
export function queryIn(subquery: Node | undefined): Node | undefined {
  return nodeAt(nodeAt(subquery, "subquery"), "node");
}

/** The nodes in a value, looking through lists. */
export function nodesIn(value: NodeValue | undefined): Node[] {
  const found: Node[] = [];
  collect(value, found);
  return found;
}

function collect(value: NodeValue | undefined, found: Node[]): void {
  if (Array.isArray(value)) for (const each of value) collect(each, found);
  else if (isNode(value)) found.push(value);
}

export function childNodes(node: Node): Node[] {
  const found: Node[] = [];
  for (const key in node) collect(node[key], found);
  return found;
}

/** The node and all below it, parents first. */
export function descendants(root: Node): Node[] {
  const found: Node[] = [];
  const visit = (node: Node): void => {
    found.push(node);
    childNodes(node).forEach(visit);
  };
  visit(root);
  return found;
}

export function cloneNode(node: Node): Node {
  return parseTree(treeJson(node));
}

/** Turns a node into another, in place, so that whatever holds it holds the new one. */
export function replaceNode(node: Node, replacement: Node): void {
  for (const key of Object.keys(node)) delete node[key];
  Object.assign(node, replacement);
}

export function textConstant(text: string): Node {
  return { class: "CONSTANT", type: "VALUE_CONSTANT", alias: "", literal: { kind: "STRING", text } };
}

/** The text of a string or number literal. */
export function literalText(node: Node | undefined): string | undefined {
  const literal = nodeAt(node, "literal");
  return ["STRING", "INTEGER"].includes(textAt(literal, "kind")) ? textAt(literal, "text") : undefined;
}

/** A query of these expressions alone, for printing them. */
export function selectOf(expressions: readonly Node[]): Node {
  const from = { type: "EMPTY", alias: "", sample: null };
  return {
    type: "SELECT_NODE",
    cte_map: { map: [] },
    select_list: [...expressions],
    from_table: from,
    aggregate_handling: "STANDARD_HANDLING",
  };
}
