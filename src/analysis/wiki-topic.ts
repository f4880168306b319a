import { LakehouseError } from "../errors.js";
import type { Session, TableName } from "../query/session.js";
import { pageNames, topicKey, type VisiblePage, type Wiki } from "../semantic/wiki.js";
import { didYouMean, nearest } from "../suggest.js";
import { abridged, jsonBytes, leadingText } from "./size.js";

const OVERVIEW_FILE = /^(index|readme|overview)$/i;
const MAX_SUMMARY_BYTES = 160;
const ENVELOPE_BYTES = jsonBytes({ markdown: "" });

/** Markdown on a table, term or page; with no topic, the overview and an index. */
export async function readTopic(
  session: Session,
  wiki: Wiki,
  topic: string | undefined,
  maxBytes: number,
): Promise<string> {
  const pages = await wiki.pages();
  const room = maxBytes - ENVELOPE_BYTES;
  const wanted = topic?.trim();
  if (!wanted) return overview(pages, room);

  const key = topicKey(wanted.replace(/\.md$/i, ""));
  const named = pages.filter((page) => [...pageNames(page), ...page.synonyms].some((name) => topicKey(name) === key));
  const table = await session.find(wanted);
  const found = [...new Set([...named, ...(table ? await wiki.pagesAbout(table) : [])])];
  if (found.length) return fitted(found, room);
  if (table) return bounded(await catalogNotes(session, table), room);

  const { tables } = await session.tables();
  const namesakes = tables.filter(({ parts }) => topicKey(parts.at(-1) ?? "") === key).map(({ name }) => name);
  const known = [...pages.flatMap((page) => [page.title, ...page.synonyms]), ...tables.map(({ name }) => name)];
  const hint = didYouMean(namesakes.length ? namesakes.slice(0, 5) : nearest(wanted, known));
  throw new LakehouseError(
    "NOT_FOUND",
    `The wiki has nothing on "${abridged(wanted, 200)}".${hint} Call get-wiki with no topic for the index.`,
  );
}

function overview(pages: readonly VisiblePage[], room: number): string {
  if (!pages.length) {
    return "There are no wiki pages. Use list-tables to find tables, and describe for their columns and comments.";
  }
  const front = pages.find(({ path }) => OVERVIEW_FILE.test(path));
  const others = pages.filter((page) => page !== front);
  if (front && !others.length) return bounded(pageText(front), room);

  const introduction = front ? `${bounded(pageText(front), room / 2)}\n\n` : "";
  const index = (line: (page: VisiblePage) => string) =>
    `${introduction}## Pages\n\nPass a title or a table as the topic.\n\n${others.map(line).join("\n")}`;
  const full = index(indexLine);
  const titlesOnly = index(({ title }) => `- ${title}`);
  return jsonBytes(full) <= room ? full : bounded(titlesOnly, room);
}

function indexLine({ title, synonyms, summary }: VisiblePage): string {
  const also = synonyms.length ? ` (${synonyms.join(", ")})` : "";
  return `- ${title}${also}${summary ? `: ${abridged(summary, MAX_SUMMARY_BYTES)}` : ""}`;
}

function pageText({ markdown, tables, caution }: VisiblePage): string {
  const about = tables.length ? `Tables: ${tables.map(({ name }) => name).join(", ")}` : undefined;
  return [markdown, caution && `Caution: ${caution}`, about].filter(Boolean).join("\n\n");
}

/** Whole pages while they fit, then the titles of the rest. */
function fitted(pages: readonly VisiblePage[], room: number): string {
  const shown: string[] = [];
  const left: string[] = [];
  let used = 0;
  for (const page of pages) {
    const text = pageText(page);
    used += jsonBytes(text) + 2;
    if (used <= room || !shown.length) shown.push(text);
    else left.push(page.title);
  }
  if (!left.length) return bounded(shown.join("\n\n"), room);
  const more = `\n\n${abridged(`More pages, to ask for by title: ${left.join("; ")}`, room / 4)}`;
  return bounded(shown.join("\n\n"), room - jsonBytes(more)) + more;
}

async function catalogNotes(session: Session, { name }: TableName): Promise<string> {
  const table = await session.table(name);
  const { columns } = await table.facts();
  const comments = columns.flatMap((column) => (column.description ? [`- ${column.name}: ${column.description}`] : []));
  const closing = "This table has no wiki page. describe gives its columns and types.";
  return [`# ${name}`, table.description, comments.join("\n"), closing].filter(Boolean).join("\n\n");
}

function bounded(markdown: string, room: number): string {
  if (jsonBytes(markdown) <= room) return markdown;
  const mark = "\n\n[Cut here by max-result-size.]";
  return leadingText(markdown, room - jsonBytes(mark)) + mark;
}
