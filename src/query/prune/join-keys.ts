import type { JoinKey } from "../../sql/shortcuts.js";
import { compareOrdered } from "../../table/extent.js";
import { pathTo } from "../../table/types.js";
import { type PlannedScan, plannedBytes, sum } from "../cost.js";
import { isUnmasked } from "../plan-scan.js";
import { literalOf, type Planner, type Probe, replaced, scanOf } from "./planner.js";

const MAX_PROBES = 8;
/** With more keys than this, only their range prunes. */
const MAX_KEYS = 1000;
/** The other side is read twice, so it must be much the smaller. */
const SMALLER_BY = 4;
/** A side that is no larger than this counts as small whatever it is joined to. */
const SMALL_BYTES = 2 ** 20;
/** The same, where the size of what it is joined to may not be taken into account. */
const STRICTLY_SMALL_BYTES = 32 * 2 ** 20;
const SAMPLED_FILES = 64;

/**
 * Dynamic partition pruning: runs the small side of a join first, and prunes the large side by the keys that it finds. A
 * scalar subquery, IN and EXISTS are all joins in a plan. `pruneProbe` takes a probe's own shortcuts.
 */
export async function pruneByJoinKeys(
  scans: readonly PlannedScan[],
  planner: Planner,
  pruneProbe: (probe: Probe) => Promise<Probe>,
): Promise<readonly PlannedScan[]> {
  let all = scans;
  const bytesOf = (some: readonly PlannedScan[]) =>
    sum(some.filter((scan) => !planner.isGuarded(scan)).map(plannedBytes));
  const roomBeside = (target: PlannedScan): number =>
    planner.isGuarded(target)
      ? STRICTLY_SMALL_BYTES
      : Math.max(plannedBytes(target) / SMALLER_BY, Math.min(plannedBytes(target), SMALL_BYTES));

  /** What it costs to find a key's values. Undefined where they would hardly prune the target. */
  function priceOf(key: JoinKey, target: PlannedScan, isTooLarge: boolean): number | undefined {
    if (key.fieldId !== undefined && !isUnmasked(target, key.fieldId)) return undefined;
    const mayPrune =
      isTooLarge || planner.isGuarded(target) || (planner.isWorthProbing(target) && isClustered(target, key.fieldId));
    if (!mayPrune) return undefined;
    if (key.narrowedBy === "aggregate") return 0;
    const sides = all.filter(({ relation }) => key.side.standIns.has(relation.standIn));
    if (sides.some((side) => planner.isGuarded(side))) return undefined;
    const isNarrow =
      key.narrowedBy ||
      sides.some(({ relation }) => relation.derivedFilter || relation.rowCondition) ||
      sum(sides.flatMap(({ charged }) => charged.map(({ file }) => file.recordCount))) <= MAX_KEYS;
    const price = bytesOf(sides);
    return isNarrow && price <= roomBeside(target) ? price : undefined;
  }

  const pending = new Set(planner.shortcuts.joinKeys);
  for (let probes = 0; pending.size && probes < MAX_PROBES; probes++) {
    const isTooLarge = planner.isTooLarge(all);
    const candidates = [...pending].flatMap((key) => {
      const target = scanOf(all, key.standIn);
      const price = target && priceOf(key, target, isTooLarge);
      return target && price !== undefined ? [{ key, target, price }] : [];
    });
    // The cheapest side goes first, since its keys may make another side cheap, as along a chain of dimensions.
    const [best] = candidates.sort((a, b) => a.price - b.price);
    if (!best) break;
    const { key, target } = best;
    pending.delete(key);
    const condition = await conditionFrom(key, async (select, maxRows) => {
      const whole = await planner.probe(select, key.side, all);
      const probe = whole && (await pruneProbe(whole));
      const isCheap = probe && (isTooLarge || bytesOf(probe.scans) <= roomBeside(target));
      const rows = isCheap ? await planner.rowsOf(probe, maxRows) : undefined;
      const [column] = probe?.binding.columns ?? [];
      const values = column && rows?.flat().map((value) => literalOf(value, column));
      return values?.every((value) => value !== undefined) ? values : undefined;
    });
    if (condition) all = replaced(all, await planner.restricted(target, condition));
  }
  return all;
}

type Ask = (select: string, maxRows: number) => Promise<readonly string[] | undefined>;

/** What a row must meet to have a match, as SQL. `ask` gives all values of a query's rows as literals. */
async function conditionFrom({ expression, op, side, value }: JoinKey, ask: Ask): Promise<string | undefined> {
  const ends = (...names: string[]) => ask(`SELECT ${names.map((name) => `${name}(${value})`).join()} ${side.sql}`, 1);
  if (op !== "=" && op !== "not-distinct") {
    const [end] = (await ends(op.startsWith(">") ? "min" : "max")) ?? [];
    return end && `${expression} ${op} ${end}`;
  }
  const orNull = op === "not-distinct" ? ` OR ${expression} IS NULL` : "";
  const keys = await ask(`SELECT DISTINCT ${value} ${side.sql} ORDER BY 1`, MAX_KEYS + 1);
  if (!keys) return undefined;
  const listed = keys.filter((key) => key !== "NULL");
  const [least, greatest] =
    keys.length > MAX_KEYS ? ((await ends("min", "max")) ?? []) : [listed[0] ?? "NULL", listed.at(-1) ?? "NULL"];
  if (!least || !greatest) return undefined;
  // The range prunes where a list cannot, as when the key is a function of the column.
  const list = keys.length <= MAX_KEYS && listed.length > 2 ? ` AND ${expression} IN (${listed.join()})` : "";
  const range =
    listed.length === 2 ? `${expression} IN (${listed.join()})` : `${expression} BETWEEN ${least} AND ${greatest}`;
  return `(${range}${list})${orNull}`;
}

/** Whether the files hold different ranges of a field, so that a few of its values rule out most of them. */
export function isClustered({ relation }: PlannedScan, fieldId: number | undefined): boolean {
  const { tasks, metadata, source } = relation;
  // Row groups may differ where files do not, and only a remote file's are worth the try.
  if (source.files.isRemote && tasks.length < SAMPLED_FILES) return true;
  if (fieldId === undefined) return false;
  // Data mostly arrives in order of time, even where the bounds of times are in doubt.
  const isTime = /^(date|time)/.test(pathTo(relation.version.schema.fields, fieldId)?.at(-1)?.type.kind ?? "");
  if (isTime || metadata.partitioning.some(({ sourceId }) => sourceId === fieldId)) return true;
  const step = Math.ceil(tasks.length / SAMPLED_FILES);
  const extents = tasks.filter((_, index) => index % step === 0).flatMap(({ file }) => file.extentOf(fieldId) ?? []);
  const uppers = extents.flatMap(({ upper }) => upper ?? []);
  const lowers = extents.flatMap(({ lower }) => lower ?? []);
  // Where all files hold much the same range, no file ends before another starts.
  return uppers.some((upper) => lowers.some((lower) => compareOrdered(upper, lower) < 0));
}
