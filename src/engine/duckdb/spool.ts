import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import type { OutputColumn, ValueShape } from "../../sql/analyzer.js";
import { quoteName, quoteText } from "../../sql/quote.js";
import type { Json, PlannedQuery } from "../engine.js";
import { resultTooLarge } from "../row-size.js";
import { escapeGlob } from "./scan/parquet-source.js";

const CHUNK_CHARACTERS = 256 * 1024;
/** DuckDB's limit on one line of JSON, unless it is told of a longer one. */
const LINE_BYTES = 16 * 1024 * 1024;

/**
 * Writes rows to a file as compressed lines of JSON, and gives a query that reads them back in order, with the columns'
 * types. Each value is kept as the text that DuckDB casts from, so no digit is lost.
 */
export async function spool(
  path: string,
  columns: readonly OutputColumn[],
  rows: AsyncIterable<readonly Json[]>,
  maxBytes: number,
): Promise<PlannedQuery> {
  const file = createWriteStream(path);
  let longest = 0;
  async function* lines() {
    let chunk = "";
    for await (const row of rows) {
      const line = JSON.stringify({ ...row }, asText);
      longest = Math.max(longest, line.length);
      chunk += `${line}\n`;
      if (chunk.length < CHUNK_CHARACTERS) continue;
      if (file.bytesWritten > maxBytes) throw resultTooLarge(maxBytes);
      yield chunk;
      chunk = "";
    }
    yield chunk;
  }
  await pipeline(lines, createGzip({ level: 1 }), file);

  const stored = columns.map(({ shape }, index) => `'${index}': ${quoteText(textType(shape))}`);
  const values = columns.map(({ type }, index) => `CAST("${index}" AS ${type})`);
  const sql = `SELECT ${values.join(", ")} FROM read_json(${quoteText(escapeGlob(path))}, columns = {${stored.join(", ")}},
    format = 'newline_delimited', records = true, compression = 'gzip', hive_partitioning = false,
    maximum_object_size = ${Math.max(LINE_BYTES, 4 * longest)})`;
  return { statement: { sql, query: {} }, columns, relations: [], variables: new Map(), spool: path };
}

function asText(_key: string, value: unknown): unknown {
  if (typeof value !== "number" && typeof value !== "boolean") return value;
  return Object.is(value, -0) ? "-0.0" : String(value);
}

function textType(shape: ValueShape): string {
  if (shape.kind === "list") return `${textType(shape.element)}[]`;
  if (shape.kind !== "struct") return "VARCHAR";
  return `STRUCT(${shape.members.map((member, index) => `${quoteName(shape.names[index] ?? "")} ${textType(member)}`).join(", ")})`;
}
