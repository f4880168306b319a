import type { Snapshot, TableMetadata } from "./table.js";
import { childrenOf, type DataType, type Field, pathTo, type Schema } from "./types.js";

type Schemas = Pick<TableMetadata, "schemas" | "currentSchema">;

/** The schema at that commit. Early writers did not record it, and then the current one serves. */
export function schemaOf(metadata: Schemas, snapshot: Snapshot): Schema {
  return metadata.schemas.find(({ id }) => id === snapshot.schemaId) ?? metadata.currentSchema;
}

/** The path to a field in the newest schema that has it, so that a dropped column is found too. */
export function fieldById(metadata: Schemas, id: number): readonly Field[] | undefined {
  const current = pathTo(metadata.currentSchema.fields, id);
  if (current) return current;
  for (const schema of metadata.schemas.toSorted((a, b) => b.id - a.id)) {
    const path = pathTo(schema.fields, id);
    if (path) return path;
  }
  return undefined;
}

/** What differs, a phrase each, such as `renamed amount to total`. Fields are matched by id at every depth. */
export function schemaChanges(before: Schema, after: Schema): string[] {
  return [...fieldChanges(before.fields, after.fields, "")];
}

function* fieldChanges(before: readonly Field[], after: readonly Field[], parent: string): Generator<string> {
  const old = new Map(before.map((field) => [field.id, field]));
  const kept = new Set(after.map((field) => field.id));
  for (const field of before) if (!kept.has(field.id)) yield `dropped ${parent}${field.name}`;

  for (const field of after) {
    const name = parent + field.name;
    const was = old.get(field.id);
    if (!was) {
      yield `added ${name}`;
      continue;
    }
    if (was.name !== field.name) yield `renamed ${parent}${was.name} to ${name}`;
    const [from, to] = [typeName(was.type), typeName(field.type)];
    if (from !== to)
      yield `${field.type.kind !== "fixed" && canReadAs(was.type, field) ? "widened" : "changed"} ${name} from ${from} to ${to}`;
    if (was.required !== field.required) yield `made ${name} ${field.required ? "required" : "optional"}`;
    yield* fieldChanges(childrenOf(was.type), childrenOf(field.type), `${name}.`);
  }

  const oldOrder = before.filter((field) => kept.has(field.id));
  if (after.filter((field) => old.has(field.id)).some((field, i) => field.id !== oldOrder[i]?.id)) {
    yield parent ? `reordered the fields of ${parent.slice(0, -1)}` : "reordered the columns";
  }
}

function typeName(type: DataType): string {
  if (type.kind === "decimal") return `decimal(${type.precision}, ${type.scale})`;
  return type.kind === "fixed" ? `fixed[${type.length}]` : type.kind;
}

/** Whether values written as `from` can be read as `to`, by the specification's promotions. Members are judged apart. */
function canPromote(from: DataType, to: DataType): boolean {
  if (from.kind === "decimal")
    return to.kind === "decimal" && to.scale === from.scale && to.precision >= from.precision;
  if (from.kind === to.kind || from.kind === "unknown") return true;
  return ["int>long", "float>double", "date>timestamp", "date>timestamp_ns"].includes(`${from.kind}>${to.kind}`);
}

/** Whether values written as `from` can be read as this field. */
export function canReadAs(from: DataType, { type, widenedFrom = [] }: Field): boolean {
  return [type, ...widenedFrom].some((to) => canPromote(from, to));
}

/** Whether data written under one schema can be read under another. A replaced table keeps ids but not types. */
export function readableAs(written: readonly Field[], read: readonly Field[]): boolean {
  return read.every((field) => {
    const before = pathTo(written, field.id)?.at(-1);
    return (!before || canReadAs(before.type, field)) && readableAs(written, childrenOf(field.type));
  });
}
