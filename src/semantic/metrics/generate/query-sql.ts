import type { Relationship } from "../../model/model.js";
import { invalid } from "../model-errors.js";
import { type Aggregation, type DatedRows, dataKey } from "../plan/aggregation.js";
import { subjectOf } from "../plan/groups.js";
import type { Grouping, MetricPlan } from "../plan/plan.js";
import type { MetricRequest } from "../request.js";
import { fieldsOf } from "../resolve/resolver.js";
import { isTime, readsTime } from "../resolve/time-field.js";
import { groupBy, indented, type NamedQuery, select, type UniqueNames } from "../sql-text.js";
import { finestGrain, isMonths, isWholePeriods, labelSql, nestsIn } from "../time/grains.js";
import {
  comparedPeriodsSql,
  cutPeriodsSql,
  holdsWhole,
  looksBack,
  opens,
  pastEndSql,
  periodsSql,
} from "../time/periods.js";
import { aggregationSql, dataEndSql, TIME_COLUMN } from "./aggregation-sql.js";

/**
 * The query's CTEs. The `last` has one row for each group, with every measure and every share's whole. `complete` data is
 * not cut off before `to`.
 */
export function ctesOf(
  plan: MetricPlan,
  request: MetricRequest,
  broken: ReadonlySet<Relationship>,
  complete: ReadonlySet<string>,
): { ctes: NamedQuery[]; last: string } {
  const merge = (grouping: Grouping) => mergedCtes(grouping, plan.cteNames, request, broken, complete);
  const own = merge(plan);
  if (!plan.wholes.length) return own;
  const wholes = plan.wholes.map((whole) => ({ ...whole, ...merge(whole) }));
  const columns = wholes.flatMap(({ aggregations, last }) =>
    aggregations.flatMap(({ measures }) => [...measures.keys()].map((name) => `${last}.${name}`)),
  );
  const joins = wholes.map(({ groups, last }) => {
    const same = groups.map((name) => `${last}.${name} IS NOT DISTINCT FROM ${own.last}.${name}`);
    return groups.length ? `LEFT JOIN ${last} ON ${same.join(" AND ")}` : `CROSS JOIN ${last}`;
  });
  const last = plan.cteNames.take("with_wholes");
  const joined = { name: last, lines: [select([`${own.last}.*`, ...columns]), `FROM ${own.last}`, ...joins] };
  return { ctes: [...own.ctes, ...wholes.flatMap(({ ctes }) => ctes), joined], last };
}

