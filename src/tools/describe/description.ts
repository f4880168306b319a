import { briefOf, type ContractBrief } from "../../contracts/health/contract-summary.js";
import type { CallContext } from "../../lakehouse/lakehouse.js";
import { distinctProse } from "../../semantic/prose.js";
import type { TableFacts } from "../../session/table-view.js";
import { abridged, fitCautions, jsonBytes, leadingItems } from "../output/size.js";
import { type ModelledTable, modelledTable } from "./model.js";

const MAX_COMMENT_BYTES = 2000;

export interface TableDescription extends ModelledTable {
  readonly name: string;
  readonly format: TableFacts["format"];
  readonly snapshot?: string;
  readonly row_count?: number;
  readonly updated_at?: string;
  readonly partitioning: readonly string[];
  /** A page that does not fit has only its title. */
  readonly wiki: readonly { readonly title: string; readonly markdown?: string }[];
  readonly contract: ContractBrief | null;
}

/** What the catalog, the model and the wiki say about one table, so that one call is enough to query it correctly. */
export async function describeTable(
  context: CallContext,
  request: { readonly table: string; readonly asOf?: string },
  maxBytes: number,
): Promise<TableDescription> {
  const { session, wiki, contracts } = context;
  const table = await session.table(request.table);
  const [facts, pages] = await Promise.all([table.facts(request.asOf), wiki.pagesAbout(table)]);
  const modelled = await modelledTable(context, table, facts, request.asOf);
  const description = distinctProse([modelled.description, table.description]) ?? (await wiki.summaryOf(table));
  const contract = await contracts.statusOf(table, { asOf: request.asOf });
  const notices = [...facts.notices, ...(contract?.notices ?? []), ...modelled.notices];
  const cautioned = await wiki.withCautions({ notices });
  const whole: TableDescription = {
    name: table.name,
    format: facts.format,
    ...modelled,
    description: description && abridged(description, Math.min(MAX_COMMENT_BYTES, maxBytes / 8)),
    snapshot: facts.snapshot,
    row_count: facts.rowCount,
    updated_at: facts.updatedAt,
    partitioning: facts.partitioning,
    wiki: pages.map(({ title, markdown }) => ({ title, markdown })),
    contract: contract ? briefOf(contract) : null,
    notices: fitCautions(cautioned, wiki, maxBytes / 4).notices,
  };
  return fitDescription(whole, maxBytes);
}

const SHORT_COMMENT_BYTES = 80;

/** Cuts a description down to size, starting with what is least needed or easiest to fetch another way. */
export function fitDescription(whole: TableDescription, maxBytes: number): TableDescription {
  return [dropPages, dropQueries, shortenModel, shortenComments, dropModel, dropComments, dropColumns].reduce(
    (current, shrink) => (jsonBytes(current) > maxBytes ? shrink(current, maxBytes) : current),
    whole,
  );
}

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

function dropQueries(table: TableDescription): TableDescription {
  return withLessModel(table, { verified_queries: [], notes: [] });
}

function shortenModel(table: TableDescription, maxBytes: number): TableDescription {
  const share = <Item>(items: readonly Item[]) => leadingItems(items, maxBytes / 8);
  const metrics = share(table.metrics.map(({ name }) => ({ name })));
  return withLessModel(table, { metrics, joins: share(table.joins), fields: share(table.fields) });
}

function dropModel(table: TableDescription): TableDescription {
  return withLessModel(table, { metrics: [], joins: [], fields: [] });
}

function withLessModel(table: TableDescription, less: Partial<TableDescription>): TableDescription {
  const shorter = { ...table, ...less };
  if (jsonBytes(shorter) === jsonBytes(table)) return table;
  return withNotice(shorter, "Some joins, metrics, formulas or verified queries do not fit. Use search.");
}

function shortenComments(table: TableDescription): TableDescription {
  const columns = table.columns.map((column) =>
    column.description ? { ...column, description: abridged(column.description, SHORT_COMMENT_BYTES) } : column,
  );
  return { ...table, columns };
}

function dropComments(table: TableDescription): TableDescription {
  if (!table.columns.some(({ description, synonyms }) => description ?? synonyms)) return table;
  const columns = table.columns.map(({ description: _, synonyms: __, ...column }) => column);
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
  return { ...table, notices: [...new Set([...table.notices, notice])] };
}
