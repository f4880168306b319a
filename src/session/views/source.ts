import { effectiveMasks, type Masks, visibleFields } from "../../access/masks.js";
import { LakehouseError } from "../../errors.js";
import { withSqlNames } from "../../sql/column-types.js";
import { quoteName, quoteText } from "../../sql/quote.js";
import type { Point, SourceVersion } from "../../table/table.js";
import { childrenOf, type Field } from "../../table/types.js";
import type { SessionContext } from "../context.js";
import { tableAtPoint } from "../contract-gate.js";
import type { Path } from "../directory.js";
import type { GovernedTable } from "../governed-table.js";
import { entryFor, versionAt, versionWhen, type When } from "../versions.js";

/** Where in history a view's tables are read. `at` is from an AT clause, and wins. */
export interface ViewWhen extends When {
  readonly at?: Point;
}

/** A table or view that a view reads, as the caller may see it. */
export interface Input {
  /** Hidden columns keep their places, which `*` counts on. Others have the types that the caller sees. */
  readonly fields: readonly Field[];
  readonly masks: Masks;
  /** The ids of the columns that have a mask on a member. */
  readonly partlyMasked: ReadonlySet<number>;
  /** The ids of the columns whose values a mask may have changed, here or beneath a view. */
  readonly altered: ReadonlySet<number>;
}

/** A table or view that a view names. */
export interface Source extends Input {
  readonly table: GovernedTable;
  /** What follows FROM, if the table's name will not do. */
  readonly from?: string;
  readonly versions: readonly SourceVersion[];
  /** Given for a view. See `OpenedView`. */
  requireDistinctValues?(columnIds: ReadonlySet<number>): void;
}

export async function tableSource(table: GovernedTable, when: ViewWhen, context: SessionContext): Promise<Source> {
  let asked = await (when.at ? versionAt(table, when.at, context) : versionWhen(table, when, context));
  const pin = when.at && asked.snapshot?.id;
  if (when.at && !pin && table.metadata.currentSnapshot) {
    throw new LakehouseError("NOT_FOUND", `${table.name} had no snapshot then.`);
  }
  if (pin) asked = await versionAt(table, { kind: "version", text: pin }, context);
  const version = await context.gate.versionFor(tableAtPoint(table, asked));
  const { name, parts, metadata } = table;
  const { snapshot } = version;
  const from = pin && `${sqlPath(parts)} AT (VERSION => ${quoteText(pin)})`;
  return {
    ...(version.schema.id === metadata.currentSchema.id
      ? { ...inputOf(table, version.schema.fields), from }
      : underTodaysNames(table, version.schema.fields, from ?? sqlPath(parts))),
    table,
    versions: [
      {
        name,
        entry: entryFor(table, version),
        fingerprint: metadata.fingerprint(snapshot),
        committedMs: snapshot?.timestampMs,
      },
    ],
  };
}

/**
 * Today's definition has today's names, so an earlier version's columns are matched by field id. Hidden columns are taken
 * as they are today, or whether the view fits would tell what they once were.
 */
function underTodaysNames(table: GovernedTable, stored: readonly Field[], from: string): Input & { from: string } {
  const [then, now] = [inputOf(table, stored), inputOf(table, table.metadata.currentSchema.fields)];
  const list: string[] = [];
  const fields = now.fields.flatMap((field) => {
    if (now.masks.get(field.id) === "hide") return field;
    const old = then.fields.find(({ id }) => id === field.id && then.masks.get(id) !== "hide");
    if (old) list.push(`${quoteName(old.name)} AS ${quoteName(field.name)}`);
    return old ? { ...old, name: field.name } : [];
  });
  const partly = new Set([...then.partlyMasked, ...now.partlyMasked]);
  return {
    ...now,
    fields,
    partlyMasked: partly,
    altered: new Set([...now.altered, ...partly]),
    from: `(SELECT ${list.join(", ") || "NULL"} FROM ${from})`,
  };
}

export function inputOf(table: GovernedTable, stored: readonly Field[]): Input {
  const masks = effectiveMasks(table.masks, stored);
  const visible = new Map(withSqlNames(visibleFields(stored, masks)).map((field) => [field.id, field]));
  const fields = stored.map((field) => visible.get(field.id) ?? field);
  const partly = partlyMasked(stored, masks);
  return { fields, masks, partlyMasked: partly, altered: new Set([...masks.keys(), ...partly]) };
}

function partlyMasked(fields: readonly Field[], masks: Masks): Set<number> {
  const holdsMask = ({ type }: Field): boolean =>
    childrenOf(type).some((part) => masks.has(part.id) || holdsMask(part));
  return new Set(fields.filter(holdsMask).map(({ id }) => id));
}

export const sqlPath = (parts: Path): string => parts.map(quoteName).join(".");
