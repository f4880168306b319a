import type { Masks } from "../../access/masks.js";
import type { Mask } from "../../config/config.js";
import { masked } from "../../engine/duckdb/scan/masks.js";
import { sqlType } from "../../sql/column-types.js";
import { foldName, quoteName } from "../../sql/quote.js";
import {
  cloneNode,
  descendants,
  type Node,
  nodeAt,
  nodesAt,
  queryIn,
  replaceNode,
  textAt,
  textsAt,
} from "../../sql/tree.js";
import type { Field } from "../../table/types.js";

const VISIBLE = "__visible_in_view";
const MASKED_FORMS: Partial<Record<Mask, string>> = { hash: "[0-9a-f]{64}", last4: ".{4}" };

/** A view's own column of that name would be taken for its row filter's verdict, and its own WHERE for a barrier. */
export function usesReservedName(query: Node, fields: readonly Field[]): boolean {
  const named = descendants(query).flatMap((node) => textsAt(node, "column_names"));
  return [...named, ...fields.map(({ name }) => name)].some((name) => foldName(name) === VISIBLE);
}

/**
 * A view's rows under its own policies, isolated as `engine/duckdb/scan/relation.ts` isolates a table's. A value that has the
 * same mask from its table is left as it is. Hashed twice, it would no longer join with that table.
 */
export function guarded(
  from: string,
  fields: readonly Field[],
  masks: Masks,
  inherited: Masks,
  condition: string | undefined,
): string {
  const list = fields
    .filter(({ id }) => masks.get(id) !== "hide")
    .map((field) => {
      const name = quoteName(field.name);
      let value = masked(name, field, masks);
      const mask = masks.get(field.id);
      const form = mask && mask === inherited.get(field.id) && MASKED_FORMS[mask];
      if (form) value = `CASE WHEN regexp_full_match(${name}, '${form}') THEN ${name} ELSE ${value} END`;
      return `${condition ? `CASE WHEN ${VISIBLE} THEN ${value} END` : value} AS ${name}`;
    });
  const rows = condition ? `(SELECT *, TRY(${condition}) AS ${VISIBLE} FROM ${from}) WHERE ${VISIBLE} OFFSET 0` : from;
  return `SELECT ${list.join(", ")} FROM ${rows}`;
}

/**
 * A copy of a query that has the same rows and no barriers, so that its conditions reach the tables. It is never run.
 * Only what a view wrote counts. A caller's look-alike would prune by a condition that the query lacks, and the rows that
 * were left would tell of the hidden ones in their files.
 */
export function withoutBarriers(query: Node, isOfView: (node: Node) => boolean): Node {
  const copy = cloneNode(query);
  const ofView = descendants(query).map(isOfView);
  const isMark = (node: Node | undefined) => textsAt(node, "column_names")[0] === VISIBLE;
  for (const [at, node] of descendants(copy).entries()) {
    if (!ofView[at] || !isMark(nodeAt(node, "where_clause"))) continue;
    node.modifiers = [];
    const inner = queryIn(nodeAt(node, "from_table"));
    const unwrap = (item: Node | undefined, value: Node | undefined) =>
      item && value && replaceNode(item, { ...value, alias: textAt(item, "alias") });
    for (const item of nodesAt(node, "select_list")) unwrap(item, nodeAt(nodesAt(item, "case_checks")[0], "then_expr"));
    const test = nodesAt(inner, "select_list").at(-1);
    unwrap(test, nodesAt(test, "children")[0]);
  }
  return copy;
}

/** Hidden columns are NULL, so that the view's SQL binds. None of what needs them is shown. */
export function selectAll(from: string, fields: readonly Field[], masks: Masks): string {
  const value = ({ id, name, type }: Field) =>
    `${masks.get(id) === "hide" ? `CAST(NULL AS ${sqlType(type)}) AS ` : ""}${quoteName(name)}`;
  return `SELECT ${fields.map(value).join(", ")} FROM ${from}`;
}
