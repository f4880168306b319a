import type { ModelView } from "../model-view.js";
import { checkKeys, type KeyChecker } from "./check/keys.js";
import { aggregationNotices, calendarNotices, checkDataEnds, perNotices } from "./check/notices.js";
import { perKey } from "./generate/join-tree.js";
import { ctesOf, withSql } from "./generate/query-sql.js";
import { invalid } from "./model-errors.js";
import { planQuery } from "./plan/plan.js";
import { type DatedRequest, type MetricRequest, orderSql, type ParsedRequest, parseRequest } from "./request.js";
import { Calendar } from "./resolve/calendar.js";
import type { DatasetSource } from "./resolve/dataset-source.js";
import type { PerMetric } from "./resolve/fields.js";
import { type Formula, formulaOf, measuresOf } from "./resolve/formula.js";
import type { Resolver } from "./resolve/resolver.js";
import { indented, type NamedQuery, select, sqlName } from "./sql-text.js";
import { resolveDates } from "./time/date-range.js";
import { finestGrain } from "./time/grains.js";
import { resolveWritten, writtenNotices } from "./written-metrics.js";

/** Each costs a query of its own, and may hold others. */
const MAX_PERS = 20;

export interface CompiledQuery {
  readonly sql: string;
  /** With `totals`: a query for one row, with the metrics' columns. */
  readonly totalsSql?: string;
  readonly notices: readonly string[];
  readonly sources: readonly DatasetSource[];
  /** With `compareAsOf`: each table's snapshot at that point, as `table@id`. */
  readonly snapshotsBefore?: readonly string[];
}

/** What a request's queries share: the result's own, the one for its totals, and the one behind each `per`. */
interface Compilation {
  readonly resolver: Resolver;
  readonly calendar: Calendar;
  readonly checker?: KeyChecker;
  readonly notices: Set<string>;
  readonly sources: Set<DatasetSource>;
  readonly snapshotsBefore: Set<string>;
  pers: number;
}

/**
 * Turns a request into one SQL query. Each measure is aggregated over its own fact dataset, so no join can repeat a fact.
 * The aggregations are merged by group, and ratios and other formulas are worked out last.
 */
export async function compile(asked: MetricRequest, view: ModelView, checker?: KeyChecker): Promise<CompiledQuery> {
  // 1. Parse the request.
  const calendar = new Calendar(view.resolver, asked);
  const parsed = await parseRequest(asked, view, calendar);
  const { metrics, hidden, dimensions, outputs } = parsed;
  const finest = finestGrain(dimensions.flatMap(({ grain }) => grain ?? []));
  const { notices, ...dates } = await resolveDates(asked, calendar, view.resolver.session.clock, finest);
  const request = { ...asked, ...dates, metrics };

  // 2. Resolve each metric into a formula over measures, as this caller sees the model.
  const written = await resolveWritten(parsed.written, view);
  const formulas = new Map<string, Formula>();
  for (const name of [...metrics, ...hidden])
    formulas.set(name, asked.parts?.get(name) ?? written.get(name) ?? (await view.require(name)).formula);

  const shared: Compilation = {
    resolver: view.resolver.withWritten(parsed.written),
    calendar,
    checker,
    notices: new Set([...writtenNotices(metrics.filter((name) => written.has(name))), ...notices]),
    sources: new Set(),
    snapshotsBefore: new Set(),
    pers: 0,
  };
  const { ctes, result } = await compileQuery(request, parsed, formulas, shared);
  const totals = request.totals ? await compileTotals(request, parsed, formulas, shared) : undefined;
  return {
    sql: [withSql([...calendar.ctes, ...ctes]), ...result, ...orderSql(request.orderBy, outputs, request.by)].join(
      "\n",
    ),
    totalsSql: totals && [withSql([...calendar.ctes, ...totals.ctes]), ...totals.result].join("\n"),
    notices: [...shared.notices],
    sources: [...shared.sources, ...calendar.sources],
    snapshotsBefore: request.compareAsOf === undefined ? undefined : [...shared.snapshotsBefore],
  };
}

