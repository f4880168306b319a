import MiniSearch from "minisearch";
import { pacer } from "../../async/pacer.js";
import type { CallContext } from "../../lakehouse/lakehouse.js";
import { type DocumentId, idOf, urlOf } from "../knowledge/document-id.js";
import { abridged, jsonBytes, leadingItems } from "../output/size.js";
import { type SearchEntry, searchEntries } from "./entries.js";
import { isPrefix, queryWords, typosAllowed, wordsIn } from "./words.js";

const MAX_RESULTS = 20;
const MAX_SNIPPET_BYTES = 240;
const FIELD_WEIGHTS = { name: 4, synonyms: 3, text: 1, context: 0.7 };
/** A defined metric is the safest answer, and a common column name should not crowd out the rest. */
const KIND_WEIGHTS: Record<DocumentId["kind"], number> = { metric: 1.3, table: 1.3, query: 1.1, wiki: 1, column: 0.8 };
const STATUS_WEIGHTS = { certified: 1.3, draft: 0.8, deprecated: 0.5 };
const EXACT_NAME_WEIGHT = 3;
const EXACT_SYNONYM_WEIGHT = 2;

/** The shape that ChatGPT requires of `search`, with snippets. */
export interface SearchResults {
  readonly results: readonly {
    readonly id: string;
    readonly title: string;
    readonly url: string;
    readonly snippet: string;
  }[];
  readonly notices?: readonly string[];
}

export async function search(context: CallContext, query: string, maxBytes: number): Promise<SearchResults> {
  const words = queryWords(query);
  if (!words.length) return { results: [] };
  const { entries, notices } = await searchEntries(context, words);
  const index = new MiniSearch({ fields: Object.keys(FIELD_WEIGHTS), tokenize: wordsIn });
  const pause = pacer(context.session.call.signal);
  for (const [id, entry] of entries.entries()) {
    await pause();
    index.add({ ...entry, id });
  }
  const hits = index.search(words.join(" "), {
    tokenize: (text) => text.split(" "),
    boost: FIELD_WEIGHTS,
    prefix: isPrefix,
    fuzzy: (word) => typosAllowed(word) || false,
  });
  const results = hits
    .flatMap(({ id, score, terms }) => {
      const entry = entries[id];
      return entry ? { entry, terms, score: score * weightOf(entry, words.join(" ")) } : [];
    })
    .sort((a, b) => b.score - a.score || (idOf(a.entry) < idOf(b.entry) ? -1 : 1))
    .slice(0, MAX_RESULTS)
    .map(({ entry, terms }) => ({
      id: idOf(entry),
      title: abridged(entry.title, MAX_SNIPPET_BYTES),
      url: urlOf(entry),
      snippet: snippetOf(entry, terms),
    }));
  const rest = notices.length ? { notices } : {};
  return { results: leadingItems(results, maxBytes - jsonBytes({ results: [], ...rest })), ...rest };
}

function weightOf({ kind, name, title, synonyms, status }: SearchEntry, asked: string): number {
  const isAsked = (text: string) => queryWords(text).join(" ") === asked;
  const exact = [name, title].some(isAsked)
    ? EXACT_NAME_WEIGHT
    : synonyms.split(", ").some(isAsked)
      ? EXACT_SYNONYM_WEIGHT
      : 1;
  return KIND_WEIGHTS[kind] * exact * (status ? STATUS_WEIGHTS[status] : 1);
}

/** From the sentence that holds the most of the matched words. */
function snippetOf({ text, title }: SearchEntry, terms: readonly string[]): string {
  const sentences = text.split(/(?<=[.!?])\s+|\n\s*\n|\n(?=[|#*-])/);
  const counts = sentences.map((sentence) => new Set(wordsIn(sentence).filter((word) => terms.includes(word))).size);
  const start = jsonBytes(text) <= MAX_SNIPPET_BYTES ? 0 : counts.indexOf(Math.max(...counts));
  return abridged(sentences.slice(start).join(" ").replace(/\s+/g, " ").trim() || title, MAX_SNIPPET_BYTES);
}
