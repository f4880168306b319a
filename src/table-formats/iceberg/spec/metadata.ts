import { gunzipSync } from "node:zlib";
import { LakehouseError } from "../../../errors.js";
import type { SnapshotRef } from "../../../table/table.js";
import {
  integer,
  invalidMetadata,
  isObject,
  JsonObject,
  type JsonParser,
  listOf,
  long,
  objectOf,
  parseJson,
  text,
} from "./json.js";
import { mappedFieldsParser, schemaFrom } from "./schema-json.js";
import type { IcebergMetadata, IcebergSnapshot, PartitionSpec, SpecField } from "./table-metadata.js";

export { parseJson };

const MAX_METADATA_BYTES = 256 * 1024 * 1024;
/** Format v1 may leave out partition field ids, which then count up from here. */
const FIRST_PARTITION_FIELD_ID = 1000;
/** The source of a transform over several columns. It is no column's id, so such a field never prunes. */
const NO_SINGLE_SOURCE = -1;
const NO_SNAPSHOT = "-1";

/** Parses a `metadata.json` file, compressed or not, whatever its name says. */
export function parseMetadataFile(bytes: Uint8Array): IcebergMetadata {
  return tableMetadataFrom(metadataJson(bytes));
}

export function metadataJson(bytes: Uint8Array): unknown {
  const plain = bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzip(bytes) : bytes;
  if (plain.length > MAX_METADATA_BYTES) throw invalidMetadata("it is implausibly large");
  // TextDecoder drops a byte order mark.
  return parseJson(new TextDecoder().decode(plain));
}

function gunzip(bytes: Uint8Array): Uint8Array {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_METADATA_BYTES });
  } catch (cause) {
    throw invalidMetadata("it cannot be decompressed", cause);
  }
}

/** `parsed` must come from `parseJson`: `JSON.parse` rounds snapshot ids. */
export function tableMetadataFrom(parsed: unknown): IcebergMetadata {
  if (!isObject(parsed)) throw invalidMetadata("it is not a JSON object");
  const json = new JsonObject(parsed);
  if (json.has("view-uuid")) {
    throw new LakehouseError("UNSUPPORTED", "Iceberg views can be read only through a REST or SQL catalog.");
  }
  const formatVersion = formatVersionOf(json);
  const properties = json.optional("properties", textMap) ?? {};
  if (properties["encryption.key-id"] || json.optional("encryption-keys", listOf(objectOf(() => true)))?.length) {
    throw encrypted();
  }
  const mapping = properties["schema.name-mapping.default"];
  const nameMapping = mapping ? mappedFieldsParser()(parseJson(mapping)) : undefined;
  if (mapping && !nameMapping) throw invalidMetadata("its name mapping is not valid");

  return {
    formatVersion,
    uuid: json.optional("table-uuid", text),
    location: json.required("location", text),
    lastUpdatedMs: json.required("last-updated-ms", timestamp),
    properties,
    nameMapping,
    // No query result depends on this log, so an invalid one is treated as absent.
    metadataLogMs: listOf(loggedAt)(parsed["metadata-log"]) ?? [],
    ...schemasOf(json),
    ...specsOf(json),
    ...historyOf(json),
  };
}

const encrypted = () => new LakehouseError("UNSUPPORTED", "Encrypted Iceberg tables cannot be read.");

function formatVersionOf(json: JsonObject): 1 | 2 | 3 {
  const version = json.required("format-version", integer);
  if (version === 1 || version === 2 || version === 3) return version;
  if (version < 1) throw invalidMetadata('"format-version" is not valid');
  throw new LakehouseError("UNSUPPORTED", `Iceberg format version ${version} cannot be read; versions 1 to 3 can.`);
}

const timestamp: JsonParser<number> = (json) => {
  const ms = integer(json);
  return ms === undefined || Number.isNaN(new Date(ms).getTime()) ? undefined : ms;
};

const loggedAt: JsonParser<number> = (json) => (isObject(json) ? timestamp(json["timestamp-ms"]) : undefined);

/** The specification wants strings, but some writers leave numbers and booleans as they are. */
const textMap: JsonParser<Readonly<Record<string, string>>> = (json) => {
  if (!isObject(json)) return undefined;
  // The cast follows its own check. Avoiding a copy matters to a table with thousands of snapshot summaries.
  if (Object.values(json).every((value) => typeof value === "string")) return json as Record<string, string>;
  const scalars = Object.entries(json).filter(([, value]) => typeof value !== "object");
  return Object.fromEntries(scalars.map(([key, value]) => [key, String(value)]));
};

