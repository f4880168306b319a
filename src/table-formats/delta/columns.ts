import { LakehouseError } from "../../errors.js";
import { damaged } from "../../file-formats/damage.js";
import type { PrimitiveType } from "../../table/types.js";
import { countOf, isObject, type Json, parseJson } from "./log/actions.js";
import { shown } from "./protocol.js";

/** A column or a part of one, as one version's schema has it. A list has one child, and a map two. */
export interface Column {
  readonly name: string;
  /** Its name in data files, statistics and partition values. */
  readonly physicalName: string;
  /** Its field id in data files, where those are what counts. */
  readonly storedId?: number;
  readonly type: PrimitiveType | { readonly kind: "struct" } | { readonly kind: "list" } | { readonly kind: "map" };
  readonly children: readonly Column[];
  readonly required: boolean;
  readonly doc?: string;
  readonly widenedFrom?: readonly PrimitiveType[];
}

const MAX_DEPTH = 100;
const PRIMITIVES = new Map<string, Exclude<PrimitiveType["kind"], "decimal" | "fixed">>([
  ["boolean", "boolean"],
  ["byte", "int"],
  ["short", "int"],
  ["integer", "int"],
  ["long", "long"],
  ["float", "float"],
  ["double", "double"],
  ["date", "date"],
  ["timestamp", "timestamptz"],
  ["timestamp_ntz", "timestamp"],
  ["string", "string"],
  ["binary", "binary"],
  ["variant", "variant"],
  ["void", "unknown"],
]);

const INTEGER_DIGITS = new Map(Object.entries({ byte: 3, short: 5, integer: 10, long: 19 }));

const invalid = (why: string) => damaged("The table's schema", why);

/** The columns of a `schemaString`, which is in Spark's JSON form. */
export function parseColumns(schemaString: string, mode: "none" | "name" | "id"): readonly Column[] {
  function member(field: unknown, depth: number): Column {
    if (!isObject(field) || typeof field.name !== "string") throw invalid("a column has no name");
    const metadata = isObject(field.metadata) ? field.metadata : {};
    const physicalName = mode === "none" ? field.name : metadata["delta.columnMapping.physicalName"];
    const storedId = mode === "id" ? countOf(metadata["delta.columnMapping.id"]) : undefined;
    if (typeof physicalName !== "string" || (mode === "id" && storedId === undefined)) {
      throw invalid("a column has no mapping");
    }
    const changes = [metadata["delta.typeChanges"]].flat().filter(isObject);
    const doc = (typeof metadata.comment === "string" && metadata.comment) || undefined;
    return { ...part(field.name, field.type, field.nullable, changes, [], depth), physicalName, storedId, doc };
  }

  /** `path` leads from the struct field whose metadata lists `changes` to this element, key or value. */
  function part(
    name: string,
    type: unknown,
    nullable: unknown,
    changes: Json[],
    path: string[],
    depth: number,
  ): Column {
    if (depth > MAX_DEPTH) throw invalid("it is nested too deeply");
    const column = { name, physicalName: name, required: nullable === false };
    if (typeof type === "string") {
      const own = changes.filter(({ fieldPath }) => (fieldPath ?? "") === path.join("."));
      return { ...column, type: primitive(type), children: [], widenedFrom: own.length ? own.map(widened) : undefined };
    }
    const child = (role: string, of: unknown, mayBeNull: unknown) =>
      part(role, of, mayBeNull, changes, [...path, role], depth + 1);
    if (!isObject(type)) throw invalid("a column has no type");
    if (type.type === "struct") return { ...column, type: { kind: "struct" }, children: members(type, depth + 1) };
    if (type.type === "udt") return part(name, type.sqlType, nullable, changes, path, depth + 1);
    if (type.type === "array") {
      return { ...column, type: { kind: "list" }, children: [child("element", type.elementType, type.containsNull)] };
    }
    if (type.type !== "map") throw unknownType(String(type.type));
    const children = [child("key", type.keyType, false), child("value", type.valueType, type.valueContainsNull)];
    return { ...column, type: { kind: "map" }, children };
  }

  function members(struct: unknown, depth: number): Column[] {
    if (!isObject(struct) || !Array.isArray(struct.fields)) throw invalid("it is not a list of columns");
    const columns = struct.fields.map((field) => member(field, depth));
    for (const key of ["name", "physicalName"] as const) {
      if (new Set(columns.map((column) => column[key])).size < columns.length) throw invalid("a name occurs twice");
    }
    return columns;
  }

  return members(parseJson(schemaString), 0);
}

function primitive(name: string): PrimitiveType {
  const kind = PRIMITIVES.get(/^(var)?char\(\d+\)$/.test(name) ? "string" : name);
  if (kind) return { kind };
  const [isDecimal, precision = 10, scale = 0] = /^decimal(?:\(\s*(\d+)\s*,\s*(\d+)\s*\))?$/.exec(name) ?? [];
  const type = { kind: "decimal", precision: Number(precision), scale: Number(scale) } as const;
  if (isDecimal && type.precision >= Math.max(1, type.scale) && type.precision <= 38) return type;
  throw unknownType(name);
}

const unknownType = (name: string) =>
  new LakehouseError("UNSUPPORTED", `A column has the type ${shown(name)}, which cannot be read.`);

/** The type before a change, which must be one of the protocol's widenings: each of those keeps every value. */
function widened({ fromType, toType }: Json): PrimitiveType {
  const [from, to] = [primitive(String(fromType)), primitive(String(toType))];
  const digits = from.kind === "decimal" ? from : { precision: INTEGER_DIGITS.get(String(fromType)), scale: 0 };
  const isSound =
    to.kind === "decimal"
      ? to.scale >= digits.scale && to.precision - to.scale >= (digits.precision ?? Infinity) - digits.scale
      : /^(int>(int|long|double)|float>double|date>timestamp)$/.test(`${from.kind}>${to.kind}`);
  if (isSound) return from;
  const change = `${shown(String(fromType))} to ${shown(String(toType))}`;
  throw new LakehouseError("UNSUPPORTED", `A column's type was changed from ${change}, which is not supported.`);
}
