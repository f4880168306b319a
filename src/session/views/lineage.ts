import type { Mask } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import type { Binding } from "../../sql/analyzer.js";
import { sqlType, withSqlNames } from "../../sql/column-types.js";
import { Untranslatable } from "../../sql/dialects/refusal.js";
import { printRewritten } from "../../sql/parse.js";
import { quoteName } from "../../sql/quote.js";
import { rewriteReferences, standInName } from "../../sql/rewrite.js";
import { scopedNodes, tableReferences } from "../../sql/scope.js";
import { cloneNode, type Node } from "../../sql/tree.js";
import { childrenOf, type Field } from "../../table/types.js";
import type { SessionContext } from "../context.js";
import type { GovernedTable } from "../governed-table.js";
import { refused } from "./body.js";

import type { Input, Source } from "./source.js";
/** Binds the view's query by itself, which also proves that it needs no name from around it. */
export async function columnsOf(view: GovernedTable, query: Node, sources: readonly Source[], context: SessionContext) {
  const { analyzer, signal } = context;
  const copy = cloneNode(query);
  const scoped = scopedNodes(copy);
  const restore = rewriteReferences(
    scoped,
    tableReferences(scoped).map((each, index) => ({ ...each, parts: sources[index]?.table.parts ?? [], unlisted: [] })),
  );
  const { sql } = await printRewritten(copy, analyzer, signal);
  const standIns = sources.map(({ fields }, index) => ({ name: standInName(index), fields }));
  const isMasked = sources.some(({ masks }) => masks.size);
  const bind = async (text: string): Promise<Binding> => {
    const binding = await analyzer.bind({ sql: text, standIns }, signal);
    if (!("failure" in binding)) return binding;
    const refusal = new Untranslatable("does not fit its tables", restore(binding.failure).split("\n")[0]);
    throw isMasked ? notUnderPolicy(new Error(binding.failure)) : refused(refusal, context);
  };

  const declared = view.metadata.currentSchema.fields;
  const { columns } = await bind(sql);
  const hasMoved = ({ name }: Field, at: number) => ![-1, at].includes(columns.findIndex((each) => each.name === name));
  const hasStar = scoped.some(({ node }) => node.class === "STAR");
  if (columns.length !== declared.length || (hasStar && declared.some(hasMoved))) {
    throw refused(new Untranslatable("no longer gives the view's columns, so its owner must create it again"), context);
  }
  const named = (body: string) => `(${body}) AS body(${declared.map((_, index) => `c${index}`).join(", ")})`;
  const inherited = await inheritedMasks(declared.length, sources, (some) =>
    bind(`SELECT ${some.map((index) => `c${index}`).join(", ") || "1"} FROM ${named(sql)}`),
  );

  const masks = new Map<number, Mask>();
  const hasTextMask = sources.some((each) => [...each.masks.values()].some((mask) => !/hide|redact/.test(mask)));
  const fields = declared.map((field, index): Field => {
    const mask = inherited[index];
    const isText = columns[index]?.type === "VARCHAR";
    // The declared type of a nested column would name the members that are hidden.
    if (mask === "partly" && childrenOf(field.type).length) masks.set(field.id, "hide");
    else if (mask && mask !== "partly" && (isText || mask === "hide" || mask === "redact")) masks.set(field.id, mask);
    // A mask has made text of it.
    return hasTextMask && isText ? { ...field, type: { kind: "string" } } : field;
  });
  const list = withSqlNames(fields).flatMap(({ id, name, type }, index) =>
    masks.get(id) === "hide" ? [] : `CAST(c${index} AS ${sqlType(type)}) AS ${quoteName(name)}`,
  );
  return { fields, masks, cast: (body: string) => `SELECT ${list.join(", ")} FROM ${named(body)}` };
}

/** How the masks on its inputs bear on one of a view's columns. */
type Inherited = Mask | "partly" | undefined;

/**
 * The mask that each of a view's columns inherits. One that needs a hidden column is hidden, and one that needs only
 * columns with one mask has that mask. `select` binds a query for some of the view's columns, by position, and DuckDB's
 * optimizer then tells which columns of the inputs those need.
 */
async function inheritedMasks(
  count: number,
  inputs: readonly Input[],
  select: (columns: readonly number[]) => Promise<Binding>,
): Promise<Inherited[]> {
  const all = Array.from({ length: count }, (_, index) => index);
  if (inputs.every(({ masks }) => !masks.size)) return all.map(() => undefined);
  const needs = async (columns: readonly number[]) => {
    const { demands } = await select(columns);
    return new Map(
      inputs.flatMap(({ masks, partlyMasked }, index) =>
        [...(demands[index]?.columns ?? [])].map((id): [string, Inherited] => [
          `${index}.${id}`,
          masks.get(id) ?? (partlyMasked.has(id) ? "partly" : undefined),
        ]),
      ),
    );
  };
  const forRows = await needs([]);
  if ([...forRows.values()].includes("hide")) throw notUnderPolicy();

  const masksOf = async (columns: readonly number[]): Promise<Inherited[]> => {
    const needed = [...(await needs(columns))].filter(([key, mask]) => mask === "partly" || !forRows.has(key));
    const masks = new Set(needed.map(([, mask]) => mask));
    if (![...masks].some(Boolean)) return columns.map(() => undefined);
    if (columns.length > 1) {
      const half = columns.length >> 1;
      return [...(await masksOf(columns.slice(0, half))), ...(await masksOf(columns.slice(half)))];
    }
    if (masks.has("hide")) return ["hide"];
    return [masks.has("partly") ? "partly" : masks.size === 1 ? [...masks][0] : undefined];
  };
  return masksOf(all);
}

const notUnderPolicy = (cause?: unknown): LakehouseError =>
  new LakehouseError(
    "DENIED",
    "The view cannot be computed from the columns that you may see. Query the tables that you can read.",
    { cause },
  );
