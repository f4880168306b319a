import type { Json, PlannedQuery, Rows } from "../../engine/engine.js";
import { hasCode } from "../../errors.js";
import { log } from "../../log.js";
import type { Binding, OutputColumn, PlanTraits } from "../../sql/analyzer.js";
import type { ParsedQuery } from "../../sql/parse.js";
import { quoteText } from "../../sql/quote.js";
import type { Shortcuts, Subplan } from "../../sql/shortcuts.js";
import { allOf, EVERY_ROW, type Filter } from "../../table/filter.js";
import type { ScanTask } from "../../table/scan-task.js";
import type { BoundQuery } from "../bind.js";
import type { QueryContext } from "../context.js";
import { type PlannedScan, plannedBytes, sum } from "../cost.js";
import { isolationOf, planTableScan } from "../plan-scan.js";

/** What is wanted of a query's rows. */
export interface Goal {
  /** No more than these first ones. All of them when absent. */
  readonly rows?: number;
  /** Another call must be able to go on where this one ends. */
  readonly paged?: boolean;
  /** Only metadata may be read. */
  readonly dryRun?: boolean;
  /** Rollups may stand in for files, since the query can be run again without them. */
  readonly rollups?: boolean;
  /** They may also stand in for sums of floats. */
  readonly floatSums?: boolean;
  /** The full name of a table of which a sample will do. */
  readonly sample?: string;
}

/** A small query over the same stand-ins, whose answer tells what the real one can skip. */
export interface Probe {
  readonly binding: Binding;
  readonly scans: readonly PlannedScan[];
  readonly sql: string;
}

const PROBE_BYTES = 2 ** 20;
/** Below these, reading everything takes less time than a probe does. */
export const FEW_FILES = 4;
const FEW_REMOTE_BYTES = 2 ** 20;

/** What the steps of pruning share for one query. Its probes read as the caller, at the query's own snapshots. */
export class Planner {
  readonly traits: PlanTraits;
  readonly shortcuts: Shortcuts;
  /** Past this many bytes, a query is refused or leaves the embedded engine. */
  readonly maxBytes: number;
  /**
   * A row filter binds the caller, and the query's errors could tell which rows it met. So whether a step is taken, and
   * what it leaves, may depend on visible rows alone: not on any size, count or statistic of a filtered table.
   */
  readonly strict: boolean;
  /** A dry run passed over a probe. */
  skippedProbe = false;

  constructor(
    private readonly bound: Pick<BoundQuery, "traits" | "shortcuts" | "nowMs">,
    scans: readonly PlannedScan[],
    readonly goal: Goal,
    readonly context: QueryContext,
    strict = false,
  ) {
    this.traits = bound.traits;
    this.shortcuts = bound.shortcuts();
    this.maxBytes = Math.min(context.limits.maxScanBytes, context.cluster?.aboveBytes ?? Number.POSITIVE_INFINITY);
    this.strict = strict || (!bound.traits.failsAlike && scans.some(({ rowPolicy }) => rowPolicy));
  }

  /** For pruning a probe's own scans. */
  forProbe({ binding, scans }: Probe): Planner {
    return new Planner(
      { ...binding, nowMs: this.bound.nowMs },
      scans,
      { dryRun: this.goal.dryRun },
      this.context,
      this.strict,
    );
  }

  isTooLarge(scans: readonly PlannedScan[]): boolean {
    return sum(scans.map(plannedBytes)) > this.maxBytes;
  }

  /** Whether nothing about this scan's files may decide a step. */
  isGuarded({ rowPolicy }: PlannedScan): boolean {
    return this.strict && rowPolicy !== undefined;
  }

  /** Whether skipping a part of this scan could repay a probe, in a query that is not too large as it is. */
  isWorthProbing(scan: PlannedScan): boolean {
    if (this.isGuarded(scan) || scan.charged.length > FEW_FILES) return true;
    return scan.relation.source.files.isRemote && plannedBytes(scan) > FEW_REMOTE_BYTES;
  }

  /** Undefined when it does not bind. It takes the scans that it names as they stand, with only the columns that it needs. */
  async probe(select: string, { standIns }: Subplan, all: readonly PlannedScan[]): Promise<Probe | undefined> {
    const named = all.filter(({ relation }) => standIns.has(relation.standIn));
    const binding = await this.bind(select, named);
    const scans = named.map((scan, index): PlannedScan => {
      const { relation, since } = scan;
      const columns = (!since && binding?.demands[index]?.columns) || relation.columns;
      const isolation =
        relation.rowLimit === undefined ? isolationOf(scan, relation.filter, binding?.traits ?? this.traits) : "copy";
      return { ...scan, demand: { ...scan.demand, columns }, relation: { ...relation, columns, isolation } };
    });
    return binding && { sql: select, binding, scans };
  }

