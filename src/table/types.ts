export type PrimitiveType =
  | {
      readonly kind:
        | "unknown"
        | "boolean"
        | "int"
        | "long"
        | "float"
        | "double"
        | "date"
        | "time"
        | "timestamp"
        | "timestamptz"
        | "timestamp_ns"
        | "timestamptz_ns"
        | "string"
        | "uuid"
        | "binary"
        | "variant"
        | "geometry"
        | "geography";
    }
  | { readonly kind: "decimal"; readonly precision: number; readonly scale: number }
  | { readonly kind: "fixed"; readonly length: number };

export type DataType =
  | PrimitiveType
  | { readonly kind: "struct"; readonly fields: readonly Field[] }
  | { readonly kind: "list"; readonly element: Field }
  | { readonly kind: "map"; readonly key: Field; readonly value: Field };

/**
 * A primitive value, read by its type. Every exact number is a bigint: int, long, date (days), time and timestamps
 * (microseconds, or nanoseconds for the `_ns` types) and decimal (unscaled). Only float and double are numbers.
 * Uuid, fixed and binary are bytes.
 */
export type Value = boolean | bigint | number | string | Uint8Array;

/** A value of any type. A struct's values follow the order of its fields. */
export type Datum =
  | Value
  | null
  | { readonly kind: "struct" | "list"; readonly values: readonly Datum[] }
  | { readonly kind: "map"; readonly entries: readonly (readonly [Datum, Datum])[] };

/** A column, a struct's member, or a list's `element` or a map's `key` or `value` under those names. */
export interface Field {
  readonly id: number;
  readonly name: string;
  readonly type: DataType;
  readonly required: boolean;
  readonly doc?: string;
  readonly initialDefault?: Datum;
  /** Types that older files may hold it in, where the format allows more than `canPromote` does. */
  readonly widenedFrom?: readonly PrimitiveType[];
}

export interface Schema {
  readonly id: number;
  /** For a format that numbers no schemas: a snapshot that has this one. Callers are shown this, and never `id`. */
  readonly seenAt?: number;
  readonly fields: readonly Field[];
  readonly identifierFieldIds: readonly number[];
}

export function childrenOf(type: DataType): readonly Field[] {
  switch (type.kind) {
    case "struct":
      return type.fields;
    case "list":
      return [type.element];
    case "map":
      return [type.key, type.value];
    default:
      return [];
  }
}

/** The fields that lead from a top-level column down to the field with this id. */
export function pathTo(fields: readonly Field[], id: number): readonly Field[] | undefined {
  for (const field of fields) {
    if (field.id === id) return [field];
    const below = pathTo(childrenOf(field.type), id);
    if (below) return [field, ...below];
  }
  return undefined;
}

/** Row lineage in format v3, under the specification's reserved ids. */
export const ROW_ID: Field = { id: 2147483540, name: "_row_id", type: { kind: "long" }, required: false };
export const LAST_UPDATED: Field = {
  id: 2147483539,
  name: "_last_updated_sequence_number",
  type: { kind: "long" },
  required: false,
};

/** Whether a changed row is an `insert` or a `delete`, under the id that the specification reserves for it. */
export const CHANGE: Field = { id: 2147483543, name: "_change", type: { kind: "string" }, required: true };
