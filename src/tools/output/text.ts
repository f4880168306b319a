import type { Json } from "../../engine/engine.js";
import type { QueryResult } from "../../query/result.js";

export type PagedResult = QueryResult & { readonly next_cursor?: string };

/** Empty would read as NULL, a leading # as a footer line, and space at either end would go unseen. */
const NEEDS_QUOTES = /^$|^[#\s]|\s$|[",\n\r\v\f\u0085\u2028\u2029]/;

/** A query result as CSV, which costs a model far fewer tokens than JSON, followed by `# ` lines for the rest. */
export function resultText(result: PagedResult): string {
  const header = result.columns.map(({ name }) => name);
  return [csvText(header, result.rows), ...footerLines(resultFacts(result))].join("\n");
}

export function csvText(header: readonly string[], rows: readonly (readonly Json[])[]): string {
  return [header, ...rows].map(csvRow).join("\n");
}

export const csvRow = (row: readonly Json[]): string => row.map(csvField).join(",");

/** All that a result holds besides its column names and rows, as one line each. */
export function resultFacts(result: PagedResult): string[] {
  const { columns, rows, truncated, snapshots, scan, range } = result;
  const count = `${rows.length} ${rows.length === 1 ? "row" : "rows"}${truncated ? " (truncated)" : ""}`;
  const units = columns.flatMap(({ name, unit }) => (unit ? `${name} in ${unit}` : []));
  const cost = [scan.engine];
  if (scan.files_total !== undefined) cost.push(`${scan.files_read} of ${scan.files_total} files`);
  if (scan.files_rolled_up) cost.push(`rollups of ${scan.files_rolled_up}`);
  if (scan.bytes !== undefined) cost.push(`${scan.bytes} bytes`);
  return [
    `${count}; types: ${columns.map(({ type }) => type).join(", ")}`,
    ...(units.length ? [`units: ${units.join(", ")}`] : []),
    ...(snapshots.length ? [`snapshots: ${snapshots.join(", ")}`, `scan: ${cost.join(", ")}`] : []),
    ...(range ? [`range: since ${range.since}, as_of ${range.as_of}`] : []),
    ...pageFacts(result),
  ];
}

/** How any paged answer ends. */
export function pageFacts(page: { readonly next_cursor?: string; readonly notices: readonly string[] }): string[] {
  return [...(page.next_cursor ? [`next_cursor: ${page.next_cursor}`] : []), ...page.notices];
}

export function footerLines(facts: readonly string[]): string[] {
  return facts.map((fact) => `# ${oneLine(fact)}`);
}

export function cellText(value: Exclude<Json, null>): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

function csvField(value: Json): string {
  if (value === null) return "";
  const text = cellText(value);
  return NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function sqlBlock(sql: string): string {
  return `\`\`\`sql\n${sql.trim()}\n\`\`\``;
}

/** The description and synonyms that follow a name in a list. */
export function meaning({ description, synonyms }: { description?: string; synonyms?: readonly string[] }): string {
  return `${description ? `: ${description}` : ""}${synonyms?.length ? ` (also: ${synonyms.join(", ")})` : ""}`;
}

/** So that text from a table, a comment or a model cannot pass for a line of our own. */
export function oneLine(text: string): string {
  return text.replace(/[\n\r\v\f\u0085\u2028\u2029]\s*/g, " ");
}
