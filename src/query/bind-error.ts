import { LakehouseError } from "../errors.js";
import type { BindFailure } from "../sql/analyzer.js";
import type { ParsedQuery } from "../sql/parse.js";
import { originalOffset, placeIn } from "../sql/position.js";
import { didYouMean, nearest } from "../suggest.js";
import type { Reading } from "./reading.js";

const MAX_MESSAGE_LENGTH = 1200;
const MAX_LISTED_COLUMNS = 40;

/** The engine's complaint about the rewritten query, told in terms of the query that the caller wrote. */
export function bindError(
  { failure, offset, missingColumn }: BindFailure,
  queries: { readonly original: ParsedQuery; readonly printed: ParsedQuery },
  readings: readonly Reading[],
): LakehouseError {
  const { original, printed } = queries;
  const place = placeIn(
    original.sql,
    offset === undefined ? undefined : originalOffset(printed.query, original.query, offset),
  );
  const [first = "", ...rest] = failure.slice(0, MAX_MESSAGE_LENGTH).split("\n");
  let detail = rest.length
    ? ` ${rest
        .map((line) => line.trim())
        .filter(Boolean)
        .join(" ")}`
    : "";
  if (missingColumn !== undefined) {
    const columns = [...new Set(readings.flatMap(({ fields }) => fields.map(({ name }) => name)))];
    const near = nearest(missingColumn, columns).filter((name) => name.toLowerCase() !== missingColumn.toLowerCase());
    const listed = readings.length === 1 && columns.length <= MAX_LISTED_COLUMNS && !columns.includes(missingColumn);
    detail = didYouMean(near) || (listed ? ` ${readings[0]?.table.name} has ${columns.join(", ")}.` : detail);
  }
  return new LakehouseError("INVALID_SQL", `${first.replace(/[.!]$/, "")}${place}.${detail}`);
}
