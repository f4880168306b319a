import type { Session } from "../../../query/session.js";
import { includesKey, unitsOf } from "../../model/model.js";
import { dataEndSql, dayGapsSql } from "../generate/aggregation-sql.js";
import { ifRuns } from "../model-errors.js";
import {
  type Aggregation,
  conditionsOnTime,
  type DatedMetric,
  type DatedRows,
  referencesOf,
} from "../plan/aggregation.js";
import type { MetricRequest } from "../request.js";
import { boundSql } from "../resolve/resolver.js";
import { isTime } from "../resolve/time-field.js";
import { where } from "../sql-text.js";
import { DAY, dateOf, dayOf, finestGrain, startsPeriod, usualDays } from "../time/grains.js";
import { movesEachDay } from "../time/periods.js";

/** What a reader must know about how an aggregation's groups add up. */
export function aggregationNotices({ neededBy, groups, measures, shift, overTime, time }: Aggregation): string[] {
  const metrics = [...new Set([...measures.values()].map(({ metric }) => metric.name))].join(", ");
  const overlapping = groups.filter(({ reference }) =>
    reference.joins.some(({ forward, to, relationship }) => !forward && !includesKey(to, relationship.fromColumns)),
  );
  const names = overlapping.map(({ reference: { value } }) => `${value.source.dataset.name}.${value.name}`).join(", ");
  const grain = finestGrain(groups.flatMap((group) => (group.temporal && group.grain) || []));
  const moved =
    shift && !shift.window ? shift.offsets.reduce((days, { count, unit }) => days + count * usualDays(unit), 0) : 0;
  const across =
    overTime && !overTime.per.length && !overTime.inEachGroup && groups.some(({ temporal }) => !temporal)
      ? " That date is the same for all groups, so one with no row on it has no value."
      : "";
  return [
    ...(grain && moved > 0 && moved < usualDays(grain) && shift?.offsets.every(({ unit }) => !unit.unit === !grain.unit)
      ? [
          `${neededBy} looks back less than a ${grain.name}, so its earlier period overlaps the ${grain.name} itself and is not the ${grain.name} before.`,
        ]
      : []),
    ...(shift && movesEachDay(shift, grain, time?.value.grain ?? DAY)
      ? [
          `As in dbt, ${neededBy} moves each day back on its own, so the last days of a month can count several times or not at all. By month it is exact.`,
        ]
      : []),
    ...(names && metrics
      ? [
          `A row of ${metrics} can belong to several values of ${names}. It counts once in each, so the groups do not add up to the total.`,
        ]
      : []),
    ...(overTime
      ? [
          `${overTime.metric.name} is taken at the ${overTime.pick} date in each period, and does not add up over time.${across}`,
        ]
      : []),
  ];
}

/** A calendar table knows no period beyond its ends, though there may be facts there. */
export function calendarNotices(aggregations: readonly Aggregation[], range: MetricRequest): string[] {
  return aggregations.flatMap(({ groups, shift }) => {
    const { window, offsets = [], comparison } = shift ?? {};
    const { from = "0001-01-01", to = "9999-12-31" } = comparison ?? range;
    const spans = [...offsets, ...(window?.kind === "span" ? [window.span] : [])];
    const earliest = spans.reduce((day, { count, unit }) => day - count * usualDays(unit), dayOf(from));
    return [...groups.flatMap(({ grain }) => grain ?? []), ...unitsOf(window, offsets)].flatMap((grain) => {
      const [first = 0, next = 0] = grain.unit ? [] : [grain.starts[0], grain.starts.at(-1)];
      return !grain.unit && (earliest < first || dayOf(range.to ?? to) >= next)
        ? `The calendar runs from ${dateOf(first)} to ${dateOf(next - 1)}. A fact outside it is in none of its periods.`
        : [];
    });
  });
}

/** That the range applies within each `per`, and where it also chooses the rows that one is taken for. */
export function perNotices(aggregations: readonly Aggregation[], { from, to }: MetricRequest): string[] {
  if (!from && !to) return [];
  return aggregations.flatMap((aggregation) =>
    referencesOf(aggregation).flatMap((field) => {
      const { neededBy, time } = aggregation;
      const by = time && !field.joins.length && `${time.value.source.dataset.name}.${time.value.name}`;
      return (field.value.pers ?? []).flatMap(({ name, allTime }) => {
        if (!allTime) return `${name} is taken over the range of dates.${by ? ` So is ${neededBy}, by ${by}.` : ""}`;
        return by ? `${name} is taken over all time, but ${neededBy} over the range of dates, by ${by}.` : [];
      });
    }),
  );
}

/**
 * Says where the data ends, for each metric whose range ends there or runs past it. `complete` has the keys of the data
 * that has not stopped before `to`. A dry run reads nothing, unless its SQL depends on that.
 */
