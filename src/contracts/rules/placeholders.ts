import { quoteName } from "../../sql/quote.js";

const PLACEHOLDER = /\$?\{(object|table|model|property|column|field)\}/g;
/** Comments and quoted text are matched whole, so that a quotation mark in one does not open another. */
const TOKEN = new RegExp(`--.*|/\\*[^]*?\\*/|'(?:[^']|'')*'|"(?:[^"]|"")*"|${PLACEHOLDER.source}`, "g");

/** Puts the table's and column's names into a rule's query, quoted to suit the place where each stands. */
export function fillPlaceholders(query: string, table: readonly string[], column: readonly string[]): string {
  const partsFor = (placeholder: string) => (/object|table|model/.test(placeholder) ? table : column);
  return query.replace(TOKEN, (token) => {
    if (/^"?\$?\{\w+\}"?$/.test(token) && token.search(PLACEHOLDER) >= 0)
      return partsFor(token).map(quoteName).join(".");
    const [quote = ""] = token;
    if (quote !== "'" && quote !== '"') return token;
    return token.replace(PLACEHOLDER, (each) => (partsFor(each).at(-1) ?? "").replaceAll(quote, quote + quote));
  });
}
