import * as arrow from "apache-arrow";
import { mapConcurrently } from "../../async/concurrency.js";
import type { ArrowShape } from "../../engine/engine.js";
import { hasCode } from "../../errors.js";
import { PACKAGE } from "../../package-info.js";
import type { Session } from "../../query/session.js";
import { labelsOf } from "../../query/stream.js";
import { sqlType } from "../../sql/column-types.js";
import type { TableName } from "../../table/names.js";
import { type Command, type Decoded, GetSqlInfo, GetTables } from "./messages.js";

// Flight SQL's questions about the server and its catalog. The specification fixes the schema of each answer.

const BATCH_ROWS = 256;
const TABLES_AT_ONCE = 16;
const TYPES = { text: new arrow.Utf8(), bytes: new arrow.Binary(), int: new arrow.Int32(), byte: new arrow.Uint8() };

type Row = readonly unknown[];

export interface Answer {
  readonly schema: arrow.Schema;
  batches(session: Session): Promise<arrow.RecordBatch[]>;
}

const required = (name: string, type: arrow.DataType = TYPES.text) => new arrow.Field(name, type, false);
const optional = (name: string, type: arrow.DataType = TYPES.text) => new arrow.Field(name, type, true);
const TABLE = [optional("catalog_name"), optional("db_schema_name"), required("table_name")];
const FOREIGN_KEYS = [
  ...["pk_", "fk_"].flatMap((side) =>
    [...TABLE, required("column_name")].map((field) => field.clone({ name: side + field.name })),
  ),
  required("key_sequence", TYPES.int),
  optional("fk_key_name"),
  optional("pk_key_name"),
  required("update_rule", TYPES.byte),
  required("delete_rule", TYPES.byte),
];

/** Undefined for a command that is not about metadata. */
export function answerTo({ name, body }: Command): Answer | undefined {
  const tablesOf = (session: Session) => matchingTables(session, GetTables.decode(body));
  switch (name) {
    case "CommandGetSqlInfo":
      return sqlInfo(GetSqlInfo.decode(body).info ?? []);
    case "CommandGetTableTypes":
      return answer([required("table_type")], async () => [["TABLE"], ["VIEW"]]);
    case "CommandGetCatalogs":
      return answer([required("catalog_name")], async (session) => distinctPrefixes(await tablesOf(session), 1));
    case "CommandGetDbSchemas":
      return answer([optional("catalog_name"), required("db_schema_name")], async (session) =>
        distinctPrefixes(await tablesOf(session), 2),
      );
    case "CommandGetTables": {
      const { includeSchema, types = [] } = GetTables.decode(body);
      const fields = [
        ...TABLE,
        required("table_type"),
        ...(includeSchema ? [required("table_schema", TYPES.bytes)] : []),
      ];
      return answer(fields, async (session) => {
        const found: { table: TableName; type: string }[] = [];
        for (const table of await tablesOf(session)) {
          const type = (await session.isListedAsView(table)) ? "VIEW" : "TABLE";
          if (!types.length || types.includes(type)) found.push({ table, type });
        }
        const schemas = includeSchema
          ? await schemasOf(
              found.map(({ table }) => table),
              session,
            )
          : [];
        return found.map(({ table, type }, index) => [...placeOf(table), type, schemas[index]]);
      });
    }
    case "CommandGetPrimaryKeys":
      return answer(
        [...TABLE, required("column_name"), optional("key_name"), required("key_sequence", TYPES.int)],
        (session) => primaryKeys(session, GetTables.decode(body)),
      );
    // No table format records foreign keys.
    case "CommandGetImportedKeys":
    case "CommandGetExportedKeys":
    case "CommandGetCrossReference":
      return answer(FOREIGN_KEYS, async () => []);
    default:
      return undefined;
  }
}

/** The messages of an IPC stream, but for its end marker. */
export function ipcMessages(schema: arrow.Schema, batches: readonly arrow.RecordBatch[] = []): Uint8Array[] {
  const alone = (some: readonly arrow.RecordBatch[]) =>
    arrow.RecordBatchStreamWriter.writeAll(some).toUint8Array(true).subarray(0, -8);
  const head = new arrow.RecordBatchStreamWriter().reset(undefined, schema).finish().toUint8Array(true).subarray(0, -8);
  return [head, ...batches.map((batch) => alone([batch]).subarray(head.length))];
}

function answer(fields: arrow.Field[], rowsOf: (session: Session) => Promise<Row[]>): Answer {
  const schema = new arrow.Schema(fields);
  async function batches(session: Session) {
    const rows = await rowsOf(session);
    return Array.from({ length: Math.ceil(rows.length / BATCH_ROWS) }, (_, index) => {
      const some = rows.slice(index * BATCH_ROWS, (index + 1) * BATCH_ROWS);
      const columns = fields.map(({ type }, column) =>
        dataOf(
          type,
          some.map((row) => row[column]),
        ),
      );
      return batchOf(schema, some.length, columns);
    });
  }
  return { schema, batches };
}

function dataOf(type: arrow.DataType, values: readonly unknown[]): arrow.Data {
  const builder = arrow.makeBuilder({ type, nullValues: [null] });
  for (const value of values) builder.append(value);
  return builder.finish().flush();
}

const batchOf = (schema: arrow.Schema, length: number, children: arrow.Data[]) =>
  new arrow.RecordBatch(schema, arrow.makeData({ type: new arrow.Struct(schema.fields), length, children }));

