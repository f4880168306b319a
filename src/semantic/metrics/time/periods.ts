import { type PeriodValue, type Span, unitsOf, type Window } from "../../model/model.js";
import { groupBy, indented, select } from "../sql-text.js";
import {
  DAY,
  dateOf,
  dayOf,
  HOUR,
  inParts,
  intervalOf,
  isMonths,
  isWholePeriods,
  lengthsOf,
  nestsIn,
  type RegularGrain,
  startSql,
  type TableGrain,
  type TimeGrain,
  usualDays,
} from "./grains.js";

/** Dates as `YYYY-MM-DD`, both included. */
export interface DateRange {
  readonly from?: string;
  readonly to?: string;
}

/** What `compare` asks for: the request's range, moved back by `span`. */
export interface Comparison extends DateRange {
  readonly span: Span<TimeGrain>;
}

/** From `start` up to but not including `end`, as SQL for local times. No start means since the beginning. */
export interface Interval {
  readonly start?: string;
  readonly end: string;
}

/** How a measure looks back from a period: offsets move the period back, and a window widens it. */
export interface TimeShift {
  /** For a metric's `_before`. It moves the periods themselves, and the metric then looks back from those. */
  readonly comparison?: Comparison;
  readonly window?: Window<TimeGrain>;
  readonly offsets: readonly Span<TimeGrain>[];
  readonly periodAgg?: PeriodAgg;
  /** It follows MetricFlow's rules. */
  readonly dbt?: boolean;
  /** It follows Cube's. */
  readonly cube?: boolean;
  /** How many of the outermost offsets apply to a derived metric. For those MetricFlow moves whole periods, not days. */
  readonly wholeOffsets?: number;
}

const ONE_DAY = "INTERVAL '1 day'";

/** Whether the metric has a window or an offset of its own. */
export const looksBack = (shift: { window?: unknown; offsets: readonly unknown[] } | undefined): boolean =>
  Boolean(shift?.window || shift?.offsets.length);

/** MetricFlow moves each day back on its own when the period is a calendar table's, or longer than the unit of an offset in months. */
export const movesEachDay = (
  { dbt, window, offsets, wholeOffsets }: TimeShift,
  grain: TimeGrain | undefined,
  step: TimeGrain,
): boolean =>
  Boolean(dbt && !window && !isMonths(step)) &&
  offsets
    .slice(wholeOffsets)
    .some(({ count, unit }) => count && grain && isMonths(unit) && (!grain.unit || usualDays(unit) < usualDays(grain)));

/** Whether "start of `unit`" means a whole period of this grain. Otherwise, as in MetricFlow, it is the first day alone. */
export const opens = (grain: TimeGrain, unit: TimeGrain): boolean =>
  grain.unit !== undefined && grain.unit !== "week" && nestsIn(grain, unit);

const startOf = (date: string): string => `TIMESTAMP '${date}'`;
const endOf = (date: string): string => `TIMESTAMP '${date}' + ${ONE_DAY}`;

/** The rows that a query over this range can need. With a shift it starts a little early, and only serves to skip files. */
export function rangeConditions(time: string, range: DateRange, shift?: TimeShift): string[] {
  const { from, to } = shift?.comparison ?? range;
  const upper = to ? [`${time} < DATE '${to}' + 1`] : [];
  if (!from || shift?.window?.kind === "all") return upper;
  if (!shift || !looksBack(shift)) return [`${time} >= DATE '${from}'`, ...upper];
  const { window, offsets } = shift;
  const toDate = window?.kind === "to-date" ? window.grain : undefined;
  const spans = [
    ...offsets,
    ...(window?.kind === "span" ? [window.span] : []),
    ...(toDate && !toDate.unit ? [{ count: 0, unit: toDate }] : []),
  ];
  const lengths = spans.map(({ count, unit }) =>
    unit.unit ? intervalOf(count || 1, unit) : intervalOf((count + 1) * Math.max(...lengthsOf(unit)), DAY),
  );
  const earliest = [`DATE '${from}'`, ...lengths, `INTERVAL '${4 * spans.length} day'`].join(" - ");
  return [`${time} >= CAST(${toDate?.unit ? startSql(earliest, toDate) : earliest} AS DATE)`, ...upper];
}

