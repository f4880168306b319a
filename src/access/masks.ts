import type { Mask, Policy } from "../config/config.js";
import { LakehouseError } from "../errors.js";
import type { TableMetadata } from "../iceberg/table.js";
import { childrenOf, type Field, type IcebergType } from "../iceberg/types.js";
import { caseless } from "./rules.js";

export type Masks = ReadonlyMap<number, Mask>;

const STRENGTH: readonly Mask[] = ["hash", "redact", "hide"];
const ROOT = -1;

/**
 * The mask on each field id that the table ever had. A name covers every id that ever bore it, so a rename never lifts a
 * mask. Dropped fields are hidden, because a policy written today cannot be expected to name them.
 */
export function masksFor(policies: readonly Policy[], table: readonly string[], metadata: TableMetadata): Masks {
  const masks = new Map<number, Mask>();
  if (!policies.length) return masks;
  const members = membersEver(metadata);
  for (const policy of policies) {
    for (const { path, mask } of policy.columns) {
      const ids = [...idsNamed(path, ROOT, members), ...idsNamed([path.join(".")], ROOT, members)];
      if (!ids.length && policy.on.length === table.length) {
        throw new LakehouseError(
          "DENIED",
          "A policy masks a column that this table never had. Tell the lake's operator.",
          {
            cause: new Error(`${policy.source}: no column ${path.join(".")}`),
          },
        );
      }
      for (const id of ids) masks.set(id, stronger(masks.get(id), mask));
    }
  }
  const current = new Set(flatten(metadata.currentSchema.fields).map(({ id }) => id));
  for (const { id } of [...members.values()].flat()) if (!current.has(id)) masks.set(id, "hide");
  return masks;
}

/** Masks for one schema, in which a field with nothing left to show is hidden, and a map's key is never null. */
export function settle(masks: Masks, fields: readonly Field[]): Masks {
  const settled = new Map<number, Mask>();
  const visit = ({ id, type }: Field): Mask | undefined => {
    const below = childrenOf(type).map(visit);
    let mask = masks.get(id);
    const hidden = below.filter((child) => child === "hide").length;
    if (hidden && (type.kind !== "struct" || hidden === below.length)) mask = "hide";
    if (type.kind === "map" && flatten([type.key]).some((part) => (settled.get(part.id) ?? "hash") !== "hash")) {
      mask = stronger(mask, "redact");
    }
    if (mask) settled.set(id, mask);
    return mask;
  };
  if (masks.size) fields.forEach(visit);
  return settled;
}

/** The fields as a caller under these settled masks sees them. */
export function visibleFields(fields: readonly Field[], masks: Masks): readonly Field[] {
  if (!masks.size) return fields;
  const visible = (field: Field): Field => ({
    ...field,
    type: masks.get(field.id) === "hash" ? { kind: "string" } : typeOf(field.type),
  });
  const typeOf = (type: IcebergType): IcebergType => {
    if (type.kind === "struct") return { ...type, fields: visibleFields(type.fields, masks) };
    if (type.kind === "list") return { ...type, element: visible(type.element) };
    return type.kind === "map" ? { ...type, key: visible(type.key), value: visible(type.value) } : type;
  };
  return fields.filter(({ id }) => masks.get(id) !== "hide").map(visible);
}

/** The outermost hashed and redacted fields, by dotted name. */
export function maskedNames(fields: readonly Field[], masks: Masks, prefix = ""): { name: string; mask: Mask }[] {
  return fields.flatMap(({ id, name, type }) => {
    const mask = masks.get(id);
    if (mask) return mask === "hide" ? [] : [{ name: prefix + name, mask }];
    return maskedNames(childrenOf(type), masks, `${prefix}${name}.`);
  });
}

function stronger(a: Mask | undefined, b: Mask): Mask {
  return a && STRENGTH.indexOf(a) > STRENGTH.indexOf(b) ? a : b;
}

function flatten(fields: readonly Field[]): Field[] {
  return fields.flatMap((field) => [field, ...flatten(childrenOf(field.type))]);
}

/** Every member that each field ever had, once for each schema, by the parent's id. */
function membersEver(metadata: TableMetadata): Map<number, Field[]> {
  const members = new Map<number, Field[]>();
  const add = (parent: number, fields: readonly Field[]): void => {
    if (fields.length) members.set(parent, [...(members.get(parent) ?? []), ...fields]);
    for (const field of fields) add(field.id, childrenOf(field.type));
  };
  for (const schema of new Set([...metadata.schemas, metadata.currentSchema])) add(ROOT, schema.fields);
  return members;
}

/** A path may leave out the `element` of a list and the `value` of a map. */
function idsNamed(path: readonly string[], parent: number, members: ReadonlyMap<number, readonly Field[]>): number[] {
  const [name, ...rest] = path;
  if (name === undefined) return [parent];
  const named = (members.get(parent) ?? []).filter((field) => caseless(field.name) === caseless(name));
  const inside = new Set(named.flatMap((field) => (rest.length ? unwrapped(field) : [field.id])));
  return [...inside].flatMap((id) => idsNamed(rest, id, members));
}

function unwrapped({ id, type }: Field): number[] {
  return [id, ...(type.kind === "list" ? unwrapped(type.element) : type.kind === "map" ? unwrapped(type.value) : [])];
}
