/** A type as a contract writes it, taken apart one level. */
export interface WrittenType {
  /** In lower case, without what is in brackets: `timestamp with time zone`. */
  readonly name: string;
  /** What is in its brackets, split at the commas: a decimal's size, or the members of a list, map or struct. */
  readonly parameters: readonly string[];
}

/** `a: int`, `a int`, `"a b" int` or Iceberg's `1: a: optional int`. */
const MEMBER = /^(?:\d+:\s*)?("[^"]*"|`[^`]*`|[^\s:]+)[\s:]+(?:(?:optional|required)\s+)?(.+)$/is;

export function writtenType(text: string): WrittenType {
  const written = text.trim().replace(/\s+not null$/i, "");
  if (written.endsWith("[]")) return { name: "list", parameters: [written.slice(0, -2)] };
  const [, before = written, inside = "", after = ""] = /^(.*?)\s*[<([](.*)[>)\]](.*)$/s.exec(written) ?? [];
  return { name: `${before}${after}`.toLowerCase(), parameters: splitAtCommas(inside) };
}

/** One parameter of a struct. Undefined where it has no name. */
export function writtenMember(text: string): { name: string; type: string } | undefined {
  const [, name, type] = MEMBER.exec(text) ?? [];
  return name && type ? { name: name.replace(/^["`]|["`]$/g, ""), type } : undefined;
}

function splitAtCommas(text: string): string[] {
  const parts: string[] = [];
  let [depth, start] = [0, 0];
  for (const { 0: token, index } of text.matchAll(/"[^"]*"|`[^`]*`|[<([,\])>]/g)) {
    if (token === "," && depth === 0) {
      parts.push(text.slice(start, index));
      start = index + 1;
    } else if ("<([".includes(token)) depth++;
    else if (">)]".includes(token)) depth--;
  }
  return [...parts, text.slice(start)].map((part) => part.trim()).filter(Boolean);
}