/**
 * The time spine. One row for each period: its `period`, and the part of it from `starts` to `ends` that lies in the range. Where the
 * range is open, `times` is a query for the times of the data, and the range reaches as far as they do.
 */
export function periodsSql(grain: TimeGrain | undefined, { from, to }: DateRange, times: string): string[] {
  if (!grain)
    return [`SELECT ${from ? startOf(from) : "NULL"} AS starts, ${to ? endOf(to) : "TIMESTAMP 'infinity'"} AS ends`];
  const first = from ? startOf(from) : "min(time)";
  const last = to ? `${endOf(to)} - INTERVAL '1 hour'` : "max(time)";
  const bounds =
    `(SELECT ${grain.unit ? startSql(first, grain) : first} AS earliest, ${last} AS latest` +
    `${from && to ? "" : ` FROM (${times}) AS times("time")`})`;
  const next = grain.unit ? `period + ${intervalOf(1, grain)}` : "next_day";
  return [
    `SELECT period, ${from ? `greatest(period, ${startOf(from)})` : "period"} AS starts, ` +
      `${to ? `least(${next}, ${endOf(to)})` : next} AS ends`,
    ...(grain.unit
      ? [
          `FROM (SELECT unnest(generate_series(earliest, latest, ${intervalOf(1, grain)})) AS period`,
          `  FROM ${bounds})`,
        ]
      : [
          `FROM (SELECT first_day AS period, next_day FROM ${grain.cte}, ${bounds}`,
          "  WHERE next_day > earliest AND first_day <= latest)",
        ]),
  ];
}

/** `periods` again, each with its own label and the times that it is compared with. */
export function comparedPeriodsSql(
  periods: string,
  { span, from, to }: Comparison,
  grain: TimeGrain | undefined,
): string[] {
  const { start, end } = movedBack({ start: "starts", end: "ends" }, span, grain);
  const starts = grain ? `period, ${start}` : from ? startOf(from) : "CAST(NULL AS TIMESTAMP)";
  const limit = to && startOf(dateOf(dayOf(to) + 1));
  return [
    `SELECT ${starts} AS starts, ${limit ? `CASE WHEN ${end} > ${limit} THEN ${limit} ELSE ${end} END` : end} AS ends`,
    `FROM ${periods}`,
  ];
}

/** `periods` again, with the one that holds the end of the data cut there. `end` has that time, as `ends`. */
export function cutPeriodsSql(periods: string, end: string, grain: TimeGrain | undefined): string[] {
  const columns = grain
    ? `period, starts, CASE WHEN ${end}.ends > starts THEN least(${periods}.ends, ${end}.ends) ELSE ${periods}.ends END`
    : `starts, CASE WHEN ${end}.ends > ${periods}.ends THEN ${periods}.ends ELSE ${end}.ends END`;
  return [`SELECT ${columns} AS ends`, `FROM ${periods}, ${end}`];
}

/** Whether a period starts after the end of the data. Without a `period`, the range is one. */
export function pastEndSql(period: string | undefined, { from }: DateRange, end: string): string {
  const first = startOf(from ?? "0001-01-01");
  const start = period ? `greatest(CAST(${period} AS TIMESTAMP), ${first})` : first;
  return `coalesce(${start} >= (SELECT ends FROM ${end}), true)`;
}

/**
 * The times whose rows count toward a period: offsets move it back, then a window reaches back from its end. `step` is
 * the grain of those times.
 */
