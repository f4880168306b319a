import { closeSync, ftruncateSync, openSync, writeFileSync } from "node:fs";
import type { DuckDBResult, DuckDBType } from "@duckdb/node-api";
import { AsyncByteQueue, RecordBatchFileWriter, RecordBatchStreamWriter, Schema } from "apache-arrow";
import type { ArrowLabels, ArrowMessage, ExportFile } from "../../../engine.js";
import { arrowBatches } from "./arrow-batches.js";
import { ArrowColumn } from "./arrow-column.js";

const FILE_BATCH_BYTES = 8 * 2 ** 20;
/** Most gRPC clients refuse a message of over 4 MiB, and a batch can grow to twice this. */
const STREAM_BATCH_BYTES = 1.5 * 2 ** 20;

/** Hands bytes on at once where the library would queue them, so that a batch's buffers can be filled again. */
class Sink extends AsyncByteQueue {
  constructor(override readonly write: (bytes: Uint8Array) => void) {
    super();
  }
}

function layoutOf(types: readonly DuckDBType[], { names, metadata }: ArrowLabels) {
  const columns = types.map((type, index) => new ArrowColumn(names[index] ?? "", type));
  const fields = columns.map(({ field }) => field);
  return { columns, schema: new Schema(fields, new Map(metadata)) };
}

/** Writes a streaming result in Arrow's IPC file format, and gives the number of rows. A slow disk holds back the query. */
export async function writeArrow(result: DuckDBResult, file: ExportFile): Promise<number> {
  const { columns, schema } = layoutOf(result.columnTypes(), file);
  const descriptor = openSync(file.path, "r+");
  try {
    ftruncateSync(descriptor);
    const writer = new RecordBatchFileWriter().reset(new Sink((bytes) => writeFileSync(descriptor, bytes)), schema);
    let written = 0;
    for await (const batch of arrowBatches(result, schema, columns, FILE_BATCH_BYTES)) {
      writer.write(batch);
      written += batch.numRows;
    }
    writer.close();
    return written;
  } finally {
    closeSync(descriptor);
  }
}

/** `take` gives what has been written since it was last called: at first, the schema. */
function messageWriter(schema: Schema) {
  const pieces: Uint8Array[] = [];
  const writer = new RecordBatchStreamWriter().reset(new Sink((bytes) => void pieces.push(bytes)), schema);
  return { writer, take: () => Buffer.concat(pieces.splice(0)) };
}

export function schemaMessage(types: readonly DuckDBType[], labels: ArrowLabels): Uint8Array {
  return messageWriter(layoutOf(types, labels).schema).take();
}

/** A streaming result as the messages of Arrow's IPC stream format: its schema, and then each batch. */
export async function* arrowMessages(result: DuckDBResult, labels: ArrowLabels): AsyncGenerator<ArrowMessage> {
  const { columns, schema } = layoutOf(result.columnTypes(), labels);
  const { writer, take } = messageWriter(schema);
  yield { bytes: take(), rows: 0 };
  for await (const batch of arrowBatches(result, schema, columns, STREAM_BATCH_BYTES)) {
    writer.write(batch);
    yield { bytes: take(), rows: batch.numRows };
  }
}
