import type { Token } from "./analyzer.js";
import type { Cte, Placed } from "./scope.js";
import { cloneNode, type Node, nodeAt, nodesAt, textConstant } from "./tree.js";

/**
 * `PIVOT t ON x`, with no list of values, is two statements to DuckDB: one finds the values and one pivots. It has no
 * tree, so each such `x` is given this name as its list, and the values come from a governed query of their own.
 */
const OPEN = "__pivot_values";
const ENDS_ON_LIST = new Set(["USING", "GROUP", "ORDER", "LIMIT", ";"]);

export function markOpenPivots(sql: string, tokens: readonly Token[]): string {
  const bytes = Buffer.from(sql);
  const ends = tokens
    .flatMap((token, index) => (/^pivot(_wider)?$/i.test(token.text) ? openItemEnds(tokens.slice(index + 1)) : []))
    .sort((a, b) => a - b);
  const pieces = [0, ...ends].map((start, index) => bytes.subarray(start, ends[index]).toString());
  return pieces.join(` IN ${OPEN}`);
}

/** Where each item of the ON list ends, for those without an IN. `tokens` are those after the PIVOT keyword. */
function openItemEnds(tokens: readonly Token[]): number[] {
  const ends: number[] = [];
  let depth = 0;
  let joins = 0;
  let item: { end?: number; closed: boolean } | undefined;
  const finishItem = (): void => {
    if (item?.end !== undefined && !item.closed) ends.push(item.end);
    item = { closed: false };
  };
  for (const token of tokens) {
    const word = token.text.toUpperCase();
    if ([")", "]", "}"].includes(word) && --depth < 0) break;
    if (!item) {
      if (depth === 1 && word === "FOR") break;
      if (depth === 0 && word === "JOIN") joins++;
      if (depth === 0 && (word === "ON" || word === "USING") && joins-- === 0) {
        if (word === "USING") break;
        finishItem();
      }
    } else if (depth === 0 && ENDS_ON_LIST.has(word)) break;
    else if (depth === 0 && word === ",") finishItem();
    else item = { end: token.offset + Buffer.byteLength(token.text), closed: item.closed || (!depth && word === "IN") };
    if (["(", "[", "{"].includes(word)) depth++;
  }
  finishItem();
  return ends;
}

export interface OpenPivot {
  /** Gives the distinct values as text, in order. */
  readonly valuesQuery: Node;
  fill(values: readonly string[]): void;
}

export const PIVOT_VALUES_TEMPLATE = "SELECT DISTINCT CAST(x AS VARCHAR) FROM t WHERE x IS NOT NULL ORDER BY 1";

/** The first open pivot that depends on no other. `template` is the tree of `PIVOT_VALUES_TEMPLATE`. */
export function nextOpenPivot(placed: readonly Placed[], template: Node): OpenPivot | undefined {
  const open = placed.filter(({ node }) => openColumn(node));
  const place = open.find(({ node }) => !JSON.stringify(node.source).includes(`"pivot_enum":"${OPEN}"`));
  const column = place && openColumn(place.node);
  if (!place || !column) return undefined;

  const query = cloneNode(template);
  const [expression] = nodesAt(column, "pivot_expressions");
  Object.assign(nodesAt(query, "select_list")[0] ?? {}, { child: expression });
  Object.assign(nodeAt(query, "where_clause") ?? {}, { children: [expression] });
  query.from_table = nodeAt(place.node, "source");
  return {
    valuesQuery: within(place.scope.ctes, query),
    fill(values) {
      const constants = values.map(textConstant);
      const none: Node = { ...textConstant(""), literal: { kind: "NULL_LITERAL", text: "" } };
      column.entries = (values.length ? constants : [none]).map((value) => ({
        values: [],
        star_expr: value,
        alias: "",
      }));
      column.pivot_enum = "";
    },
  };
}

export function hasOpenPivot(placed: readonly Placed[]): boolean {
  return placed.some(({ node }) => openColumn(node));
}

function openColumn(node: Node): Node | undefined {
  return node.type === "PIVOT" ? nodesAt(node, "pivots").find((column) => column.pivot_enum === OPEN) : undefined;
}

function within(ctes: readonly Cte[], query: Node): Node {
  return { ...query, cte_map: { map: [...ctes] } };
}
