import { LakehouseError } from "../errors.js";
import { formatBytes } from "../units.js";
import type { Json } from "./engine.js";

/** An oversized value is cut well short of the limit, which leaves room for the rows after it. */
const SHORTENED_BYTES = 2000;

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** A row that fits is returned whole. In one that could fit in no result, the long values become text ending in `…`. */
export function fitRow(row: Json[], maxBytes: number): Json[] {
  if (jsonBytes(row) < maxBytes) return row;
  const share = Math.min(SHORTENED_BYTES, Math.floor(maxBytes / 2 / row.length));
  const fitted = [...row];
  const longestFirst = row
    .map((cell, column) => ({ cell, column, bytes: jsonBytes(cell) }))
    .sort((a, b) => b.bytes - a.bytes);
  let total = jsonBytes(row);
  for (const { cell, column, bytes } of longestFirst) {
    if (total <= maxBytes / 2 || bytes <= Math.max(share, 64)) break;
    const text = shorten(typeof cell === "string" ? cell : JSON.stringify(cell), share);
    fitted[column] = text;
    total -= bytes - jsonBytes(text);
  }
  return fitted;
}

function shorten(text: string, maxBytes: number): string {
  let kept = "";
  let bytes = jsonBytes("…");
  for (const character of text) {
    bytes += jsonBytes(character) - 2;
    if (bytes > maxBytes) break;
    kept += character;
  }
  return `${kept}…`;
}

export const resultTooLarge = (maxExportBytes: number): LakehouseError =>
  new LakehouseError(
    "LIMIT_EXCEEDED",
    `The result is larger than limits.max-export-size (${formatBytes(maxExportBytes)}). Filter, or select fewer columns.`,
  );
