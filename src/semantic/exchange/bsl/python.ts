import { Tokens } from "../tokens.js";

// The part of Python's syntax in which Ibis expressions are written. Nothing is run.

export type Expression =
  | { readonly kind: "table" }
  | { readonly kind: "literal"; readonly type: "number" | "text" | "boolean" | "null"; readonly value: string }
  | { readonly kind: "list"; readonly items: readonly Expression[] }
  | { readonly kind: "attribute"; readonly of: Expression; readonly name: string }
  | { readonly kind: "unary"; readonly operator: string; readonly operand: Expression }
  | { readonly kind: "binary"; readonly operator: string; readonly left: Expression; readonly right: Expression }
  | Call;

export interface Call {
  readonly kind: "call";
  readonly of: Expression;
  readonly method: string;
  readonly args: readonly Expression[];
  readonly keywords: ReadonlyMap<string, Expression>;
}

const TOKEN =
  /r?(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|(?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d+)?|[\p{L}\w]+|\*\*|\/\/|[=!<>]=|\S/giu;
const COMPARISONS = ["==", "!=", "<", "<=", ">", ">="];
/** Loosest first. Unlike in SQL, `a > 1 & b` is `a > (1 & b)`. */
const OPERATORS = [COMPARISONS, ["|"], ["&"], ["+", "-"], ["*", "/", "//", "%"]];
const CONSTANTS = new Map<string, Expression>([
  ["True", { kind: "literal", type: "boolean", value: "true" }],
  ["False", { kind: "literal", type: "boolean", value: "false" }],
  ["None", { kind: "literal", type: "null", value: "NULL" }],
]);

export function parsePython(text: string): Expression {
  const tokens = new Tokens(text, TOKEN, "Only columns, literals, operators and Ibis methods are read.");
  let table = "_";
  if (tokens.take("lambda")) {
    table = tokens.next();
    tokens.expect(":");
  }

  function binary(level = 0): Expression {
    const operators = OPERATORS[level];
    if (!operators) return unary();
    let left = binary(level + 1);
    for (let operator = tokens.take(...operators); operator; operator = tokens.take(...operators)) {
      left = { kind: "binary", operator, left, right: binary(level + 1) };
      // `a < b < c` is no comparison of `a < b` with c.
      if (operators === COMPARISONS) break;
    }
    return left;
  }

  function unary(): Expression {
    const operator = tokens.take("-", "~");
    if (operator) return { kind: "unary", operator, operand: unary() };
    const left = suffixed(atom());
    return tokens.take("**") ? { kind: "binary", operator: "**", left, right: unary() } : left;
  }

  function suffixed(of: Expression): Expression {
    if (tokens.take("[")) {
      const name = textOf(tokens.peek()) ?? tokens.refuse();
      tokens.next();
      tokens.expect("]");
      return suffixed({ kind: "attribute", of, name });
    }
    if (!tokens.take(".")) return of;
    const name = /^[\p{L}_]/u.test(tokens.peek()) ? tokens.next() : tokens.refuse();
    if (!tokens.take("(")) return suffixed({ kind: "attribute", of, name });
    const keywords = new Map<string, Expression>();
    return suffixed({ kind: "call", of, method: name, args: items(")", keywords), keywords });
  }

  function items(close: string, keywords?: Map<string, Expression>): Expression[] {
    const found: Expression[] = [];
    while (!tokens.take(close)) {
      const keyword = keywords && tokens.peek(1) === "=" && tokens.next();
      if (keyword && tokens.take("=")) keywords.set(keyword, binary());
      else found.push(binary());
      if (tokens.peek() !== close) tokens.expect(",");
    }
    return found;
  }

  function atom(): Expression {
    const token = tokens.next();
    if (token === table) return { kind: "table" };
    if (token === "[") return { kind: "list", items: items("]") };
    if (token === "(") {
      const first = binary();
      if (tokens.take(",")) return { kind: "list", items: [first, ...items(")")] };
      tokens.expect(")");
      return first;
    }
    if (/^\.?\d/.test(token)) return { kind: "literal", type: "number", value: token.replaceAll("_", "") };
    const value = textOf(token);
    return value === undefined
      ? (CONSTANTS.get(token) ?? tokens.refuse(token))
      : { kind: "literal", type: "text", value };
  }

  /** Undefined for what is no string, or holds an escape such as `\x41`. Python keeps the backslash of `\d`. */
  function textOf(token: string): string | undefined {
    const [, raw, , text] = /^(r?)(['"])(.*)\2$/is.exec(token) ?? [];
    if (raw || text === undefined) return text;
    if (text.match(/\\./gs)?.some((escaped) => /[\dabfrvxuUN]/.test(escaped))) return undefined;
    return text.replace(/\\([\\'"nt])/g, (_, letter: string) => ({ n: "\n", t: "\t" })[letter] ?? letter);
  }

  const whole = binary();
  tokens.expect("");
  return whole;
}
