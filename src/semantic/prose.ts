/** What several sources say of one thing, as sentences, without those that another already holds. */
export function distinctProse(texts: readonly (string | undefined)[]): string | undefined {
  const gist = (text: string) => text.toLowerCase().replace(/\.$/, "");
  const given = texts.flatMap((text) => text?.trim() || []);
  const kept = given.filter((text, index) =>
    given.every((other, at) => (gist(other) === gist(text) ? at >= index : !gist(other).includes(gist(text)))),
  );
  return kept.map((text, at) => (at < kept.length - 1 ? text.replace(/[^.!?]$/, "$&.") : text)).join(" ") || undefined;
}
