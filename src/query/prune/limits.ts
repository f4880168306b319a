import type { RowLimit } from "../../sql/shortcuts.js";
import { predicatesIn } from "../../table/filter.js";
import type { ScanTask } from "../../table/scan-task.js";
import type { PlannedScan } from "../cost.js";
import { isUnmasked } from "../plan-scan.js";
import { inOrder } from "../resolve.js";
import { FEW_FILES, type Planner, type Probe, replaced, scanOf, within } from "./planner.js";
import { GROWTH, leading, rowsIn } from "./row-groups.js";
import { topRows } from "./top-rows.js";

/** Reads no further than a LIMIT, a page, or a `min` or `max` needs. */
export async function stopEarly(scans: readonly PlannedScan[], planner: Planner): Promise<readonly PlannedScan[]> {
  const { shortcuts, goal, traits } = planner;
  const page = shortcuts.page && goal.rows !== undefined ? [{ ...shortcuts.page, rows: goal.rows }] : [];
  let all = scans;
  for (const limit of [...shortcuts.limits, ...page]) {
    // The order of ties, joined rows and distinct rows changes with what is read, so the next page would not follow.
    if (goal.paged && (limit.keys.length || traits.joins || !limit.isOneTable)) continue;
    all = limit.keys.length ? await topRows(limit, all, planner) : await firstRows(limit, all, planner);
  }
  return all;
}

/** Any rows will do, so it takes the first files and row groups that give enough. */
async function firstRows(
  limit: RowLimit,
  scans: readonly PlannedScan[],
  planner: Planner,
): Promise<readonly PlannedScan[]> {
  const { rows, of, filter } = limit;
  const isGuarded = scans.some((scan) => planner.isGuarded(scan) && of.standIns.has(scan.relation.standIn));
  const all = isGuarded ? await withCutCopy(limit, scans, planner) : scans;
  const reducible = limit.reducible.flatMap((standIn) => (all && scanOf(all, standIn)) ?? []);
  if (!all || !reducible.length) return scans;

  // With nothing to take rows out, the files' own counts say how many there are.
  const isWholeTable =
    filter &&
    !predicatesIn(filter).length &&
    reducible.every(({ relation }) => !relation.rowCondition && !relation.derivedFilter);
  const isTooLarge = planner.isTooLarge(all);
  const mayProbe = isTooLarge || reducible.some((scan) => planner.isWorthProbing(scan));
  if (!mayProbe && !(isWholeTable && reducible.some(({ charged }) => charged.length > 1))) return all;
  // Where a filter leaves a few files, their footers often leave so little that a probe would read all of it.
  const left = await inOrder(
    reducible.map(async (scan) =>
      mayProbe && !isWholeTable && scan.charged.length <= FEW_FILES
        ? leading(scan, scan.charged, { rows: Number.POSITIVE_INFINITY }, planner)
        : scan.charged,
    ),
  );
  const total = rowsIn(left.flat());
  const mostWorthTrying = isTooLarge ? total - 1 : total / 2;
  const maxBytes = planner.maxBytes / reducible.length;

  let probe: Probe | undefined;
  for (let [wanted, readBefore] = [rows, -1]; ; ) {
    const parts = await inOrder(
      reducible.map((scan) => leading(scan, scan.charged, { rows: wanted, maxBytes }, planner)),
    );
    const partOf = new Map(reducible.map(({ relation }, index) => [relation.standIn, parts[index]]));
    const cut = (some: readonly PlannedScan[]) => some.map((scan) => firstOf(scan, partOf.get(scan.relation.standIn)));
    const read = rowsIn(parts.flat());
    if (isWholeTable && read >= rows && parts.flat().every(({ deletes }) => !deletes.length)) return cut(all);
    if (!mayProbe || read <= readBefore || read > mostWorthTrying) return all;

    probe ??= await planner.probe(`SELECT count(*) FROM (SELECT 1 ${of.sql} LIMIT ${rows})`, of, all);
    const found = probe && (await planner.rowsOf({ ...probe, scans: cut(probe.scans) }, 1));
    if (!found) return all;
    if (Number(found[0]?.[0]) >= rows) return cut(all);
    [wanted, readBefore] = [GROWTH * Math.max(wanted, ...parts.map(rowsIn)), read];
  }
}

/**
 * How many visible rows the first files hold depends on the hidden ones, and an error would tell. So the copy of them is cut
 * to exactly those that are wanted. Undefined when it takes more than a filter to say which those are.
 */
async function withCutCopy({ rows, filter, reducible }: RowLimit, all: readonly PlannedScan[], planner: Planner) {
  const scan = scanOf(all, reducible[0] ?? "");
  if (!scan || !filter || !predicatesIn(filter).every(({ fieldId }) => isUnmasked(scan, fieldId))) return undefined;
  const exact = await planner.filtered(scan, filter);
  return replaced(all, { ...exact, relation: { ...exact.relation, isolation: "copy", rowLimit: rows } });
}

function firstOf(scan: PlannedScan, tasks: readonly ScanTask[] | undefined): PlannedScan {
  if (!tasks) return scan;
  const part = within(scan, tasks);
  return { ...part, relation: { ...part.relation, partial: true } };
}
