import type { CallContext } from "../../lakehouse/lakehouse.js";
import { type KnownTable, knownTables, loadTables, MAX_TABLES_LOADED } from "../knowledge/known-tables.js";
import { ORIENTATION_BYTES, rankedTables } from "../knowledge/ranking.js";
import { lazyPage, patternKeyset } from "../output/cursor.js";
import { abridged, jsonBytes } from "../output/size.js";

const MAX_DESCRIPTION_BYTES = 300;

export interface TableList {
  readonly tables: readonly { readonly name: string; readonly description?: string }[];
  readonly next_cursor?: string;
  readonly notices: readonly string[];
}

export async function listTables(
  context: CallContext,
  request: { readonly pattern?: string; readonly cursor?: string },
  maxBytes: number,
): Promise<TableList> {
  const keyset = patternKeyset(request);

  const visible = await knownTables(context);
  const notices = [...visible.notices];
  const commented = visible.tables.length <= MAX_TABLES_LOADED;
  if (!commented) {
    notices.push(
      `With over ${MAX_TABLES_LOADED} tables, catalog comments are not listed or matched; search and describe have them.`,
    );
  }
  const { loaded, notices: unread } = await loadTables(context.session, commented ? visible.tables : []);
  notices.push(...unread);

  const commentOf = (name: string) => loaded.get(name)?.description;
  const matching = visible.tables.filter(({ name, parts, modelled, summary, synonyms }) =>
    keyset.matches([name, parts.join("."), modelled, summary, commentOf(name), ...synonyms]),
  );
  const listed = ({ name, modelled, summary }: KnownTable) => {
    const description = modelled ?? commentOf(name) ?? summary;
    return description ? { name, description: abridged(description, MAX_DESCRIPTION_BYTES) } : { name };
  };
  if (!matching.length && visible.tables.length)
    notices.push("No table matches. Leave out the pattern to list them all.");

  const more = `There are ${matching.length} tables, the certified and most connected first. For others, pass a pattern or next_cursor, or use search.`;
  const size = request.cursor || request.pattern ? maxBytes : Math.min(maxBytes, ORIENTATION_BYTES);
  const room = size - jsonBytes({ tables: [], next_cursor: "", notices: [...notices, more] });
  const { page, cursor } = await lazyPage(rankedTables(context.model, matching), listed, keyset, room);
  if (cursor && !request.cursor) notices.push(more);
  return { tables: page, ...(cursor && { next_cursor: cursor }), notices };
}
