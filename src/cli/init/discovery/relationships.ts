import { hasWholeKey } from "../../../sql/keys.js";
import { quoteName } from "../../../sql/quote.js";
import { joinName } from "../../../table/names.js";
import type { Field } from "../../../table/types.js";
import { explained } from "../../check/finding.js";
import { BEYOND_DOUBT, coincidencesAmong, MAX_EXPECTED, MIN_SHARED } from "./coincidence.js";
import {
  isQuantity,
  keyFamily,
  mayReferToOwnTable,
  nameEvidence,
  nameOf,
  remembering,
  SAME_NAME,
  sharesName,
} from "./guesses.js";
import { ENOUGH_ROWS } from "./keys.js";
import type { JoinEnd } from "./profile.js";
import { countsOf, type Profiler, tableSql } from "./profiler.js";
import { isComplete, isUnique, overlap, type Sketch } from "./sketch.js";

/** The share of rows that must have a match. Real tables have a few orphans; many mean that the guess is wrong. */
const MIN_MATCHED = 0.95;
/** Where chance cannot explain the match, as with thousands of codes, the rest are a gap in the other table. */
const MIN_MATCHED_BEYOND_DOUBT = 0.8;
const MAX_TARGETS = 4;
const MAX_COMPOSITE_GUESSES = 6;
/** A name that is the key of more tables is a habit, like `id`. */
const MAX_NAMESAKES = 2;

export interface ForeignKey {
  readonly columns: readonly Field[];
  readonly to: JoinEnd;
  readonly key: readonly Field[];
  /** The table passes `limits.max-scan`, so only a sample of its rows was checked. */
  readonly sampled?: boolean;
}

interface Guess extends ForeignKey {
  /** How strongly the names say so, from 0. */
  readonly named: number;
  /** How many matches as good chance would make. */
  readonly expected: number;
  /** The sketches show that it will not hold. */
  readonly isDoubted?: boolean;
}

/** Whether something outside the lake, such as a dbt test, says that this column refers to that one. */
export type Declared = (from: JoinEnd, column: Field, to: JoinEnd, key: Field) => boolean;

const namespaceOf = ({ table }: JoinEnd): string => joinName(table.parts.slice(0, -1));
export const columnsOf = ({ table }: JoinEnd, columns: readonly Field[]): string =>
  `${table.name}.${columns.length > 1 ? `(${columns.map(({ name }) => name).join(", ")})` : columns[0]?.name}`;

/**
 * Gives a function that finds one table's foreign keys. Names and sketches make the guesses, with no query, and then one
 * join tests each.
 */