export function intervalFor(
  period: Required<Interval>,
  { window, offsets, dbt, cube }: TimeShift,
  grain: TimeGrain | undefined,
  step: RegularGrain,
): Interval {
  const { start, end } = offsets.reduce((interval, { count, unit }) => {
    if (!count) {
      const first = startSql(interval.start, unit);
      return { start: first, end: `${first} + ${intervalOf(1, grain?.unit && opens(grain, unit) ? grain : step)}` };
    }
    return cube && unit.unit
      ? shiftedInto(interval, intervalOf(count, unit))
      : movedBack(interval, { count, unit }, grain);
  }, period);
  const lastHour = `${end} - ${intervalOf(1, HOUR)}`;
  switch (window?.kind) {
    case undefined:
      return { start, end };
    case "all":
      // With no time grain, MetricFlow keeps to the range.
      return { start: dbt && !grain ? `coalesce(${start}, TIMESTAMP '0001-01-01')` : undefined, end };
    case "span": {
      const { count, unit } = window.span;
      if (!unit.unit) {
        const calendarStart = `(SELECT min(first_day) FROM ${unit.cte})`;
        const isInside = `${startSql(lastHour, unit)} IS NOT NULL`;
        return {
          start: `coalesce(${inEarlierPeriod(end, count, unit, "whole")}, CASE WHEN ${isInside} THEN ${calendarStart} END)`,
          end,
        };
      }
      const length = intervalOf(count, unit);
      // Cube's window is of whole periods, though the last may be cut short.
      if (cube && grain?.unit && usualDays(grain) > 1)
        return { start: `${startSql(lastHour, grain)} + ${intervalOf(1, grain)} - ${length}`, end };
      if (!dbt && !cube) return { start: `${end} - ${length}`, end };
      // MetricFlow and Cube go back from the last day and start just after, so a month to 29 March starts on 1 March.
      return {
        start: `${startSql(lastHour, step)} - ${length} + ${intervalOf(1, step.unit === "hour" ? HOUR : DAY)}`,
        end,
      };
    }
    case "to-date":
      return { start: startSql(lastHour, window.grain), end };
  }
}

/**
 * Months differ in length. A day or week keeps its length, so 31 March goes back to the last day of February. Whole
 * months go back to whole months, so April takes in 31 March.
 */
function movedBack(
  { start, end }: Required<Interval>,
  { count, unit }: Span<TimeGrain>,
  grain: TimeGrain | undefined,
): Required<Interval> {
  const isShort = grain && grain.name !== unit.name && usualDays(grain) <= 7;
  if (!unit.unit)
    return {
      start: inEarlierPeriod(start, count, unit, "start"),
      end: inEarlierPeriod(end, count, unit, isShort ? "end" : "whole"),
    };
  const by = intervalOf(count, unit);
  const earlier = `${start} - ${by}`;
  if (!isMonths(unit)) return { start: earlier, end: `${end} - ${by}` };
  if (isShort) return { start: earlier, end: `${earlier} + to_hours(date_diff('hour', ${start}, ${end}))` };
  return {
    start: earlier,
    end: `CASE WHEN day(${end}) = 1 THEN ${end} - ${by} ELSE ${end} - ${ONE_DAY} - ${by} + ${ONE_DAY} END`,
  };
}

/**
 * The time as far into an earlier period of a calendar table, and at most its end, so a 53rd week goes back to nothing.
 * An `end` belongs to the period that it closes. With `whole`, a period's end also goes back to a longer period's end.
 */
function inEarlierPeriod(time: string, periods: number, grain: TableGrain, edge: "start" | "end" | "whole"): string {
  const { count, unit } = inParts(periods, grain);
  const moved = `least(earlier.first_day + to_hours(date_diff('hour', own.first_day, ${time})), earlier.next_day)`;
  const value = edge === "whole" ? `CASE WHEN ${time} = own.next_day THEN earlier.next_day ELSE ${moved} END` : moved;
  const [after, before] = edge === "start" ? [">=", "<"] : [">", "<="];
  return (
    `(SELECT max(${value}) FROM ${unit.cte} AS own JOIN ${unit.cte} AS earlier ON earlier.period_number = own.period_number - ${count} ` +
    `WHERE ${time} ${after} own.first_day AND ${time} ${before} own.next_day)`
  );
}

/** Whether its bounds are looked up in a calendar table. */
export const readsCalendar = ({ window, offsets }: TimeShift): boolean =>
  unitsOf(window, offsets).some(({ unit }) => !unit);

/** Cube moves each row forward, so 29, 30 and 31 January all land on the last day of February, and none on 30 March. */
function shiftedInto({ start, end }: Required<Interval>, by: string): Required<Interval> {
  const back = (time: string) =>
    `CASE WHEN ${time} - ${by} + ${by} = ${time} THEN ${time} - ${by} ELSE date_trunc('day', ${time} - ${by}) + ${ONE_DAY} END`;
  return { start: back(start), end: back(end) };
}

