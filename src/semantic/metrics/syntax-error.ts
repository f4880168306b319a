import { hasCode, LakehouseError } from "../../errors.js";

const PLACE = / at line (\d+), column (\d+)/;
const SHOWN = 40;

/** For an error in SQL that was generated, whose lines nobody has seen. */
export const withoutPlace = (message: string): string => message.replace(PLACE, "");

/**
 * Restates a parser's error in terms of `text`, which it was given after `linesBefore` lines of ours. The text is
 * quoted, since a bare line and column would be taken for those of the model's file.
 */
export function placedIn(text: string, error: unknown, linesBefore: number): unknown {
  if (!hasCode(error, "INVALID_SQL", "NOT_ALLOWED")) return error;
  const [, row, column] = PLACE.exec(error.message) ?? [];
  const lines = text.split("\n");
  const index = Number(row) - 1 - linesBefore;
  const line = lines[index];
  if (line !== undefined) {
    const place = `${lines.length > 1 ? `line ${index + 1}, ` : ""}column ${column}`;
    const message = error.message.replace(PLACE, () => ` at ${place} of ${around(line, Number(column))}`);
    return new LakehouseError(error.code, message);
  }
  if (!linesBefore || !/^syntax error/.test(error.message))
    return new LakehouseError(error.code, withoutPlace(error.message));
  const whole = text.trim().replace(/\s+/g, " ");
  return new LakehouseError(
    error.code,
    `syntax error: ${around(whole, whole.length)} ends too soon, or its brackets do not match.`,
  );
}

function around(line: string, column: number): string {
  const [start, end] = [Math.max(0, column - SHOWN), column + SHOWN];
  return `\`${start ? "…" : ""}${line.slice(start, end).trim()}${end < line.length ? "…" : ""}\``;
}