export function foreignKeysAmong(tables: readonly JoinEnd[], isDeclared: Declared = () => false) {
  const expectedOf = coincidencesAmong(
    tables.flatMap(({ sketches }) => [...sketches].flatMap(([field, sketch]) => (isQuantity(field) ? [] : sketch))),
  );
  const targets = tables.flatMap((to) => {
    const unique = [...to.sketches].flatMap(([field, sketch]) => (keyFamily(field) && isUnique(sketch) ? field : []));
    const singles = to.keys.filter(({ length }) => length === 1).flat();
    return [...new Set([...singles, ...unique])].map((key) => ({ to, key, isKey: singles.includes(key) }));
  });
  const namesakes = new Map<string, Set<string | undefined>>();
  for (const { to, key } of targets) {
    namesakes.set(nameOf(key), (namesakes.get(nameOf(key)) ?? new Set()).add(to.table.parts.at(-1)));
  }

  /** Values that many keys have, such as the hashes of 1, 2, 3…, belong to none of them. */
  const isCommon = remembering((key: Sketch) => {
    const others = targets.flatMap(({ to, key: other }) => to.sketches.get(other) ?? []);
    const shares = (other: Sketch) =>
      other !== key &&
      other.family === key.family &&
      Math.min(expectedOf(other, key), expectedOf(key, other)) <= MAX_EXPECTED;
    return others.filter(shares).length > MAX_TARGETS;
  });

  function guessesFor(from: JoinEnd, column: Field): Guess[] {
    const sketch = from.sketches.get(column);
    const family = sketch?.family ?? keyFamily(column);
    if (sketch?.values === 0) return [];
    const isOwnKey = from.keys[0]?.length === 1 && from.keys[0][0] === column;
    const all = targets.flatMap(({ to, key, isKey }): Guess[] => {
      if (key === column || family !== keyFamily(key)) return [];
      const link = { columns: [column], to, key: [key] };
      if (isDeclared(from, column, to, key)) return [{ ...link, named: Infinity, expected: 0 }];
      let named =
        to === from
          ? Number(isKey && mayReferToOwnTable(column, key))
          : nameEvidence(column, from.table, to.table, key, isKey);
      // Two tables with the same key are siblings, unless the key bears the name of only the other one.
      if (named === SAME_NAME && (isOwnKey || (namesakes.get(nameOf(key))?.size ?? 0) > MAX_NAMESAKES)) named = 0;

      const theirs = to.sketches.get(key);
      const { tested, found } = sketch && theirs && !theirs.partial ? overlap(sketch, theirs) : { tested: 0, found: 0 };
      const isShared = sketch && theirs && found > 0 && found >= MIN_SHARED * tested && !isQuantity(column);
      const expected = isShared && (isKey || found >= ENOUGH_ROWS) ? expectedOf(sketch, theirs) : Infinity;
      // Of two tables with one row each for the same things, one must come first.
      const isAbove = sketch && isUnique(sketch) && !(isKey && precedes(to, from));
      const isLikely = theirs && expected <= MAX_EXPECTED && !isAbove && (sharesName(column, key) || !isCommon(theirs));
      return named || isLikely ? [{ ...link, named, expected, isDoubted: found < MIN_SHARED * tested }] : [];
    });
    const guesses = all.some(({ expected }) => expected <= BEYOND_DOUBT)
      ? all.filter(({ isDoubted }) => !isDoubted)
      : all;
    // Small ids match almost any table, so other namespaces are tried only when this one has no candidate.
    const isNear = ({ to }: Guess) => namespaceOf(to) === namespaceOf(from);
    const named = guesses.filter((guess) => guess.named && (isNear(guess) || guess.named === Infinity));
    const byName = best(named.length ? named : guesses, (guess) => guess.named);
    if (byName[0]?.named) return byName;
    const least = Math.max(Math.min(...guesses.map(({ expected }) => expected)), BEYOND_DOUBT);
    return best(
      guesses.filter(({ expected }) => expected <= 10 * least),
      (guess) => Number(isNear(guess)),
    );
  }

  async function singleKey(from: JoinEnd, column: Field, profiler: Profiler): Promise<ForeignKey[]> {
    const guesses = guessesFor(from, column);
    // The same rare values in several keys are the same things, and the fullest table of them is meant.
    const isOneThing = guesses.every(({ expected }) => expected <= BEYOND_DOUBT);
    const candidates = isOneThing ? guesses.toSorted((a, b) => (precedes(a.to, b.to) ? -1 : 1)).slice(0, 1) : guesses;
    const held: ForeignKey[] = [];
    if (candidates.length <= MAX_TARGETS) {
      for (const guess of candidates) held.push(...(await ifHeld(from, guess, profiler)));
    }
    const competing = candidates.length > MAX_TARGETS ? candidates : held;
    if (competing.length < 2) return held[0] ? [await qualified(from, held[0], profiler)] : [];
    const names = competing.slice(0, MAX_TARGETS).map(({ to }) => to.table.name);
    profiler.note(`Did not relate ${columnsOf(from, [column])}: it could mean ${names.join(" or ")}.`);
    return [];
  }

  /** The table's columns that could be each part of a composite key. */
  function compositeGuesses(from: JoinEnd, to: JoinEnd, key: readonly Field[]): Guess[] {
    const choices = key.map((part) => partGuesses(from, to, part).slice(0, 2));
    const mappings = choices.reduce<(typeof choices)[number][]>(
      (all, parts) => all.flatMap((some) => parts.map((part) => [...some, part])),
      [[]],
    );
    // Only where most combinations are missing can a join refute a guess. Otherwise names or rare text must support it.
    const combinations = key.reduce((product, part) => product * (to.sketches.get(part)?.distinct ?? 0), 1);
    const isSparse = to.rows >= ENOUGH_ROWS && to.rows < combinations / 2;
    return mappings.flatMap((parts) => {
      const columns = parts.map(({ column }) => column);
      const named = Number(parts.every(({ isNamed }) => isNamed));
      const hasRareText = parts.some(({ column }) => isRareText(from.sketches.get(column)));
      const isOwnKey = from.keys.some((own) => own.every((part) => columns.includes(part)));
      if (new Set(columns).size < key.length || (isOwnKey && !precedes(to, from))) return [];
      const isLikely = named || (from.rows >= ENOUGH_ROWS && (isSparse || (hasRareText && !isOwnKey)));
      return isLikely ? [{ columns, to, key, named, expected: MAX_EXPECTED }] : [];
    });
  }

  /** Text that is a key's, and not `A` or `yes`. */
  const isRareText = (sketch: Sketch | undefined) =>
    sketch?.family === "string" &&
    targets.some(({ to, key }) => {
      const theirs = to.sketches.get(key);
      return theirs?.family === "string" && expectedOf(sketch, theirs) <= MAX_EXPECTED;
    });

  return async (
    from: JoinEnd,
    profiler: Profiler,
    skipped: (column: Field) => boolean = () => false,
  ): Promise<ForeignKey[]> => {
    const links: ForeignKey[] = [];
    const composites = tables
      .flatMap((to) => to.keys.flatMap((key) => (key.length > 1 && to !== from ? compositeGuesses(from, to, key) : [])))
      .filter(({ columns }) => !columns.every(skipped));
    const scoreOf = ({ named, to }: Guess) => 2 * named + Number(namespaceOf(to) === namespaceOf(from));
    for (const guess of composites.sort((a, b) => scoreOf(b) - scoreOf(a)).slice(0, MAX_COMPOSITE_GUESSES)) {
      const isTaken = links.some(
        ({ to, columns }) => to === guess.to || guess.columns.every((each) => columns.includes(each)),
      );
      if (!isTaken) links.push(...(await ifHeld(from, guess, profiler)));
    }
    for (const column of from.fields.filter((each) => !skipped(each))) {
      const found = await singleKey(from, column, profiler);
      links.push(...found.filter(({ to }) => !links.some((link) => link.to === to && link.columns.includes(column))));
    }
    return links;
  };
}

