import type { Grain, ModelCalendar, PartName, Span } from "../../model/model.js";
import { invalid, ModelError } from "../model-errors.js";

// Each grain twice over: as SQL for the times in a query, and as arithmetic for the dates in a request.

/** A way to cut time into periods. */
export type TimeGrain = RegularGrain | TableGrain;

/** SQL's own `unit`, with each period starting `shift` days or months later, as a fiscal year does. */
export interface RegularGrain {
  readonly name: string;
  readonly unit: Grain;
  readonly shift: number;
}

/** A grain of a calendar table, whose periods follow each other with no gap. */
export interface TableGrain {
  readonly name: string;
  readonly unit?: undefined;
  /** The CTE with each period's `period_number`, `first_day` and `next_day`. */
  readonly cte: string;
  /** Each period's first day, and then the day after the last. */
  readonly starts: readonly Day[];
  readonly labels: readonly string[];
  /** The same length in the calendar's months or quarters. Going back by those finds the same month of a longer year. */
  readonly parts?: Span<TableGrain>;
}

/** Days since 1970-01-01. */
export type Day = number;
const DAY_MS = 86_400_000;
export const dayOf = (date: string): Day => Date.parse(date) / DAY_MS;
export const dateOf = (day: Day): string => new Date(day * DAY_MS).toISOString().slice(0, 10);

export const plainGrain = (unit: Grain): RegularGrain => ({ name: unit, unit, shift: 0 });
export const [HOUR, DAY, MONTH] = [plainGrain("hour"), plainGrain("day"), plainGrain("month")];

export function regularGrain(unit: Grain, calendar: ModelCalendar | undefined): RegularGrain {
  if (unit !== "week" || !calendar) return plainGrain(unit);
  if (calendar.problem) throw new ModelError(calendar.problem);
  return { name: unit, unit, shift: calendar.weekStarts - 1 };
}

/** A number that recurs, such as the day of the week. It is the same all through a period of its `grain`. */
export interface TimePart {
  readonly sql: string;
  readonly grain: RegularGrain;
}

export const PARTS: Readonly<Record<PartName, TimePart>> = {
  hour_of_day: { sql: "hour", grain: HOUR },
  day_of_week: { sql: "isodow", grain: DAY },
  day_of_month: { sql: "day", grain: DAY },
  day_of_year: { sql: "dayofyear", grain: DAY },
  month_of_year: { sql: "month", grain: MONTH },
  quarter_of_year: { sql: "quarter", grain: plainGrain("quarter") },
};

/** Months for the units that are made of months, and hours for the others. */
const LENGTHS: Readonly<Record<Grain, number>> = { hour: 1, day: 24, week: 168, month: 1, quarter: 3, year: 12 };

export const isMonths = ({ unit }: TimeGrain): boolean => unit === "month" || unit === "quarter" || unit === "year";

/** Only for telling which of two lengths is shorter. */
export function usualDays(grain: TimeGrain): number {
  if (grain.unit) return LENGTHS[grain.unit] * (isMonths(grain) ? 30 : 1 / 24);
  return lengthsOf(grain).sort((a, b) => a - b)[grain.labels.length >> 1] ?? 1;
}

export const lengthsOf = ({ starts }: TableGrain): number[] =>
  starts.slice(1).map((next, index) => next - (starts[index] ?? next));

export const finestGrain = (grains: readonly TimeGrain[]): TimeGrain | undefined =>
  grains.toSorted((a, b) => usualDays(a) - usualDays(b))[0];

/** Whether each period of `fine` lies within one of `coarse`. */
export function nestsIn(fine: TimeGrain, coarse: TimeGrain): boolean {
  if (fine.name === coarse.name || fine.unit === "hour") return true;
  if (!coarse.unit) return coarse.starts.slice(1, -1).every((day) => startsPeriod(day, fine));
  if (!fine.unit || !isMonths(fine)) return fine.unit === "day" && coarse.unit !== "hour";
  const months = LENGTHS[fine.unit];
  return isMonths(coarse) && LENGTHS[coarse.unit] % months === 0 && (coarse.shift - fine.shift) % months === 0;
}

/** Whether a period's start, moved back by this span, is the start of another. */
export function isWholePeriods({ count, unit }: Span<TimeGrain>, grain: TimeGrain): boolean {
  if (!unit.unit || !grain.unit) return nestsIn(grain, unit);
  return isMonths(unit) === isMonths(grain)
    ? (count * LENGTHS[unit.unit]) % LENGTHS[grain.unit] === 0
    : isMonths(unit) && grain.unit !== "week";
}

/** A span of a calendar table in its `parts`, where it has them. */
export const inParts = (count: number, unit: TableGrain): Span<TableGrain> =>
  unit.parts ? { count: count * unit.parts.count, unit: unit.parts.unit } : { count, unit };

export const intervalOf = (count: number, { unit }: RegularGrain): string =>
  unit === "quarter" ? `INTERVAL '${count * 3} month'` : `INTERVAL '${count} ${unit}'`;

/** When the period that holds a time starts. It is NULL outside a calendar table. */
export function startSql(value: string, grain: TimeGrain): string {
  if (!grain.unit)
    return `(SELECT max(first_day) FROM ${grain.cte} WHERE ${value} >= first_day AND ${value} < next_day)`;
  if (!grain.shift) return `date_trunc('${grain.unit}', ${value})`;
  const shift = intervalOf(grain.shift, isMonths(grain) ? MONTH : DAY);
  return `(date_trunc('${grain.unit}', CAST(${value} AS DATE) - ${shift}) + ${shift})`;
}

/** A period shows as its first day, in the configured time zone. */
export const truncated = (value: string, grain: TimeGrain): string =>
  grain.unit === "hour" ? startSql(value, grain) : `CAST(${startSql(value, grain)} AS DATE)`;

/** What a group shows for a time. */
export const labelSql = (value: string, { grain, part }: { grain?: TimeGrain; part?: TimePart }): string =>
  part ? `${part.sql}(${value})` : truncated(value, grain ?? DAY);

/** 1970-01-05 was a Monday. */
const FIRST_MONDAY = 4;

/** The number of the period that holds a day. The next period has the next number. */
export function periodNumber(day: Day, grain: TimeGrain): number {
  if (!grain.unit) return grain.starts.findLastIndex((start) => start <= day);
  if (!isMonths(grain)) return grain.unit === "week" ? Math.floor((day - FIRST_MONDAY - grain.shift) / 7) : day;
  const date = new Date(day * DAY_MS);
  return Math.floor((date.getUTCFullYear() * 12 + date.getUTCMonth() - grain.shift) / LENGTHS[grain.unit]);
}

export function firstDay(number: number, grain: TimeGrain): Day {
  if (!grain.unit) {
    const day = grain.starts[number];
    if (day !== undefined) return day;
    const [first = 0, next = 0] = [grain.starts[0], grain.starts.at(-1)];
    throw invalid(
      `That lies outside the calendar, whose ${grain.name} runs from ${dateOf(first)} to ${dateOf(next - 1)}.`,
    );
  }
  if (!isMonths(grain)) return grain.unit === "week" ? number * 7 + FIRST_MONDAY + grain.shift : number;
  return new Date(0).setUTCFullYear(0, number * LENGTHS[grain.unit] + grain.shift, 1) / DAY_MS;
}

export const startsPeriod = (day: Day, grain: TimeGrain): boolean =>
  grain.unit ? firstDay(periodNumber(day, grain), grain) === day : grain.starts.includes(day);

export const monthsIn = (grain: RegularGrain): number => LENGTHS[grain.unit];
