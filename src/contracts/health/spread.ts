/** Makes the median absolute deviation of normal data equal its standard deviation. */
const MAD_SCALE = 1.4826;
const DEVIATIONS = 4;

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

/**
 * Whether `value` is far from the median of `earlier`, both by their own spread and by `margin`. One earlier accident
 * does not hide a second, but what has happened twice before, such as a quiet Sunday, is a habit.
 */
export function standsOut(value: number, earlier: readonly number[], margin: number): boolean {
  const centre = median(earlier);
  const spread = MAD_SCALE * median(earlier.map((each) => Math.abs(each - centre)));
  const shift = value - centre;
  if (!(Math.abs(shift) > Math.max(margin, DEVIATIONS * spread))) return false;
  const asFar = earlier.filter((each) => (each - value) * Math.sign(shift) >= -margin / 2);
  return asFar.length < 2;
}
