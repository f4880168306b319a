import { LakehouseError } from "../errors.js";

const PLAIN_IDENTIFIER = /^[A-Za-z_][A-Za-z0-9_]*$/;

/**
 * The parts of a dotted name. A part in double quotes is literal, with `""` for a quote; any other part runs to the
 * next dot. Space around a part is ignored.
 */
export function splitName(text: string): string[] {
  const parts: string[] = [];
  let rest = text.trim();
  for (;;) {
    const [part, after] = rest.startsWith('"') ? quotedPart(rest, text) : barePart(rest, text);
    if (part === "") throw malformed(text, "one of its parts is empty");
    parts.push(part);
    if (after === "") return parts;
    if (!after.startsWith(".")) throw malformed(text, "a dot must follow a quoted part");
    rest = after.slice(1).trimStart();
  }
}

/** The inverse of `splitName`. */
export function joinName(parts: readonly string[]): string {
  return parts.map((part) => (PLAIN_IDENTIFIER.test(part) ? part : `"${part.replaceAll('"', '""')}"`)).join(".");
}

function quotedPart(rest: string, name: string): [part: string, after: string] {
  let end = rest.indexOf('"', 1);
  while (end !== -1 && rest[end + 1] === '"') end = rest.indexOf('"', end + 2);
  if (end === -1) throw malformed(name, "a double quote is never closed");
  return [rest.slice(1, end).replaceAll('""', '"'), rest.slice(end + 1).trimStart()];
}

function barePart(rest: string, name: string): [part: string, after: string] {
  const dot = rest.indexOf(".");
  const part = dot === -1 ? rest : rest.slice(0, dot);
  if (part.includes('"')) throw malformed(name, "double quotes must enclose a whole part");
  return [part.trimEnd(), rest.slice(part.length)];
}

function malformed(name: string, why: string): LakehouseError {
  const shown = name.length > 200 ? `${name.slice(0, 200)}…` : name;
  return new LakehouseError(
    "INVALID_ARGUMENT",
    `'${shown}' is not a valid name: ${why}. Separate the parts with dots, and double-quote one that contains a dot.`,
  );
}

/** `name` is in full, and quoted as SQL needs it. */
export interface TableName {
  readonly name: string;
  /** Catalog, namespaces and table. */
  readonly parts: readonly string[];
}

export const tableNamed = (parts: readonly string[]): TableName => ({ name: joinName(parts), parts });

/** `orderItems` and `ORDER_ITEMS` both give `order` and `items`. */
export function wordsOf(name: string): string[] {
  const spaced = name.replace(/(\p{Ll}|\d)(\p{Lu})/gu, "$1 $2").toLowerCase();
  return spaced.match(/[\p{L}\p{N}]+/gu) ?? [];
}
