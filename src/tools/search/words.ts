import { distance } from "fastest-levenshtein";

const MAX_QUERY_WORDS = 16;
const MAX_WORD_LENGTH = 40;
const MIN_PREFIX_LENGTH = 3;
const STOP_WORDS = new Set(
  "a an and are as at be by did do does for from how in is it me of on or our show that the to was we were what which who with".split(
    " ",
  ),
);

/** `orderItems`, `order_items` and `Order item` give the same words. */
export function wordsIn(text: string): string[] {
  const plain = text
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
  // Chinese and Japanese put no space between words, so each character stands as one.
  const words = plain.replace(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/gu, " $& ").match(/[\p{L}\p{M}\p{N}]+/gu);
  return (words ?? []).map((word) => singular(word.slice(0, MAX_WORD_LENGTH)));
}

export function queryWords(query: string): string[] {
  const words = [...new Set(wordsIn(query))];
  const significant = words.filter((word) => !STOP_WORDS.has(word));
  return (significant.length ? significant : words).slice(0, MAX_QUERY_WORDS);
}

export const isPrefix = (word: string): boolean => word.length >= MIN_PREFIX_LENGTH;

/** Two swapped letters count as two. A number is never a typo for another. */
export function typosAllowed(word: string): number {
  return word.length < 4 || /\d/.test(word) ? 0 : word.length < 6 ? 1 : 2;
}

export function isMatch(wanted: string, word: string): boolean {
  if (isPrefix(wanted) ? word.startsWith(wanted) : word === wanted) return true;
  const typos = typosAllowed(wanted);
  return typos > 0 && Math.abs(wanted.length - word.length) <= typos && distance(wanted, word) <= typos;
}

/** How many of the wanted words this text holds. Unlike a search score, it depends on no other text. */
export function wordsMatched(wanted: readonly string[], text: string): number {
  const words = [...new Set(wordsIn(text))];
  return wanted.filter((want) => words.some((word) => isMatch(want, word))).length;
}

function singular(word: string): string {
  return word.length < 4 || STOP_WORDS.has(word) ? word : word.replace(/ies$/, "y").replace(/([^su])s$/, "$1");
}