/** Flight SQL has one level of namespace, so the names of nested ones are joined. */
const placeOf = ({ parts }: TableName): string[] => [parts[0] ?? "", parts.slice(1, -1).join("."), parts.at(-1) ?? ""];

function distinctPrefixes(tables: readonly TableName[], length: number): Row[] {
  const prefixes = tables.map((table) => placeOf(table).slice(0, length));
  return [...new Map(prefixes.map((prefix) => [prefix.join("\0"), prefix])).values()];
}

async function matchingTables(session: Session, wanted: Decoded<typeof GetTables>, test = like): Promise<TableName[]> {
  const [inSchema, isNamed] = [test(wanted.schema), test(wanted.table)];
  const key = (table: TableName) => placeOf(table).join("\0");
  return (await session.tables({ whole: true })).tables
    .filter((table) => {
      const [catalog, schema = "", name = ""] = placeOf(table);
      return (wanted.catalog ?? catalog) === catalog && inSchema(schema) && isNamed(name);
    })
    .sort((a, b) => (key(a) < key(b) ? -1 : 1));
}

/** SQL's LIKE, with `\` to escape. Each piece is matched where it first fits, so that no pattern takes long. */
function like(pattern: string | undefined): (name: string) => boolean {
  if (pattern === undefined) return () => true;
  const pieces = [""];
  for (const [token, escaped] of pattern.matchAll(/\\([%_\\])|./gsu)) {
    if (token === "%") pieces.push("");
    else pieces.push(pieces.pop() + (token === "_" ? "." : `\\u{${(escaped ?? token).codePointAt(0)?.toString(16)}}`));
  }
  const tests = pieces.map(
    (piece, index) => new RegExp(`${index ? "" : "^"}${piece}${index === pieces.length - 1 ? "$" : ""}`, "gsu"),
  );
  return (name) => {
    let at = 0;
    return tests.every((test) => {
      test.lastIndex = at;
      const isFound = test.test(name);
      at = test.lastIndex;
      return isFound;
    });
  };
}

/** Among several, a table that cannot be described has no columns and a notice, so that a client can still list the rest. */
async function schemasOf(tables: readonly TableName[], session: Session): Promise<Uint8Array[]> {
  const { signal } = session.call;
  const shapes = await mapConcurrently(
    tables,
    { concurrency: TABLES_AT_ONCE, signal },
    async ({ name }): Promise<ArrowShape> => {
      try {
        const { fields } = await (await session.table(name)).shape();
        return { names: fields.map((field) => field.name), types: fields.map(({ type }) => sqlType(type)) };
      } catch (error) {
        if (tables.length === 1 || !hasCode(error, "DENIED", "NOT_FOUND", "UNSUPPORTED", "UNAVAILABLE")) throw error;
        return { ...labelsOf({ columns: [], notices: [error.message] }), types: [] };
      }
    },
  );
  return session.analyze((engine) => engine.arrowSchemas(shapes, signal));
}

async function primaryKeys(session: Session, wanted: Decoded<typeof GetTables>): Promise<Row[]> {
  const exactly = (text: string | undefined) => (name: string) => (text ?? name) === name;
  const rows: Row[] = [];
  for (const table of await matchingTables(session, { table: "", ...wanted }, exactly)) {
    const { key } = await (await session.table(table.name)).facts();
    rows.push(...key.map((column, index) => [...placeOf(table), column, null, index + 1]));
  }
  return rows;
}

/** By the numbers of the enum SqlInfo. */
const SQL_INFO = new Map<number, string | boolean | number>([
  [0, PACKAGE.name],
  [1, PACKAGE.version],
  [3, true], // read-only
  [4, true], // SQL
  [5, false], // Substrait
  [8, 0], // transactions: none
  [9, true], // cancelling
  [10, false], // bulk ingestion
  [500, false], // DDL for catalogs,
  [501, false], // schemas
  [502, false], // and tables
  [504, '"'], // quotes names
  [513, "\\"], // escapes in patterns
]);

function sqlInfo(wanted: readonly number[]): Answer {
  const listOf = (name: string, type: arrow.DataType) => new arrow.List(optional(name, type));
  const entry = new arrow.Struct([required("key", TYPES.int), optional("value", listOf("$data$", TYPES.int))]);
  const members = [
    optional("string_value"),
    optional("bool_value", new arrow.Bool()),
    optional("bigint_value", new arrow.Int64()),
    optional("int32_bitmask", TYPES.int),
    optional("string_list", listOf("string_data", TYPES.text)),
    optional("int32_to_int32_list_map", new arrow.Map_(new arrow.Field("entries", entry, false))),
  ];
  const type = new arrow.DenseUnion([...members.keys()], members);
  const schema = new arrow.Schema([required("info_name", new arrow.Uint32()), required("value", type)]);

  const known = [...SQL_INFO].filter(([id]) => !wanted.length || wanted.includes(id));
  const typeIds = known.map(([, value]) => (typeof value === "string" ? 0 : typeof value === "boolean" ? 1 : 3));
  const valueOffsets = typeIds.map((id, row) => typeIds.slice(0, row).filter((earlier) => earlier === id).length);
  const children = members.map((member, id) =>
    dataOf(
      member.type,
      known.filter((_, row) => typeIds[row] === id).map(([, value]) => value),
    ),
  );
  const { length } = known;
  const columns = [
    dataOf(
      new arrow.Uint32(),
      known.map(([id]) => id),
    ),
    arrow.makeData({ type, length, typeIds, valueOffsets, children }),
  ];
  return { schema, batches: async () => (length ? [batchOf(schema, length, columns)] : []) };
}
