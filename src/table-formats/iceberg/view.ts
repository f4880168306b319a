import { LakehouseError } from "../../errors.js";
import type { Table } from "../../table/table.js";
import { integer, invalidMetadata, isObject, JsonObject, listOf, objectOf, text } from "./spec/json.js";
import { schemaFrom } from "./spec/schema-json.js";

const objects = listOf(objectOf((json) => json));
const object = objectOf((json) => json);

/**
 * The current version of a view, as a table that has no files and no history. Earlier schemas are left out, since writers
 * number a view's fields anew in each version.
 */
export function icebergView(parsed: unknown): Table {
  if (!isObject(parsed)) throw invalidMetadata("it is not a JSON object");
  const json = new JsonObject(parsed);
  const uuid = json.required("view-uuid", text);
  const formatVersion = json.required("format-version", integer);
  if (formatVersion !== 1) {
    throw new LakehouseError("UNSUPPORTED", `Views of format version ${formatVersion} cannot be read; version 1 can.`);
  }
  const current = (list: string, key: string, id: number): JsonObject => {
    const found = json.required(list, objects).find((each) => each.optional(key, integer) === id);
    if (!found) throw invalidMetadata(`"${list}" lacks the current one`);
    return found;
  };
  const version = current("versions", "version-id", json.required("current-version-id", integer));
  const schema = schemaFrom(current("schemas", "schema-id", version.required("schema-id", integer)));
  const property = (key: string) => json.optional("properties", object)?.optional(key, text) || undefined;
  // Spark joins them with commas, which a name such as `coalesce(a, b)` also holds.
  const queryColumns = property("spark.query-column-names")?.split(/,(?! )/);
  const view = {
    representations: version
      .required("representations", objects)
      .filter((each) => each.required("type", text).toLowerCase() === "sql")
      .map((each) => ({ dialect: each.required("dialect", text), sql: each.required("sql", text) })),
    defaultCatalog: version.optional("default-catalog", text),
    defaultNamespace: version.optional("default-namespace", listOf(text)) ?? [],
    engineVersion: version.optional("summary", object)?.optional("engine-version", text),
    queryColumns: queryColumns?.length === schema.fields.length ? queryColumns : undefined,
  };
  return {
    format: { name: "view", version: formatVersion },
    view,
    identities: [`uuid:${uuid.toLowerCase()}`],
    comment: property("comment"),
    lastUpdatedMs: version.required("timestamp-ms", integer),
    schemas: [schema],
    currentSchema: schema,
    refs: new Map(),
    partitioning: [],
    metadataColumns: [],
    readable: true,
    resolve: async (point) => ({ schema, named: point !== undefined }),
    async *history() {},
    fingerprint: () => JSON.stringify([uuid, view]),
    statistics: async () => ({}),
    addedNullCounts: async () => new Map(),
    planScan: () => Promise.reject(new LakehouseError("UNSUPPORTED", "It is a view, which has no files of its own.")),
  };
}
