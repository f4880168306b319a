import { BIGINT, type DuckDBConnection, DuckDBDataChunk } from "@duckdb/node-api";
import { messageOf } from "../../../errors.js";
import { deletedPositions } from "../../../file-formats/roaring/deletion-vector.js";
import type { ArrowMessage } from "../../engine.js";
import { streamArrow } from "./export/arrow-stream.js";
import { tuneForExport, tuneForStreaming, writeFile } from "./export/write-file.js";
import { faultOf, raise } from "./fault.js";
import { runPreamble, undoPreamble } from "./instance.js";
import { LockedInstances } from "./locked-instances.js";
import { readPage } from "./page.js";
import {
  DAMAGED_VECTOR,
  type Operations,
  OUT_OF_MEMORY,
  POSITION_BITS,
  type QueryJob,
  SCAN_SETUP,
  type VectorTable,
  type WorkerSettings,
} from "./protocol.js";

const CHUNK_ROWS = 2048;
/** These reason from statistics, or move computation toward the scan, where hidden rows are still present. */
const UNSAFE_OVER_HIDDEN_ROWS = [
  "statistics_propagation",
  "scalar_fn_pushdown",
  "type_pushdown",
  "projection_placement",
  "partial_aggregate_pushdown",
];
/** Parquet columns would be marked as required from statistics, so a schema would depend on how its table is stored. */
const UNSAFE_IN_A_FILE = ["statistics_propagation"];

export function openRunner(
  settings: WorkerSettings,
  send: (message: ArrowMessage) => Promise<void>,
): Pick<Operations, "run" | "export" | "stream"> {
  const instances = new LockedInstances(settings);
  return {
    run: (job) =>
      instances.with(
        { paths: job.paths, filesDigest: job.filesDigest, settings: settingsFor(job, job.page.stableOrder) },
        (connection) => withTables(connection, job, () => readPage(connection, job.sql, job.shapes, job.page)),
      ),
    export: (job) =>
      instances.with(
        {
          paths: [...job.paths, job.file.path],
          filesDigest: job.filesDigest,
          settings: settingsFor(job, false, UNSAFE_IN_A_FILE),
          tune: (connection) => tuneForExport(connection, job),
        },
        (connection) => withTables(connection, job, () => writeFile(connection, job)),
      ),
    stream: (job) =>
      instances.with(
        {
          paths: job.paths,
          filesDigest: job.filesDigest,
          settings: settingsFor(job, false),
          tune: (connection) => tuneForStreaming(connection, job.gathers),
        },
        (connection) => withTables(connection, job, () => streamArrow(connection, job, send)),
      ),
  };
}

function settingsFor({ barrier, floats }: QueryJob, stableOrder: boolean, unsafe: readonly string[] = []): string[] {
  const disabled = new Set([
    ...unsafe,
    ...(barrier ? UNSAFE_OVER_HIDDEN_ROWS : []),
    // Any file may hold NaN that its statistics leave out, and `max` would be answered from that bound, as NaN.
    ...(floats ? ["statistics_propagation"] : []),
    // Joins and aggregates give their rows in a fixed order only on one thread, and a top-N breaks ties by its N.
    ...(stableOrder ? ["top_n"] : []),
  ]);
  return [
    ...(disabled.size ? [`SET disabled_optimizers = '${[...disabled].join()}'`] : []),
    // While one group of files waits for a read in the background, another would overtake it.
    ...(stableOrder ? ["SET threads = 1", "SET async_threads = 0", "SET read_ahead_depth = 0"] : []),
  ];
}

/** The query's views, variables and vectors exist only while it runs. After a failure the instance is closed instead. */
async function withTables<T>(connection: DuckDBConnection, job: QueryJob, work: () => Promise<T>): Promise<T> {
  await connection.run("BEGIN");
  for (const table of job.vectorTables) await loadVectors(connection, table);
  // The estimates that DuckDB gathers while it fills a table are sampled by chunk, and so depend on the rows left out.
  const copies = job.copies.map(({ name, sql }) => `CREATE TEMP TABLE ${name} AS ${sql}; ANALYZE ${name}`);
  await runPreamble(connection, { ...job, statements: [...copies, ...job.statements] }).catch((error) => {
    const fault = faultOf(error);
    if (fault?.type === OUT_OF_MEMORY || fault?.type === "IO") throw error;
    // It is about SQL of ours, and may quote a hidden row, so the caller must not be shown it.
    raise(SCAN_SETUP, fault?.message ?? messageOf(error));
  });
  const result = await work();
  await undoPreamble(connection, job);
  return result;
}

async function loadVectors(connection: DuckDBConnection, table: VectorTable): Promise<void> {
  await connection.run(`CREATE TABLE ${table.name} (row_key BIGINT)`);
  const appender = await connection.createAppender(table.name);
  for (const { file, count, blob } of table.vectors) {
    const base = BigInt(file) << BigInt(POSITION_BITS);
    const positions = decode(blob, count, table.owner);
    for (let start = 0; start < positions.length; start += CHUNK_ROWS) {
      const keys = Array.from(positions.subarray(start, start + CHUNK_ROWS), (position) => base + position);
      const chunk = DuckDBDataChunk.create([BIGINT], keys.length);
      chunk.setColumnValues(0, keys);
      appender.appendDataChunk(chunk);
    }
  }
  appender.closeSync();
}

function decode(blob: Uint8Array, count: number, owner: string): BigUint64Array {
  try {
    const positions = deletedPositions(blob, count);
    if ((positions.at(-1) ?? 0n) >> BigInt(POSITION_BITS)) throw new Error("A deletion vector is damaged.");
    return positions;
  } catch (error) {
    return raise(DAMAGED_VECTOR, `${owner}: ${messageOf(error)}`);
  }
}
