import { LRUCache } from "lru-cache";
import { ColumnNames } from "../access/column-names.js";
import { caseless } from "../access/rules.js";
import type { ColumnMask, Policy } from "../config/config.js";
import { hasCode, type LakehouseError } from "../errors.js";
import type { Analyzer } from "../sql/analyzer.js";
import { parseRowFilter, type RowFilter } from "../sql/row-filter.js";
import type { TableMetadata } from "../table/table.js";
import type { Path } from "./directory.js";

/** The same objects for each call, since what is known of their spelling is kept by object. */
const filterColumns = new WeakMap<RowFilter, readonly ColumnMask[]>();

/**
 * Takes out the `if-present` filters that are not meant for this table. One column of a filter is enough to keep it, and
 * so is a column that the table once had: the filter then fails to bind, and the table is refused. `skipped` has a
 * policy for each filter taken out, with the filter's columns in place of its masks.
 */
export async function withoutAbsentFilters(
  policies: readonly Policy[],
  names: readonly Path[],
  metadata: TableMetadata,
  analyzer: Analyzer,
  signal: AbortSignal,
): Promise<{ binding: Policy[]; skipped: Policy[] }> {
  const [binding, skipped]: [Policy[], Policy[]] = [[], []];
  for (const policy of policies) {
    const onlyVouches = policy.rows === undefined && !policy.columns.length && !policy.tags && !policy.broken;
    if (onlyVouches) continue;
    const filter =
      policy.ifPresent && !policy.broken
        ? await rowFilterOf(policy, analyzer, signal).catch((error: unknown) => {
            if (!isBadFilter(error)) throw error;
          })
        : undefined;
    if (!filter || isMeantFor(filter, names, metadata)) {
      binding.push(policy);
      continue;
    }
    if (policy.columns.length || policy.tags) binding.push({ ...policy, rows: undefined });
    const columns = filterColumns.get(filter) ?? filter.columns.map((path) => ({ path, mask: "hide" }));
    filterColumns.set(filter, columns);
    skipped.push({ ...policy, columns });
  }
  return { binding, skipped };
}

export function isMeantFor({ columns }: RowFilter, names: readonly Path[], metadata: TableMetadata): boolean {
  const known = new ColumnNames([], metadata);
  const isTable = (part: string) => names.some((name) => caseless(name.at(-1) ?? "") === caseless(part));
  const isHere = ([first = "", second = ""]: Path) => known.everHad(first) || (isTable(first) && known.everHad(second));
  return !columns.length || columns.some(isHere);
}

const parsedFilters = new LRUCache<string, RowFilter>({ max: 10_000 });

export async function rowFilterOf(
  policy: Policy,
  analyzer: Analyzer,
  signal: AbortSignal,
): Promise<RowFilter | undefined> {
  if (policy.rows === undefined) return undefined;
  const filter = parsedFilters.get(policy.rows) ?? (await parseRowFilter(policy.rows, analyzer, signal));
  parsedFilters.set(policy.rows, filter);
  return filter;
}

export function isBadFilter(error: unknown): error is LakehouseError {
  return hasCode(error, "INVALID_SQL", "NOT_ALLOWED", "LIMIT_EXCEEDED");
}
