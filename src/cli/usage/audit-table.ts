import { createReadStream, statSync } from "node:fs";
import { DuckDBInstance } from "@duckdb/node-api";
import { escapeGlob } from "../../engine/duckdb/scan/parquet-source.js";
import { outputColumns } from "../../engine/duckdb/worker/analysis.js";
import { lock } from "../../engine/duckdb/worker/instance.js";
import { readPage } from "../../engine/duckdb/worker/page.js";
import { messageOf } from "../../errors.js";
import type { QueryResult } from "../../query/result.js";
import { quoteText } from "../../sql/quote.js";

const FIELDS = {
  version: "INTEGER",
  time: "TIMESTAMPTZ",
  principal: "VARCHAR",
  roles: "VARCHAR[]",
  client: "VARCHAR",
  tool: "VARCHAR",
  arguments: "JSON",
  tables: "VARCHAR[]",
  columns: "VARCHAR[]",
  masked: "VARCHAR[]",
  snapshots: "VARCHAR[]",
  policies: "VARCHAR[]",
  outcome: "VARCHAR",
  error: "VARCHAR",
  rows: "BIGINT",
  found: "BIGINT",
  bytes: "BIGINT",
  duration_ms: "BIGINT",
};

type FieldName = keyof typeof FIELDS;

const IS_RECORD = "version = 1 AND time IS NOT NULL AND tool IS NOT NULL AND outcome IS NOT NULL";
const MAX_RECORD_BYTES = 2 ** 24;
const PAGE = { maxRows: 1_000_000, maxBytes: 200_000_000, offset: 0, stableOrder: false };
/** JSON.stringify escapes half of a surrogate pair, and DuckDB refuses it. A caller must not hide a record by sending one. */
const ESCAPE = /\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)/g;

export interface AuditTable {
  /** Lines that are torn, or are no record of a version that this release reads. */
  readonly skipped: number;
  query(sql: string): Promise<Pick<QueryResult, "columns" | "rows" | "truncated">>;
  close(): void;
}

/** The records as the table `audit`, in a DuckDB that can then open no file. Leaving out `unused` fields saves time. */
export async function openAuditTable(
  files: readonly string[],
  { timeZone, sinceMs, unused = [] }: { timeZone: string; sinceMs?: number; unused?: readonly FieldName[] },
): Promise<AuditTable> {
  const instance = await DuckDBInstance.create(":memory:", {
    autoinstall_known_extensions: "false",
    autoload_known_extensions: "false",
    temp_directory: "",
  });
  const connection = await instance.connect();
  const fields = Object.entries(FIELDS).filter(([name]) => !unused.some((each) => each === name));
  const types = quoteText(JSON.stringify(Object.fromEntries(fields)));
  const definitions = fields.map(([name, type]) => `"${name}" ${type}`).join(", ");
  await connection.run(`SET TimeZone = ${quoteText(timeZone)}; CREATE TABLE audit (${definitions})`);

  let skipped = 0;
  for (const file of files) {
    // A line that is no JSON becomes a row of NULLs.
    const load = (maxLineBytes: number) =>
      connection.run(`INSERT INTO audit FROM read_json(${quoteText(escapeGlob(file))}, format = 'newline_delimited',
        ignore_errors = true, hive_partitioning = false, maximum_object_size = ${maxLineBytes},
        columns = {${fields.map(([name, type]) => `"${name}": '${type}'`)}})`);
    await load(MAX_RECORD_BYTES).catch((error: unknown) => {
      // Damage can leave a run of zeros far longer than any record, and DuckDB must hold a line to skip it.
      if (!messageOf(error).includes("maximum_object_size")) throw error;
      return load(Math.min(statSync(file).size + MAX_RECORD_BYTES, 2 ** 31));
    });
    const { rowsChanged: unread } = await connection.run(`DELETE FROM audit WHERE (${IS_RECORD}) IS NOT TRUE`);
    skipped += unread;
    for await (const line of unread ? mendedLines(file) : []) {
      const parsed = `SELECT unnest(TRY(json_transform($1, ${types})))`;
      skipped -= (await connection.run(`INSERT INTO audit FROM (${parsed}) WHERE ${IS_RECORD}`, [line])).rowsChanged;
    }
  }
  if (sinceMs !== undefined) await connection.run(`DELETE FROM audit WHERE epoch_ms(time) < ${sinceMs}`);
  await lock(connection, []);

  return {
    skipped,
    async query(text) {
      const sql = `${text.replace(/[\s;]+$/, "")}\n`;
      if ((await connection.extractStatements(sql)).count !== 1) throw new Error("Give one query.");
      const columns = await outputColumns(connection, sql);
      const { rows, cutBy } = await readPage(
        connection,
        sql,
        columns.map(({ shape }) => shape),
        PAGE,
      );
      return { columns: columns.map(({ name, type }) => ({ name, type })), rows: JSON.parse(rows), truncated: !!cutBy };
    },
    close: () => instance.closeSync(),
  };
}

async function* mendedLines(file: string): AsyncGenerator<string> {
  const mend = (line: string) => line.replace(ESCAPE, (found, half) => (half ? "\ufffd" : found));
  let rest = "";
  for await (const chunk of createReadStream(file, { encoding: "utf8", highWaterMark: 2 ** 20 })) {
    const text = rest + chunk;
    rest = text.slice(text.lastIndexOf("\n") + 1);
    const lines = text.includes("\\ud") ? text.split("\n").slice(0, -1) : [];
    yield* lines.filter((line) => mend(line) !== line).map(mend);
  }
}
