import type { Clock } from "../../../table/instant.js";
import type { Span } from "../../model/model.js";
import { invalid } from "../model-errors.js";
import type { Calendar } from "../resolve/calendar.js";
import {
  DAY,
  type Day,
  dateOf,
  dayOf,
  firstDay,
  inParts,
  isMonths,
  MONTH,
  monthsIn,
  periodNumber,
  startsPeriod,
  type TimeGrain,
  usualDays,
} from "./grains.js";
import { isDay, type NamedPeriod, plainWords, resolvePeriod } from "./named-periods.js";
import type { Comparison, DateRange } from "./periods.js";

/** How a request says which dates it is about. */
export interface DateArguments extends DateRange {
  readonly period?: string;
  readonly compare?: string;
}

export interface ResolvedDates extends DateRange {
  readonly comparison?: Comparison;
  /** The dates that `period` and `compare` were taken to mean. */
  readonly notices: readonly string[];
}

/** A request's range, and the range that it is compared with. `grain` is the finest that its time is grouped by. */
export async function resolveDates(
  { period, compare, from, to }: DateArguments,
  calendar: Calendar,
  clock: Clock,
  grain?: TimeGrain,
): Promise<ResolvedDates> {
  for (const [name, date] of Object.entries({ from, to })) {
    const valid = date === undefined || (/^\d{4}-\d\d-\d\d$/.test(date) && new Date(date).toJSON()?.startsWith(date));
    if (!valid) throw invalid(`${name} must be a date such as 2026-03-01.`);
  }
  if (from && to && from > to) throw invalid(`from (${from}) is after to (${to}).`);
  if (period && (from || to)) throw invalid("Give period, or from and to, but not both.");
  const range = period ? await resolvePeriod(period, calendar, clock) : { from, to };
  const comparison = compare ? await resolveComparison(compare, range, calendar, grain) : undefined;
  const notices = period ? [`The period "${period}" is ${range.from} to ${range.to}, in ${clock.timeZone}.`] : [];
  if (comparison) {
    const { count, unit } = comparison.span;
    const dates = comparison.from && comparison.to ? `: ${comparison.from} to ${comparison.to}` : "";
    notices.push(
      `It is compared with ${count} ${unit.name.replaceAll("_", " ")}${count > 1 ? "s" : ""} before${dates}.`,
    );
  }
  return { from: range.from, to: range.to, comparison, notices };
}

const SHORT_FORMS = new Map(Object.entries({ yoy: "1 year", qoq: "1 quarter", mom: "1 month", wow: "1 week" }));
/** Beside a calendar table's periods, a year or a month is the table's. */
const TABLE_NAMES = new Map([
  ["year", ["fiscal_year"]],
  ["quarter", ["fiscal_quarter"]],
  ["month", ["fiscal_month", "fiscal_period"]],
]);

/** The range that lies `written` before this one, such as `1 year` or `previous period`. */
export async function resolveComparison(
  written: string,
  range: Partial<NamedPeriod>,
  calendar: Calendar,
  grain?: TimeGrain,
): Promise<Comparison> {
  const text = plainWords(written).replace(/^same period | (ago|earlier|before|back)$/g, "");
  const [, digits = "1", name] =
    /^(?:(?:last|previous|prior|preceding|an?) |([1-9]\d{0,4}) ?)(\D.*)$/.exec(SHORT_FORMS.get(text) ?? text) ?? [];
  const tableGrains = [...(range.grains ?? []), ...(grain ? [grain] : [])].filter(({ unit }) => !unit);
  const isPrevious = text === "previous" || (name === "period" && digits === "1");
  let span = isPrevious ? lengthOf(range, grain, tableGrains) : undefined;
  if (name && !span) {
    let unit = await calendar.require(name, written);
    for (const own of (tableGrains.length && TABLE_NAMES.get(unit.name)) || [])
      if (unit.unit) unit = (await calendar.find(own)) ?? unit;
    span = { count: Number(digits), unit };
  }
  if (!span)
    throw invalid(`compare takes a span such as "1 year" or "4 weeks", or "previous period", and not "${written}".`);
  if (span.unit.unit === "hour") throw invalid("compare goes back by a day or more.");

  const [first, last] = [range.from, range.to].map((date) => (date ? dayOf(date) : undefined));
  const [from, to] = [first, last].map((day, isEnd) => {
    if (day === undefined) return undefined;
    const moved = dayBefore(day, span, isEnd ? (first ?? Number.NEGATIVE_INFINITY) : undefined);
    if (!isDay(moved)) throw invalid(`${written} before the range lies outside the years 1 to 9999.`);
    return dateOf(moved);
  });
  if (from && to && from > to)
    throw invalid(`The earlier ${span.unit.name} is shorter, and has no days to match ${range.from} to ${range.to}.`);
  return { span, from, to };
}

/** A range of whole periods goes back by as many, and any other by its number of days. An open range goes back a period. */
function lengthOf(
  { from, to, length }: Partial<NamedPeriod>,
  grain: TimeGrain | undefined,
  tableGrains: readonly TimeGrain[],
): Span<TimeGrain> {
  if (length) return length;
  if (!from || !to) {
    if (grain) return { count: 1, unit: grain };
    throw invalid('"previous period" needs a period, both from and to, or a grain in by, such as time:month.');
  }
  const [first, next] = [dayOf(from), dayOf(to) + 1];
  const unit = [...tableGrains, MONTH].find((each) => startsPeriod(first, each) && startsPeriod(next, each)) ?? DAY;
  return { count: periodNumber(next, unit) - periodNumber(first, unit), unit };
}

/**
 * The same day of the earlier month, or of a calendar table's period. With `first`, the day ends a range that starts
 * there: a whole month's end goes back to a month's end, while a few days stay as many.
 */
function dayBefore(day: Day, { count, unit }: Span<TimeGrain>, first?: Day): Day {
  if (unit.unit && !isMonths(unit)) return day - count * usualDays(unit);
  const by = unit.unit ? { count: count * monthsIn(unit), unit: MONTH } : inParts(count, unit);
  const number = periodNumber(day, by.unit);
  const [start = 0, next = 0, earlier = 0, earlierNext = 0] = [0, 1, -by.count, 1 - by.count].map((step) =>
    firstDay(number + step, by.unit),
  );
  if (first !== undefined && first <= start && day + 1 === next) return earlierNext - 1;
  // 31 March has the last day of February to go back to. A 53rd week has nothing.
  return Math.min(earlier + day - start, earlierNext - (unit.unit || first !== undefined ? 1 : 0));
}
