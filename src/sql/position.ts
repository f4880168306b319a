import { childNodes, type Node, nodesIn, numberAt } from "./tree.js";

/** ` at line 2, column 8`, for an offset in bytes as DuckDB counts; empty when the place is unknown. */
export function placeIn(sql: string, byteOffset: number | undefined): string {
  if (byteOffset === undefined) return "";
  const lines = Buffer.from(sql)
    .subarray(0, byteOffset)
    .toString()
    .split(/\r\n|\r|\n/);
  return ` at line ${lines.length}, column ${[...(lines.at(-1) ?? "")].length + 1}`;
}

/** Carries an offset in printed SQL back to the caller's text, by walking the two trees side by side. */
export function originalOffset(printed: Node, original: Node, offset: number): number | undefined {
  let found: number | undefined;
  for (const [key, value] of Object.entries(printed)) {
    const twins = nodesIn(original[key]);
    for (const [index, child] of nodesIn(value).entries()) {
      const twin = twins[index];
      found ??= twin && originalOffset(child, twin, offset);
    }
  }
  if (found !== undefined || printed.query_location !== offset) return found;
  return [original, ...childNodes(original)]
    .map((node) => numberAt(node, "query_location"))
    .find((at) => at !== undefined);
}