function mergedCtes(
  plan: Grouping,
  names: UniqueNames,
  request: MetricRequest,
  broken: ReadonlySet<Relationship>,
  complete: ReadonlySet<string>,
): { ctes: NamedQuery[]; last: string } {
  const { groups, aggregations, allGroups: all } = plan;
  const shifted = aggregations.filter(({ shift }) => shift);
  const grain = periodGrain(shifted, request);
  const periods = { name: shifted.length ? names.take("periods") : "", grain };
  const ends = new Map<string, { readonly end: NamedQuery; readonly periods: NamedQuery }>();
  const endOf = (data: readonly DatedRows[]) => {
    if (data.some(({ key }) => complete.has(key))) return undefined;
    if (!ends.has(dataKey(data))) {
      const [end, name] = [names.take("data_end"), names.take("periods_so_far")];
      ends.set(dataKey(data), {
        end: { name: end, lines: dataEndSql(data, { from: request.from }) },
        periods: { name, lines: cutPeriodsSql(periods.name, end, grain) },
      });
    }
    return ends.get(dataKey(data));
  };
  const compared = new Map<string, NamedQuery>();
  /** The time spine of an aggregation. With `data`, the period that holds its newest day is cut off there. */
  const periodsOf = ({ data, shift }: Aggregation) => {
    const { window, offsets = [], comparison, periodAgg, dbt } = shift ?? {};
    const takesAll = !grain && window?.kind === "all" && !offsets.length && !comparison && (dbt || !periodAgg);
    const { name } = (data && !takesAll && endOf(data)?.periods) || periods;
    if (comparison && !compared.has(name))
      compared.set(name, { name: names.take("periods_before"), lines: comparedPeriodsSql(name, comparison, grain) });
    return { name: (comparison && compared.get(name)?.name) || name, grain };
  };
  const label = shifted[0]?.groups.find(
    (group) => group.ofPeriod && group.grain && group.grain.name === grain?.name,
  )?.name;
  const pastEnds = plan.pastEnds.map(({ column, data }) => {
    const end = endOf(data)?.end.name;
    return `${end ? pastEndSql(label, request, end) : "false"} AS ${column}`;
  });
  const sqlOf = (aggregation: Aggregation) =>
    aggregationSql(aggregation, request, periodsOf(aggregation), broken, () =>
      names.take(`${aggregation.factSource.dataset.name}_facts`),
    );
  const compiled = aggregations.map((aggregation) => ({ aggregation, ...sqlOf(aggregation) }));
  const [unshifted, lookingBack] = [
    compiled.filter(({ aggregation }) => !aggregation.shift),
    compiled.filter(({ aggregation }) => aggregation.shift),
  ];
  const definitions = [...compiled.flatMap(({ rows }) => rows ?? []), ...unshifted.map(({ result }) => result)];

  const columns = aggregations.flatMap(({ measures }) => [...measures.keys()]);
  const padded = (own: Aggregation["measures"]): string[] =>
    columns.map((name) => (own.has(name) ? name : `NULL AS ${name}`));
  // Periods are wall-clock times. Merged as instants, the hour that daylight saving skips would fall on the next one.
  const merged = groups.map((name, at) =>
    shifted.some(({ groups: own }) => own[at]?.ofPeriod && own[at].grain?.unit === "hour")
      ? `CAST(${name} AS TIMESTAMP) AS ${name}`
      : name,
  );
  const parts = aggregations.map(({ name, measures }) => `${select([...merged, ...padded(measures)])} FROM ${name}`);
  if (shifted.length) {
    const times = [
      ...(request.from ? [] : lookingBack.map(({ rows }) => `SELECT ${TIME_COLUMN} FROM ${rows?.name}`)),
      ...[...ends.values()].map(({ end }) => `SELECT newest FROM ${end.name}`),
      ...unshifted.map(({ result }) => `SELECT CAST(${label} AS TIMESTAMP) FROM ${result.name}`),
    ];
    definitions.push(
      ...[...ends.values()].map(({ end }) => end),
      { name: periods.name, lines: periodsSql(grain, request, times.join(" UNION ALL ")) },
      ...[...ends.values()].map((each) => each.periods),
      ...compared.values(),
      ...lookingBack.map(({ result }) => result),
    );
  }
  // With a window or an offset, a group that has a value in any period gets a row in every period.
  for (const { name, groups: own } of shifted.filter(({ shift }) => grain && looksBack(shift))) {
    const others = own.filter(({ ofPeriod }) => !ofPeriod).map((group) => group.name);
    const labels = own.map((group) => (group.ofPeriod ? labelSql("periods.period", group) : `others.${group.name}`));
    const crossed = others.length ? `, (SELECT DISTINCT ${others.join(", ")} FROM ${name}) AS others` : "";
    parts.push(`${select([...labels, ...padded(new Map())])} FROM ${periods.name} AS periods${crossed}`);
  }
  for (const { name, groups: own } of aggregations.filter(showsEmptyPeriods)) {
    const finest = finestGrain(own.flatMap((group) => group.grain ?? []));
    const times = `SELECT CAST(${own.find((group) => group.grain === finest)?.name} AS TIMESTAMP) FROM ${name}`;
    const labels = own.map((group) => labelSql("period", group));
    parts.push(`${select([...labels, ...padded(new Map())])} FROM (${periodsSql(finest, request, times).join(" ")})`);
  }
  if (all) {
    definitions.push(...all.lists.map(sqlOf).flatMap(({ rows, result }) => (rows ? [rows, result] : result)));
    parts.push(`${select([...merged, ...padded(new Map())])} FROM (${all.sql})`);
  }
  if (parts.length === 1) return { ctes: definitions, last: aggregations[0]?.name ?? "" };

  // A union that is grouped again does the work of a full join, and also matches NULL groups.
  const union = [...new Set(parts)].map((part, index) => (index ? `UNION ALL ${part}` : part));
  const lines = [
    select([...groups, ...columns.map((name) => `max(${name}) AS ${name}`), ...pastEnds]),
    "FROM (",
    ...indented(union),
    ")",
    ...groupBy(groups.length),
  ];
  const last = names.take("merged");
  return { ctes: [...definitions, { name: last, lines }], last };
}

