import { epochDay } from "./calendar.js";

export interface IsoDateTime {
  /** Days since 1970-01-01. */
  readonly day: number;
  /** Nanoseconds since midnight; absent for a bare date. */
  readonly nanos?: number;
  readonly offsetSeconds?: number;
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
