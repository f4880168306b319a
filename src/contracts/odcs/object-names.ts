import type { ColumnPath } from "../contract.js";
import type { Property, SchemaObject } from "./schema.js";

type Named = Pick<SchemaObject, "id" | "name" | "physicalName">;

export const physicalNameOf = ({ physicalName, name }: Named): string | undefined => physicalName ?? name;

/** Within a contract, an object or property goes by its name, its id or its physical name. */
export function entryNamed<Entry extends Named>(entries: readonly Entry[], written: string): Entry | undefined {
  const is = (name: string | undefined) => name?.toLowerCase() === written.toLowerCase();
  return entries.find(({ name }) => is(name)) ?? entries.find(({ id, physicalName }) => is(id) || is(physicalName));
}

/** The column that a path of properties means. One that the contract does not list is taken as written. */
export function columnNamed(object: SchemaObject, path: readonly string[]): ColumnPath {
  let properties: readonly Property[] = object.properties;
  return path.map((written) => {
    const property = entryNamed(properties, written);
    properties = property?.properties ?? [];
    return (property && physicalNameOf(property)) ?? written;
  });
}
