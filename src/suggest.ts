import { distance } from "fastest-levenshtein";

/** The candidates that `wanted` is most likely a misspelling of, best first. */
export function nearest(wanted: string, candidates: Iterable<string>, count = 3): string[] {
  const target = wanted.slice(0, 200).toLowerCase();
  const tolerance = Math.max(2, Math.floor(target.length / 3));
  return [...new Set(candidates)]
    .map((name) => {
      const lower = name.toLowerCase();
      const contains = Math.min(lower.length, target.length) >= 3 && (lower.includes(target) || target.includes(lower));
      return { name, score: Math.min(distance(target, lower), contains ? tolerance : Number.POSITIVE_INFINITY) };
    })
    .filter(({ score }) => score <= tolerance)
    .sort((a, b) => a.score - b.score || (a.name < b.name ? -1 : 1))
    .slice(0, count)
    .map(({ name }) => name);
}

/** A sentence, with its leading space, to append to an error; empty when there is nothing to suggest. */
export function didYouMean(names: readonly string[]): string {
  return names.length ? ` Did you mean ${names.map((name) => `"${name}"`).join(" or ")}?` : "";
}
