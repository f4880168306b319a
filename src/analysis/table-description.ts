import type { ColumnFacts, Session } from "../query/session.js";
import type { Wiki } from "../semantic/wiki.js";
import { abridged, jsonBytes, leadingItems } from "./size.js";

const MAX_COMMENT_BYTES = 2000;
const SHORT_COMMENT_BYTES = 80;

export interface TableDescription {
  readonly name: string;
  readonly description?: string;
  readonly columns: readonly ColumnFacts[];
  readonly key: readonly string[];
  readonly snapshot?: string;
  readonly row_count?: number;
  readonly updated_at?: string;
  readonly partitioning: readonly string[];
  readonly joins: readonly never[];
  readonly metrics: readonly never[];
  /** A page that does not fit has only its title. */
  readonly wiki: readonly { readonly title: string; readonly markdown?: string }[];
  readonly contract: null;
  readonly notices: readonly string[];
}

export async function describeTable(
  session: Session,
  wiki: Wiki,
  request: { readonly table: string; readonly asOf?: string },
  maxBytes: number,
): Promise<TableDescription> {
  const table = await session.table(request.table);
  const [facts, pages] = await Promise.all([table.facts(request.asOf), wiki.pagesAbout(table)]);
  const description = table.description || (await wiki.summaryOf(table));
  const whole = await wiki.withCautions<TableDescription>({
    name: table.name,
    description: description && abridged(description, MAX_COMMENT_BYTES),
    columns: facts.columns,
    key: facts.key,
    snapshot: facts.snapshot,
    row_count: facts.rowCount,
    updated_at: facts.updatedAt,
    partitioning: facts.partitioning,
    joins: [],
    metrics: [],
    wiki: pages.map(({ title, markdown }) => ({ title, markdown })),
    contract: null,
    notices: facts.notices,
  });
  return [dropPages, shortenComments, dropComments, dropColumns].reduce(
    (current, shrink) => (jsonBytes(current) > maxBytes ? shrink(current, maxBytes) : current),
    whole,
  );
}

// Each step gives up something that is more needed, or harder to fetch another way, than the one before.

function dropPages(table: TableDescription, maxBytes: number): TableDescription {
  if (!table.wiki.length) return table;
  const noted = withNotice(table, "Some wiki pages do not fit max-result-size. Read them with get-wiki.");
  const titles = leadingItems(
    table.wiki.map(({ title }) => ({ title })),
    maxBytes / 4,
  );
  let room = maxBytes - jsonBytes({ ...noted, wiki: titles });
  const wiki = titles.map((title, index) => {
    const page = table.wiki[index] ?? title;
    const extra = jsonBytes(page) - jsonBytes(title);
    if (extra > room) return title;
    room -= extra;
    return page;
  });
  return { ...noted, wiki };
}

function shortenComments(table: TableDescription): TableDescription {
  const columns = table.columns.map((column) =>
    column.description ? { ...column, description: abridged(column.description, SHORT_COMMENT_BYTES) } : column,
  );
  return { ...table, columns };
}

function dropComments(table: TableDescription): TableDescription {
  if (!table.columns.some(({ description }) => description)) return table;
  const columns = table.columns.map(({ description: _, ...column }) => column);
  return withNotice({ ...table, columns }, "Column descriptions do not fit max-result-size.");
}

function dropColumns(table: TableDescription, maxBytes: number): TableDescription {
  const noted = withNotice(
    table,
    `Not all ${table.columns.length} columns fit max-result-size. For the rest, use run-sql: ` +
      `SELECT column_name, column_type FROM (DESCRIBE ${table.name}) WHERE column_name ILIKE '%word%'`,
  );
  return { ...noted, columns: leadingItems(table.columns, maxBytes - jsonBytes({ ...noted, columns: [] })) };
}

function withNotice(table: TableDescription, notice: string): TableDescription {
  return { ...table, notices: [...table.notices, notice] };
}
