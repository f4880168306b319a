import { MASKS, type Mask, type Policy, type ShownMask } from "../config/config.js";
import { LakehouseError } from "../errors.js";
import { withSqlNames } from "../sql/column-types.js";
import type { TableName } from "../table/names.js";
import type { TableMetadata } from "../table/table.js";
import { childrenOf, type DataType, type Field } from "../table/types.js";
import { ColumnNames, flatten } from "./column-names.js";

export type Masks = ReadonlyMap<number, Mask>;

/** Values whose text ends in punctuation or an encoding, which is of no use, or whose end gives all of it away. */
const WITHOUT_LAST4 = new Set<DataType["kind"]>([
  "boolean",
  "struct",
  "list",
  "map",
  "variant",
  "binary",
  "fixed",
  "geometry",
  "geography",
]);

/** The mask on each field id that the table ever had, or DENIED when one of its policies cannot be applied in full. */
export function masksFor(policies: readonly Policy[], table: readonly string[], metadata: TableMetadata): Masks {
  const { masks, refusal } = readMasks(policies, table, metadata);
  if (refusal) throw refusal;
  return masks;
}

/**
 * For the operator: why these policies cannot be trusted on a table. Masks and `if-present` find a renamed column by its
 * past names, and a Delta table forgets those when its log is cleaned up.
 */
export function lostNamesProblem(policies: readonly Policy[], { mayHaveLostNames }: TableMetadata): string | undefined {
  const byName = policies.find(({ columns, tags, ifPresent }) => columns.length || tags || ifPresent);
  if (!mayHaveLostNames || !byName || policies.some(({ currentNames }) => currentNames)) return undefined;
  return `${byName.source}: the table's log does not show every name that its columns have had`;
}

export const LOST_NAMES_FIX =
  "Check the policies against today's column names, then give a policy on the table current-names: true.";

/**
 * Every past and present field name, split into those that the policies hide and those that they show (each mapped to
 * its current name). A mask that cannot be applied is skipped.
 */
export function fieldNamesByVisibility(policies: readonly Policy[], table: readonly string[], metadata: TableMetadata) {
  const { masks } = readMasks(policies, table, metadata);
  const today = new Map(flatten(metadata.currentSchema.fields).map(({ id, name }) => [id, name]));
  const hidden: string[] = [];
  const shown = new Map<string, string>();
  for (const { fields } of [...metadata.schemas, metadata.currentSchema]) {
    const visible = new Set(flatten(visibleFields(fields, effectiveMasks(masks, fields))).map(({ id }) => id));
    for (const { id, name } of flatten(withSqlNames(fields))) {
      const now = today.get(id);
      if (!visible.has(id)) hidden.push(name);
      else if (now !== undefined) shown.set(name, now);
    }
  }
  return { hidden, shown };
}

/** Dropped fields are hidden, because a policy written today cannot be expected to name them. */
function readMasks(policies: readonly Policy[], table: readonly string[], metadata: TableMetadata) {
  const masks = new Map<number, Mask>();
  let refusal: LakehouseError | undefined;
  if (!policies.length) return { masks, refusal };
  const refuse = ({ source }: Policy, reason: string, detail: string): void => {
    refusal ??= new LakehouseError("DENIED", `${reason} Tell the lake's operator.`, {
      cause: new Error(`${source}: ${detail}`),
    });
  };
  const names = new ColumnNames(table, metadata);
  for (const policy of policies) {
    if (policy.broken) refuse(policy, "It is closed, because a policy on it has a mistake.", "the policy is broken");
    for (const column of policy.columns) {
      const { ids, problem } = names.match(column);
      if (problem) refuse(policy, "A policy has a mask that cannot be applied to this table.", problem);
      else if (!ids.length && policy.on.length === table.length && !policy.ifPresent && !column.tagged) {
        refuse(policy, "A policy masks a column that this table never had.", `no column ${column.path.join(".")}`);
      }
      for (const id of ids) masks.set(id, stronger(masks.get(id), column.mask));
    }
    for (const { tag, mask } of policy.tags ?? []) {
      for (const id of names.commented(tag)) masks.set(id, stronger(masks.get(id), mask));
    }
  }
  for (const id of names.dropped) masks.set(id, "hide");
  return { masks, refusal };
}

/**
 * The masks as they apply to one schema. A nested field with nothing left to show is hidden as a whole, and a map whose
 * key is redacted or cut short is redacted as a whole, since keys must be distinct and not NULL.
 */
export function effectiveMasks(masks: Masks, fields: readonly Field[]): Masks {
  const effective = new Map<number, Mask>();
  const visit = ({ id, type }: Field): Mask | undefined => {
    const below = childrenOf(type).map(visit);
    let mask = masks.get(id);
    if (mask === "last4" && WITHOUT_LAST4.has(type.kind)) mask = "redact";
    const hidden = below.filter((child) => child === "hide").length;
    if (hidden && (type.kind !== "struct" || hidden === below.length)) mask = "hide";
    if (type.kind === "map" && flatten([type.key]).some((part) => (effective.get(part.id) ?? "hash") !== "hash")) {
      mask = stronger(mask, "redact");
    }
    if (mask) effective.set(id, mask);
    return mask;
  };
  if (masks.size) fields.forEach(visit);
  return effective;
}

/** The fields as a caller sees them. `masks` must come from `effectiveMasks`. */
export function visibleFields(fields: readonly Field[], masks: Masks): readonly Field[] {
  if (!masks.size) return fields;
  const visible = (field: Field): Field => ({
    ...field,
    type: ["hash", "last4"].includes(masks.get(field.id) ?? "") ? { kind: "string" } : typeOf(field.type),
  });
  const typeOf = (type: DataType): DataType => {
    if (type.kind === "struct") return { ...type, fields: visibleFields(type.fields, masks) };
    if (type.kind === "list") return { ...type, element: visible(type.element) };
    return type.kind === "map" ? { ...type, key: visible(type.key), value: visible(type.value) } : type;
  };
  return fields.filter(({ id }) => masks.get(id) !== "hide").map(visible);
}

/** On the field itself, or on any part of it. */
export const hasMask = (field: Field, masks: Masks): boolean => flatten([field]).some(({ id }) => masks.has(id));

/** The outermost masked fields, by dotted name. */
export function outermostMasks(fields: readonly Field[], masks: Masks, prefix = ""): { name: string; mask: Mask }[] {
  return fields.flatMap(({ id, name, type }) => {
    const mask = masks.get(id);
    return mask ? [{ name: prefix + name, mask }] : outermostMasks(childrenOf(type), masks, `${prefix}${name}.`);
  });
}

/** Those that the caller knows of. */
export function maskedNames(fields: readonly Field[], masks: Masks): { name: string; mask: ShownMask }[] {
  return outermostMasks(fields, masks).flatMap(({ name, mask }) => (mask === "hide" ? [] : [{ name, mask }]));
}

export function stronger(a: Mask | undefined, b: Mask): Mask {
  return a && MASKS.indexOf(a) > MASKS.indexOf(b) ? a : b;
}

/** For a metric, which would be wrong over a mask that makes different values equal. */
export function requireDistinctValues(table: TableName, needed: readonly Field[], masks: Masks): void {
  const field = needed.find(({ id }) => ["redact", "last4"].includes(masks.get(id) ?? ""));
  if (!field) return;
  const how = masks.get(field.id) === "redact" ? "redacted" : "masked";
  throw new LakehouseError("DENIED", `This needs ${table.name}.${field.name}, which is ${how} for you.`);
}
