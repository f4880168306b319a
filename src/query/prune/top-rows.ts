import type { RowLimit, SortKey } from "../../sql/shortcuts.js";
import { compareOrdered, type Ordered } from "../../table/extent.js";
import type { PlannedScan } from "../cost.js";
import { hasPublicBounds, isUnmasked } from "../plan-scan.js";
import { isClustered } from "./join-keys.js";
import { common, literalOf, type Planner, replaced, scanOf, within } from "./planner.js";
import { GROWTH, leading, type Part, type Rank, rowsIn } from "./row-groups.js";

/** Finds how far each key reaches among the first rows, and prunes by that. */
export async function topRows(
  limit: RowLimit,
  all: readonly PlannedScan[],
  planner: Planner,
): Promise<readonly PlannedScan[]> {
  const scan = scanOf(all, limit.keys[0]?.standIn ?? "");
  const isTooLarge = planner.isTooLarge(all);
  if (!scan || !limit.rows || !(isTooLarge || planner.isWorthProbing(scan))) return all;
  const conditions: string[] = [];
  for (const key of limit.keys) {
    const isPromising = isTooLarge || planner.isGuarded(scan) || isClustered(scan, key.fieldId);
    const condition = isUnmasked(scan, key.fieldId) && isPromising && (await reachOf(key, limit, scan, all, planner));
    if (!condition) return all;
    conditions.push(`(${condition})`);
  }
  return replaced(all, await planner.restricted(scan, conditions.join(" OR ")));
}

/**
 * A condition that the first rows by this key meet, ties included. It reads the most promising row groups first. The last
 * of the first rows in any part of a table is as far as those of the whole table can reach.
 */
async function reachOf(
  key: SortKey,
  { rows, of }: RowLimit,
  scan: PlannedScan,
  all: readonly PlannedScan[],
  planner: Planner,
): Promise<string | undefined> {
  const { value, descending, nullsFirst, fieldId } = key;
  const order = `${descending ? "DESC" : "ASC"} NULLS ${nullsFirst ? "FIRST" : "LAST"}`;
  const select = `SELECT ${value} ${of.sql} ORDER BY 1 ${order} LIMIT 1 OFFSET ${rows - 1}`;
  const probe = await planner.probe(select, of, all);
  const [column] = probe?.binding.columns ?? [];
  let rest = probe && scanOf(probe.scans, scan.relation.standIn);
  // Whether a probe of some part fails would tell where that part ends.
  if (!probe || !column || !rest || (planner.strict && !probe.binding.traits.failsAlike)) return undefined;

  // Where the bounds of this field are secret, they choose what is read, but not what is charged.
  const isPublic = hasPublicBounds(scan, fieldId);
  const rank = rankBy(key);
  const bestOf = (from: PlannedScan, rows: number, maxBytes?: number) =>
    leading(from, isPublic ? from.charged : from.relation.tasks, { rows, maxBytes, rank }, planner);

  let condition: string | undefined;
  for (let [wanted, readBefore] = [rows, -1]; ; ) {
    const best = await bestOf(rest, wanted, isPublic ? planner.maxBytes : undefined);
    const part: PlannedScan = isPublic ? within(rest, best) : { ...rest, relation: { ...rest.relation, tasks: best } };
    const scans = replaced(probe.scans, { ...part, relation: { ...part.relation, partial: true, summary: undefined } });
    const found = await planner.rowsOf({ ...probe, scans }, 1);
    if (!found) break;

    const closer = found[0] && reaching(key, literalOf(found[0][0], column));
    if (closer) [condition, rest] = [closer, await planner.restricted(rest, closer)];
    const read = rowsIn(best);
    const left = await bestOf(rest, 2 * read + 1);
    if (rowsIn(common(left, best)) === rowsIn(left)) return condition;
    if (condition && !planner.strict && rowsIn(left) <= 2 * read) return condition;
    // No more fits in max-scan.
    if (read <= readBefore && wanted > read * GROWTH) break;
    [wanted, readBefore] = [GROWTH * Math.max(wanted, read), read];
  }
  // Only when nothing is left unread is the condition the same however the rows are stored.
  return planner.strict ? undefined : condition;
}

/** What the rows meet that sort no later than a value. Undefined when all do. */
function reaching({ expression, descending, nullsFirst }: SortKey, last: string | undefined): string | undefined {
  if (last === "NULL") return nullsFirst ? `${expression} IS NULL` : undefined;
  return last && `${expression} ${descending ? ">=" : "<="} ${last}${nullsFirst ? ` OR ${expression} IS NULL` : ""}`;
}

/** A part about which nothing is known could hold the first row of all. */
function rankBy({ fieldId, descending, nullsFirst }: SortKey): Rank {
  const reaches = new Map<Part, Ordered | "first" | "last">();
  const frontOf = (part: Part) => {
    const known = reaches.get(part);
    if (known !== undefined) return known;
    const extent = part.extentOf(fieldId);
    const leads =
      !extent || (nullsFirst && extent.mayHaveNull) || (descending && extent.mayHaveNaN && !extent.mayHaveValue);
    const reach = leads ? "first" : extent.mayHaveValue ? (extent[descending ? "upper" : "lower"] ?? "first") : "last";
    reaches.set(part, reach);
    return reach;
  };
  const place = (reach: unknown) => (reach === "first" ? -1 : reach === "last" ? 1 : 0);
  return (a, b) => {
    const [x, y] = [frontOf(a), frontOf(b)];
    if (typeof x === "string" || typeof y === "string") return place(x) - place(y);
    return descending ? compareOrdered(y, x) : compareOrdered(x, y);
  };
}
