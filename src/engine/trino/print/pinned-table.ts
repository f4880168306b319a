import { sqlType, withSqlNames } from "../../../sql/column-types.js";
import { foldName, quoteName } from "../../../sql/quote.js";
import { childrenOf, type DataType, type Field } from "../../../table/types.js";
import type { Relation } from "../../engine.js";
import type { PrintedQuery } from "./scope.js";
import { cast, refuse } from "./term.js";

/** Not maps: the protocol sends one as a JSON object, which loses the order of its entries. */
const READABLE = new Set<DataType["kind"]>([
  "boolean",
  "int",
  "long",
  "float",
  "double",
  "decimal",
  "date",
  "time",
  "timestamp",
  "timestamptz",
  "string",
  "uuid",
  "binary",
  "fixed",
  "struct",
  "list",
]);

/**
 * A relation's columns, read at its snapshot. Trino names a snapshot's columns as its own schema did, whatever was
 * renamed since, so they are found by field id.
 */
export function pinnedTable(relation: Relation, catalogs: ReadonlyMap<string, string>): PrintedQuery {
  const { table, parts, metadata, version, fields } = relation;
  // Routing checks this too. It is repeated because Trino reads with its own rights and applies none of our policies.
  if (relation.masks.size || relation.rowCondition) refuse(`${table}, on which a policy binds you`);
  if (relation.tasksBefore) refuse("the changes since a snapshot");
  const [ours = "", ...path] = parts;
  const catalog = catalogs.get(ours) ?? refuse(`${table}, whose catalog is not in trino.catalogs`);
  // Trino folds names to lower case and reads `$` as a system table's suffix, so it might open another table.
  if (path.length !== 2 || path.some((part) => part !== part.toLowerCase() || /[$@.]/.test(part))) {
    refuse(`${table}, whose name Trino would read differently`);
  }
  if (metadata.format.name !== "iceberg") refuse(`${table}, which is not an Iceberg table`);
  if (metadata.format.version > 2) refuse(`${table}, which is in format version ${metadata.format.version}`);

  const { snapshot } = version;
  const schema = snapshot ? metadata.schemas.find(({ id }) => id === snapshot.schemaId) : version.schema;
  if (!schema) return refuse(`${table}, whose snapshot names no schema`);
  if (hasCaseClash(schema.fields)) refuse(`${table}, which has names that differ only in case`);

  const values = fields.map((field) => {
    const stored = schema.fields.find(({ id }) => id === field.id);
    if (!version.schema.fields.some(({ id }) => id === field.id)) refuse(`the column ${field.name}`);
    if (!isReadable(field)) return relation.columns.has(field.id) ? refuse(`the type of ${field.name}`) : "NULL";
    if (stored && layoutOf(stored) === layoutOf(field)) return snapshot ? quoteName(stored.name) : nullOf(field);
    if (!relation.columns.has(field.id)) return nullOf(field);
    if (childrenOf(field.type).length) refuse(`${field.name}, which has changed since the snapshot`);
    return cast(stored ? quoteName(stored.name) : "NULL", field.type).sql;
  });
  // A table with no snapshot cannot be pinned, and may have rows by now.
  const from = snapshot
    ? `FROM ${[catalog, ...path].map(quoteName).join(".")} FOR VERSION AS OF ${BigInt(snapshot.id)}`
    : "WHERE FALSE";
  const columns = withSqlNames(fields).map(({ name, type }) => ({ name: foldName(name), type }));
  return { sql: `SELECT ${values.join(", ")} ${from}`, columns, sorted: false };
}

function nullOf({ type }: Field): string {
  return childrenOf(type).length || ["time", "uuid", "binary", "fixed"].includes(type.kind)
    ? "NULL"
    : cast("NULL", type).sql;
}

function isReadable({ type, initialDefault }: Field): boolean {
  return READABLE.has(type.kind) && (initialDefault ?? null) === null && childrenOf(type).every(isReadable);
}

function hasCaseClash(fields: readonly Field[]): boolean {
  const names = new Set(fields.map(({ name }) => name.toLowerCase()));
  return names.size < fields.length || fields.some(({ type }) => hasCaseClash(childrenOf(type)));
}

const layoutOf = ({ id, type }: Field): string => `${id} ${sqlType(type)} (${childrenOf(type).map(layoutOf)})`;
