import { quoteText } from "../quote.js";
import { refuse } from "./refusal.js";
import { replacementSql, withPattern } from "./regex.js";
import type { Functions } from "./signature.js";
import {
  condition,
  INT,
  integerOf,
  LONG,
  listOf,
  matches,
  type Rules,
  type Term,
  text,
  textOf,
  typed,
  unless,
} from "./term.js";

/** What Trino trims. Spark trims only spaces. */
const JAVA_WHITESPACE =
  "\t\n\v\f\r\x1c\x1d\x1e\x1f \u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2008\u2009\u200a\u2028\u2029\u205f\u3000";
/** Spark makes several capitals of each. */
const EXPANDING = "[ŉǰΐΰև\u1e96-\u1e9a\u1f50-\u1fff\ufb00-\ufb17]";
const CASED = String.raw`\p{Lu}\p{Ll}`;

const count = (sql: string, { isSpark }: Rules): Term => typed(sql, isSpark ? INT : LONG);
const atLeast = (sql: string, least: number): string => `CASE WHEN ${sql} < ${least} THEN ${least} ELSE ${sql} END`;
const isPositive = ({ literal }: Term): boolean => Number(literal) > 0;

/** DuckDB maps one letter to one, as Trino does, except that it has a capital for ß. Spark follows all of Unicode's rules. */
function upper({ isSpark }: Rules, { sql }: Term): Term {
  const mapped = isSpark ? `upper(replace(${sql}, 'ß', 'SS'))` : `replace(upper(${sql}), 'ẞ', 'ß')`;
  return text(unless(matches(sql, isSpark ? EXPANDING : "ẞ"), "a rare letter in upper()", mapped));
}

function lower({ isSpark }: Rules, { sql }: Term): Term {
  if (!isSpark) return text(`lower(${sql})`);
  const finalSigma = `regexp_replace(${sql}, '([${CASED}])Σ( |$)', '\\1ς\\2', 'g')`;
  const doubtful = matches(sql, `[^${CASED} ]Σ|Σ[^${CASED} ]`);
  return text(unless(doubtful, "a Σ beside punctuation in lower()", `lower(replace(${finalSigma}, 'İ', 'i\u0307'))`));
}

function substring({ isSpark }: Rules, { sql }: Term, start: Term, length?: Term): Term {
  const most = length && (isPositive(length) ? length.sql : atLeast(length.sql, 0));
  if (isPositive(start)) return text(`substring(${sql}, ${start.sql}${most ? `, ${most}` : ""})`);
  // Counted from 0. Before the text's start, Spark counts on and Trino gives nothing.
  const from = `(CASE WHEN ${start.sql} < 0 THEN length(${sql}) + ${start.sql} WHEN ${start.sql} = 0 THEN ${isSpark ? 0 : -1} ELSE ${start.sql} - 1 END)`;
  if (!isSpark)
    return text(
      `substring(${sql}, CASE WHEN ${from} < 0 THEN length(${sql}) ELSE ${from} END + 1${most ? `, ${most}` : ""})`,
    );
  const upTo = length ? `left(${sql}, ${atLeast(`${from} + ${length.sql}`, 0)})` : sql;
  return text(`substring(${upTo}, ${atLeast(from, 0)} + 1)`);
}

const trim = (side: string) => (rules: Rules, value: Term, characters?: Term) =>
  text(`${side}(${value.sql}, ${characters?.sql ?? quoteText(rules.isSpark ? " " : JAVA_WHITESPACE)})`);

const pad = (side: string) => (_: Rules, value: Term, length: Term, padding?: Term) => {
  if (padding && !textOf(padding, "padding")) refuse("empty padding");
  return text(`${side}(${value.sql}, CAST(${length.sql} AS INTEGER), ${padding?.sql ?? "' '"})`);
};

/** Only Spark has an escape character when none is given. */
function like(rules: Rules, value: Term, pattern: Term, character?: Term): Term {
  const mark = character ? textOf(character, "ESCAPE") : rules.isSpark ? "\\" : "";
  if (!/^[ -~]?$/.test(mark)) refuse("this ESCAPE character");
  const isUsed = mark && (pattern.literal?.includes(mark) ?? true);
  return condition(`${value.sql} LIKE ${pattern.sql}${isUsed ? ` ESCAPE ${quoteText(mark)}` : ""}`);
}

function extract(rules: Rules, value: Term, pattern: Term, group?: Term): Term {
  const index = group ? integerOf(group, "a group") : Number(rules.isSpark);
  const source = textOf(pattern, "a regular expression");
  // For a group that took no part in the match, Trino gives NULL.
  if (!rules.isSpark && index && /\||\)[?*{]/.test(source)) refuse("regexp_extract() of an optional group");
  const use = (regex: string) => {
    const found = `regexp_extract(${value.sql}, ${regex}, ${index})`;
    return rules.isSpark ? found : `CASE WHEN regexp_matches(${value.sql}, ${regex}) THEN ${found} END`;
  };
  return text(withPattern(value, pattern, rules, use));
}

const delimiter = (term: Term): string => quoteText(textOf(term, "a delimiter") || refuse("an empty delimiter"));

