export const MS_PER_DAY = 86_400_000;
export const MICROS_PER_DAY = 86_400_000_000n;
/** The Gregorian calendar repeats after 400 years, which lets `Date` serve for years far outside its own range. */
const DAYS_PER_ERA = 146_097;

/** Days since 1970-01-01, or undefined for a date that does not exist. Months count from 1. */
export function epochDay(year: number, month: number, day: number): number | undefined {
  const eras = Math.floor((year - 2000) / 400);
  const date = new Date(Date.UTC(year - eras * 400, month - 1, day));
  if (date.getUTCMonth() !== month - 1 || date.getUTCDate() !== day) return undefined;
  return date.getTime() / MS_PER_DAY + eras * DAYS_PER_ERA;
}

/** Whole months from January 1970 to the month of this day. */
export function epochMonth(day: number): number {
  const eras = Math.floor(day / DAYS_PER_ERA);
  const date = new Date((day - eras * DAYS_PER_ERA) * MS_PER_DAY);
  return (date.getUTCFullYear() + eras * 400 - 1970) * 12 + date.getUTCMonth();
}

export function floorDivide(dividend: bigint, divisor: bigint): bigint {
  return dividend / divisor - (dividend % divisor < 0n ? 1n : 0n);
}

export interface IsoDateTime {
  /** Days since 1970-01-01. */
  readonly day: number;
  /** Nanoseconds since midnight; absent for a bare date. */
  readonly nanos?: number;
  readonly offsetSeconds?: number;
}

/** A time without an offset is taken as UTC. */
export function epochMicros({ day, nanos = 0, offsetSeconds = 0 }: IsoDateTime): bigint {
  return BigInt(day) * MICROS_PER_DAY + BigInt(Math.floor(nanos / 1000) - offsetSeconds * 1e6);
}

const DATE_TIME = /^(\d{4}|[+-]\d{4,9})-(\d\d)-(\d\d)(?:[T ]([\d:.,]+) ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/i;
const TIME = /^(\d\d):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?$/;

/** Nanoseconds since midnight. */
export function parseIsoTime(text: string): number | undefined {
  const match = TIME.exec(text);
  if (!match) return undefined;
  const [hour, minute, second] = [Number(match[1]), Number(match[2]), Number(match[3] ?? 0)];
  if (hour > 23 || minute > 59 || second > 59) return undefined;
  return ((hour * 60 + minute) * 60 + second) * 1e9 + Number((match[4] ?? "").padEnd(9, "0"));
}

export function parseIsoDateTime(text: string): IsoDateTime | undefined {
  const [, year, month, dayOfMonth, time, zone] = DATE_TIME.exec(text) ?? [];
  const day = epochDay(Number(year), Number(month), Number(dayOfMonth));
  if (day === undefined) return undefined;
  if (time === undefined) return { day };
  const nanos = parseIsoTime(time);
  if (nanos === undefined) return undefined;
  if (zone === undefined) return { day, nanos };
  const digits = zone.replace(/\D/g, "");
  const [hours, minutes] = [Number(digits.slice(0, 2)), Number(digits.slice(2))];
  if (hours > 18 || minutes > 59) return undefined;
  return { day, nanos, offsetSeconds: (zone.startsWith("-") ? -60 : 60) * (hours * 60 + minutes) };
}
