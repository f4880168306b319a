import { BIGINT, type DuckDBConnection, DuckDBDataChunk } from "@duckdb/node-api";
import { messageOf } from "../../../errors.js";
import { deletedPositions } from "../../../formats/deletion-vector.js";
import type { Rows } from "../../engine.js";
import { faultOf, raise } from "./fault.js";
import { lock, openDatabase, runPreamble } from "./instance.js";
import { readPage } from "./page.js";
import {
  DAMAGED_VECTOR,
  POSITION_BITS,
  type RunJob,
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

/**
 * An instance's allowed files cannot change once it is locked, so each query gets an instance of its own, and nothing
 * of one caller's is left for the next. The next one is opened while the worker is idle.
 */
export function openRunner(settings: WorkerSettings): (job: RunJob) => Promise<Rows> {
  let spare = openDatabase(settings);
  return async (job) => {
    const database = await spare;
    try {
      return await run(database.connection, job);
    } finally {
      spare = new Promise(setImmediate).then(() => {
        database.close();
        return openDatabase(settings);
      });
    }
  };
}

async function run(connection: DuckDBConnection, job: RunJob): Promise<Rows> {
  const { stableOrder } = job.page;
  // Joins and aggregates give their rows in a fixed order only on one thread, and a top-N breaks ties by its N.
  const disabled = [...(job.barrier ? UNSAFE_OVER_HIDDEN_ROWS : []), ...(stableOrder ? ["top_n"] : [])];
  if (disabled.length) await connection.run(`SET disabled_optimizers = '${disabled.join()}'`);
  if (stableOrder) await connection.run("SET threads = 1");
  await lock(connection, job.paths);
  for (const table of job.vectorTables) await loadVectors(connection, table);
  // An error here is about SQL of ours, which the caller must not be shown.
  await runPreamble(connection, job).catch((error) => raise(SCAN_SETUP, faultOf(error)?.message ?? messageOf(error)));
  return readPage(connection, job.sql, job.shapes, job.page);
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
