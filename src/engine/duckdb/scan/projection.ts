import { LakehouseError } from "../../../errors.js";
import type { ParquetNode } from "../../../formats/parquet-footer.js";
import type { MappedField } from "../../../iceberg/table.js";
import { childrenOf, type Field, type PrimitiveType } from "../../../iceberg/types.js";
import { sqlType, withSqlNames } from "../../../sql/column-types.js";
import { foldName, quoteName, quoteText } from "../../../sql/quote.js";

/** What a group of files says about fields, apart from their columns. */
export interface FileContext {
  readonly mapping: readonly MappedField[] | undefined;
  /** SQL for the field's identity partition value, if these files have one. */
  partitionValue(field: Field): string | undefined;
  /** SQL for a field that the files do not hold. */
  absentValue(field: Field): string;
}

/** Columns or struct members of a file, with the SQL that reads each. */
interface Level {
  readonly nodes: readonly ParquetNode[];
  readonly mapping: readonly MappedField[] | undefined;
  value(index: number): string;
}

/** SQL that reads a top-level field from the files of `parquetSource`, matching by field id at every depth. */
export function projectColumn(field: Field, columns: readonly ParquetNode[], context: FileContext): string {
  if (!context.mapping && columns.length && columns.every((column) => column.fieldId === undefined)) {
    throw new LakehouseError(
      "UNSUPPORTED",
      "A Parquet file has no field ids and the table has no name mapping (schema.name-mapping.default), so its columns cannot be told apart safely.",
    );
  }
  return projectMember(
    field,
    { nodes: columns, mapping: context.mapping, value: (index) => `p.c${index}` },
    context,
    0,
  );
}

function projectMember(field: Field, level: Level, context: FileContext, depth: number): string {
  const mapped = level.mapping?.find((entry) => entry.fieldId === field.id);
  let index = level.nodes.findIndex((node) => node.fieldId === field.id);
  if (index < 0) {
    const partitionValue = context.partitionValue(field);
    if (partitionValue) return partitionValue;
    index = indexByName(level, mapped);
  }
  const node = level.nodes[index];
  if (!node) return context.absentValue(field);
  return `CAST(${convert(field, node, level.value(index), mapped?.fields, context, depth)} AS ${sqlType(field.type)})`;
}

/** Hive writes names in lower case, so case is forgiven where no other mapped field claims that spelling. */
function indexByName({ nodes, mapping }: Level, mapped: MappedField | undefined): number {
  const names = mapped?.names ?? [];
  const exact = nodes.findIndex((node) => node.fieldId === undefined && names.includes(node.name));
  if (exact >= 0) return exact;
  return nodes.findIndex(
    ({ fieldId, name }) =>
      fieldId === undefined &&
      names.some((candidate) => foldName(candidate) === foldName(name)) &&
      !mapping?.some((entry) => entry.names.includes(name)),
  );
}

function convert(
  field: Field,
  node: ParquetNode,
  value: string,
  mapping: readonly MappedField[] | undefined,
  context: FileContext,
  depth: number,
): string {
  const { type } = field;
  if (type.kind === "unknown") return "NULL";
  if (type.kind === "variant") return variant(node, value);
  if (type.kind !== "struct" && type.kind !== "list" && type.kind !== "map") {
    if (node.kind !== "primitive") throw mismatch();
    return primitive(type, node.physical ?? "", value);
  }
  if (node.kind !== type.kind) throw mismatch();
  if (isStoredAsIs(field, node)) return value;

  const item = `x${depth}`;
  const child = (of: Field, index: number, sql: string): string => {
    const stored = node.children[index];
    if (!stored) throw mismatch();
    const below = mapping?.find((entry) => entry.fieldId === of.id)?.fields;
    return `CAST(${convert(of, stored, sql, below, context, depth + 1)} AS ${sqlType(of.type)})`;
  };
  if (type.kind === "list") return `list_transform(${value}, lambda ${item}: ${child(type.element, 0, item)})`;
  if (type.kind === "map") {
    const entry = `{key: ${child(type.key, 0, `${item}.key`)}, value: ${child(type.value, 1, `${item}.value`)}}`;
    return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`;
  }
  if (!type.fields.length) return "NULL";
  const level = {
    nodes: node.children,
    mapping,
    value: (index: number) => `struct_extract_at(${value}, ${index + 1})`,
  };
  const members = withSqlNames(type.fields).map(
    (member) => `${quoteName(member.name)} := ${projectMember(member, level, context, depth + 1)}`,
  );
  return `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${members.join(", ")}) END`;
}

/** Such a column is read untouched, which lets DuckDB push filters and member access into the file. */
function isStoredAsIs({ type }: Field, node: ParquetNode): boolean {
  if (type.kind === "variant") return node.kind === "variant";
  if (type.kind !== "struct" && type.kind !== "list" && type.kind !== "map") {
    return type.kind !== "unknown" && node.kind === "primitive" && primitive(type, node.physical ?? "", "") === "";
  }
  const members = childrenOf(type);
  if (node.kind !== type.kind || node.children.length !== members.length || withSqlNames(members) !== members)
    return false;
  return members.every((member, index) => {
    const stored = node.children[index];
    const sameField = type.kind !== "struct" || (stored?.fieldId === member.id && stored.name === member.name);
    return stored !== undefined && sameField && isStoredAsIs(member, stored);
  });
}

/** What a plain cast would get wrong: it shifts timestamps by the session's zone, and escapes bytes as text. */
function primitive(type: PrimitiveType, physical: string, value: string): string {
  const zoned = /TIMESTAMP.*utc/.test(physical);
  const text = /STRING|UTF8|ENUM|JSON/.test(physical);
  switch (type.kind) {
    case "timestamp":
      return zoned ? `timezone('UTC', CAST(${value} AS TIMESTAMPTZ))` : value;
    case "timestamptz":
      return zoned ? value : `timezone('UTC', CAST(${value} AS TIMESTAMP))`;
    case "timestamp_ns":
      return zoned ? `make_timestamp_ns(epoch_ns(${value}))` : value;
    case "timestamptz_ns":
      return zoned ? value : `CAST(CAST(${value} AS TIMESTAMP_NS) AS VARCHAR) || '+00'`;
    case "string":
      return physical === "BYTE_ARRAY" ? `decode(${value})` : value;
    case "binary":
    case "fixed":
      return text ? `encode(${value})` : value;
    case "geometry":
    case "geography":
      return `st_geomfromwkb(${physical === "BYTE_ARRAY" ? value : `st_aswkb(${value})`})`;
    default:
      return value;
  }
}

/** Trino writes a variant's two parts as a plain struct, without Parquet's annotation. */
function variant(node: ParquetNode, value: string): string {
  if (node.kind === "variant") return value;
  const names = node.children.map((child) => child.name).sort();
  if (node.kind !== "struct" || names.join() !== "metadata,value") {
    throw new LakehouseError("UNSUPPORTED", "A shredded variant column lacks Parquet's VARIANT annotation.");
  }
  const part = (name: string): string => `struct_extract(${value}, ${quoteText(name)})`;
  return `variant_bytes_to_variant(${part("metadata")} || ${part("value")})`;
}

function mismatch(): LakehouseError {
  return new LakehouseError("UNAVAILABLE", "A Parquet file holds a column whose type does not fit the table's schema.");
}