function schemasOf(json: JsonObject): Pick<IcebergMetadata, "schemas" | "currentSchema"> {
  const schemas = json.optional("schemas", listOf(objectOf(schemaFrom))) ?? [];
  if (schemas.length === 0 || !json.has("current-schema-id")) {
    const currentSchema = json.required("schema", objectOf(schemaFrom));
    return { schemas: [...schemas.filter(({ id }) => id !== currentSchema.id), currentSchema], currentSchema };
  }
  const currentId = json.required("current-schema-id", integer);
  const currentSchema = schemas.find(({ id }) => id === currentId);
  if (!currentSchema) throw invalidMetadata("its current schema is missing");
  return { schemas, currentSchema };
}

function specsOf(json: JsonObject): Pick<IcebergMetadata, "partitionSpecs" | "defaultSpec"> {
  const spec = (each: JsonObject): PartitionSpec => ({
    id: each.required("spec-id", integer),
    fields: each.required("fields", partitionFields),
  });
  const partitionSpecs = json.optional("partition-specs", listOf(objectOf(spec))) ?? [];
  const defaultId = json.optional("default-spec-id", integer) ?? 0;
  if (partitionSpecs.length === 0) {
    partitionSpecs.push({ id: defaultId, fields: json.optional("partition-spec", partitionFields) ?? [] });
  }
  const defaultSpec = partitionSpecs.find(({ id }) => id === defaultId);
  if (!defaultSpec) throw invalidMetadata("its default partition spec is missing");
  return { partitionSpecs, defaultSpec };
}

const partitionFields: JsonParser<SpecField[]> = (json) =>
  listOf(objectOf((field) => field))(json)?.map((field, position) => {
    const sources = field.optional("source-ids", listOf(integer)) ?? [field.required("source-id", integer)];
    return {
      sourceId: (sources.length === 1 ? sources[0] : undefined) ?? NO_SINGLE_SOURCE,
      fieldId: field.optional("field-id", integer) ?? FIRST_PARTITION_FIELD_ID + position,
      name: field.required("name", text),
      transform: field.required("transform", text).toLowerCase(),
    };
  });

function historyOf(json: JsonObject): Pick<IcebergMetadata, "snapshots" | "currentSnapshot" | "snapshotLog" | "refs"> {
  const listed = json.optional("snapshots", listOf(objectOf(snapshotFrom))) ?? [];
  const snapshots = new Map(listed.map((snapshot) => [snapshot.id, snapshot]));
  const refs = json.optional("refs", objectOf(refsFrom)) ?? new Map<string, SnapshotRef>();

  const main = refs.get("main")?.snapshotId;
  const currentId = json.optional("current-snapshot-id", long) ?? main ?? NO_SNAPSHOT;
  if (main !== undefined && main !== currentId) throw invalidMetadata("its main branch is not its current snapshot");
  const currentSnapshot = snapshots.get(currentId);
  if (currentSnapshot) refs.set("main", { type: "branch", snapshotId: currentId });
  else if (currentId === NO_SNAPSHOT) refs.delete("main");
  else throw invalidMetadata("its current snapshot is missing");

  const logEntry = (entry: JsonObject) => ({
    snapshotId: entry.required("snapshot-id", long),
    timestampMs: entry.required("timestamp-ms", timestamp),
  });
  const snapshotLog = json.optional("snapshot-log", listOf(objectOf(logEntry))) ?? [];
  return { snapshots, currentSnapshot, snapshotLog, refs };
}

function snapshotFrom(json: JsonObject): IcebergSnapshot {
  if (json.has("key-id")) throw encrypted();
  const summary = json.optional("summary", textMap) ?? {};
  const parentId = json.optional("parent-snapshot-id", long);
  const manifestList = json.optional("manifest-list", text);
  return {
    id: json.required("snapshot-id", long),
    parentId: parentId === NO_SNAPSHOT ? undefined : parentId,
    sequenceNumber: json.optional("sequence-number", integer) ?? 0,
    timestampMs: json.required("timestamp-ms", timestamp),
    schemaId: json.optional("schema-id", integer),
    operation: summary.operation,
    summary,
    manifestList,
    manifests: manifestList === undefined ? json.required("manifests", listOf(text)) : undefined,
  };
}

function refsFrom({ members }: JsonObject): Map<string, SnapshotRef> {
  const parseRef = objectOf<SnapshotRef>((ref) => ({
    type: ref.required("type", (type) =>
      (["branch", "tag"] as const).find((known) => known === text(type)?.toLowerCase()),
    ),
    snapshotId: ref.required("snapshot-id", long),
  }));
  return new Map(
    Object.entries(members).map(([name, json]) => {
      const ref = parseRef(json);
      if (!ref) throw invalidMetadata('"refs" is not valid');
      return [name, ref];
    }),
  );
}
