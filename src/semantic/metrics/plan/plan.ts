import { type Dataset, sameName } from "../../model/model.js";
import { invalid } from "../model-errors.js";
import type { DatedRequest, MetricRequest, ParsedRequest } from "../request.js";
import type { Calendar } from "../resolve/calendar.js";
import { type DatasetSource, tableAt } from "../resolve/dataset-source.js";
import { finestOf } from "../resolve/fact-dataset.js";
import type { PerMetric } from "../resolve/fields.js";
import { type Formula, measuresOf, setsOwnRange, takesRange, timeOf } from "../resolve/formula.js";
import { type Join, keysTestedForNull, type Resolver } from "../resolve/resolver.js";
import { sqlName, type UniqueNames } from "../sql-text.js";
import { namesIn } from "../template.js";
import { type Aggregation, type DatedMetric, type PastEnd, referencesOf } from "./aggregation.js";
import { type AllGroups, allGroups } from "./empty-groups.js";
import { changeOf, hasWindow, keepsEmptyGroup, metricValue, type OutputColumn, resultSql } from "./outputs.js";
import { AggregationPlanner, PointInTime } from "./planner.js";

/** Aggregations with the same groups, which are merged into one row for each. */
export interface Grouping {
  /** Their names, as SQL. */
  readonly groups: readonly string[];
  readonly aggregations: readonly Aggregation[];
  /** Set when `having` may keep a group that has no facts. */
  readonly allGroups?: AllGroups;
  readonly pastEnds: readonly PastEnd[];
}

export interface MetricPlan extends Grouping {
  /** The denominators of shares, each by some of the request's groups. */
  readonly wholes: readonly Grouping[];
  readonly pers: readonly PerMetric[];
  readonly datedMetrics: readonly DatedMetric[];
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
  { dimensions, metrics, outputs, having, hidden, forEach }: ParsedRequest,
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
    values.push(current, ...(earlier ? [earlier] : []), ...(earlier && !forEach ? [changeOf(current, earlier)] : []));
  }

  // No row of claims has `claim.id IS NULL`. If every metric counts claims, another dataset must supply the groups.
  const { all: aggregations, cteNames } = planner;
  for (const point of [now, before])
    if (forEach && point) aggregations.push(await planner.open(forEach, { filters: [] }, point, forEach.name));
  const absent = aggregations.length > 0 && dimensions.length > 0 && aggregations.every(asksForNone);
  if (absent && (request.from || request.to || dimensions.some(({ path }) => !path)))
    throw invalid(
      `To find the groups with no ${aggregations[0]?.factSource.dataset.name} in a period, use having, such as ${metrics[0]} = 0.`,
    );
  if (absent || !aggregations.length) aggregations.push(await listGroups(request, resolver, planner, now));

  const groups = request.by.map(sqlName);
  const pastEnds = [...planner.pastEnds.values()];
  const wholes = [...planner.wholes.values()].map(({ dimensions, all }) => ({
    groups: dimensions.map(({ written }) => sqlName(written)),
    aggregations: all,
    pastEnds: [],
  }));
  const datedMetrics = [planner, ...planner.wholes.values()].flatMap((each) => each.datedMetrics);
  const columnsOf = (some: readonly Aggregation[]) => some.flatMap(({ measures }) => [...measures.keys()]);

  // `having revenue < 100` must also keep the groups with no facts, which no aggregation has. A rank alone does not ask for them.
  const tests = having.filter((test) => !hasWindow(test));
  const tested = tests.flatMap(namesIn).map(({ path }) => path.join("."));
  const isTested = (name: string) => tested.some((each) => sameName(each, name));
  const subject = planner.all.find(({ neededBy }) => isTested(neededBy)) ?? planner.all[0];
  const emptyGroup = [
    ...[...groups, ...columnsOf(aggregations), ...pastEnds.map(({ column }) => column)].map(
      (name) => `NULL AS ${name}`,
    ),
    ...wholes.flatMap((whole) => columnsOf(whole.aggregations)).map((name) => `1 AS ${name}`),
  ];
  const facts =
    having.length > 0 &&
    (tests.length === having.length || values.some(({ name }) => isTested(name))) &&
    subject &&
    groups.length > 0 &&
    (request.by.some(isTested) ||
      (await keepsEmptyGroup(
        (from) => resultSql(groups, values, from, tests, outputs),
        emptyGroup,
        resolver.session,
      ))) &&
    (await planner.open(subject.factSource.dataset, { filters: [], time: subject.time }, now, subject.neededBy));
  const all = facts ? await allGroups(facts, request, resolver, cteNames) : undefined;

  const read = [...aggregations, ...(all?.lists ?? []), ...wholes.flatMap((whole) => whole.aggregations)];
  const pers = new Map(
    read.flatMap(referencesOf).flatMap(({ value }) => (value.pers ?? []).map((per) => [per.name, per])),
  );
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
    groups,
    wholes,
    pers: [...pers.values()],
    aggregations,
    allGroups: all,
    datedMetrics,
    pastEnds,
    joins,
    sources: [...sources],
    before,
    cteNames,
    resultSql: (from) => resultSql(groups, values, from, having, outputs),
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
  for (const { path, match } of planner.dimensions) if (path) all.push((match ?? (await resolver.match(path))).start);
  const starts = all.filter((start) => start !== absent || all.every((other) => other === absent));
  const factDataset = finestOf(starts, resolver) ?? starts[0];
  if (!factDataset) throw invalid("time:… needs a metric, whose time field it stands for.");
  const time = request.from || request.to ? await timeOf(factDataset, resolver) : undefined;
  let aggregation = await planner.open(factDataset, { filters: [], time }, point, factDataset.name);
  const fields = referencesOf(aggregation);
  if ((request.from || request.to) && !time && !fields.some(takesRange))
    throw invalid(`${factDataset.name} has no time field, so from and to do not apply. Use where.`);
  for (const field of fields)
    if (await setsOwnRange(field, time, resolver)) aggregation = { ...aggregation, time: undefined };
  return !absent && asksForNone(aggregation) ? listGroups(request, resolver, planner, point, factDataset) : aggregation;
}
