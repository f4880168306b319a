import type { DuckDBConnection } from "@duckdb/node-api";
import type { ArrowLabels, ArrowMessage, ArrowShape } from "../../../engine.js";
import type { StreamJob } from "../protocol.js";
import { portable } from "./portable-types.js";
import { columnTypes, selectOver } from "./write-file.js";

/** Builds each batch while the one before is on its way. */
export async function streamArrow(
  connection: DuckDBConnection,
  { sql, labels }: StreamJob,
  send: (message: ArrowMessage) => Promise<void>,
): Promise<void> {
  const { arrowMessages } = await import("./arrow-ipc.js");
  const result = await connection.stream(await inArrowTypes(connection, sql, labels));
  let sending: Promise<void> | undefined;
  try {
    for await (const message of arrowMessages(result, labels)) {
      await sending;
      sending = send(message);
    }
  } finally {
    await sending;
  }
}

export async function arrowSchemas(connection: DuckDBConnection, shapes: readonly ArrowShape[]): Promise<Uint8Array[]> {
  const { schemaMessage } = await import("./arrow-ipc.js");
  const messages: Uint8Array[] = [];
  for (const shape of shapes) {
    const nulls = shape.types.map((type) => (/^"?NULL"?$/.test(type) ? "NULL" : `CAST(NULL AS ${type})`));
    const select = nulls.length ? await inArrowTypes(connection, `SELECT ${nulls.join(", ")}`, shape) : undefined;
    messages.push(schemaMessage(select ? await columnTypes(connection, select) : [], shape));
  }
  return messages;
}

async function inArrowTypes(connection: DuckDBConnection, sql: string, { names }: ArrowLabels): Promise<string> {
  const columns = (await columnTypes(connection, sql)).map((type, index) => ({
    ...portable(`c${index}`, type, { format: "arrow", column: names[index] ?? "" }),
    name: `c${index}`,
  }));
  return selectOver(sql, columns);
}