/** Whether a window is made of whole periods of this grain. */
export function holdsWhole(window: Window<TimeGrain>, grain: TimeGrain): boolean {
  if (window.kind === "all") return true;
  return isWholePeriods(window.kind === "span" ? window.span : { count: 1, unit: window.grain }, grain);
}

/**
 * MetricFlow's `period_agg`. The window is computed on each day of a period (or at each step of its time field's grain),
 * and those values are reduced to one for the period.
 */
export interface PeriodAgg {
  readonly pick: PeriodValue;
  /** A day whose window holds no row counts too, as `fill` or as NULL. Otherwise it is skipped. */
  readonly everyDay: boolean;
  readonly fill?: number;
}

/** A day's place in its period, from 1, and how many the period has. */
export const STEP_COLUMNS = ["step_number", "step_count"];

/** A query like `periods`, with a row for each step of each period. */
export function stepsSql(periods: string, step: RegularGrain): string {
  const length = intervalOf(1, step);
  const series = `unnest(generate_series(${startSql("starts", step)}, ends, ${length}))`;
  return (
    `(SELECT period, step AS starts, step + ${length} AS ends, ` +
    "row_number() OVER (PARTITION BY period ORDER BY step) AS step_number, count(*) OVER (PARTITION BY period) AS step_count " +
    `FROM (SELECT period, starts, ends, ${series} AS step FROM ${periods}) WHERE step >= starts AND step < ends)`
  );
}

/** `steps` has the groups, the step columns and the values, for each step whose window holds a row. */
export function reducedSql(
  steps: readonly string[],
  groups: readonly { readonly name: string; readonly temporal: boolean }[],
  values: readonly string[],
  periodAgg: PeriodAgg,
  dbt: boolean,
): string[] {
  const query = (rows: readonly string[], reduced: (value: string) => string) => [
    select([...groups.map(({ name }) => name), ...values.map((name) => `${reduced(name)} AS ${name}`)]),
    "FROM (",
    ...indented(rows),
    ")",
    ...groupBy(groups.length),
  ];
  const namesOf = (temporal: boolean) => groups.filter((group) => group.temporal === temporal).map(({ name }) => name);
  if (!dbt || !periodAgg.everyDay || !namesOf(false).length) return query(steps, (value) => reduce(value, periodAgg));

  // Beside another field, MetricFlow counts only the days that are empty in every group, and only in the NULL group.
  const { pick, fill } = periodAgg;
  const rank = (order: string) =>
    `dense_rank() OVER (PARTITION BY ${namesOf(true).join(", ")} ORDER BY step_number ${order})`;
  const [before, after] = [`step_number - ${rank("ASC")}`, `step_count - step_number + 1 - ${rank("DESC")}`];
  const empty = { first: before, last: after, average: `${before} + ${after}` }[pick];
  const isNull = namesOf(false).map((name) => `${name} IS NULL`);
  const head = `SELECT *, CASE WHEN ${isNull.join(" AND ")} THEN ${empty} ELSE 0 END AS empty_steps`;
  return query([head, "FROM (", ...indented(steps), ")"], (value) => {
    const own = reduce(value, { ...periodAgg, everyDay: false });
    if (pick !== "average") return `CASE WHEN min(empty_steps) > 0 THEN ${fill ?? "NULL"} ELSE ${own} END`;
    if (fill === undefined) return own;
    return `(sum(coalesce(${value}, ${fill})) + ${fill} * min(empty_steps)) / (count(*) + min(empty_steps))`;
  });
}

function reduce(value: string, { pick, everyDay, fill }: PeriodAgg): string {
  if (pick !== "average") {
    return everyDay
      ? `max(${value}) FILTER (WHERE step_number = ${pick === "first" ? "1" : "step_count"})`
      : `${pick}(${value} ORDER BY step_number)`;
  }
  if (fill === undefined) return `avg(${value})`;
  return everyDay
    ? `(sum(${value}) + ${fill} * (max(step_count) - count(${value}))) / max(step_count)`
    : `avg(coalesce(${value}, ${fill}))`;
}
