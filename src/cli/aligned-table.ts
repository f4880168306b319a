import stringWidth from "string-width";
import type { QueryResult } from "../query/result.js";
import { cellText } from "../tools/output/text.js";
import { printable } from "./output.js";

export const NUMERIC_TYPE = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+, ?\d+\))$/;
/** A longer value is printed whole, but does not widen its column for every other row. */
const MAX_COLUMN_WIDTH = 60;

/** Rows for a person to read: columns line up, numbers to the right. */
export function alignedTable({ columns, rows }: Pick<QueryResult, "columns" | "rows">): string {
  const header = columns.map(({ name }) => escaped(name));
  const body = rows.map((row) => row.map((value) => (value === null ? "NULL" : escaped(cellText(value)))));
  const layout = columns.map(({ type }, index) => ({
    right: NUMERIC_TYPE.test(type),
    width: Math.min(
      MAX_COLUMN_WIDTH,
      [header, ...body].reduce((widest, row) => Math.max(widest, stringWidth(row[index] ?? "")), 0),
    ),
  }));
  const line = (cells: readonly string[]) =>
    layout
      .map(({ right, width }, index) => {
        const cell = cells[index] ?? "";
        const padding = " ".repeat(Math.max(0, width - stringWidth(cell)));
        return right ? padding + cell : cell + padding;
      })
      .join("  ")
      .trimEnd();
  return [header, layout.map(({ width }) => "─".repeat(width)), ...body].map(line).join("\n");
}

function escaped(text: string): string {
  return printable(text.replaceAll("\n", "\\n").replaceAll("\t", "\\t"));
}
