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
