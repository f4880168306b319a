import { createReadStream } from "node:fs";
import { DuckDBInstance } from "@duckdb/node-api";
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

const CHUNK_BYTES = 4 * 2 ** 20;
const LOADERS = 2;
const PAGE = { maxRows: 1_000_000, maxBytes: 200_000_000, offset: 0, stableOrder: false };
/** JSON.stringify escapes half of a surrogate pair, and DuckDB refuses it. A caller must not hide a record by sending one. */
const SURROGATE_ESCAPE = /\\(?:\\|ud[89a-f][\da-f]{2})/g;

export interface AuditTable {
  /** Lines that are torn, or are no record of a version that this release reads. */
  readonly skipped: number;
  query(sql: string): Promise<Pick<QueryResult, "columns" | "rows" | "truncated">>;
  close(): void;
}

/**
 * The records as the table `audit`, in a DuckDB that can open no file at all: it is locked first, and is then handed the
 * lines as text.
 */
export async function openAuditTable(
  files: readonly string[],
  timeZone: string,
  sinceMs?: number,
): Promise<AuditTable> {
  const instance = await DuckDBInstance.create(":memory:", {
    autoinstall_known_extensions: "false",
    autoload_known_extensions: "false",
    temp_directory: "",
  });
  const connection = await instance.connect();
  const columns = Object.entries(FIELDS).map(([name, type]) => `"${name}" ${type}`);
  await connection.run(`SET GLOBAL TimeZone = ${quoteText(timeZone)}; CREATE TABLE audit (${columns.join(", ")})`);
  await lock(connection, []);

  const insert = `INSERT INTO audit
    SELECT r.* FROM (
      SELECT json_transform(CASE WHEN json_valid(line) THEN line END, ${quoteText(JSON.stringify(FIELDS))}) AS r
      FROM (SELECT unnest(string_split($1, chr(10))) AS line))
    WHERE r.version = 1 AND r.time IS NOT NULL AND r.tool IS NOT NULL AND r.outcome IS NOT NULL`;
  const chunks = wholeLines(files);
  let skipped = 0;
  async function load(): Promise<void> {
    const own = await instance.connect();
    for await (const text of chunks) {
      const sound = text.includes("\\ud")
        ? text.replace(SURROGATE_ESCAPE, (found) => (found.length > 2 ? "\ufffd" : found))
        : text;
      const { rowsChanged } = await own.run(insert, [sound]);
      skipped += text.split("\n").filter((line) => line.trim()).length - rowsChanged;
    }
  }
  await Promise.all(Array.from({ length: LOADERS }, load));
  if (sinceMs !== undefined) await connection.run(`DELETE FROM audit WHERE epoch_ms(time) < ${sinceMs}`);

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

async function* wholeLines(files: readonly string[]): AsyncGenerator<string> {
  for (const file of files) {
    let rest = "";
    try {
      for await (const chunk of createReadStream(file, { encoding: "utf8", highWaterMark: CHUNK_BYTES })) {
        const text = rest + chunk;
        const end = text.lastIndexOf("\n") + 1;
        rest = text.slice(end);
        yield text.slice(0, end).replace(/^\ufeff/, "");
      }
    } catch (error) {
      throw new Error(`The audit log ${file} cannot be read: ${messageOf(error)}`);
    }
    yield rest;
  }
}