export const withSql = (ctes: readonly NamedQuery[]): string =>
  `WITH ${ctes.map(({ name, lines }) => [`${name} AS (`, ...indented(lines), ")"].join("\n")).join(", ")}`;

/** For `every_period`. Not with a condition on the time, since an empty period may then be one that it rules out. */
function showsEmptyPeriods({ shift, time, measures, groups, conditions }: Aggregation): boolean {
  if (shift || !time || !groups.length || ![...measures.values()].some(({ everyPeriod }) => everyPeriod)) return false;
  const finest = finestGrain(groups.flatMap(({ grain }) => grain ?? []));
  return (
    groups.every(({ reference, grain }) => grain && finest && isTime(reference, time) && nestsIn(finest, grain)) &&
    !conditions.flatMap(fieldsOf).some((each) => readsTime(each, time))
  );
}

/** The grain of the periods that windows and offsets are computed for; undefined when the whole range is one period. */
function periodGrain(shifted: readonly Aggregation[], { from, by }: MetricRequest) {
  const grainsOf = ({ groups }: Aggregation) =>
    groups.flatMap(({ temporal, grain }) => (temporal && grain ? [grain] : []));
  const grain = finestGrain(shifted.flatMap(grainsOf));
  for (const aggregation of shifted) {
    const grains = grainsOf(aggregation);
    if (finestGrain(grains)?.name !== grain?.name)
      throw invalid("These metrics look back along different time fields. Group them by time:… alone.");
    const straddled = grains.find((each) => grain && !nestsIn(grain, each));
    if (straddled)
      throw invalid(
        `A ${grain?.name} can lie in two ${straddled.name}s, so a metric that looks back cannot be grouped by both.`,
      );
    const { window, offsets = [], dbt, cube, periodAgg, wholeOffsets = 0 } = aggregation.shift ?? {};
    if (cube && window && grain && !holdsWhole(window, grain))
      throw invalid(
        `The window of ${aggregation.neededBy} is not whole ${grain.name}s, which Cube needs. Group by a finer grain.`,
      );
    const weekly = aggregation.time?.value.grain?.unit === "week" || (grain?.unit === "week" && !window);
    const uneven = offsets.find((span, index) => {
      if (!grain) return false;
      if (!span.count)
        return (
          !grain.unit ||
          aggregation.time?.value.grain?.unit === "week" ||
          (index < wholeOffsets && !opens(grain, span.unit))
        );
      return (index < wholeOffsets || (weekly && isMonths(span.unit))) && !isWholePeriods(span, grain);
    });
    if (dbt && uneven)
      throw invalid(
        `${aggregation.neededBy} looks back by ${uneven.unit.name}s, so dbt has no value for it by ${grain?.name}.`,
      );
    if (!grain && !from && (!window || (periodAgg && !dbt))) {
      // Only a share's whole has fewer groups than the request, and no entry of `by` would reach it.
      const advice =
        aggregation.groups.length < by.length
          ? "Give period or from, or take the share within each period: share(…, time)."
          : "Add time:month or another grain to by, or give from.";
      throw invalid(
        `${subjectOf(aggregation.shift, aggregation.neededBy)} looks back in time, so it needs a period. ${advice}`,
      );
    }
  }
  return grain;
}
