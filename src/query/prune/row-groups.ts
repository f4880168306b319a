import { mapConcurrently } from "../../async/concurrency.js";
import { rowGroupsOf } from "../../engine/row-groups.js";
import { aboutTable } from "../../errors.js";
import { compileFilter, extentMightMatch } from "../../table/extent.js";
import { type Filter, predicatesIn } from "../../table/filter.js";
import type { RowGroup, ScanTask } from "../../table/scan-task.js";
import { bytesToRead, type PlannedScan, sum } from "../cost.js";
import type { Planner } from "./planner.js";

const FOOTERS_AT_ONCE = 32;
/** With more files than this, a query that is too large is refused without reading their footers. */
export const MAX_FOOTERS = 2000;

/** Leaves out the row groups in which, by their statistics, no row meets a scan's filter. */
export async function pruneRowGroups(all: readonly PlannedScan[], planner: Planner): Promise<PlannedScan[]> {
  const isTooLarge = planner.isTooLarge(all);
  const pruned: PlannedScan[] = [];
  for (const scan of all) {
    const { relation, since, charged, chargedFilter } = scan;
    // DuckDB skips the row groups of a local file by itself.
    const saves = isTooLarge ? charged.length <= MAX_FOOTERS : relation.source.files.isRemote;
    // Where a table records no sizes of columns, only the footers show how little of a file is read.
    const mayShrink = predicatesIn(relation.filter).length > 0 || (isTooLarge && !charged[0]?.file.columnSizes);
    if (since || !saves || !mayShrink) {
      pruned.push(scan);
      continue;
    }
    const tasks = await withRowGroups(scan, relation.tasks, relation.filter, planner);
    const judged =
      charged === relation.tasks
        ? tasks
        : isTooLarge
          ? await withRowGroups(scan, charged, chargedFilter, planner)
          : charged;
    pruned.push({ ...scan, charged: judged, relation: { ...relation, tasks } });
  }
  return pruned;
}

/** The tasks that might match, each with its row groups that might, unless it is best read whole. */
export async function withRowGroups(
  scan: PlannedScan,
  tasks: readonly ScanTask[],
  filter: Filter,
  planner: Planner,
): Promise<ScanTask[]> {
  if (planner.context.withoutSteps?.includes("row-groups")) return [...tasks];
  const mightMatch = compileFilter<RowGroup>(filter, (predicate) => {
    const test = extentMightMatch(predicate);
    return (group) => {
      const extent = group.extentOf(predicate.fieldId);
      return !extent || test(extent);
    };
  });
  const groups = await footersOf(scan, tasks, planner);
  return tasks.flatMap((task, index) => {
    const rowGroups = groups[index]?.filter(mightMatch);
    return rowGroups?.length === 0 ? [] : [{ ...task, rowGroups }];
  });
}

export function footersOf({ relation }: PlannedScan, tasks: readonly ScanTask[], { context }: Planner) {
  const { admit, signal } = context;
  const groupsOf = async ({ file, rowGroups }: ScanTask) => rowGroups ?? rowGroupsOf(relation, file);
  return admit(() =>
    aboutTable(relation.table, () => mapConcurrently(tasks, { concurrency: FOOTERS_AT_ONCE, signal }, groupsOf)),
  );
}

/** Each round of a search reads this many times the rows of the one before, so the rounds together cost little more than the last. */
export const GROWTH = 6;

export type Part = Pick<RowGroup, "recordCount" | "extentOf">;
/** Puts the parts that are to be read first at the front. */
export type Rank = (a: Part, b: Part) => number;

export const rowsIn = (tasks: readonly ScanTask[]): number =>
  sum(tasks.flatMap(({ file, rowGroups = [file] }) => rowGroups.map(({ recordCount }) => recordCount)));

/**
 * The first row groups that might match and hold `rows` rows between them, or as many as fit in `maxBytes`. It reads the
 * footers of only the files that it gets to.
 */
export async function leading(
  scan: PlannedScan,
  tasks: readonly ScanTask[],
  { rows, maxBytes = Number.POSITIVE_INFINITY, rank }: { rows: number; maxBytes?: number; rank?: Rank },
  planner: Planner,
): Promise<ScanTask[]> {
  const { relation } = scan;
  const filter = tasks === relation.tasks ? relation.filter : scan.chargedFilter;
  const queue = rank ? tasks.toSorted((a, b) => rank(a.file, b.file)) : tasks;
  const opened: ScanTask[] = [];
  for (let next = 0; next < queue.length && rowsIn(opened) < rows && bytesToRead(relation, opened) <= maxBytes; ) {
    const start = next;
    // Where footers rule out file after file, each batch is as long as all before it.
    for (
      let missing = rows - rowsIn(opened);
      next < queue.length && (missing > 0 || next < 2 * start) && next - start < MAX_FOOTERS;
      next++
    ) {
      missing -= queue[next]?.file.recordCount ?? 0;
    }
    opened.push(...(await withRowGroups(scan, queue.slice(start, next), filter, planner)));
  }

  const parts = opened.flatMap((task) => (task.rowGroups ?? [undefined]).map((group) => ({ task, group })));
  if (rank) parts.sort((a, b) => rank(a.group ?? a.task.file, b.group ?? b.task.file));
  const taken = new Set<Part>();
  let [rowsLeft, bytesLeft] = [rows, maxBytes];
  for (const { task, group } of parts) {
    bytesLeft -= bytesToRead(relation, [{ ...task, deletes: [], rowGroups: group && [group] }]);
    if (rowsLeft <= 0 || (bytesLeft < 0 && taken.size)) break;
    taken.add(group ?? task.file);
    rowsLeft -= (group ?? task.file).recordCount;
  }
  return opened.flatMap((task) => {
    const rowGroups = task.rowGroups?.filter((group) => taken.has(group));
    return rowGroups?.length || taken.has(task.file) ? [{ ...task, rowGroups }] : [];
  });
}
