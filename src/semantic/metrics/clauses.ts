// Compiled SQL is kept as lines, so that it can be indented for people to read.

export interface Cte {
  readonly name: string;
  readonly lines: readonly string[];
}

export const select = (columns: readonly string[], modifier = ""): string => `SELECT ${modifier}${columns.join(", ")}`;
export const where = (conditions: readonly string[]): string[] =>
  conditions.length ? [`WHERE ${conditions.join(" AND ")}`] : [];
export const groupBy = (count: number): string[] =>
  count ? [`GROUP BY ${Array.from({ length: count }, (_, index) => index + 1).join(", ")}`] : [];
export const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);
