import type { Masks } from "../../access/masks.js";
import type { Mask } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import type { Binding } from "../../sql/analyzer.js";
import { childrenOf, type Field } from "../../table/types.js";

/** A table or view that a view reads, as the caller may see it. */
export interface Input {
  /** Hidden columns keep their places, which `*` counts on. Others have the types that the caller sees. */
  readonly fields: readonly Field[];
  readonly masks: Masks;
  /** The ids of the columns that have a mask on a member. */
  readonly partlyMasked: ReadonlySet<number>;
}

/** How the masks on its inputs bear on one of a view's columns. */
export type Inherited = Mask | "partly" | undefined;

/**
 * The mask that each of a view's columns inherits. One that needs a hidden column is hidden, and one that needs only
 * columns with one mask has that mask. `select` binds a query for some of the view's columns, by position, and DuckDB's
 * optimizer then tells which columns of the inputs those need.
 */
export async function inheritedMasks(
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

export function partlyMasked(fields: readonly Field[], masks: Masks): Set<number> {
  const holdsMask = ({ type }: Field): boolean =>
    childrenOf(type).some((part) => masks.has(part.id) || holdsMask(part));
  return new Set(fields.filter(holdsMask).map(({ id }) => id));
}

export const notUnderPolicy = (cause?: unknown): LakehouseError =>
  new LakehouseError(
    "DENIED",
    "The view cannot be computed from the columns that you may see. Query the tables that you can read.",
    { cause },
  );