/** Those that share the highest score. */
function best<T>(items: readonly T[], score: (item: T) => number): T[] {
  const highest = Math.max(...items.map(score));
  return items.filter((item) => score(item) === highest);
}

/** The table with more rows, then more columns, is the one that the other extends. */
function precedes(a: JoinEnd, b: JoinEnd): boolean {
  return (a.rows - b.rows || a.fields.length - b.fields.length || (a.table.name < b.table.name ? 1 : -1)) > 0;
}

/** The likeliest first. Without a name, a column must have about the same values as the part. */
function partGuesses(from: JoinEnd, to: JoinEnd, part: Field) {
  const theirs = to.sketches.get(part);
  const fits = from.fields.flatMap((column) => {
    const sketch = from.sketches.get(column);
    const isNamed =
      sharesName(column, part) || nameEvidence(column, from.table, to.table, part, !sharesName(part, part)) > SAME_NAME;
    if (!sketch || !theirs) return isNamed && column.type.kind === part.type.kind ? { column, isNamed, fit: 1 } : [];
    if (sketch.family !== theirs.family || !sketch.values) return [];
    const { tested, found } = overlap(sketch, theirs);
    const fit =
      (found / Math.max(tested, 1)) * Math.min(sketch.distinct / theirs.distinct, theirs.distinct / sketch.distinct);
    return found >= MIN_SHARED * tested && (isNamed || (fit >= 0.3 && !isQuantity(column)))
      ? { column, isNamed, fit }
      : [];
  });
  return fits.sort((a, b) => Number(b.isNamed) - Number(a.isNamed) || b.fit - a.fit);
}

