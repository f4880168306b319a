import type { ArrowLabels, ArrowMessage } from "../engine/engine.js";
import { resultTooLarge } from "../engine/row-size.js";
import type { QueryContext } from "./context.js";
import { distinctNames, readWhole } from "./export.js";
import type { QueryResult } from "./result.js";

/** Settles once the reader is ready for another message. */
export type MessageSink = (message: Uint8Array) => Promise<void>;

/** A program gets no text beside its rows, so what a result says of itself goes into the schema. */
export function labelsOf(result: Pick<QueryResult, "columns"> & Partial<QueryResult>): ArrowLabels {
  const facts = (["notices", "snapshots"] as const).filter((key) => result[key]?.length);
  return {
    names: distinctNames(result.columns.map(({ name }) => name)),
    metadata: facts.map((key) => [`lakehouse:${key}`, JSON.stringify(result[key])]),
  };
}

/**
 * The governed path, ending in a stream of Arrow messages, and gives the number of rows. The query runs only as fast as
 * `sink` takes them, and gives up its slot while it waits.
 */
export async function streamQuery(sql: string, sink: MessageSink, context: QueryContext): Promise<number> {
  const { engine, limits, signal } = context;
  const sent = { rows: 0, bytes: 0 };
  const send = async ({ bytes, rows }: ArrowMessage) => {
    sent.rows += rows;
    sent.bytes += bytes.length;
    if (sent.bytes > limits.maxExportBytes) throw resultTooLarge(limits.maxExportBytes);
    await context.yieldDuring(sink(bytes));
  };
  await readWhole({ sql }, signal, context, (query, result) => engine.stream(query, labelsOf(result), send, signal));
  return sent.rows;
}
