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
      return { field: { id, name, type, required, ...(doc && { doc }), ...(widenedFrom && { widenedFrom }) }, stored };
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
  const history = { schemas: schemas.reverse(), mayHaveLostNames };
  chained.set(definitions, history);
  return history;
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
