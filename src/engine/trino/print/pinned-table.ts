import { hasMask } from "../../../access/masks.js";
import { sqlType, withSqlNames } from "../../../sql/column-types.js";
import { foldName, quoteName } from "../../../sql/quote.js";
import { childrenOf, type DataType, type Field } from "../../../table/types.js";
import type { Relation } from "../../engine.js";
import { lastFour, unlessUnportable, visibleRows } from "./policy.js";
import type { PrintedQuery, PrintScope } from "./scope.js";
import { cast, hasTrinoType, opaque, refuse } from "./term.js";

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
 * A relation's columns, read at its snapshot and under its policy. Trino names a snapshot's columns as its own schema did,
 * whatever was renamed since, so they are found by field id.
 */
export function pinnedTable(
  relation: Relation,
  catalogs: ReadonlyMap<string, string>,
  scope: PrintScope,
): PrintedQuery {
  const { table, parts, metadata, version, fields, masks, rowCondition } = relation;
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

  const storedAs = (field: Field) => schema.fields.find(({ id }) => id === field.id);
  // Trino skips files by the column that has a name today, even in an older snapshot, so it must not see a condition on this.
  const columnOf = (then: Field): string => {
    const today = metadata.currentSchema.fields.find(({ name }) => name === then.name);
    return today && layoutOf(today) === layoutOf(then) ? quoteName(then.name) : opaque(quoteName(then.name));
  };
  const unchanged = (field: Field): string | undefined => {
    const then = storedAs(field);
    if (!then || !isReadable(field) || layoutOf(then) !== layoutOf(field)) return undefined;
    return snapshot ? columnOf(then) : nullOf(field);
  };
  const stored = (field: Field): string => {
    if (!isReadable(field)) refuse(`the type of ${field.name}`);
    const [same, then] = [unchanged(field), storedAs(field)];
    if (same) return same;
    // Imported files can hold a column before the table has it, and Trino could not name that at this snapshot.
    const mayBeInFiles = snapshot && !then && relation.source.nameMapping?.some(({ fieldId }) => fieldId === field.id);
    if (childrenOf(field.type).length || mayBeInFiles) refuse(`${field.name}, which has changed since the snapshot`);
    return cast(then && snapshot ? columnOf(then) : "NULL", field.type).sql;
  };
  const values = fields.map((shown) => {
    const field = version.schema.fields.find(({ id }) => id === shown.id) ?? refuse(`the column ${shown.name}`);
    const isRead = relation.columns.has(field.id);
    if (!hasMask(field, masks)) return isRead ? stored(field) : (unchanged(field) ?? nullOf(field));
    const mask = masks.get(field.id);
    if (!isRead || (mask === "redact" && !childrenOf(field.type).length)) return nullOf(shown);
    // A hash needs its key, which would show in the cluster's log of queries.
    return unlessUnportable(`the mask on ${shown.name}`, () =>
      mask === "last4" ? lastFour({ sql: stored(field), type: field.type }, scope.zone) : refuse("this mask"),
    );
  });
  const columns = withSqlNames(fields).map(({ name, type }) => ({ name: foldName(name), type }));
  // A table with no snapshot cannot be pinned, and may have rows by now.
  if (!snapshot) return { sql: `SELECT ${values.join(", ")} WHERE FALSE`, columns, sorted: false };
  const from = `FROM ${[catalog, ...path].map(quoteName).join(".")} FOR VERSION AS OF ${BigInt(snapshot.id)}`;
  const sql = rowCondition
    ? visibleRows(values, from, relation, rowCondition, stored, scope)
    : `SELECT ${values.join(", ")} ${from}`;
  return { sql, columns, sorted: false };
}

const nullOf = ({ type }: Field): string => (hasTrinoType(type) ? cast("NULL", type).sql : "NULL");

function isReadable({ type, initialDefault }: Field): boolean {
  return READABLE.has(type.kind) && (initialDefault ?? null) === null && childrenOf(type).every(isReadable);
}

function hasCaseClash(fields: readonly Field[]): boolean {
  const names = new Set(fields.map(({ name }) => name.toLowerCase()));
  return names.size < fields.length || fields.some(({ type }) => hasCaseClash(childrenOf(type)));
}

const layoutOf = ({ id, type }: Field): string => `${id} ${sqlType(type)} (${childrenOf(type).map(layoutOf)})`;
