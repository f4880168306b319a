import { LRUCache } from "lru-cache";
import { ColumnNames } from "../access/column-names.js";
import { endsWith } from "../access/rules.js";
import type { ColumnMask, Policy } from "../config/config.js";
import { hasCode, type LakehouseError } from "../errors.js";
import type { Analyzer } from "../sql/analyzer.js";
import { parseRowFilter, type RowFilter } from "../sql/row-filter.js";
import type { TableMetadata } from "../table/table.js";
import type { Path } from "./directory.js";
import type { Permissions } from "./permissions.js";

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
  { permissions, analyzer, signal }: { permissions: Permissions; analyzer: Analyzer; signal: AbortSignal },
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
    const isTable = (name: string) =>
      names.some((path) => endsWith(path, [name])) || permissions.coversTableCalled(policy.on, name);
    if (!filter || (await isMeantFor(filter, metadata, isTable))) {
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

/**
 * `a.tenant` is a member of the struct `a`, unless a table is called so. Then it is the column `tenant`, and is also meant
 * for a copy of that table, which it cannot be bound to.
 */
export async function isMeantFor(
  { columns }: RowFilter,
  metadata: TableMetadata,
  isTable: (name: string) => boolean | Promise<boolean>,
): Promise<boolean> {
  const known = new ColumnNames([], metadata);
  for (const path of columns) {
    for (const [at, part] of path.entries()) {
      if (known.everHad(part) && (at === 0 || (await isTable(path[at - 1] ?? "")))) return true;
    }
  }
  return !columns.length;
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
