import type { DuckDBConnection } from "@duckdb/node-api";
import type { ValueShape } from "../../../sql/analyzer.js";
import { quoteText } from "../../../sql/quote.js";
import type { Json, Page, Rows } from "../../engine.js";
import { fitRow } from "../../row-size.js";
import type { PageText } from "./protocol.js";

/** A value as `asText` leaves it. */
type Text = null | string | Text[] | { [member: string]: Text };

/** Runs a query and gives one page of its rows, as exact JSON values. */
export async function readPage(
  connection: DuckDBConnection,
  sql: string,
  shapes: readonly ValueShape[],
  page: Page,
): Promise<PageText> {
  const names = shapes.map((_, index) => `c${index}`).join(", ");
  const values = shapes.map((shape, index) => asText(`c${index}`, shape, page.maxBytes + 1, 0)).join(", ");
  const limit = `LIMIT ${page.maxRows + 1}${page.offset ? ` OFFSET ${page.offset}` : ""}`;
  // One value a row crosses the binding several times faster than one a cell.
  const result = await connection.run(`SELECT json_array(${values}) FROM (FROM (${sql}) AS q(${names}) ${limit})`);

  const rows: string[] = [];
  const shortened = new Set<number>();
  const done = (cutBy?: Rows["cutBy"]): PageText => ({
    rows: `[${rows.join()}]`,
    cutBy,
    shortened: [...shortened].sort((a, b) => a - b),
  });
  let room = page.maxBytes;
  for (let chunk = await result.fetchChunk(); chunk?.rowCount; chunk = await result.fetchChunk()) {
    const lines = chunk.getColumnVector(0);
    for (let index = 0; index < chunk.rowCount; index++) {
      if (rows.length === page.maxRows) return done("rows");
      const cells: Text[] = JSON.parse(String(lines.getItem(index)));
      const exact = shapes.map((shape, column) => asJson(cells[column] ?? null, shape));
      const whole = JSON.stringify(exact);
      const row = Buffer.byteLength(whole) < page.maxBytes ? exact : fitRow(exact, page.maxBytes);
      const text = row === exact ? whole : JSON.stringify(row);
      room -= Buffer.byteLength(text) + 1;
      if (room < 0) return done("bytes");
      rows.push(text);
      if (row === exact) continue;
      for (const [column, cell] of row.entries()) if (cell !== exact[column]) shortened.add(column);
    }
  }
  return done();
}

/**
 * Casts every leaf to text inside DuckDB, because the binding's own text depends on the host's time zone and widens
 * FLOAT. Nothing longer than `most` can fit in a result, so the rest never leaves the engine.
 */
function asText(value: string, shape: ValueShape, most: number, depth: number): string {
  const item = `x${depth}`;
  const inner = (sql: string, of: ValueShape): string => asText(sql, of, most, depth + 1);
  switch (shape.kind) {
    case "list":
      return `list_transform(${value}[1:${most}], lambda ${item}: ${inner(item, shape.element)})`;
    case "map": {
      const entry = `{k: ${inner(`${item}.key`, shape.key)}, v: ${inner(`${item}.value`, shape.value)}}`;
      return `list_transform(map_entries(${value})[1:${most}], lambda ${item}: ${entry})`;
    }
    case "struct": {
      const members = shape.members.map((member, index) => {
        const name = shape.names[index];
        return `m${index}: ${inner(`struct_extract(${value}, ${name ? quoteText(name) : index + 1})`, member)}`;
      });
      return `CASE WHEN ${value} IS NOT NULL THEN {${members.join(", ") || "m: 0"}} END`;
    }
    case "text":
      return `left(CAST(${value} AS VARCHAR), ${most})`;
    default:
      return `CAST(${value} AS VARCHAR)`;
  }
}

function asJson(value: Text, shape: ValueShape): Json {
  if (value === null) return null;
  const items = Array.isArray(value) ? value : [];
  const member = (of: Text, name: string): Text =>
    typeof of === "object" && !Array.isArray(of) ? (of?.[name] ?? null) : null;
  switch (shape.kind) {
    case "boolean":
      return value === "true";
    case "integer":
      return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
    case "float":
      return Number.isFinite(Number(value)) ? Number(value) : String(value);
    case "text":
      return String(value);
    case "list":
      return items.map((item) => asJson(item, shape.element));
    case "map":
      return items.map((item) => [asJson(member(item, "k"), shape.key), asJson(member(item, "v"), shape.value)]);
    case "struct":
      return Object.fromEntries(
        shape.members.map((of, index) => [
          shape.names[index] || `${index + 1}`,
          asJson(member(value, `m${index}`), of),
        ]),
      );
  }
}