/**
 * Columns that stand before a key, such as a tenant or an effective date, are often part of it though it is unique without
 * them today. Where the other table has them too and every row agrees, the join includes them.
 */
async function qualified(from: JoinEnd, link: ForeignKey, profiler: Profiler): Promise<ForeignKey> {
  const before = link.to.fields.slice(
    0,
    Math.max(
      0,
      link.to.fields.findIndex((field) => link.key.includes(field)),
    ),
  );
  const twins = before.flatMap(
    (part) => from.fields.find((own) => sharesName(own, part) && own.type.kind === part.type.kind) ?? [],
  );
  if (!before.length || twins.length < before.length || link.to === from || link.sampled) return link;
  const wider = { ...link, columns: [...twins, ...link.columns], key: [...before, ...link.key] };
  const quiet = { ...profiler, note() {} };
  const [narrow, wide] = [await matches(from, link, "", quiet), await matches(from, wider, "", quiet)];
  return narrow && narrow.matched === wide?.matched ? wider : link;
}

async function ifHeld(from: JoinEnd, guess: Guess, profiler: Profiler): Promise<ForeignKey[]> {
  const { columns, to, key, named, expected } = guess;
  const subject = `${columnsOf(from, columns)} as a reference to ${to.table.name}`;
  const counts = await matches(from, guess, subject, profiler);
  if (!counts?.values) return [];
  const { values, matched, sampled } = counts;
  const isBeyondDoubt =
    expected <= BEYOND_DOUBT &&
    (named === Infinity || columns.every(({ type }) => type.kind === "string" || type.kind === "uuid"));
  const isHeld = matched / values >= (isBeyondDoubt ? MIN_MATCHED_BEYOND_DOUBT : MIN_MATCHED);
  if ((matched < values || sampled) && (isHeld || named)) {
    profiler.note(
      `${isHeld ? "Took" : "Did not take"} ${subject}: ${values - matched} of ${values} ${sampled ? "sampled " : ""}rows have no match.`,
    );
  }
  return isHeld ? [{ columns, to, key, sampled }] : [];
}

/** How many rows have a value in all of the columns, and how many of those have a match. */
async function matches(from: JoinEnd, { columns, to, key }: ForeignKey, subject: string, profiler: Profiler) {
  const [own, theirs] = [columns[0] && from.sketches.get(columns[0]), key[0] && to.sketches.get(key[0])];
  if (key.length === 1 && own && theirs && isComplete(own) && overlap(own, theirs).found === own.distinct) {
    return { values: own.values, matched: own.values, sampled: false };
  }
  const many = columns.map(({ name }) => `m.${quoteName(name)}`);
  const one = key.map(({ name }) => `o.${quoteName(name)}`);
  const sql = `SELECT count(*) FILTER (WHERE ${hasWholeKey(many)}), count(${one[0]})
    FROM ${tableSql(from.table)} m LEFT JOIN ${tableSql(to.table)} o ON ${many.map((each, at) => `${each} = ${one[at]}`).join(" AND ")}`;
  let sampled = false;
  const bySample = () => {
    sampled = true;
    return countsOf({ sql, sample: from.table.name }, subject, profiler);
  };
  const counts = await countsOf({ sql }, subject, profiler, to === from ? undefined : bySample).catch((error) => {
    profiler.note(`Could not check ${subject}, and so left it out. ${explained(error)}`);
  });
  const [values = 0, matched = 0] = counts ?? [];
  return counts ? { values, matched, sampled } : undefined;
}
