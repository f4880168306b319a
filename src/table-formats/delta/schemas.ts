import { crc32 } from "node:zlib";
import { LakehouseError } from "../../errors.js";
import type { StoredField } from "../../table/scan-task.js";
import { childrenOf, type DataType, type Field, type Schema } from "../../table/types.js";
import { type Column, parseColumns } from "./columns.js";
import type { Definition } from "./log/delta-log.js";
import { allowsMapping, mappingMode } from "./protocol.js";

/** A schema, and where the files of its versions keep each of its fields. */
export interface DeltaSchema extends Schema {
  readonly stored: readonly StoredField[];
}

interface Parsed {
  readonly isMapped: boolean;
  readonly columns: readonly Column[];
  /** Equal for two definitions exactly when they have the same columns. */
  readonly signature: string;
}

export interface SchemaHistory {
  /** For each definition, its schema, or why it has none. That refuses only the versions that it holds for. */
  readonly schemas: readonly (DeltaSchema | LakehouseError)[];
  /** A field may have had a name that no schema gives its id. */
  readonly mayHaveLostNames: boolean;
}

const parsed = new WeakMap<Definition, Parsed>();
const chained = new WeakMap<readonly Definition[], SchemaHistory>();

function parse(definition: Definition): Parsed | LakehouseError {
  let found = parsed.get(definition);
  if (!found) {
    try {
      const [mode, { schemaString }] = [mappingMode(definition), definition.metadata];
      const columns = schemaString ? parseColumns(schemaString, mode) : [];
      found = { isMapped: mode !== "none", columns, signature: JSON.stringify([mode, columns]) };
    } catch (error) {
      if (error instanceof LakehouseError) return error;
      throw error;
    }
    parsed.set(definition, found);
  }
  return found;
}

/**
 * The schema of each definition, with ids that follow a field through all of them. Delta's own ids cannot serve: a table
 * without column mapping has none, and REPLACE deals them out again. So a field is a later one if both have the same
 * physical name, which holds through a rename and a RESTORE. Failing that, it is the next schema's field of the same
 * name, which holds through REPLACE and a change of mode. Failing that too, a RESTORE may have turned mapping off and given
 * it back its physical name. Ids are given newest first, so reading more history moves none.
 */
