import { pacer } from "../../async/pacer.js";
import type { CallContext } from "../../lakehouse/lakehouse.js";
import { named } from "../../semantic/model/model.js";
import type { TableView } from "../../session/table-view.js";
import { childrenOf, type Field } from "../../table/types.js";
import type { KnownTable } from "../knowledge/known-tables.js";
import { descending, inRankOrder, take } from "../knowledge/ranking.js";
import { isMatch, wordsIn, wordsMatched } from "./words.js";

const BY_COLUMNS = 50;
const BY_MODEL = 20;
const MAX_COMMENT_LENGTH = 2000;
const OLD_AFTER_MS = 5 * 60_000;

/**
 * In a lake that is too large to load, the tables whose columns or comments match best. Only what this caller may see
 * counts, so a hidden column never takes a visible one's place.
 */
export async function shortlist(context: CallContext, tables: readonly KnownTable[], words: readonly string[]) {
  const { session } = context;
  const digests = await session.digests(tables, digestOf);
  const masks = new Map<string, { exact: number; loose: number }>();
  /** A bit for each word of the query that the text has, and for each that it nearly has. */
  function matchesIn(text: readonly string[]) {
    const all = { exact: 0, loose: 0 };
    for (const word of text) {
      const bits = (fits: (wanted: string) => boolean) =>
        words.reduce((sum, each, at) => sum | (Number(fits(each)) << at), 0);
      const mask = masks.get(word) ?? {
        exact: bits((each) => each === word),
        loose: bits((each) => isMatch(each, word)),
      };
      masks.set(word, mask);
      all.exact |= mask.exact;
      all.loose |= mask.loose;
    }
    return all;
  }

  const pause = pacer(session.call.signal);
  const tablesWith = words.map(() => 0);
  const matching = [];
  for (const table of tables) {
    await pause();
    const lines = (digests.get(table.name)?.text ?? "").split("\n").flatMap((line) => {
      const [name = [], text = []] = line.split("\t").map((part) => part.split(" "));
      const [own, said] = [matchesIn(name), matchesIn(text)];
      return own.loose | said.loose ? { own, said, length: name.length } : [];
    });
    if (!lines.length) continue;
    const any = lines.reduce((sum, { own, said }) => sum | own.loose | said.loose, 0);
    for (const [at, count] of tablesWith.entries()) tablesWith[at] = count + ((any >> at) & 1);
    matching.push({ table, lines, around: matchesIn(wordsIn(table.name)).exact });
  }
  // A word that few tables have says more.
  const weights = tablesWith.map((count) => Math.log(1 + tables.length / (count + 1)));
  const weightOf = (mask: number) => weights.reduce((sum, weight, at) => sum + weight * ((mask >> at) & 1), 0);
  const scored = matching.map(({ table, lines, around }) => {
    const scores = lines.map(
      ({ own, said, length }) =>
        2 * weightOf(own.loose | said.loose | around) +
        weightOf(own.exact | said.exact) +
        weightOf(own.exact) -
        length / 100,
    );
    return { table, score: scores.reduce((a, b) => Math.max(a, b)) };
  });
  const byColumns = scored.sort((a, b) => b.score - a.score).slice(0, BY_COLUMNS);

  const unread = tables.filter(({ name }) => !digests.has(name)).length;
  const isOld = tables.some(({ name }) => (digests.get(name)?.readAt ?? Infinity) < performance.now() - OLD_AFTER_MS);
  return {
    tables: [...byColumns.map(({ table }) => table), ...(await byModelFields(context, tables, words))],
    notices: [
      ...(unread ? [`The columns of ${unread} tables are still being read. Search again to cover them.`] : []),
      ...(isOld
        ? ["Columns are being read again, so one that was added lately may be missing. Search again to cover it."]
        : []),
    ],
  };
}

/** A line for the table's comment and one for each column: the words of its name, a tab, and the words about it. */
async function digestOf(view: TableView): Promise<string> {
  const line = (name: string, texts: readonly (string | undefined)[]) =>
    `${wordsIn(name).join(" ")}\t${[...new Set(texts.flatMap((text) => wordsIn(text?.slice(0, MAX_COMMENT_LENGTH) ?? "")))].join(" ")}`;
  const { fields } = await view.shape();
  return [
    line("", [view.description]),
    ...fields.map((field) => line(field.name, [field.doc, ...membersOf(field)])),
  ].join("\n");
}

export function membersOf({ type }: Field): string[] {
  return childrenOf(type).flatMap((member) => [
    ...(type.kind === "struct" ? [member.doc ? `${member.name}: ${member.doc}` : member.name] : []),
    ...membersOf(member),
  ]);
}

async function byModelFields({ model }: CallContext, tables: readonly KnownTable[], words: readonly string[]) {
  type Described = { readonly name: string; readonly description?: string; readonly synonyms: readonly string[] };
  const scoreOf = (fields: readonly Described[]) =>
    Math.max(
      0,
      ...fields.map(({ name, description, synonyms }) =>
        wordsMatched(words, [name, description, ...synonyms].join(" ")),
      ),
    );
  const candidates = tables.flatMap((table) => {
    const score = scoreOf(table.datasets.flatMap(({ fields }) => fields));
    return score ? { item: table, bound: descending(score) + table.name } : [];
  });
  const ranked = inRankOrder(candidates, async (table) => {
    const visible = (await model.datasets(table.datasets)).flatMap(({ dataset, fields }) =>
      dataset.fields.filter(({ name }) => named(fields, name)),
    );
    return scoreOf(visible) ? { key: descending(scoreOf(visible)) + table.name, value: table } : undefined;
  });
  return (await take(ranked, BY_MODEL)).map(({ value }) => value);
}
