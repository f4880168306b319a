import { refuse, Untranslatable } from "./refusal.js";

export type Dialect = "spark" | "trino";

export interface Token {
  readonly kind: "word" | "name" | "string" | "number" | "symbol" | "end";
  /** A quoted name or a string has its quotes and escapes undone. */
  readonly text: string;
}

const SPACE = /[ \t\r\n\f\u00a0]+|--[^\r\n]*|\/\*.*?\*\//sy;
const WORD = /[A-Za-z_]\w*/y;
const NUMBER = /(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\w*/iy;
const SYMBOL = /<=>|<>|!=|<=|>=|==|\|\||::|->|=>|<<|>>|[-+*/%=<>(),.;[\]&|^~!:]/y;
const QUOTED = {
  spark: { name: /`(?:[^`]|``)*`/y, string: /r'[^']*'|r"[^"]*"|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"/isy },
  trino: { name: /"(?:[^"]|"")*"/y, string: /(?:u&)?'(?:[^']|'')*'/iy },
};
const ESCAPES: Readonly<Record<string, string>> = {
  0: "\0",
  b: "\b",
  n: "\n",
  r: "\r",
  t: "\t",
  Z: "\x1a",
  "%": "\\%",
  _: "\\_",
};

export function tokenize(sql: string, dialect: Dialect): Token[] {
  if (dialect === "spark" && sql.includes("${")) refuse("a variable");
  const { name, string } = QUOTED[dialect];
  const patterns = [
    ["space", SPACE],
    ["string", string],
    ["name", name],
    ["number", NUMBER],
    ["word", WORD],
    ["symbol", SYMBOL],
  ] as const;
  const tokens: Token[] = [];
  for (let at = 0; at < sql.length; ) {
    const found = patterns.find(([, pattern]) => Object.assign(pattern, { lastIndex: at }).test(sql));
    if (!found) throw new Untranslatable("cannot be parsed", `at ${sql.slice(at, at + 20)}`);
    const [kind, { lastIndex }] = found;
    const text = sql.slice(at, lastIndex);
    at = lastIndex;
    if (kind === "space") {
      // Spark nests comments, and a backslash carries one on to the next line.
      if (dialect === "spark" && /^\/\*.*\/\*|^--.*\\$/s.test(text)) refuse("a nested or continued comment");
    } else if (kind === "name") {
      tokens.push({ kind, text: text.slice(1, -1).replaceAll(text.charAt(0).repeat(2), text.charAt(0)) });
    } else if (kind === "string") {
      // Versions of Spark disagree on whether 'it''s' has an apostrophe.
      if (dialect === "spark" && sql[at] === text.at(-1)) refuse("a doubled quote in a string");
      const value = (dialect === "spark" ? sparkString : trinoString)(text);
      if (/\p{Cs}/u.test(value)) refuse("a string that is not valid Unicode");
      tokens.push({ kind, text: value });
    } else tokens.push({ kind, text });
  }
  return tokens;
}

function sparkString(text: string): string {
  if (/^r/i.test(text)) return text.slice(2, -1);
  return text.slice(1, -1).replace(/\\(u[\da-fA-F]{4}|U[\da-fA-F]{8}|[0-3][0-7]{2}|.)/gs, (_, escaped: string) => {
    if (escaped.length === 1) return ESCAPES[escaped] ?? escaped;
    if (/^[23]/.test(escaped)) refuse("an octal escape above 177");
    return character(/^u/i.test(escaped) ? Number.parseInt(escaped.slice(1), 16) : Number.parseInt(escaped, 8));
  });
}

function trinoString(text: string): string {
  const value = text.slice(text.indexOf("'") + 1, -1).replaceAll("''", "'");
  if (text.startsWith("'")) return value;
  return value.replace(/\\(\\|\+[\da-f]{6}|[\da-f]{4})/gi, (_, code: string) =>
    code === "\\" ? code : character(Number.parseInt(code, 16)),
  );
}

const character = (code: number): string =>
  code > 0x10ffff ? refuse("an invalid escape") : String.fromCodePoint(code);

/** Words that end an expression or a table, so that they are no alias. */
const KEYWORDS =
  `all and any as asc between by case cluster cross desc distinct distribute else end escape except exists
  false fetch for from full group having in inner intersect into is join lateral left like limit match_recognize natural not
  null nulls offset on or order outer over pivot qualify recursive right select some sort tablesample then true union unpivot using
  when where window with`.split(/\s+/);
const SPARK_KEYWORDS = ["anti", "collate", "div", "ilike", "minus", "regexp", "rlike", "semi"];
const END: Token = { kind: "end", text: "" };

/** Reads tokens in order. A phrase is words and symbols with spaces between, in lower case. */
export class Cursor {
  at = 0;

  constructor(
    private readonly tokens: readonly Token[],
    readonly dialect: Dialect,
  ) {}

  peek(ahead = 0): Token {
    return this.tokens[this.at + ahead] ?? END;
  }

  next(): Token {
    return this.tokens[this.at++] ?? END;
  }

  sees(phrase: string, ahead = 0): boolean {
    return phrase.split(" ").every((part, index) => {
      const { kind, text } = this.peek(ahead + index);
      return (kind === "word" || kind === "symbol") && text.toLowerCase() === part;
    });
  }

  /** The first of these phrases that comes next, which is then passed. */
  take<const Phrase extends string>(...phrases: readonly Phrase[]): Phrase | undefined {
    const found = phrases.find((phrase) => this.sees(phrase));
    this.at += found?.split(" ").length ?? 0;
    return found;
  }

  need<const Phrase extends string>(...phrases: readonly Phrase[]): Phrase {
    return this.take(...phrases) ?? this.fail();
  }

  name(): string {
    const { kind } = this.peek();
    return kind === "word" || kind === "name" ? this.next().text : this.fail();
  }

  path(): string[] {
    return this.list(() => this.name(), ".");
  }

  alias(): string | undefined {
    const { kind } = this.peek();
    return this.take("as") || kind === "name" || (kind === "word" && !this.seesKeyword()) ? this.name() : undefined;
  }

  list<Item>(item: () => Item, separator = ","): Item[] {
    const items = [item()];
    while (this.take(separator)) items.push(item());
    return items;
  }

  parenthesized<Inner>(inner: () => Inner): Inner {
    this.need("(");
    const found = inner();
    this.need(")");
    return found;
  }

  seesKeyword(): boolean {
    return [...KEYWORDS, ...(this.dialect === "spark" ? SPARK_KEYWORDS : [])].some((word) => this.sees(word));
  }

  fail(): never {
    const { kind, text } = this.peek();
    if (this.sees("as of") || this.sees("as of", 1) || this.sees("as of", 2)) refuse("AS OF");
    if (this.sees("->")) refuse("a lambda");
    if (this.seesKeyword() || kind === "symbol")
      refuse(`this form of ${kind === "word" ? text.toUpperCase() : `"${text}"`}`);
    throw new Untranslatable("has syntax that cannot be translated", kind === "end" ? "at its end" : `at ${text}`);
  }
}
