import type { CallContext } from "../../lakehouse/lakehouse.js";
import { leadingQueries, visibleNotes } from "../../semantic/model-lookup.js";
import type { VisiblePage } from "../../semantic/wiki.js";
import { metricSummary, pageArticle, paragraphs } from "../knowledge/articles.js";
import { knownTables } from "../knowledge/known-tables.js";
import { ORIENTATION_BYTES, rankedMetrics, rankedTables, take } from "../knowledge/ranking.js";
import { abridged, boundedMarkdown, jsonBytes, leadingItems, leadingText } from "../output/size.js";
import { oneLine } from "../output/text.js";

const OVERVIEW_FILE = /^(index|readme|overview)$/i;
const MAX_SUMMARY_BYTES = 160;
const MAX_QUESTIONS = 20;
/** Of each kind. Finding out whether the caller may see one takes work. */
const MAX_TOPICS = 60;
const FEW_PAGES = 20;

interface Topic {
  readonly title: string;
  readonly synonyms?: readonly string[];
  readonly summary?: string;
}

interface Section {
  readonly heading: string;
  /** The best first. */
  readonly topics: readonly Topic[];
  /** How to find those that do not fit. */
  readonly rest: string;
}

/** The overview page and the model's notes, then an index of what can be asked for. */
export async function overview(context: CallContext, room: number): Promise<string> {
  const { wiki, model } = context;
  const pages = await wiki.pages();
  const front = pages.find(({ path }) => OVERVIEW_FILE.test(path));
  const notes = (await visibleNotes(model, model.model.notes, MAX_TOPICS)).map(({ description }) => description);
  const introduction = paragraphs([front && pageArticle(front).text, ...notes]);
  const metrics = (await take(rankedMetrics(model, model.model.metrics), MAX_TOPICS + 1)).map(
    ({ value: { metric } }) => ({
      title: metric.name,
      synonyms: metric.synonyms,
      summary: metricSummary(metric),
    }),
  );
  const queries = await leadingQueries(model, model.model.verifiedQueries, MAX_QUESTIONS);
  const sections: Section[] = [
    {
      heading: "## Pages\n\nPass a title or a table as the topic.",
      topics: await rankedPages(
        context,
        pages.filter((page) => page !== front),
      ),
      rest: "search finds the other pages.",
    },
    {
      heading: "## Metrics\n\nPass a name as the topic for its definition. query-metrics computes them.",
      topics: metrics,
      rest: "list-metrics and search find the other metrics.",
    },
    {
      heading: "## Verified queries\n\nPass a question as the topic for its SQL. search finds any others.",
      topics: queries.map(({ question }) => ({ title: question })),
      rest: "There are more.",
    },
  ].filter(({ topics }) => topics.length);

  const small = Math.min(room, ORIENTATION_BYTES);
  const cut = (maxBytes: number) => {
    const mark = `\n\n[Cut here. ${front ? `Pass "${front.path}" as the topic for the whole page.` : "search finds more."}]`;
    return jsonBytes(introduction) <= maxBytes
      ? introduction
      : leadingText(introduction, maxBytes - jsonBytes(mark)) + mark;
  };
  if (!sections.length) {
    return (
      cut(small) ||
      "There are no wiki pages. Use list-tables to find tables, and describe for their columns and comments."
    );
  }
  const whole = paragraphs(sections.map((section) => indexOf(section, Infinity)));
  // An overview that its owners made long is still given whole, unless the index is long too.
  const isShort = jsonBytes(whole) <= small / 2 && notes.length < MAX_TOPICS;
  const opening = cut(isShort ? room / 2 : Math.max(small / 2, small - jsonBytes(whole)));
  let left = isShort ? Infinity : small - jsonBytes(opening);
  // The shortest first, so that what it does not need goes to the others.
  const texts = new Map<Section, string>();
  for (const section of sections.toSorted((a, b) => indexOf(a, Infinity).length - indexOf(b, Infinity).length)) {
    const text = indexOf(section, left / (sections.length - texts.size) - 4);
    texts.set(section, text);
    left -= jsonBytes(text) + 2;
  }
  return boundedMarkdown(paragraphs([opening, ...sections.map((section) => texts.get(section))]), room);
}

/** Pages on the business as a whole, then those on the most prominent tables. A few keep the order of their files. */
async function rankedPages(context: CallContext, pages: readonly VisiblePage[]): Promise<readonly VisiblePage[]> {
  if (pages.length <= FEW_PAGES) return pages;
  const written = new Set(pages.flatMap(({ tables }) => tables.map(({ name }) => name)));
  const tables = (await knownTables(context)).tables.filter(({ name }) => written.has(name));
  const leading = await take(rankedTables(context.model, tables), MAX_TOPICS);
  const places = new Map(leading.map(({ value }, at) => [value.name, at]));
  const placeOf = (page: VisiblePage) =>
    page.tables.length ? Math.min(...page.tables.map(({ name }) => places.get(name) ?? MAX_TOPICS)) : -1;
  return pages.toSorted((a, b) => placeOf(a) - placeOf(b)).slice(0, MAX_TOPICS + 1);
}

/** With summaries if all fit, then all the titles if those do, and otherwise the leading topics with summaries. */
function indexOf({ heading, topics, rest }: Section, maxBytes: number): string {
  const text = (lines: readonly string[]) =>
    paragraphs([heading, lines.join("\n"), lines.length < topics.length ? rest : undefined]);
  const full = topics.slice(0, MAX_TOPICS).map(indexLine);
  const forms = [full, ...(topics.length > MAX_TOPICS ? [] : [topics.map(({ title }) => indexLine({ title }))])];
  return (
    forms.map(text).find((each) => jsonBytes(each) <= maxBytes) ??
    text(leadingItems(full, maxBytes - jsonBytes(heading + rest) - 8))
  );
}

function indexLine({ title, synonyms = [], summary }: Topic): string {
  const also = synonyms.length ? ` (${synonyms.join(", ")})` : "";
  return oneLine(
    `- ${abridged(title + also, 2 * MAX_SUMMARY_BYTES)}${summary ? `: ${abridged(summary, MAX_SUMMARY_BYTES)}` : ""}`,
  );
}
