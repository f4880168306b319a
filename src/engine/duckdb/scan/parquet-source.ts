import { quoteText } from "../../../sql/quote.js";
import type { Opened } from "./local-files.js";

/** DuckDB takes every path as a glob, so `x[1].parquet` would silently read `x1.parquet`. */
export function escapeGlob(path: string): string {
  return path.replace(/[[*?]/g, "[$&]");
}

/** Files that one `read_parquet` can read, because their footers hold the same schema. */
export function groupBySchema<File>(
  files: readonly Opened<File>[],
  variant: (file: File) => string = () => "",
): [Opened<File>, ...Opened<File>[]][] {
  const groups = new Map<string, [Opened<File>, ...Opened<File>[]]>();
  for (const opened of files) {
    const key = opened.layout.signature + variant(opened.file);
    const group = groups.get(key);
    if (group) group.push(opened);
    else groups.set(key, [opened]);
  }
  return [...groups.values()];
}

/**
 * The files as the table `p`, with their columns renamed `c0`, `c1`… so that none shadows `p.file_index` or
 * `p.file_row_number`. Folder names give no values, and a file whose writer ignored NaN in its statistics keeps those rows.
 */
export function parquetSource(group: readonly Opened<unknown>[]): string {
  const paths = group.map(({ localPath }) => quoteText(escapeGlob(localPath))).join(", ");
  const columns = (group[0]?.layout.columns ?? []).map((_, index) => `c${index}`).join(", ");
  return `read_parquet([${paths}], hive_partitioning = false, can_have_nan = true) AS p(${columns})`;
}

/** An expression that has each file's own value; `values` are SQL, in the order of the files. */
export function perFile(values: readonly string[]): string {
  if (values.every((value) => value === values[0])) return values[0] ?? "NULL";
  return `[${values.join(", ")}][CAST(p.file_index AS BIGINT) + 1]`;
}

/** Halves the list at each level, so that many groups do not nest deeply. */
export function unionAll(selects: readonly string[]): string {
  if (selects.length <= 16) return selects.join(" UNION ALL ");
  const half = selects.length >> 1;
  return `(${unionAll(selects.slice(0, half))}) UNION ALL (${unionAll(selects.slice(half))})`;
}
