import { requireDistinctValues } from "../access/masks.js";
import type { PlannedQuery } from "../engine/engine.js";
import { log } from "../log.js";
import { standInName } from "../sql/rewrite.js";
import type { BoundQuery } from "./bind.js";
import type { QueryContext } from "./context.js";
import { type Cost, costOf, type PlannedScan } from "./cost.js";
import { planTableScan } from "./plan-scan.js";
import { type Goal, Planner } from "./prune/planner.js";
import { prune } from "./prune/prune.js";
import { sampled } from "./prune/sample.js";
import { inOrder } from "./resolve.js";
import { RollupPlan } from "./rollups/plan.js";

export interface Prepared extends Pick<BoundQuery, "restore"> {
  readonly query: PlannedQuery;
  readonly scans: readonly PlannedScan[];
  readonly cost: Cost;
  /** It is a dry run, and the real one would first read a few rows to learn what else it can skip. */
  readonly mayReadLess: boolean;
  /** The same query over rollups, where there are any. It reads less, and is to be tried first. */
  readonly rolledUp?: Pick<Prepared, "query" | "scans" | "cost">;
  /** Starts to build the rollups that it lacked. */
  learn?(ranOutOfTime: boolean): void;
  /** What to say in place of the engine's words, should the query fail. */
  readonly failure?: string;
  /** Those of the metrics and views that it reads. */
  readonly notices?: readonly string[];
}

/** Asks each table which of its files the query's filters leave, and then prunes those further. */
export async function plan(bound: BoundQuery, goal: Goal, context: QueryContext): Promise<Prepared> {
  const { statement, columns, demands, traits, restore } = bound;
  const filtered = await context.admit(() =>
    inOrder(
      bound.scans.flatMap((scan, index) => {
        const demand = demands[index];
        return demand ? [planTableScan(scan, standInName(index), demand, traits, context.signal)] : [];
      }),
    ),
  );
  const planner = new Planner(bound, filtered, goal, context);
  const rollups = goal.rollups
    ? await RollupPlan.of(bound, filtered, goal, context).catch(unlessCancelled(context))
    : undefined;
  // Rows that stand in for unread files would outweigh a sample of the others.
  const pruned = goal.sample
    ? await sampled(filtered, goal.sample, planner)
    : rollups?.leavesLittleOf(filtered, planner)
      ? filtered
      : await prune(filtered, planner);
  const scans = goal.paged
    ? pruned.map((scan) => ({ ...scan, relation: { ...scan.relation, keepsOrder: true } }))
    : pruned;
  const query = planner.queryOf(statement, columns, scans);
  const merged = await rollups?.apply(scans);
  const rolledUp = merged && {
    query: planner.queryOf({ ...statement, sql: merged.sql }, columns, merged.scans),
    scans: merged.scans,
    cost: costOf(merged.scans),
  };
  const learn = (ranOutOfTime: boolean) => rollups?.learn(scans, ranOutOfTime);
  return { query, scans, cost: costOf(scans), restore, mayReadLess: planner.skippedProbe, rolledUp, learn };
}

/** Whatever keeps a query from its rollups, a scan will either get past it or report it. */
export function unlessCancelled({ signal }: QueryContext): (error: unknown) => undefined {
  return (err) => {
    if (signal.aborted) throw err;
    log().debug({ err }, "A query could not use its rollups");
    return undefined;
  };
}

export function requireUnredacted({ table, fields, masks, relation }: PlannedScan): void {
  requireDistinctValues(
    table,
    fields.filter(({ id }) => relation.columns.has(id)),
    masks,
  );
}
