import { LakehouseError } from "../../../errors.js";
import type { ParquetNode } from "../../../file-formats/parquet/footer.js";
import { sqlType, withSqlNames } from "../../../sql/column-types.js";
import { foldName, quoteName, quoteText } from "../../../sql/quote.js";
import type { MappedField } from "../../../table/scan-task.js";
import { childrenOf, type Field } from "../../../table/types.js";
import { holds, readPrimitive } from "./primitives.js";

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
  requireIds(columns, context);
  return projectMember(
    field,
    { nodes: columns, mapping: context.mapping, value: (index) => `p.c${index}` },
    context,
    0,
  );
}

/** Without ids or a mapping no field would be found, and each would read as NULL though its values are there. */
function requireIds(nodes: readonly ParquetNode[], { mapping }: FileContext): void {
  if (mapping || !nodes.length || nodes.some((node) => node.fieldId !== undefined)) return;
  throw new LakehouseError(
    "UNSUPPORTED",
    "A Parquet file has no field ids and the table has no name mapping (schema.name-mapping.default), so its columns cannot be told apart safely.",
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
export function indexByName({ nodes, mapping }: Omit<Level, "value">, mapped: MappedField | undefined): number {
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
  const { physical = "" } = node;
  // Arrow writes a column that holds only nulls as Parquet's UNKNOWN, whatever its type in the table.
  if (type.kind === "unknown" || physical.endsWith(":UNKNOWN")) return "NULL";
  if (type.kind === "variant") return variant(node, value);
  if (type.kind !== "struct" && type.kind !== "list" && type.kind !== "map") {
    if (![type, ...(field.widenedFrom ?? [])].some((each) => holds(physical, each))) throw mismatch();
    return readPrimitive(type, physical, value);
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
  if (type.kind === "list" && lostItsStruct(type.element, node)) {
    const below = mapping?.find((entry) => entry.fieldId === type.element.id)?.fields;
    const level = { nodes: node.children, mapping: below, value: () => item };
    return `list_transform(${value}, lambda ${item}: ${rewrapped(type.element, level, context, depth + 1)})`;
  }
  if (type.kind === "list") return `list_transform(${value}, lambda ${item}: ${child(type.element, 0, item)})`;
  if (type.kind === "map") {
    const entry = `{key: ${child(type.key, 0, `${item}.key`)}, value: ${child(type.value, 1, `${item}.value`)}}`;
    return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`;
  }
  if (!type.fields.length) return "NULL";
  requireIds(node.children, context);
  const level = {
    nodes: node.children,
    mapping,
    value: (index: number) => `struct_extract_at(${value}, ${index + 1})`,
  };
  return `CASE WHEN ${value} IS NOT NULL THEN ${packed(type.fields, level, context, depth)} END`;
}

function packed(fields: readonly Field[], level: Level, context: FileContext, depth: number): string {
  const members = withSqlNames(fields).map(
    (member) => `${quoteName(member.name)} := ${projectMember(member, level, context, depth + 1)}`,
  );
  return `struct_pack(${members.join(", ")})`;
}

function lostItsStruct(element: Field, list: ParquetNode): boolean {
  return list.unwrapped === true && element.type.kind === "struct" && list.children[0]?.fieldId !== element.id;
}

/** Puts back the struct that DuckDB took off a two-level list's element. Such an element is never null. */
function rewrapped(element: Field, level: Level, context: FileContext, depth: number): string {
  requireIds(level.nodes, context);
  const [stored] = level.nodes;
  const fields = childrenOf(element.type);
  const isStored = ({ id }: Field) =>
    stored?.fieldId === id ||
    indexByName(
      level,
      level.mapping?.find((entry) => entry.fieldId === id),
    ) === 0;
  // A struct that is no member may be the element itself, in a misnamed three-level list, and would read as nulls.
  if (stored?.kind === "struct" && !fields.some(isStored)) throw mismatch();
  return fields.length ? packed(fields, level, context, depth) : "NULL";
}

/** Such a column is read untouched, which lets DuckDB push filters and member access into the file. */
function isStoredAsIs({ type }: Field, node: ParquetNode): boolean {
  if (type.kind === "variant") return node.kind === "variant";
  if (type.kind !== "struct" && type.kind !== "list" && type.kind !== "map") {
    const { physical = "" } = node;
    return type.kind !== "unknown" && holds(physical, type) && readPrimitive(type, physical, "") === "";
  }
  if (type.kind === "list" && lostItsStruct(type.element, node)) return false;
  const members = childrenOf(type);
  if (node.kind !== type.kind || node.children.length !== members.length || withSqlNames(members) !== members)
    return false;
  return members.every((member, index) => {
    const stored = node.children[index];
    const sameField = type.kind !== "struct" || (stored?.fieldId === member.id && stored.name === member.name);
    return stored !== undefined && sameField && isStoredAsIs(member, stored);
  });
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