export function schemasOf(definitions: readonly Definition[]): SchemaHistory {
  const known = chained.get(definitions);
  if (known) return known;
  const byPhysicalName = new Map<string, number>();
  /** The fields of the next schema, if that has no mapping. */
  let unmapped = new Map<string, number>();
  const byId = new Map<number, string>();
  /** The same column under two ids. A RESTORE ties a column to two later ones, and it can take the id of only one. */
  const twins: [Field, Field][] = [];
  const bySignature = new Map<string, readonly Field[]>();
  let lastId = 0;

  function identify(columns: readonly Column[], next: readonly Field[], parent: number, own: Map<string, number>) {
    const keyOf = ({ physicalName }: Column) => `${parent} ${physicalName}`;
    const namesakes = new Map(next.map((field) => [field.name.toLowerCase(), field.id]));
    const rules = [
      (column: Column) => byPhysicalName.get(keyOf(column)),
      (column: Column) => namesakes.get(column.name.toLowerCase()),
      (column: Column) => unmapped.get(keyOf(column)),
    ];
    const ids = new Map<Column, number>();
    const taken = new Set<number>();
    for (const rule of rules) {
      for (const column of columns) {
        const id = ids.has(column) ? undefined : rule(column);
        if (id === undefined || taken.has(id)) continue;
        ids.set(column, id);
        taken.add(id);
      }
    }
    const below = new Map(next.map(({ id, type }) => [id, childrenOf(type)]));
    return columns.map((column): { field: Field; stored: StoredField } => {
      const id = ids.get(column) ?? ++lastId;
      own.set(keyOf(column), id);
      const children = identify(column.children, below.get(id) ?? [], id, own);
      const { name, required, doc, widenedFrom, physicalName, storedId } = column;
      const stored = {
        id,
        name: physicalName,
        storedId,
        isStruct: column.type.kind === "struct",
        fields: children.map((child) => child.stored),
      };
      const type = typeOf(
        column,
        children.map((child) => child.field),
      );
      const field = { id, name, type, required, ...(doc && { doc }), ...(widenedFrom && { widenedFrom }) };
      if (!below.has(id))
        twins.push(
          ...namesakesIn(
            [field],
            next.filter((each) => !taken.has(each.id)),
          ),
        );
      return { field, stored };
    });
  }

  const schemas: (DeltaSchema | LakehouseError)[] = [];
  let mayHaveLostNames = false;
  let next: DeltaSchema | undefined;
  let nextSignature: string | undefined;
  for (const definition of definitions.toReversed()) {
    const result = parse(definition);
    if (result instanceof LakehouseError) {
      schemas.push(result);
      mayHaveLostNames ||= allowsMapping(definition);
      continue;
    }
    const { isMapped, columns, signature } = result;
    if (next && signature === nextSignature) {
      schemas.push(next);
      continue;
    }
    nextSignature = signature;
    const own = new Map<string, number>();
    const found = identify(columns, next?.fields ?? [], 0, own);
    unmapped = isMapped ? new Map() : own;
    if (isMapped) for (const [key, id] of own) byPhysicalName.set(key, id);
    // Turning mapping on takes each name as the physical one, so only the random ones mean the same before and after.
    else for (const key of byPhysicalName.keys()) if (!key.includes(" col-")) byPhysicalName.delete(key);
    const fields = found.map(({ field }) => field);
    twins.push(...namesakesIn(fields, bySignature.get(signature) ?? []));
    bySignature.set(signature, fields);
    // The log numbers no schemas. This id stays the same from commit to commit, and so do the keys that it is in.
    const content = signature + JSON.stringify(fields);
    let id = crc32(signature);
    while ((byId.get(id) ?? content) !== content) id++;
    byId.set(id, content);
    next = {
      id,
      seenAt: definition.version,
      fields,
      identifierFieldIds: [],
      stored: found.map(({ stored }) => stored),
    };
    schemas.push(next);
  }
  mayHaveLostNames ||= twinHasOtherName(
    twins,
    schemas.flatMap((each) => (each instanceof LakehouseError ? [] : each)),
  );
  const history = { schemas: schemas.reverse(), mayHaveLostNames };
  chained.set(definitions, history);
  return history;
}

/** The pairs of fields that have the same path and different ids, at every depth. */
function namesakesIn(some: readonly Field[], others: readonly Field[]): [Field, Field][] {
  const byName = new Map(others.map((field) => [field.name.toLowerCase(), field]));
  return some.flatMap((field): [Field, Field][] => {
    const other = byName.get(field.name.toLowerCase());
    if (!other) return [];
    const below = namesakesIn(childrenOf(field.type), childrenOf(other.type));
    return field.id === other.id ? below : [[field, other], ...below];
  });
}

/** Whether a field of the first, newest schema had a name only as a twin. Dropped fields are hidden under any mask. */
function twinHasOtherName(twins: readonly [Field, Field][], schemas: readonly Schema[]): boolean {
  if (!twins.length) return false;
  const all = (fields: readonly Field[]): Field[] => fields.flatMap((field) => [field, ...all(childrenOf(field.type))]);
  const names = new Map<number, Set<string>>();
  for (const { id, name } of [...new Set(schemas)].flatMap(({ fields }) => all(fields)))
    names.set(id, (names.get(id) ?? new Set<string>()).add(name.toLowerCase()));
  const twinsOf = new Map<number, Set<number>>();
  const tie = (id: number, twin: number) => twinsOf.set(id, (twinsOf.get(id) ?? new Set<number>()).add(twin));
  for (const [a, b] of twins) {
    tie(a.id, b.id);
    tie(b.id, a.id);
  }
  return all(schemas[0]?.fields ?? []).some(({ id }) => {
    const same = new Set([id]);
    for (const each of same) for (const twin of twinsOf.get(each) ?? []) same.add(twin);
    return [...same].flatMap((each) => [...(names.get(each) ?? [])]).some((name) => !names.get(id)?.has(name));
  });
}

function typeOf({ type }: Column, children: readonly Field[]): DataType {
  // A list has one child and a map two, by construction.
  const [first, second] = children as readonly [Field, Field];
  switch (type.kind) {
    case "struct":
      return { kind: "struct", fields: children };
    case "list":
      return { kind: "list", element: first };
    case "map":
      return { kind: "map", key: first, value: second };
    default:
      return type;
  }
}
