import type { ModelView } from "../model-view.js";
import { checkKeys, type KeyChecker } from "./check/keys.js";
import { aggregationNotices, checkDataEnds } from "./check/notices.js";
import { withClause } from "./generate/query-sql.js";
import { planQuery } from "./plan/plan.js";
import { type MetricRequest, orderSql, parseRequest } from "./request.js";
import { Calendar } from "./resolve/calendar.js";
import type { DatasetSource } from "./resolve/dataset-source.js";
import type { Formula } from "./resolve/formula.js";
import { resolveDates } from "./time/date-range.js";
import { finestGrain } from "./time/grains.js";

export interface CompiledQuery {
  readonly sql: string;
  readonly notices: readonly string[];
  readonly sources: readonly DatasetSource[];
  /** With `compareAsOf`: each table's snapshot at that point, as `table@id`. */
  readonly snapshotsBefore?: readonly string[];
}

/**
 * Turns a request into one SQL query. Each measure is aggregated over its own fact dataset, so no join can repeat a fact.
 * The aggregations are merged by group, and ratios and other formulas are worked out last.
 */
export async function compile(asked: MetricRequest, view: ModelView, checker?: KeyChecker): Promise<CompiledQuery> {
  const { resolver } = view;
  const { asOf, snapshots, compareAsOf } = asked;
  const { clock } = resolver.session;

  // 1. Parse the request.
  const calendar = new Calendar(resolver, asked);
  const parsed = await parseRequest(asked, view.model, calendar, resolver.session);
  const finest = finestGrain(parsed.dimensions.flatMap(({ grain }) => grain ?? []));
  const { notices, ...dates } = await resolveDates(asked, calendar, clock, finest);
  const request = { ...asked, ...dates };

  // 2. Resolve each metric into a formula over measures, as this caller sees the model.
  const formulas = new Map<string, Formula>();
  for (const name of [...request.metrics, ...parsed.hidden]) formulas.set(name, (await view.require(name)).formula);

  // 3. Plan the aggregations.
  const plan = await planQuery(request, parsed, formulas, resolver, calendar);
  const { before } = plan;

  // 4. Check the plan against the data. Without a `checker`, declared keys are believed.
  const points = [{ asOf, snapshots }, ...(before ? [{ asOf: compareAsOf }] : [])];
  const [keys, dataEnds] = await Promise.all([
    checker && checkKeys(plan.joins, points, resolver, checker),
    checkDataEnds(plan.datedMetrics, request, resolver.session),
  ]);

  // 5. Generate the SQL.
  const { sql, last } = withClause(plan, request, keys?.broken ?? new Set(), dataEnds.complete, calendar.ctes);
  const byTime = plan.aggregations.some(({ groups }) =>
    groups.some(({ grain, part, reference }) => grain || part || reference.value.kind === "timestamp"),
  );
  const zone = byTime ? [`Times are grouped in the time zone ${clock.timeZone}.`] : [];
  return {
    sql: [sql, ...plan.resultSql(last), ...orderSql(request.orderBy, parsed.outputs, request.by)].join("\n"),
    notices: [
      ...notices,
      ...new Set(plan.aggregations.flatMap(aggregationNotices)),
      ...dataEnds.notices,
      ...(keys?.notices ?? []),
      ...zone,
    ],
    sources: [...plan.sources, ...calendar.sources],
    snapshotsBefore: before && [...before.tables].map(([name, { snapshot }]) => `${name}@${snapshot}`),
  };
}
