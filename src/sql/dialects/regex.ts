import { quoteText } from "../quote.js";
import { refuse } from "./refusal.js";
import { matches, type Rules, type Term, textOf, unless } from "./term.js";

const ESCAPE = String.raw`\\[dDwWsStnr]|\\[ -/:-@\[-\x60{-~]`;
const CLASS = String.raw`\[\^?(?:${ESCAPE}|(?!&&)[^\\\[\]])+\]`;
const ATOM = String.raw`${ESCAPE}|${CLASS}|[^\\\[\](){}*+?|^$]`;
const REPEAT = String.raw`(?:[*+?]|\{\d{1,3}(?:,\d{0,3})?\})\??`;
/** What Java's and RE2's syntax have in common. The engines disagree on what a repeated group that may be empty holds. */
const SHARED = new RegExp(
  String.raw`^(?:(?:${ATOM})(?:${REPEAT})?|\((?:\?:)?(?!\?)|(?<![*?|(])\)${REPEAT}|[)|^$])*$`,
  "u",
);

/** Applies a pattern that means the same to RE2 as to Java, and fails on text for which it may not. */
export function withPattern(
  subject: Term,
  pattern: Term,
  rules: Rules,
  use: (pattern: string) => string,
  consumes = false,
): string {
  const source = textOf(pattern, "a regular expression");
  const ignoresCase = source.startsWith("(?i)");
  const body = source.slice(ignoresCase ? 4 : 0);
  if (body.length > 1000 || !SHARED.test(body))
    refuse("a regular expression with lookaround, back references, flags or the like");
  // They step differently over a match of no characters.
  if (consumes && mayMatchNothing(body)) refuse("a regular expression that can match no characters");
  const bare = body.replace(/\\[^dDwWsS]/g, "");
  const doubtful = [
    ...(/\./.test(bare) ? [String.raw`[\r\x{85}\x{2028}\x{2029}]`] : []),
    ...(/\$/.test(bare) || (!rules.isSpark && /(?<!\[)\^/.test(bare))
      ? [String.raw`[\n\r\x{85}\x{2028}\x{2029}]`]
      : []),
    ...(/\\s/i.test(bare) ? [rules.isSpark ? String.raw`\v` : String.raw`[\v\x{85}]|[^\PZ ]`] : []),
    // Trino's classes and letter case reach beyond ASCII, and RE2's letter case does.
    ...(/\\d/i.test(bare) && !rules.isSpark ? [String.raw`[^\P{Nd}0-9]`] : []),
    ...(/\\w/i.test(bare) && !rules.isSpark ? [String.raw`[^\x00-\x7f]`] : []),
    ...(ignoresCase ? [foldsOddly(body)] : []),
  ];
  const sql = use(quoteText(source));
  return doubtful.length
    ? unless(matches(subject.sql, doubtful.join("|")), "unusual text in a regular expression", sql)
    : sql;
}

/** The letters that one engine, and not another, takes for a letter of the pattern in another case. */
function foldsOddly(pattern: string): string {
  if (!/^[ -~]*$/.test(pattern)) return String.raw`[^\x00-\x7f]|[kKsS]`;
  const hasClass = /\[|\\w/i.test(pattern);
  const letters = `${hasClass || /ss/i.test(pattern) ? "ß" : ""}${hasClass || /i/i.test(pattern) ? "İı" : ""}`;
  return `[${letters}ſ\u1e96-\u1e9e\u212a\ufb00-\ufb06]`;
}

function mayMatchNothing(pattern: string): boolean {
  // Every atom becomes `x`, and groups are then folded from the inside, so no engine runs the writer's pattern here.
  let shape = pattern.replace(new RegExp(String.raw`\(\?:|${REPEAT}|${ATOM}|[$^]`, "gu"), (part) => {
    if (/^(\(\?:|[$^])$/.test(part)) return part.length > 1 ? "(" : "";
    return /^[*+?{]/.test(part) ? (/^([*?]|\{0+[,}])/.test(part) ? "?" : "") : "x";
  });
  const isEmpty = (group: string) =>
    group
      .replaceAll("x?", "")
      .split("|")
      .some((branch) => !branch.includes("x"));
  for (let before = ""; before !== shape; ) {
    before = shape;
    shape = shape.replace(/\(([^()]*)\)/g, (_, group: string) => (isEmpty(group) ? "y" : "x"));
  }
  return isEmpty(shape);
}

/** Java's `$1` is RE2's `\1`. */
export function replacementSql(replacement: Term | undefined): string {
  const text = replacement ? textOf(replacement, "a replacement") : "";
  if (/\\|\$(?!\d)|\$\d\d/.test(text)) refuse("an escape or a named group in a replacement");
  return quoteText(text.replaceAll("$", "\\"));
}