export const TEXT_FUNCTIONS: Functions = {
  "upper spark:ucase": ["s", upper],
  "lower spark:lcase": ["s", lower],
  "length spark:char_length spark:character_length spark:len": ["s", (rules, s) => count(`length(${s.sql})`, rules)],
  "concat ||": ["s+", (_, ...parts) => text(`(${parts.map(({ sql }) => sql).join(" || ")})`)],
  concat_ws: ["ss+", (_, ...parts) => text(`concat_ws(${parts.map(({ sql }) => sql).join(", ")})`)],
  "substring substr": ["si?i", substring],
  "spark:left": ["si", (_, s, n) => text(`left(${s.sql}, ${atLeast(n.sql, 0)})`)],
  "spark:right": ["si", (_, s, n) => text(`right(${s.sql}, ${atLeast(n.sql, 0)})`)],
  TRIM: ["s?s", trim("trim")],
  "LTRIM trino:ltrim": ["s?s", trim("ltrim")],
  "RTRIM trino:rtrim": ["s?s", trim("rtrim")],
  // With two arguments, Spark takes the characters first.
  "spark:ltrim": ["s", trim("ltrim")],
  "spark:rtrim": ["s", trim("rtrim")],
  lpad: ["si?s", pad("lpad")],
  rpad: ["si?s", pad("rpad")],
  replace: [
    "ss?s",
    ({ isSpark }, s, sought, by?: Term) => {
      const sql = `replace(${s.sql}, ${sought.sql}, ${by?.sql ?? "''"})`;
      return text(isSpark || sought.literal ? sql : unless(`${sought.sql} = ''`, "empty text to replace", sql));
    },
  ],
  // DuckDB keeps a letter and its accents together.
  reverse: ["s", (_, s) => text(`array_to_string(list_reverse(string_split(${s.sql}, '')), '')`)],
  "spark:repeat": ["si", (_, s, n) => text(`repeat(${s.sql}, ${n.sql})`)],
  "instr trino:strpos": ["ss", (rules, s, sought) => count(`instr(${s.sql}, ${sought.sql})`, rules)],
  "spark:locate": ["ss", (rules, sought, s) => count(`instr(${s.sql}, ${sought.sql})`, rules)],
  "spark:startswith trino:starts_with": ["ss", (_, s, start) => condition(`starts_with(${s.sql}, ${start.sql})`)],
  "spark:endswith": ["ss", (_, s, end) => condition(`ends_with(${s.sql}, ${end.sql})`)],
  "spark:contains": ["ss", (_, s, part) => condition(`contains(${s.sql}, ${part.sql})`)],
  split_part: [
    "ssi",
    ({ isSpark }, s, by, index) => {
      const part = `list_extract(string_split(${s.sql}, ${delimiter(by)}), ${integerOf(index, "a part") || refuse("split_part() of part 0")})`;
      return text(isSpark ? `CASE WHEN ${s.sql} IS NOT NULL THEN coalesce(${part}, '') END` : part);
    },
  ],
  split: [
    "ss",
    (rules, s, by) => ({
      sql: rules.isSpark
        ? withPattern(s, by, rules, (regex) => `string_split_regex(${s.sql}, ${regex})`, true)
        : `string_split(${s.sql}, ${delimiter(by)})`,
      type: listOf({ kind: "string" }),
    }),
  ],
  "spark:initcap": [
    "s",
    (_, { sql }) => {
      const words = `list_transform(string_split(lower(${sql}), ' '), lambda word: upper(left(word, 1)) || substring(word, 2))`;
      // Versions of Spark disagree on what starts a word, and on the capitals of some letters.
      const doubtful = matches(sql, String.raw`[^\x00-\x{17e}\p{Han}\p{Hiragana}\p{Katakana}\p{So}]|[İŉµªº]|(^| )ß`);
      return text(unless(doubtful, "a rare letter in initcap()", `array_to_string(${words}, ' ')`));
    },
  ],
  "spark:md5": ["s", (_, s) => text(`md5(${s.sql})`)],
  "spark:sha1 spark:sha": ["s", (_, s) => text(`sha1(${s.sql})`)],
  "spark:sha2": [
    "si",
    (_, s, bits) => text(bits.literal === "256" ? `sha256(${s.sql})` : refuse("sha2() of other than 256 bits")),
  ],
  like: ["ss?s", like],
  "spark:ilike": ["ss", (rules, s, pattern) => like(rules, lower(rules, s), lower(rules, pattern))],
  "regexp_like spark:rlike spark:regexp": [
    "ss",
    (rules, s, pattern) => condition(withPattern(s, pattern, rules, (regex) => `regexp_matches(${s.sql}, ${regex})`)),
  ],
  regexp_extract: ["ss?i", extract],
  regexp_replace: [
    "ss?s",
    (rules, s, pattern, by?: Term) =>
      text(
        withPattern(
          s,
          pattern,
          rules,
          (regex) => `regexp_replace(${s.sql}, ${regex}, ${replacementSql(by)}, 'g')`,
          true,
        ),
      ),
  ],
};
