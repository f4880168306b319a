import { sumOver } from "./cube.js";
import type { Signal, Sums } from "./signals.js";

// Rows are seldom independent. A table with a row for each shop and day varies far less than they would, and one with bursts of
// orders far more. So noise is measured, on the cells that a segment leaves unexplained.

/** Cells in groups. */
export interface Grouping {
  /** Each cell's group. */
  readonly index: Int32Array;
  readonly count: number;
}

/** How many times the variance of independent rows was seen, and with how many degrees of freedom. */
export interface Noise {
  readonly dispersion: number;
  readonly freedom: number;
}

/** Calls `visit` with the sums of each group that has any of these cells, and one of them. It must not keep the sums. */
export function forEachGroup(
  { columns }: Signal,
  cells: readonly number[],
  { index, count }: Grouping,
  visit: (sums: Sums, cell: number) => void,
): void {
  const width = columns.length;
  const all = new Float64Array(count * width);
  const member = new Int32Array(count).fill(-1);
  for (const cell of cells) {
    const group = index[cell] ?? 0;
    member[group] = cell;
    for (let offset = 0, place = group * width; offset < width; offset++, place++)
      all[place] = (all[place] ?? 0) + (columns[offset]?.[cell] ?? 0);
  }
  const sums = new Float64Array(width);
  for (let group = 0; group < count; group++) {
    const cell = member[group] ?? -1;
    if (cell < 0) continue;
    for (let offset = 0; offset < width; offset++) sums[offset] = all[group * width + offset] ?? 0;
    visit(sums, cell);
  }
}

export const sumsOf = ({ columns }: Signal, cells: readonly number[]): Sums =>
  Float64Array.from(columns, (column) => sumOver(cells, column));

/** How much the groups of these cells stray from the trend of the `whole` that they belong to. */
export function noiseAmong(
  signal: Signal,
  cells: readonly number[],
  grouping: Grouping,
  whole = sumsOf(signal, cells),
): Noise {
  let [seen, expected, expectedSquares] = [signal.isCount ? 0.25 : 0, 0, 0];
  forEachGroup(signal, cells, grouping, (sums) => {
    const [distance, variance] = signal.residual(sums, whole);
    if (!(variance > 0)) return;
    seen += distance ** 2;
    expected += variance;
    expectedSquares += variance ** 2;
  });
  // Satterthwaite's approximation: a few large groups tell no more than a few of any size.
  const freedom = expected ** 2 / expectedSquares - 1;
  return freedom > 0.5 ? { dispersion: Math.max(seen / expected, 1e-20), freedom } : { dispersion: 0, freedom: 0 };
}

/** About the least that the true dispersion can be. */
export const surelyAtLeast = ({ dispersion, freedom }: Noise): number =>
  dispersion / (1 + 2 * Math.sqrt(2 / freedom) + 1 / freedom);

/** A squared contrast as a squared normal score, given the noise around it, and a dispersion that it has `atLeast`. */
export function squaredScore(squared: number, noise: Noise, atLeast: number, rowsMayBeIndependent: boolean): number {
  const dispersion = Math.max(noise.dispersion, atLeast);
  // Student's t, turned into a normal score by Wallace's approximation.
  const measured = noise.freedom ? (noise.freedom - 0.5) * Math.log1p(squared / dispersion / noise.freedom) : 0;
  // Few cells measure noise badly. Unless they speak against it, the rows' own variance is believed.
  const believed = rowsMayBeIndependent && surelyAtLeast(noise) <= 1 ? squared / Math.max(1, dispersion) : 0;
  return Math.max(measured, believed);
}

/**
 * Where the dispersion of these cells clearly grows or falls with a power of their size (Taylor's law), gives the signal with
 * each cell weighted against that.
 */
export function evenedOut(signal: Signal, cells: readonly number[], each: Grouping): Signal | undefined {
  const whole = sumsOf(signal, cells);
  const points: { x: number; y: number }[] = [];
  forEachGroup(signal, cells, each, (sums, cell) => {
    const [distance, variance] = signal.residual(sums, whole);
    if (variance > 0 && sums[2] && sums[3])
      points.push({ x: Math.log(signal.sizes[cell] || 1), y: distance ** 2 / variance });
  });
  // The cells of one side alone say little, and the choice of the others would bend the line.
  if (points.length < Math.max(8, cells.length * 0.7)) return undefined;
  const average = (of: (point: (typeof points)[number]) => number) =>
    points.reduce((sum, point) => sum + of(point), 0) / points.length;
  const floor = (points.map(({ y }) => y).sort((a, b) => a - b)[points.length >> 1] ?? 0) / 20;
  for (const point of points) point.y = Math.log(point.y + floor);
  const [meanX, meanY] = [average(({ x }) => x), average(({ y }) => y)];
  const spread = average(({ x }) => (x - meanX) ** 2);
  const slope = average(({ x, y }) => (x - meanX) * (y - meanY)) / spread;
  const error = Math.sqrt(average(({ x, y }) => (y - meanY - slope * (x - meanX)) ** 2) / spread / (points.length - 2));
  if (!(Math.abs(slope) > Math.max(2.5 * error, 0.15))) return undefined;
  const power = Math.max(-1, Math.min(1, slope));
  const weights = signal.sizes.map((size) => (size ? Math.exp(-power * (Math.log(size) - meanX)) : 1));
  const columns = signal.columns.map((column) => column.map((value, cell) => value * (weights[cell] ?? 0)));
  return { ...signal, columns, isWeighted: true };
}
