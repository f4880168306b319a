import type { CallContext } from "../../lakehouse/lakehouse.js";
import { statusRank } from "../../semantic/metric-labels.js";
import type { MetricLabels } from "../../semantic/model/model.js";
import { leadingQueries } from "../../semantic/model-lookup.js";
import type { ModelView, VisibleMetric } from "../../semantic/model-view.js";
import { distinctProse } from "../../semantic/prose.js";
import type { TableView } from "../../session/table-view.js";
import { joinName } from "../../table/names.js";
import { type DocumentId, queryKey } from "../knowledge/document-id.js";
import {
  type KnownTable,
  knownTables,
  loadTables,
  MAX_TABLES_LOADED,
  unlessRefused,
} from "../knowledge/known-tables.js";
import { membersOf, shortlist } from "./shortlist.js";
import { wordsMatched } from "./words.js";

const MAX_OF_A_KIND = 2000;
/** In a large lake: the tables that are loaded for their names, beside those whose columns match. */
const MAX_BY_NAME = 30;
const MAX_METRICS = 60;
/** Verified queries. It takes the engine to tell whether the caller may see each one. */
const MAX_QUERIES = 20;
const MAX_TEXT_LENGTH = 50_000;

export interface SearchEntry extends DocumentId, Pick<MetricLabels, "status"> {
  readonly title: string;
  readonly name: string;
  readonly synonyms: string;
  readonly text: string;
  /** Where it is: a table's namespace, a column's table, a query's SQL. */
  readonly context: string;
}

/**
 * What this caller may see that could match. It is gathered afresh for each call, and every limit counts only visible
 * things, so neither results nor their order depend on anything hidden.
 */
export async function searchEntries(
  context: CallContext,
  words: readonly string[],
): Promise<{ readonly entries: readonly SearchEntry[]; readonly notices: readonly string[] }> {
  const { session, wiki, model } = context;
  const known = await knownTables(context);
  // Of those that match alike, a table with a shorter name is more likely the one that is meant.
  const relevance = ({ name, modelled, summary, synonyms }: KnownTable) => {
    const count = wordsMatched(words, [name, modelled, summary, ...synonyms].join(" "));
    return count && count + wordsMatched(words, [name, ...synonyms].join(" ")) / 2 + 1 / (4 + name.length);
  };
  const isLarge = known.tables.length > MAX_TABLES_LOADED;
  const byColumns = isLarge ? await shortlist(context, known.tables, words) : { tables: [], notices: [] };
  const byName = isLarge ? best(known.tables, relevance, MAX_BY_NAME) : known.tables;
  const tables = [...new Set([...byName, ...byColumns.tables])];
  const { loaded, notices: unread } = await loadTables(session, tables);

  const columns: SearchEntry[][] = [];
  for (const table of tables) {
    const view = loaded.get(table.name);
    if (view) columns.push(await columnEntries(model, table, view));
  }
  const matched = (...texts: (string | undefined)[]) => wordsMatched(words, texts.join(" "));
  const ownWords = ({ name, synonyms, text }: SearchEntry) => matched(name, synonyms, text);
  const likelyMetrics = best(model.model.metrics, (metric) => {
    const { name, description, synonyms } = metric;
    const count = matched(name, description, ...synonyms);
    return count && count + matched(name, ...synonyms) / 2 + 1 / (5 + statusRank(metric) * 100 + name.length);
  });
  const metrics: VisibleMetric[] = [];
  for (const metric of likelyMetrics)
    if (metrics.length < MAX_METRICS) metrics.push(...(await model.metrics([metric])));
  const likelyQueries = best(
    model.model.verifiedQueries,
    (each) => 2 * matched(each.question, each.description) + matched(each.sql),
  );
  const queries = await leadingQueries(model, likelyQueries, MAX_QUERIES);
  const pages = (await wiki.pages()).map(({ path, title, synonyms, markdown, caution }) =>
    entry("wiki", path, title, {
      name: title,
      synonyms,
      text: [markdown.replace(/^# .*/, ""), caution],
      context: path,
    }),
  );

  const entries = [
    ...tables.map(({ name, parts, synonyms, modelled, summary }) =>
      entry("table", name, name, {
        name: parts.at(-1) ?? "",
        synonyms,
        text: [modelled, loaded.get(name)?.description, summary],
        context: parts.slice(0, -1).join(" "),
      }),
    ),
    ...best(columns.flat(), ownWords, MAX_OF_A_KIND),
    ...metrics.map(({ metric: { name, synonyms, description, expression, status } }) => ({
      ...entry("metric", name, `Metric: ${name}${status ? ` (${status})` : ""}`, {
        name,
        synonyms,
        text: [description ?? expression],
      }),
      status,
    })),
    ...best(pages, ownWords, MAX_OF_A_KIND),
    ...queries.map((query) =>
      entry("query", queryKey(query), `Verified query: ${query.question}`, {
        name: query.question,
        text: [query.description ?? query.sql],
        context: query.sql,
      }),
    ),
  ];
  return { entries, notices: [...known.notices, ...byColumns.notices, ...unread] };
}

async function columnEntries(model: ModelView, table: KnownTable, view: TableView): Promise<SearchEntry[]> {
  const columns = (await unlessRefused(view.shape()))?.fields ?? [];
  const fields = (await model.datasets(table.datasets)).flatMap((dataset) => dataset.fields);
  const names = new Set([...columns, ...fields.filter(({ column }) => column === undefined)].map(({ name }) => name));
  const byName = new Map(columns.map((column) => [column.name, column]));
  return [...names].map((name) => {
    const column = byName.get(name);
    const own = fields.filter((field) => (field.column ?? field.name) === name);
    const members = column ? membersOf(column) : [];
    const key = joinName([...table.parts, name]);
    return entry("column", key, key, {
      name,
      synonyms: own.flatMap((field) => [...(field.name === name ? [] : [field.name]), ...field.synonyms]),
      text: [...own.map(({ description, expression }) => description ?? expression), column?.doc, ...members],
      context: table.parts.at(-1),
    });
  });
}

function entry(
  kind: DocumentId["kind"],
  key: string,
  title: string,
  words: { name: string; synonyms?: readonly string[]; text: readonly (string | undefined)[]; context?: string },
): SearchEntry {
  const { name, synonyms = [], context = "" } = words;
  const text = (distinctProse(words.text) ?? "").slice(0, MAX_TEXT_LENGTH);
  return { kind, key, title, name, synonyms: [...new Set(synonyms)].join(", "), text, context };
}

/** Highest score first, and in their own order where scores tie. */
function best<Item>(items: readonly Item[], score: (item: Item) => number, limit = items.length): Item[] {
  return items
    .map((item) => ({ item, score: score(item) }))
    .filter((each) => each.score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, limit)
    .map(({ item }) => item);
}
