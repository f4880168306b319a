import type { DuckDBConnection, DuckDBType } from "@duckdb/node-api";
import { messageOf } from "../../../../errors.js";
import { quoteName, quoteText } from "../../../../sql/quote.js";
import type { Written } from "../../../engine.js";
import { raise } from "../fault.js";
import { EXPORT_WRITE, type ExportJob } from "../protocol.js";
import { csvCell, portable, withoutFormula } from "./portable-types.js";

const COPY_OPTIONS = {
  parquet: "FORMAT parquet, COMPRESSION zstd",
  csv: "FORMAT csv, HEADER true, COMPRESSION none",
};
const DISK_FULL = /ENOSPC|EDQUOT|EFBIG|no space left|quota exceeded|file too large/i;

export function tuneForExport(connection: DuckDBConnection, job: ExportJob): Promise<void> {
  return tuneForStreaming(connection, job.gathers && !isRepacked(job));
}

/** Keeps memory use constant however many rows there are. Must run before the configuration is locked. */
export async function tuneForStreaming(connection: DuckDBConnection, inParallel: boolean): Promise<void> {
  // Each file is read once, so caching its bytes would only make memory grow with the table.
  await connection.run("SET preserve_insertion_order = true; SET enable_external_file_cache = false");
  // Reading ahead holds row groups that the writer is not ready for.
  await connection.run("SET async_threads = 0; SET read_ahead_depth = 0");
  // To keep the order, threads that get ahead of the writer hold their rows, up to the whole result.
  if (!inParallel) await connection.run("SET threads = 1");
}

export async function writeFile(connection: DuckDBConnection, job: ExportJob): Promise<Written> {
  return write(connection, job).catch((error) => {
    // Left as it is, DuckDB's IO error would be taken for damage to a table.
    const ours = (error instanceof Error && "syscall" in error) || messageOf(error).includes(inJson(job.file.path));
    if (!ours) throw error;
    return raise(EXPORT_WRITE, DISK_FULL.test(messageOf(error)) ? "disk full" : messageOf(error));
  });
}

async function write(connection: DuckDBConnection, job: ExportJob): Promise<Written> {
  const { sql, file } = job;
  const { format, path, names } = file;
  const types = await columnTypes(connection, sql);
  if (format === "xlsx") return (await import("./xlsx-file.js")).writeXlsx(connection, job, types);
  const columns = types.map((type, index) => {
    const [value, name] = [`c${index}`, names[index] ?? ""];
    return format === "csv"
      ? { sql: csvCell(value, type), asText: false, name: withoutFormula(name) }
      : { ...portable(value, type, { format, column: name }), name };
  });
  const select = selectOver(sql, columns);
  const asText = columns.flatMap((column, index) => (column.asText ? [index] : []));
  if (format === "arrow") {
    const { writeArrow } = await import("./arrow-ipc.js");
    return { rows: await writeArrow(await connection.stream(select), file), asText };
  }
  const source = isRepacked(job) ? await repacked(connection, select) : select;
  const options = `${COPY_OPTIONS[format]}, USE_TMP_FILE false`;
  return { rows: (await connection.run(`COPY (${source}) TO ${quoteText(path)} (${options})`)).rowsChanged, asText };
}

/** Each column's `sql` reads those of the query as `c0`, `c1` and so on. */
export function selectOver(query: string, columns: readonly { sql: string; name: string }[]): string {
  return `SELECT ${columns.map(({ sql, name }) => `${sql} AS ${quoteName(name)}`).join(", ")}
    FROM (${query}) AS q(${columns.map((_, index) => `c${index}`).join(", ")})`;
}

/**
 * DuckDB ends a row group where one of the scan's chunks ends, so the groups' sizes would tell where a filter took rows
 * out. A table that is filled by one thread keeps no trace of that.
 */
async function repacked(connection: DuckDBConnection, select: string): Promise<string> {
  await connection.run(`CREATE TEMP TABLE __export AS ${select}`);
  return "FROM __export";
}

export async function columnTypes(connection: DuckDBConnection, sql: string): Promise<DuckDBType[]> {
  const statement = await connection.prepare(sql);
  const types = Array.from({ length: statement.columnCount }, (_, index) => statement.columnType(index));
  statement.destroySync();
  return types;
}

const isRepacked = ({ filtered, file }: ExportJob): boolean => filtered && file.format === "parquet";
const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