  /** Undefined when it may not run, fails, or gives more than can be taken back whole. The query then reads on. */
  async rowsOf({ sql, binding, scans }: Probe, maxRows: number): Promise<Rows["rows"] | undefined> {
    const { engine, results, admit, signal } = this.context;
    if (this.isTooLarge(scans)) return undefined;
    if (this.goal.dryRun) {
      this.skippedProbe = true;
      return undefined;
    }
    // Only the embedded engine runs a probe, and that needs no tree.
    const query = this.queryOf({ sql, query: {} }, binding.columns, scans);
    const page = { maxRows, maxBytes: PROBE_BYTES, offset: 0, stableOrder: false };
    try {
      const read = await results.probeRows(query, page, () => admit(() => engine.run(query, page, signal)));
      return read.cutBy === "bytes" || read.shortened.length ? undefined : read.rows;
    } catch (error) {
      if (hasCode(error, "QUERY_FAILED", "LIMIT_EXCEEDED") && !signal.aborted) return undefined;
      throw error;
    }
  }

  /** The scan of only those rows that can meet a condition, which is SQL over its stand-in. */
  async restricted(scan: PlannedScan, condition: string): Promise<PlannedScan> {
    const binding = await this.bind(`SELECT 1 FROM ${scan.relation.standIn} WHERE ${condition}`, [scan]);
    const filter = binding?.demands[0]?.filter ?? EVERY_ROW;
    return filter.kind === "and" && !filter.terms.length ? scan : this.filtered(scan, filter);
  }

  /** What earlier steps have ruled out stays so. */
  async filtered(scan: PlannedScan, filter: Filter): Promise<PlannedScan> {
    const { admit, signal } = this.context;
    const { standIn, derivedFilter = EVERY_ROW, summary } = scan.relation;
    const derived = allOf([derivedFilter, filter]);
    const again = await admit(() => planTableScan(scan, standIn, scan.demand, this.traits, signal, derived));
    const tasks = common(again.relation.tasks, scan.relation.tasks);
    const charged = again.charged === again.relation.tasks ? tasks : common(again.charged, scan.charged);
    return { ...again, charged, relation: { ...again.relation, tasks, summary } };
  }

  queryOf(statement: ParsedQuery, columns: readonly OutputColumn[], scans: readonly PlannedScan[]): PlannedQuery {
    return {
      statement,
      columns,
      relations: scans.map(({ relation }) => relation),
      variables: new Map(scans.flatMap(({ rowPolicy }) => [...(rowPolicy?.variables ?? [])])),
      hashSecret: this.context.secret,
      nowMs: this.bound.nowMs,
    };
  }

  private async bind(sql: string, scans: readonly PlannedScan[]): Promise<Binding | undefined> {
    const { analyzer, signal } = this.context;
    const standIns = scans.map(({ relation, fields }) => ({ name: relation.standIn, fields }));
    try {
      const binding = await analyzer.bind({ sql, standIns, nowMs: this.bound.nowMs }, signal);
      if (!("failure" in binding)) return binding;
      log().debug({ sql, failure: binding.failure }, "A probe did not bind");
    } catch (error) {
      if (!hasCode(error, "LIMIT_EXCEEDED") || signal.aborted) throw error;
    }
    return undefined;
  }
}

/** The files and row groups that both lists have, in the order of the first. */
export function common(tasks: readonly ScanTask[], others: readonly ScanTask[]): ScanTask[] {
  // One path can be listed twice, and then its rows count twice, so each task keeps only one other.
  const byPath = new Map<string, ScanTask[]>();
  for (const other of others) byPath.set(other.file.path, [...(byPath.get(other.file.path) ?? []), other]);
  return tasks.flatMap((task) => {
    const other = byPath.get(task.file.path)?.shift();
    if (!other?.rowGroups) return other ? [task] : [];
    const kept = new Set(task.rowGroups?.map(({ index }) => index));
    const rowGroups = other.rowGroups.filter(({ index }) => !task.rowGroups || kept.has(index));
    return rowGroups.length ? [{ ...task, rowGroups }] : [];
  });
}

/** The scan of only these of the tasks that it is charged for. */
export function within(scan: PlannedScan, charged: readonly ScanTask[]): PlannedScan {
  const tasks = scan.charged === scan.relation.tasks ? charged : common(scan.relation.tasks, charged);
  return { ...scan, charged, relation: { ...scan.relation, tasks } };
}

export function replaced(all: readonly PlannedScan[], ...some: readonly PlannedScan[]): PlannedScan[] {
  return all.map((scan) => some.find(({ relation }) => relation.standIn === scan.relation.standIn) ?? scan);
}

/** Undefined for the changes between two snapshots, of which no part can be left out. */
export function scanOf(all: readonly PlannedScan[], standIn: string): PlannedScan | undefined {
  return all.find(({ relation, since }) => relation.standIn === standIn && !since);
}

/** A value of a probe's column, as SQL. */
export function literalOf(value: Json | undefined, { type, shape }: OutputColumn): string | undefined {
  if (value === null || value === undefined) return "NULL";
  // Until 1972 some zones were off by odd seconds, which a time's text leaves out of its offset.
  if (/TIME ZONE|TZ/.test(type) && (String(value) < "1973" || String(value).includes("BC"))) return undefined;
  const isScalar = typeof value !== "object" && (shape.kind !== "text" || !/COLLATE|VARIANT|UNION|JSON/.test(type));
  return isScalar && !String(value).includes("\0") ? `CAST(${quoteText(String(value))} AS ${type})` : undefined;
}
