import { createHash } from "node:crypto";
import { LakehouseError } from "../errors.js";
import type { ParquetLayout, ParquetNode } from "../file-formats/parquet/footer.js";
import type { StoredField } from "../table/scan-task.js";

/** The id of a column that holds none of the table's fields. */
const NO_FIELD = -1;

/** Whether a column of a file may hold this field. Spark forgives the case of a name. */
export function mayHold({ name, fieldId }: Pick<ParquetNode, "name" | "fieldId">, field: StoredField): boolean {
  return field.storedId === undefined ? name.toLowerCase() === field.name.toLowerCase() : fieldId === field.storedId;
}

/** A file's columns with the table's field ids in place of their own, so that they are read like any others. */
export function withFieldIds(nodes: readonly ParquetNode[], fields: readonly StoredField[]): ParquetNode[] {
  if (fields[0]?.storedId !== undefined && nodes.every(({ fieldId }) => fieldId === undefined)) {
    throw new LakehouseError("UNSUPPORTED", "A Parquet file has no field ids, by which this table finds its columns.");
  }
  const held = new Map<ParquetNode | undefined, StoredField>();
  for (const field of fields) {
    const fitting = nodes.filter((node) => mayHold(node, field) && !held.has(node));
    const isOthers = ({ name }: ParquetNode) =>
      field.storedId === undefined && fields.some((each) => each.name === name);
    held.set(fitting.find(({ name }) => name === field.name) ?? fitting.find((node) => !isOthers(node)), field);
  }
  return nodes.map((node) => labelled(node, held.get(node)));
}

function labelled(node: ParquetNode, field: StoredField | undefined): ParquetNode {
  if (!field?.fields.length) return { ...node, fieldId: field?.id ?? NO_FIELD };
  // DuckDB takes the struct off a two-level list's element, and leaves its only member.
  const struct = node.unwrapped ? field.fields[0] : field;
  const children = struct?.isStruct
    ? withFieldIds(node.children, struct.fields)
    : node.children.map((child, index) => labelled(child, field.fields[index]));
  return { ...node, fieldId: field.id, children };
}

const layouts = new WeakMap<readonly StoredField[], Map<string, Omit<ParquetLayout, "rows">>>();

/** As `withFieldIds`, worked out once for all the files that share a schema. */
export function layoutWithFieldIds(layout: ParquetLayout, fields: readonly StoredField[] | undefined): ParquetLayout {
  if (!fields) return layout;
  const bySignature = layouts.get(fields) ?? new Map<string, Omit<ParquetLayout, "rows">>();
  layouts.set(fields, bySignature);
  let found = bySignature.get(layout.signature);
  if (!found) {
    const columns = withFieldIds(layout.columns, fields);
    found = { columns, signature: createHash("sha256").update(JSON.stringify(columns)).digest("base64url") };
    bySignature.set(layout.signature, found);
  }
  return { ...found, rows: layout.rows };
}