export async function checkDataEnds(
  datedMetrics: readonly DatedMetric[],
  request: MetricRequest,
  session: Session,
): Promise<{ notices: string[]; complete: ReadonlySet<string> }> {
  const { from, to } = request;
  const cut = new Set(datedMetrics.flatMap(({ aggregation, column }) => (aggregation.shift && !to ? column : [])));
  const compared = new Map(
    datedMetrics.flatMap(({ aggregation }) => (to && aggregation.data) || []).map((rows) => [rows.key, rows]),
  );
  if (request.dryRun && !compared.size) {
    const notice = `With no to, the range of ${[...cut].join(", ")} ends on the newest day of its data, which the SQL finds.`;
    return { notices: cut.size ? [notice] : [], complete: new Set() };
  }
  const lookUps = new Map<string, Promise<string | null | undefined>>();
  const dated = await Promise.all(
    datedMetrics.map(async (use) => {
      const { key } = use.rows;
      if (!lookUps.has(key)) lookUps.set(key, lastDay(use.rows, request, session));
      return { ...use, day: await lookUps.get(key) };
    }),
  );
  const complete = new Set<string>();
  for (const [key, rows] of compared) {
    const day = await lookUps.get(key);
    if (day && !(await hasStopped(rows, day, request, session))) complete.add(key);
  }
  const newest = (among: typeof dated) =>
    among
      .flatMap(({ day }) => day ?? [])
      .toSorted()
      .at(-1);
  const subjects = new Map<string, Set<string>>();
  const say = (subject: string, rest: string) => subjects.set(rest, (subjects.get(rest) ?? new Set()).add(subject));
  for (const { rows, aggregation, column, day } of dated) {
    const own = dated.filter((other) => other.column === column);
    if (day === undefined)
      say(column, "could not be searched for its newest day just now, so its last period may be partial.");
    if (!day || day !== newest(own.filter((other) => other.rows.factSource === rows.factSource))) continue;
    if (cut.has(column) && day === newest(own)) {
      say(
        column,
        `ends on ${day}. With no to, windows and offsets end there too, and the last period is compared like for like.`,
      );
      continue;
    }
    const grain = finestGrain(
      aggregation.groups.flatMap((group) => (isTime(group.reference, rows.time) && group.grain) || []),
    );
    const runsPast = to
      ? day < to
      : ((await admitsLaterDay(aggregation, rows, day, session)) ??
        (from ||
          ((grain || cut.has(column)) && (day !== newest(dated) || !startsPeriod(dayOf(day) + 1, grain ?? DAY)))));
    const subject = own.every((other) => other.rows.factSource === rows.factSource)
      ? column
      : `${column} in ${rows.factSource.dataset.name}`;
    let advice = "";
    if (to && own.some((other) => other.aggregation.shift))
      advice = " With no end to the range, windows and offsets end there too.";
    if (to && own.some(({ aggregation: { data } }) => data?.every(({ key }) => !complete.has(key))))
      advice =
        day === newest(own) ? " It is compared like for like up to that day, and later periods have no value." : "";
    if (runsPast) say(subject, `ends on ${day}, and the range runs past it.${advice}`);
  }
  return {
    notices: [...subjects].map(([rest, names]) => `The data of ${[...names].join(", ")} ${rest}`),
    complete,
  };
}

const daysAfter = (date: string, days: number): string => dateOf(dayOf(date) + days);

/**
 * The last day of the data, or any day from `to` on if it goes so far. Null when there are no rows, and undefined when
 * that cannot be told. Narrow ranges are tried first, since they read few files.
 */
async function lastDay(rows: DatedRows, request: MetricRequest, session: Session): Promise<string | null | undefined> {
  const { from, to, asOf, snapshots } = request;
  const near = to
    ? { from: to, to: to < "9999" ? daysAfter(to, 7) : to }
    : { from: dateOf(session.clock.nowMs / 86_400_000 - 31) };
  for (const range of [near, ...(from || to ? [{ from: from ?? to }] : []), {}]) {
    const sql = `SELECT CAST(ends AS DATE) - 1 FROM (${dataEndSql([rows], range).join(" ")})`;
    const result = await ifRuns(session.aside().query({ sql, asOf, snapshots }));
    if (!result) return undefined;
    const day = result.rows[0]?.[0];
    if (typeof day === "string") return /^\d{4}-\d\d-\d\d$/.test(day) ? day : null;
  }
  return null;
}

/**
 * Whether the empty days from the last `day` up to `to` are well over the data's usual pause. Daily data has stopped
 * after one empty day, and monthly rows have not by the month's end. Few gaps tell little, so they allow a longer pause.
 */
async function hasStopped(rows: DatedRows, day: string, request: MetricRequest, session: Session): Promise<boolean> {
  const { to = day, asOf, snapshots } = request;
  if (day >= to) return false;
  const sql = dayGapsSql(rows, { from: daysAfter(day, -366) }).join(" ");
  const [gaps = 1, span = 1] =
    (await ifRuns(session.aside().query({ sql, asOf, snapshots })))?.rows[0]?.map(Number) ?? [];
  return gaps > 0 && (Date.parse(to) - Date.parse(day)) / 86_400_000 > (1.5 + 4 / gaps) * (span / gaps - 1);
}

/** Whether the conditions on the time let in any day of the ten years after this one. Undefined when there are none. */
async function admitsLaterDay(
  aggregation: Aggregation,
  { time }: DatedRows,
  day: string,
  session: Session,
): Promise<boolean | undefined> {
  const tests = conditionsOnTime(aggregation, time).map((bound) => boundSql(bound, () => "later"));
  if (!tests.length) return undefined;
  const days = `SELECT CAST(DATE '${day}' + CAST(n AS INTEGER) AS ${time.value.kind === "date" ? "DATE" : "TIMESTAMP"}) AS later FROM range(1, 3654) AS days(n)`;

  const result = await ifRuns(session.aside().query({ sql: `SELECT 1 FROM (${days}) ${where(tests)} LIMIT 1` }));
  return result?.rows.length !== 0;
}
