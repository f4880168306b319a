import { Tokens } from "../tokens.js";

// MDX over measures, as SQL over metrics. Whatever names a member, a tuple or a set moves about the cube, and is refused.

const TOKEN = /\/\*[\s\S]*?\*\/|(?:--|\/\/).*|\[(?:[^\]]|\]\])*\]|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|\w+|<>|[<>]=|\S/gi;
const ADVICE = "Only arithmetic, comparisons, IIF, CASE, ISEMPTY, DIVIDE and ABS over measures are read.";

/** In MDX an empty value is 0 in a comparison, a condition or a sum. A sum is empty only if all its terms are. */
const orZero = (sql: string): string => (/^[\d.]+$/.test(sql) ? sql : `coalesce(${sql}, 0)`);

/** `measure` gives the SQL for `[Measures].[name]`. */
export function translateMdx(text: string, measure: (name: string) => string): string {
  const code = text.replace(TOKEN, (token) => (/^(\/\*|--|\/\/)/.test(token) ? " " : token));
  const tokens = new Tokens(code, TOKEN, ADVICE);
  /** The SQL that is a boolean, where all the rest is a number. */
  const booleans = new Set<string>();
  const boolean = (sql: string): string => {
    booleans.add(`(${sql})`);
    return `(${sql})`;
  };
  const asCondition = (sql: string): string => (booleans.has(sql) ? sql : `(${orZero(sql)} <> 0)`);
  const asNumber = (sql: string): string => (booleans.has(sql) ? tokens.refuse("a condition used as a number") : sql);

  function logical(words = ["or", "and"]): string {
    const [word, ...tighter] = words;
    if (!word) return tokens.take("not") ? boolean(`NOT ${asCondition(logical([]))}`) : comparison();
    let sql = logical(tighter);
    while (tokens.take(word))
      sql = boolean(`${asCondition(sql)} ${word.toUpperCase()} ${asCondition(logical(tighter))}`);
    return sql;
  }

  function comparison(): string {
    const left = sum();
    const operator = tokens.take("=", "<>", "<", "<=", ">", ">=");
    return operator ? boolean(`${orZero(asNumber(left))} ${operator} ${orZero(asNumber(sum()))}`) : left;
  }

  function sum(): string {
    const terms = [product()];
    for (let sign = tokens.take("+", "-"); sign; sign = tokens.take("+", "-"))
      terms.push(sign === "+" ? product() : `(-${asNumber(product())})`);
    return terms.length > 1 ? `list_sum([${terms.map(asNumber).join(", ")}])` : (terms[0] ?? "");
  }

  function product(): string {
    let sql = factor();
    for (let operator = tokens.take("*", "/"); operator; operator = tokens.take("*", "/"))
      sql = `(${asNumber(sql)} ${operator} ${asNumber(factor())})`;
    return sql;
  }

  function args(): string[] {
    tokens.expect("(");
    const found = [logical()];
    while (tokens.take(",")) found.push(logical());
    tokens.expect(")");
    return found;
  }

  function searchedCase(): string {
    const branches: string[] = [];
    do {
      tokens.expect("when");
      const test = asCondition(logical());
      tokens.expect("then");
      branches.push(`WHEN ${test} THEN ${asNumber(logical())}`);
    } while (tokens.peek().toLowerCase() === "when");
    if (tokens.take("else")) branches.push(`ELSE ${asNumber(logical())}`);
    tokens.expect("end");
    return `(CASE ${branches.join(" ")} END)`;
  }

  function factor(): string {
    if (tokens.take("-")) return `(-${asNumber(factor())})`;
    if (tokens.take("null")) return "NULL";
    if (tokens.take("case")) return searchedCase();
    if (/^\.?\d/.test(tokens.peek())) return tokens.next();
    if (tokens.take("[measures]", "measures")) {
      tokens.expect(".");
      return measure(
        tokens
          .next()
          .replace(/^\[|\]$/g, "")
          .replaceAll("]]", "]"),
      );
    }
    const name = tokens.take("iif", "isempty", "divide", "abs");
    const [a = "", b = "", c = "", ...more] = name || tokens.peek() === "(" ? args() : tokens.refuse();
    switch (`${name ?? ""}/${[a, b, c, ...more].filter(Boolean).length}`) {
      case "/1":
        return a;
      case "iif/3":
        return `(CASE WHEN ${asCondition(a)} THEN ${asNumber(b)} ELSE ${asNumber(c)} END)`;
      case "isempty/1":
        return boolean(`${a} IS NULL`);
      case "divide/2":
        return `(${asNumber(a)} / ${asNumber(b)})`;
      case "abs/1":
        return `abs(${asNumber(a)})`;
      default:
        return tokens.refuse(name ?? "a tuple");
    }
  }

  const sql = logical();
  tokens.expect("");
  return sql;
}
