import { nearest } from "../../suggest.js";

export interface Worded {
  readonly name: string;
  readonly synonyms: readonly string[];
}

const spaced = (word: string): string => word.replace(/[_-]/g, " ");

/** The names of the entries that `wanted` most likely means, as a misspelling or as a synonym. */
export function nearestEntries(wanted: string, entries: readonly Worded[]): string[] {
  const wordsOf = ({ name, synonyms }: Worded) => [name, ...synonyms].map(spaced);
  const words = nearest(spaced(wanted), entries.flatMap(wordsOf));
  const names = words.flatMap((word) =>
    entries.filter((entry) => wordsOf(entry).includes(word)).map(({ name }) => name),
  );
  return [...new Set(names)].slice(0, 3);
}