async function compileQuery(
  request: DatedRequest,
  parsed: ParsedRequest,
  formulas: ReadonlyMap<string, Formula>,
  shared: Compilation,
): Promise<{ ctes: NamedQuery[]; result: string[] }> {
  const { resolver, calendar, checker } = shared;
  const { asOf, snapshots, compareAsOf } = request;

  // 3. Plan the aggregations.
  const plan = await planQuery(request, parsed, formulas, resolver, calendar);
  const pers: NamedQuery[] = [];
  for (const per of plan.pers) pers.push(await compilePer(per, request, shared));

  // 4. Check the plan against the data. Without a `checker`, declared keys are believed.
  const points = [{ asOf, snapshots }, ...(plan.before ? [{ asOf: compareAsOf }] : [])];
  const [keys, dataEnds] = await Promise.all([
    checker && checkKeys(plan.joins, points, resolver, checker),
    checkDataEnds(plan.datedMetrics, request, resolver.session),
  ]);
  const byTime = plan.aggregations.some(({ groups }) =>
    groups.some(({ grain, part, reference }) => grain || part || reference.value.kind === "timestamp"),
  );
  const notices = [
    ...plan.aggregations.flatMap(aggregationNotices),
    ...perNotices(plan.aggregations, request),
    ...calendarNotices(plan.aggregations, request),
    ...dataEnds.notices,
    ...(keys?.notices ?? []),
    ...(byTime ? [`Times are grouped in the time zone ${resolver.session.clock.timeZone}.`] : []),
  ];
  for (const notice of notices) shared.notices.add(notice);
  for (const source of plan.sources) shared.sources.add(source);
  for (const table of plan.before?.tables.values() ?? []) {
    for (const entry of table.snapshots) shared.snapshotsBefore.add(entry);
  }

  // 5. Generate the SQL.
  const { ctes, last } = ctesOf(plan, request, keys?.broken ?? new Set(), dataEnds.complete);
  return { ctes: [...pers, ...ctes], result: plan.resultSql(last) };
}

/** The same metrics with no groups, so that nothing is added up from the groups, and `having` leaves no fact out. */
function compileTotals(
  request: DatedRequest,
  parsed: ParsedRequest,
  formulas: ReadonlyMap<string, Formula>,
  shared: Compilation,
) {
  const shown = [...formulas].filter(([name]) => parsed.metrics.includes(name));
  const goesBack = shown
    .flatMap(([, formula]) => measuresOf(formula))
    .some(({ window, offsets, lookBack }) =>
      window ? lookBack.periodAgg && !lookBack.dbt : offsets.length || request.comparison,
    );
  if (goesBack && !request.from) throw invalid("Totals that look back in time need a start. Give period or from.");
  const ungrouped = { ...parsed, dimensions: [], having: [], hidden: [] };
  // The result's own query has given the notices.
  return compileQuery({ ...request, by: [] }, ungrouped, new Map(shown), { ...shared, notices: new Set() });
}

/** The metric by its dataset's key, over the request's range and without its `where`. */
async function compilePer(per: PerMetric, outer: DatedRequest, shared: Compilation): Promise<NamedQuery> {
  if (++shared.pers > MAX_PERS) throw invalid(`A request may come to ${MAX_PERS} uses of per, and this has more.`);
  const { metric, source, keys, allTime } = per;
  const { from, to, comparison }: Partial<DatedRequest> = allTime || !(outer.from || outer.to) ? {} : outer;
  const by = keys.map((_, index) => perKey(index));
  const request = { ...outer, metrics: [metric.name], by, where: undefined, from, to, comparison };
  const dimensions = keys.map((value, index) => ({
    written: perKey(index),
    path: [value.name],
    match: { start: source.dataset, via: [], value },
  }));
  const parsed = {
    dimensions,
    metrics: request.metrics,
    written: [],
    outputs: [],
    having: [],
    hidden: [],
    forEach: source.dataset,
  };
  const formulas = new Map([[metric.name, await formulaOf(metric, shared.resolver)]]);
  const { ctes, result } = await compileQuery(request, parsed, formulas, shared);
  const before = comparison || outer.compareAsOf !== undefined ? `${metric.name}_before` : metric.name;
  const columns = [...by, `${sqlName(metric.name)} AS value`, `${sqlName(before)} AS value_before`];
  return { name: sqlName(per.name), lines: [withSql(ctes), select(columns), "FROM (", ...indented(result), ")"] };
}
