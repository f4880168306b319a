import { quoteName } from "../../sql/quote.js";

const PLACEHOLDER = /\$?\{(object|table|model|property|column|field|schema|dataset|catalog|project)\}/g;
/** Comments and quoted text are matched whole, so that a quotation mark in one does not open another. */
const TOKEN = new RegExp(`--.*|/\\*[^]*?\\*/|'(?:[^']|'')*'|"(?:[^"]|"")*"|${PLACEHOLDER.source}`, "g");

/** Puts the table's and column's names into a rule's query, quoted to suit the place where each stands. */
export function fillPlaceholders(query: string, table: readonly string[], column: readonly string[]): string {
  /** After a dot, the query has already given the levels above. */
  const partsFor = (placeholder: string, qualified: boolean) => {
    if (/object|table|model/.test(placeholder)) return qualified ? table.slice(-1) : table;
    if (/schema|dataset/.test(placeholder)) return table.slice(qualified ? 1 : 0, -1);
    return /catalog|project/.test(placeholder) ? table.slice(0, 1) : column;
  };
  return query.replace(TOKEN, (token, _name, offset: number) => {
    if (/^"?\$?\{\w+\}"?$/.test(token) && token.search(PLACEHOLDER) >= 0)
      return partsFor(token, query[offset - 1] === ".")
        .map(quoteName)
        .join(".");
    const [quote = ""] = token;
    if (quote !== "'" && quote !== '"') return token;
    return token.replace(PLACEHOLDER, (each) => (partsFor(each, true).at(-1) ?? "").replaceAll(quote, quote + quote));
  });
}
