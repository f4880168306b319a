import { MS_PER_DAY, parseIsoDateTime } from "./calendar.js";

export interface Clock {
  readonly nowMs: number;
  /** An IANA name. It places every time that carries no offset of its own. */
  readonly timeZone: string;
}

export const TIME_EXAMPLES = 'Times look like "2026-03-01", "2026-03-01 12:00", "yesterday" or "3 hours ago".';

const AGO = /^(\d{1,9}|an?) (second|minute|hour|day|week|month|year)s? ago$/;
/** Earlier than any table, yet far enough inside `Date`'s range to format. */
const EARLIEST_MS = Date.UTC(1000, 0, 1);

/**
 * Milliseconds since the epoch for an ISO date or time, `now`, `today`, `yesterday` or `3 hours ago`; otherwise
 * undefined. A whole day stands for its first or its last millisecond, as `bareDate` says.
 */
export function parseInstant(text: string, clock: Clock, bareDate: "start" | "end"): number | undefined {
  const { nowMs, timeZone } = clock;
  const words = text.trim().toLowerCase().replace(/\s+/g, " ");
  const wholeDay = (day: number) =>
    bareDate === "start" ? fromWall(day * MS_PER_DAY, timeZone) : fromWall((day + 1) * MS_PER_DAY, timeZone) - 1;

  if (words === "now") return nowMs;
  if (words === "today" || words === "yesterday") {
    return wholeDay(Math.floor(toWall(nowMs, timeZone) / MS_PER_DAY) - (words === "today" ? 0 : 1));
  }
  const [, count, unit] = AGO.exec(words) ?? [];
  if (count && unit) return ago(count.startsWith("a") ? 1 : Number(count), unit, clock);

  const iso = /^\d/.test(words) ? parseIsoDateTime(words) : undefined;
  if (!iso) return undefined;
  if (iso.nanos === undefined) return wholeDay(iso.day);
  const wall = iso.day * MS_PER_DAY + Math.floor(iso.nanos / 1e6);
  return iso.offsetSeconds === undefined ? fromWall(wall, timeZone) : wall - iso.offsetSeconds * 1000;
}

/** Hours and less are elapsed time. Days and more move the calendar and keep the time of day, as SQL intervals do. */
function ago(count: number, unit: string, { nowMs, timeZone }: Clock): number {
  const elapsed = { second: 1000, minute: 60_000, hour: 3_600_000 }[unit];
  if (elapsed !== undefined || count === 0) return Math.max(nowMs - count * (elapsed ?? 0), EARLIEST_MS);
  const wall = new Date(toWall(nowMs, timeZone));
  const dayOfMonth = wall.getUTCDate();
  if (unit === "day" || unit === "week") {
    wall.setUTCDate(dayOfMonth - count * (unit === "week" ? 7 : 1));
  } else {
    wall.setUTCMonth(wall.getUTCMonth() - count * (unit === "year" ? 12 : 1));
    // A month before 31 March overflowed into March again: take the last day of February.
    if (wall.getUTCDate() !== dayOfMonth) wall.setUTCDate(0);
  }
  return wall.getTime() > EARLIEST_MS ? fromWall(wall.getTime(), timeZone) : EARLIEST_MS;
}

const offsetFormats = new Map<string, Intl.DateTimeFormat>();

function offsetAt(ms: number, timeZone: string): number {
  if (timeZone === "UTC") return 0;
  const format =
    offsetFormats.get(timeZone) ?? new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  offsetFormats.set(timeZone, format);
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(format.format(ms)) ?? [];
  return (sign === "-" ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

/** What the zone's clocks show, counted as if it were UTC. */
function toWall(ms: number, timeZone: string): number {
  return ms + offsetAt(ms, timeZone);
}

/** A time that the clocks show twice is its first showing; one that they skip moves forward by the gap. */
function fromWall(wall: number, timeZone: string): number {
  const byOldOffset = wall - offsetAt(wall - MS_PER_DAY, timeZone);
  const byNewOffset = wall - offsetAt(wall + MS_PER_DAY, timeZone);
  return [byOldOffset, byNewOffset].find((ms) => toWall(ms, timeZone) === wall) ?? byOldOffset;
}
