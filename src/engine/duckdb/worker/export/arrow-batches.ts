import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { DuckDBResult } from "@duckdb/node-api";
import duckdb from "@duckdb/node-bindings";
import { makeData, RecordBatch, type Schema, Struct } from "apache-arrow";
import type { ArrowColumn } from "./arrow-column.js";

const BATCH_ROWS = 65_536;
/**
 * A batch ends only after a whole step of rows, since the ends of DuckDB's chunks would reveal how many rows a filter
 * hid. A step is this long, or shorter where rows are so wide that it would overfill a batch.
 */
const STEP_ROWS = 1024;

// The bindings free a chunk only when its handle is collected, and V8 sees too little of its size to hurry.
setFlagsFromString("--expose-gc");
const collectGarbage: () => void = runInNewContext("gc");
const COLLECT_EVERY_BYTES = 4 * 2 ** 20;

/** A streaming result's rows, in batches of about `batchBytes`. Each shares its buffers with the next, so write it first. */
export async function* arrowBatches(
  result: DuckDBResult,
  schema: Schema,
  columns: readonly ArrowColumn[],
  batchBytes: number,
): AsyncGenerator<RecordBatch> {
  let [length, step, stepLeft, bytesBefore, uncollected] = [0, 1, 1, 0, 0];
  const batch = () => {
    const children = columns.map((column) => column.data());
    return new RecordBatch(schema, makeData({ type: new Struct(schema.fields), length, children }));
  };

  const positions = Int32Array.from({ length: duckdb.vector_size() }, (_, row) => row);
  for (let chunk = await result.fetchChunk(); chunk?.rowCount; chunk = await result.fetchChunk()) {
    const size = chunk.rowCount;
    for (let start = 0; start < size; ) {
      const rows = positions.subarray(start, Math.min(size, start + stepLeft));
      for (const [index, column] of columns.entries()) {
        column.append(duckdb.data_chunk_get_vector(chunk.chunk, index), size, rows);
      }
      [start, length, stepLeft] = [start + rows.length, length + rows.length, stepLeft - rows.length];
      if (stepLeft) continue;

      const bytes = columns.reduce((sum, column) => sum + column.bytes, 0);
      const fitting = Math.ceil((step * batchBytes) / Math.max(1, bytes - bytesBefore));
      if (length === BATCH_ROWS || bytes >= batchBytes) {
        yield batch();
        for (const column of columns) column.clear();
        // A bit of a batch can be a byte of a chunk.
        uncollected += bytes + length * columns.length;
        [length, bytesBefore] = [0, 0];
      } else bytesBefore = bytes;
      if (uncollected >= COLLECT_EVERY_BYTES) {
        collectGarbage();
        uncollected = 0;
      }
      step = Math.min(STEP_ROWS, 2 * step, fitting);
      stepLeft = Math.min(step, BATCH_ROWS - length);
    }
  }
  if (length) yield batch();
}
