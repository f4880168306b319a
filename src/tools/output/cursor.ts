import { createHash } from "node:crypto";
import { z } from "zod";
import { LakehouseError } from "../../errors.js";
import { jsonBytes, leadingItems } from "./size.js";

// A cursor is neither signed nor stored, so any replica can serve the next page. That is safe because it holds only
// what the caller could have passed as arguments: it grants nothing, and is checked like any other input.

export function encodeCursor(position: object): string {
  return Buffer.from(JSON.stringify(position)).toString("base64url");
}

export function decodeCursor<Position>(cursor: string, shape: z.ZodType<Position>): Position {
  try {
    return shape.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw new LakehouseError(
      "INVALID_ARGUMENT",
      '"cursor" is not one that this tool gave. Pass next_cursor exactly as it came, or leave it out to start again.',
    );
  }
}

/** A short hash of an argument. A cursor holds it, to check that the next call repeats that argument. */
export function fingerprint(argument: string | undefined): string {
  return argument ? createHash("sha256").update(argument).digest("base64url").slice(0, 8) : "";
}

export function requireSame(name: string, argument: string | undefined, expected: string): void {
  if (fingerprint(argument) === expected) return;
  throw new LakehouseError(
    "INVALID_ARGUMENT",
    `"cursor" continues a call with a different "${name}". Repeat that call's arguments, or leave the cursor out.`,
  );
}

/** Where a list goes on. Resuming by key, not by count, means that items added or removed meanwhile shift nothing. */
interface Keyset {
  readonly after: string;
  cursorAfter(key: string): string;
}

const PatternPosition = z.strictObject({ pattern: z.string(), after: z.string() });

/** For a list that is filtered by a pattern, in any letter case. */
export function patternKeyset(request: { readonly pattern?: string; readonly cursor?: string }) {
  const pattern = request.pattern?.trim().toLowerCase() ?? "";
  const position = request.cursor ? decodeCursor(request.cursor, PatternPosition) : undefined;
  if (position) requireSame("pattern", pattern, position.pattern);
  return {
    after: position?.after ?? "",
    cursorAfter: (after: string) => encodeCursor({ pattern: fingerprint(pattern), after }),
    matches: (texts: readonly (string | undefined)[]) => texts.some((text) => text?.toLowerCase().includes(pattern)),
  };
}

/** The next items in key order, as many as fit `maxBytes` together with the cursor to the rest. */
export function keysetPage<Item>(
  items: readonly Item[],
  keyOf: (item: Item) => string,
  { after, cursorAfter }: Keyset,
  maxBytes: number,
): { page: Item[]; cursor?: string } {
  const rest = items.filter((item) => keyOf(item) > after).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  const longestKey = rest.map(keyOf).reduce((longest, key) => (key.length > longest.length ? key : longest), "");
  const page = leadingItems(rest, maxBytes - cursorAfter(longestKey).length);
  const last = page.length < rest.length ? page.at(-1) : undefined;
  return { page, cursor: last && cursorAfter(keyOf(last)) };
}

/** The same for items that come in key order, and cost work. It reads only one more than fits. */
export async function lazyPage<Value, Item>(
  ranked: AsyncIterable<{ readonly key: string; readonly value: Value }>,
  itemOf: (value: Value) => Item | Promise<Item>,
  { after, cursorAfter }: Keyset,
  maxBytes: number,
): Promise<{ page: Item[]; cursor?: string }> {
  const page: Item[] = [];
  let [bytes, last] = [0, after];
  for await (const { key, value } of ranked) {
    if (key <= after) continue;
    const item = await itemOf(value);
    bytes += jsonBytes(item) + 1;
    if (page.length && bytes + cursorAfter(key).length > maxBytes) return { page, cursor: cursorAfter(last) };
    page.push(item);
    last = key;
  }
  return { page };
}
