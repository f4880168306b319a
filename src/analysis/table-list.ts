import { z } from "zod";
import { LakehouseError } from "../errors.js";
import type { Session, TableName } from "../query/session.js";
import type { Wiki } from "../semantic/wiki.js";
import { decodeCursor, encodeCursor, fingerprint, requireSame } from "./cursor.js";
import { abridged, jsonBytes, leadingItems } from "./size.js";

/** A comment costs a request to the catalog, so larger lakes are listed without them. */
const MAX_TABLES_LOADED = 200;
const PARALLEL_LOADS = 16;
const MAX_DESCRIPTION_BYTES = 300;

const Position = z.strictObject({ pattern: z.string(), after: z.string() });

export interface TableList {
  readonly tables: readonly { readonly name: string; readonly description?: string }[];
  readonly next_cursor?: string;
  readonly notices: readonly string[];
}

export async function listTables(
  session: Session,
  wiki: Wiki,
  request: { readonly pattern?: string; readonly cursor?: string },
  maxBytes: number,
): Promise<TableList> {
  const pattern = request.pattern?.trim().toLowerCase() ?? "";
  const position = request.cursor ? decodeCursor(request.cursor, Position) : undefined;
  if (position) requireSame("pattern", pattern, position.pattern);

  const visible = await session.tables();
  const notices = [...visible.notices];
  const commented = visible.tables.length <= MAX_TABLES_LOADED;
  if (!commented) {
    notices.push(
      `With over ${MAX_TABLES_LOADED} tables, catalog comments are not listed or searched; describe has them.`,
    );
  }
  const [comments, terms] = await Promise.all([
    loadComments(session, commented ? visible.tables : []),
    wiki.tableTerms(),
  ]);

  const matching = visible.tables.flatMap(({ name, parts }) => {
    const { summary, synonyms = [] } = terms.get(name) ?? {};
    const comment = comments.get(name);
    const words = [name, parts.join("."), summary, comment, ...synonyms];
    if (!words.some((text) => text?.toLowerCase().includes(pattern))) return [];
    const description = comment ?? summary;
    return [description ? { name, description: abridged(description, MAX_DESCRIPTION_BYTES) } : { name }];
  });
  if (!matching.length && visible.tables.length)
    notices.push("No table matches. Leave out the pattern to list them all.");

  // Resuming by name, not by count, means that tables created or dropped meanwhile shift nothing.
  const rest = matching.filter(({ name }) => name > (position?.after ?? "")).sort((a, b) => (a.name < b.name ? -1 : 1));
  const cursorAfter = (after: string) => encodeCursor({ pattern: fingerprint(pattern), after });
  const longestName = rest.reduce((longest, { name }) => (name.length > longest.length ? name : longest), "");
  const envelope = jsonBytes({ tables: [], next_cursor: cursorAfter(longestName), notices });
  const tables = leadingItems(rest, maxBytes - envelope);
  const last = tables.length < rest.length ? tables.at(-1) : undefined;
  return { tables, ...(last && { next_cursor: cursorAfter(last.name) }), notices };
}

async function loadComments(session: Session, tables: readonly TableName[]): Promise<Map<string, string>> {
  const comments = new Map<string, string>();
  const queue = tables.values();
  async function drain() {
    for (const { name } of queue) {
      session.call.signal.throwIfAborted();
      try {
        const { description } = await session.table(name);
        if (description) comments.set(name, description);
      } catch (error) {
        // A table that cannot be loaded is still listed, and says why when it is described.
        if (!(error instanceof LakehouseError)) throw error;
      }
    }
  }
  await Promise.all(Array.from({ length: PARALLEL_LOADS }, drain));
  return comments;
}
