import type { ShownMask } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import type { TableShape } from "../../session/table-view.js";
import { withSqlNames } from "../../sql/column-types.js";
import { didYouMean, nearest } from "../../suggest.js";
import { joinName, splitName } from "../../table/names.js";
import type { DataType, Field } from "../../table/types.js";

/** A column or a struct's member that holds one value on each row. */
export interface LeafColumn {
  readonly name: string;
  readonly path: readonly string[];
  readonly type: DataType;
  readonly mask?: ShownMask;
}

/** All of them when none is named. A struct stands for its members. */
export function leafColumns(table: string, shape: TableShape, names: readonly string[]): LeafColumn[] {
  const all = leaves(shape.fields, [], shape.masks);
  return names.length ? [...new Set(names.flatMap((name) => namedBy(name, all, table)))] : all;
}

function leaves(fields: readonly Field[], above: readonly string[], masks: TableShape["masks"]): LeafColumn[] {
  return withSqlNames(fields).flatMap(({ id, name, type }): LeafColumn[] => {
    const path = [...above, name];
    const mask = masks.get(id);
    if (mask === "hide") return [];
    if (type.kind === "struct" && type.fields.length && !mask) return leaves(type.fields, path, masks);
    return [{ name: joinName(path), path, type, mask }];
  });
}

function namedBy(name: string, all: readonly LeafColumn[], table: string): LeafColumn[] {
  const under = (parts: readonly string[], fold: (text: string) => string) =>
    all.filter(({ path }) => parts.every((part, index) => fold(part) === fold(path[index] ?? "")));
  // A column's own name may hold a dot or a quote, so it is tried as it stands before it is split.
  for (const read of [(text: string) => [text], splitName]) {
    for (const fold of [String, (text: string) => text.toLowerCase()]) {
      const found = under(read(name), fold);
      if (found.length) return found;
    }
  }
  const near = nearest(
    name,
    all.map((leaf) => leaf.name),
  );
  throw new LakehouseError(
    "INVALID_ARGUMENT",
    `${table} has no column "${name.slice(0, 200)}".${didYouMean(near) || " Use describe to see its columns."}`,
  );
}
