import type { CallContext } from "../../lakehouse/lakehouse.js";
import { statusRank } from "../../semantic/metric-labels.js";
import { leadingQueries, visibleNotes } from "../../semantic/model-lookup.js";
import { metricSummary, pageArticle, paragraphs } from "../knowledge/articles.js";
import { abridged, boundedMarkdown, jsonBytes } from "../output/size.js";
import { oneLine } from "../output/text.js";

const OVERVIEW_FILE = /^(index|readme|overview)$/i;
const MAX_SUMMARY_BYTES = 160;
const MAX_QUESTIONS = 20;

interface Topic {
  readonly title: string;
  readonly synonyms?: readonly string[];
  readonly summary?: string;
}

/** The overview page and the model's notes, then an index of what can be asked for. */
export async function overview({ wiki, model }: CallContext, room: number): Promise<string> {
  const pages = await wiki.pages();
  const front = pages.find(({ path }) => OVERVIEW_FILE.test(path));
  const notes = (await visibleNotes(model)).map(({ description }) => description);
  const introduction = paragraphs([front && pageArticle(front).text, ...notes]);
  const ranked = model.model.metrics.toSorted((a, b) => statusRank(a) - statusRank(b));
  const metrics = (await model.metrics(ranked)).map(({ metric }) => ({
    title: metric.name,
    synonyms: metric.synonyms,
    summary: metricSummary(metric),
  }));
  const queries = await leadingQueries(model, model.model.verifiedQueries, MAX_QUESTIONS);
  const sections = Object.entries<readonly Topic[]>({
    "## Pages\n\nPass a title or a table as the topic.": pages.filter((page) => page !== front),
    "## Metrics\n\nPass a name as the topic for its definition. query-metrics computes them.": metrics,
    "## Verified queries\n\nPass a question as the topic for its SQL. search finds any others.": queries.map(
      ({ question }) => ({ title: question }),
    ),
  }).filter(([, topics]) => topics.length);

  if (!sections.length) {
    const none =
      "There are no wiki pages. Use list-tables to find tables, and describe for their columns and comments.";
    return boundedMarkdown(introduction || none, room);
  }
  const opening = boundedMarkdown(introduction, room / 2);
  const index = (line: (topic: Topic) => string, share: number) =>
    paragraphs([
      opening,
      ...sections.map(([heading, topics]) => boundedMarkdown(`${heading}\n\n${topics.map(line).join("\n")}`, share)),
    ]);
  const titleLine = ({ title }: Topic) => oneLine(`- ${title}`);
  const whole = [indexLine, titleLine].map((line) => index(line, Number.POSITIVE_INFINITY));
  const share = (room - jsonBytes(opening)) / sections.length - 4;
  return whole.find((text) => jsonBytes(text) <= room) ?? boundedMarkdown(index(titleLine, share), room);
}

function indexLine({ title, synonyms = [], summary }: Topic): string {
  const also = synonyms.length ? ` (${synonyms.join(", ")})` : "";
  return oneLine(`- ${title}${also}${summary ? `: ${abridged(summary, MAX_SUMMARY_BYTES)}` : ""}`);
}
