import { allCells, type Cube, dot, metricValue, totalsOver } from "./cube.js";
import type { Decomposition } from "./decompose.js";

/** NULL where a ratio has nothing to divide by. */
export interface Figures {
  readonly before: number | null;
  readonly after: number | null;
  readonly change: number | null;
}

/** What a segment added to the change of the whole ratio, by its weight and by its own value. */
export interface MixAndRate {
  readonly mix: number;
  readonly rate: number;
}

/** Rounds away what binary fractions add, which shows most in the difference of two near values. */
function tidy(value: number, scale: number): number {
  const digits = 14 - Math.floor(Math.log10(scale || 1));
  return Number(value.toFixed(Math.max(0, Math.min(digits, 100)))) + 0;
}

/** As DuckDB's `round`: halves go away from zero, and `places` may be negative. */
const rounded = (value: number, places?: number): number =>
  places === undefined ? value : (Math.sign(value) * Math.round(Math.abs(value) * 10 ** places)) / 10 ** places;

export function figuresFrom(before: number, after: number, places?: number): Figures {
  const [was, is] = [before, after].map((value) =>
    Number.isFinite(value) ? tidy(rounded(value, places), Math.abs(value)) : null,
  );
  if (typeof was !== "number" || typeof is !== "number")
    return { before: was ?? null, after: is ?? null, change: null };
  return { before: was, after: is, change: tidy(is - was, Math.max(Math.abs(was), Math.abs(is))) };
}

export const figuresOver = (cube: Cube, cells: readonly number[], { places }: Decomposition): Figures =>
  figuresFrom(metricValue(cube, totalsOver(cube, cells, 0)), metricValue(cube, totalsOver(cube, cells, 1)), places);

/**
 * Kitagawa's decomposition. `rate` is the change of the segment's own ratio, times its mean share of the denominator. `mix` is
 * the change of that share, times how far its mean ratio lies from that of the `rest`. So the whole ratio changed by the mix
 * and rate of segments that do not overlap, plus the rate of the rest.
 */
export function mixAndRate(cube: Cube, cells: readonly number[], rest: readonly number[]): MixAndRate | undefined {
  const { numerator, denominator } = cube;
  if (!denominator) return undefined;
  const all = allCells(cube);
  const whole = ([0, 1] as const).map((side) => dot(denominator, totalsOver(cube, all, side)));
  const position = (some: readonly number[]) => {
    const sides = ([0, 1] as const).map((side) => totalsOver(cube, some, side));
    const gain = (weights: readonly number[]) =>
      sides.reduce((sum, totals, side) => sum + ((side ? 1 : -1) * dot(weights, totals)) / (whole[side] ?? 0), 0);
    // A segment that is on one side only keeps that side's ratio, so all that it did is mix.
    const ratios = sides.map((totals) => metricValue(cube, totals)).filter(Number.isFinite);
    return {
      added: gain(numerator),
      shift: gain(denominator),
      ratio: ratios.reduce((a, b) => a + b, 0) / ratios.length,
    };
  };
  const { added, shift, ratio } = position(cells);
  const overall = position(all).ratio;
  const others = [position(rest).ratio, overall].find(Number.isFinite) ?? 0;
  const own = Number.isFinite(ratio) ? ratio : others;
  const scale = 10 * Math.max(Math.abs(overall), Math.abs(added));
  return { mix: tidy(shift * (own - others), scale), rate: tidy(added - shift * own, scale) };
}
