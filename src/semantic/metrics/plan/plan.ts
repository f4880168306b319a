import { type Dataset, sameName } from "../../model/model.js";
import { invalid } from "../model-errors.js";
import type { DatedRequest, MetricRequest, ParsedRequest } from "../request.js";
import type { Calendar } from "../resolve/calendar.js";
import { type DatasetSource, tableAt } from "../resolve/dataset-source.js";
import { finestOf } from "../resolve/fact-dataset.js";
import { type Formula, measuresOf, timeOf } from "../resolve/formula.js";
import { type Join, keysTestedForNull, type Resolver } from "../resolve/resolver.js";
import { sqlName, type UniqueNames } from "../sql-text.js";
import { type Aggregation, type DatedMetric, type PastEnd, referencesOf } from "./aggregation.js";
import { type AllGroups, allGroups } from "./empty-groups.js";
import { changeOf, keepsEmptyGroup, metricValue, type OutputColumn, resultSql } from "./outputs.js";
import { AggregationPlanner, PointInTime } from "./planner.js";

export interface MetricPlan {
  readonly aggregations: readonly Aggregation[];
  /** Set when `having` may keep a group that has no facts. */
  readonly allGroups?: AllGroups;
  readonly datedMetrics: readonly DatedMetric[];
  readonly pastEnds: readonly PastEnd[];
  readonly joins: readonly Join[];
  readonly sources: readonly DatasetSource[];
  /** The point that `compare_as_of` names. */
  readonly before?: PointInTime;
  readonly cteNames: UniqueNames;
  /** The final SELECT, over a CTE that has one row for each group, with every measure. */
  resultSql(from: string): string[];
}

/** Decides which aggregations a request needs, and how the result's columns follow from their measures. */
export async function planQuery(
  request: DatedRequest,
  { dimensions, outputs, having, tested, hidden }: ParsedRequest,
  formulas: ReadonlyMap<string, Formula>,
  resolver: Resolver,
  calendar: Calendar,
): Promise<MetricPlan> {
  const now = new PointInTime("");
  const before = request.compareAsOf === undefined ? undefined : new PointInTime("_before");
  const compared = request.comparison ? new PointInTime("_before", request.comparison, now.tables) : before;
  const requested = [...formulas.values()].flatMap(measuresOf);
  const factDatasets = new Set(requested.map(({ factDataset }) => factDataset));
  const [preferred] = factDatasets.size === 1 ? factDatasets : [];
  const planner = new AggregationPlanner(request, dimensions, resolver, calendar, requested, preferred);
  const values: OutputColumn[] = [];
  for (const [name, formula] of formulas) {
    const current = await metricValue(name, formula, now, planner);
    const earlier = compared && !hidden.includes(name) && (await metricValue(name, formula, compared, planner));
    values.push(current, ...(earlier ? [earlier, changeOf(current, earlier)] : []));
  }

  // No row of claims has `claim.id IS NULL`. If every metric counts claims, another dataset must supply the groups.
  const { all: aggregations, cteNames, datedMetrics } = planner;
  const absent = aggregations.length > 0 && dimensions.length > 0 && aggregations.every(asksForNone);
  if (absent && (request.from || request.to || dimensions.some(({ path }) => !path)))
    throw invalid(
      `To find the groups with no ${aggregations[0]?.factSource.dataset.name} in a period, use having, such as ${request.metrics[0]} = 0.`,
    );
  if (absent || !aggregations.length) aggregations.push(await listGroups(request, resolver, planner, now));

  // `having revenue < 100` must also keep the groups with no facts, which no aggregation has.
  const groups = request.by.map(sqlName);
  const result = (from: string) => resultSql(groups, values, from, having, outputs);
  const pastEnds = [...planner.pastEnds.values()];
  const measures = [
    ...aggregations.flatMap((each) => [...each.measures.keys()]),
    ...pastEnds.map(({ column }) => column),
  ];
  const isTested = (name: string) => tested.some((each) => sameName(each, name));
  const subject = planner.all.find(({ neededBy }) => isTested(neededBy)) ?? planner.all[0];
  const facts =
    having &&
    subject &&
    groups.length > 0 &&
    (request.by.some(isTested) || (await keepsEmptyGroup(result, [...groups, ...measures], resolver.session))) &&
    (await planner.open(subject.factSource.dataset, { filters: [], time: subject.time }, now, subject.neededBy));
  const all = facts ? await allGroups(facts, request, resolver, cteNames) : undefined;

  const read = [...aggregations, ...(all?.lists ?? [])];
  const joins = read.flatMap(referencesOf).flatMap((reference) => reference.joins);
  const dated = [...datedMetrics.map(({ rows }) => rows), ...aggregations.flatMap(({ data }) => data ?? [])];
  const sources = new Set([
    ...read.map(({ factSource }) => factSource),
    ...[...joins, ...dated.flatMap(({ time }) => time.joins)].flatMap(({ sources }) => [sources.from, sources.to]),
  ]);
  for (const table of [...sources].flatMap(({ tables }) => tables)) {
    now.tables.set(table.name, await tableAt(table, request, request.asTable?.ownPoint ?? false));
    before?.tables.set(table.name, await tableAt(table, { asOf: request.compareAsOf }, true));
  }
  return {
    aggregations,
    allGroups: all,
    datedMetrics,
    pastEnds,
    joins,
    sources: [...sources],
    before,
    cteNames,
    resultSql: result,
  };
}

/** Whether a condition such as `claim.id IS NULL` asks for there to be no row of the fact dataset itself. */
const asksForNone = ({ conditions }: Aggregation): boolean =>
  conditions.flatMap(keysTestedForNull).some(({ joins }) => !joins.length);

/** Lists the groups from the finest dataset that `by` names, passing over one whose rows `where` asks to be `absent`. */
async function listGroups(
  request: MetricRequest,
  resolver: Resolver,
  planner: AggregationPlanner,
  point: PointInTime,
  absent?: Dataset,
): Promise<Aggregation> {
  const all: Dataset[] = [];
  for (const { path } of planner.dimensions) if (path) all.push((await resolver.match(path)).start);
  const starts = all.filter((start) => start !== absent || all.every((other) => other === absent));
  const factDataset = finestOf(starts, resolver) ?? starts[0];
  if (!factDataset) throw invalid("time:… needs a metric, whose time field it stands for.");
  const time = request.from || request.to ? await timeOf(factDataset, resolver) : undefined;
  if ((request.from || request.to) && !time)
    throw invalid(`${factDataset.name} has no time field, so from and to do not apply. Use where.`);
  const aggregation = await planner.open(factDataset, { filters: [], time }, point, factDataset.name);
  return !absent && asksForNone(aggregation) ? listGroups(request, resolver, planner, point, factDataset) : aggregation;
}
