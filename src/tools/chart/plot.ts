export const CHART_TYPES = ["bar", "line", "area", "scatter", "pie", "heatmap"] as const;

export type ChartType = (typeof CHART_TYPES)[number];

/** Values that are told apart by name. A point refers to one by its place in `labels`. */
export interface Categories {
  readonly kind: "categories";
  readonly title: string;
  readonly labels: readonly string[];
}

/** Milliseconds since 1970. */
export interface TimeAxis {
  readonly kind: "time";
  readonly title: string;
  /** Instants, to be shown in the configured zone. Dates and plain timestamps have no zone, and are read as UTC. */
  readonly zoned: boolean;
  /** Every value is the start of a day. */
  readonly daily: boolean;
}

export type Axis = Categories | TimeAxis | { readonly kind: "number"; readonly title: string };

export interface DataPoint {
  readonly x: number;
  /** Null leaves a gap. */
  readonly y: number | null;
  readonly series: number;
  /** In a stack, where the mark starts. It ends at `base + y`. */
  readonly base?: number;
}

/**
 * All that a picture shows. Text from data is only ever a title or a label, never a field name or an expression.
 * In a pie, `x` is the slice. In a heat map, `x` is the column, `series` the row and `y` the cell's value.
 */
export interface Plot {
  readonly type: ChartType;
  readonly title: string;
  readonly x: Axis;
  readonly yTitle: string;
  readonly series?: Categories;
  readonly points: readonly DataPoint[];
}

export interface Picture {
  readonly png: Uint8Array;
  /** Characters of the titles and labels that the font cannot draw. */
  readonly missingGlyphs: readonly string[];
}

/** The distinct x values in ascending order, and the least distance between two of them (Infinity for only one). */
export function spacingOf(points: readonly DataPoint[]): { values: number[]; span: number; gap: number } {
  const values = [...new Set(points.map(({ x }) => x))].sort((a, b) => a - b);
  const gaps = values.slice(1).map((value, index) => value - (values[index] ?? value));
  return { values, span: (values.at(-1) ?? 0) - (values[0] ?? 0), gap: Math.min(...gaps) };
}

/** Series stand side by side, unless they are stacked or no two of them share an x. */
export function barsPerGroup({ points, series }: Plot): number {
  return series && points[0]?.base === undefined && new Set(points.map(({ x }) => x)).size < points.length
    ? series.labels.length
    : 1;
}

/** Each slice's part of a pie, as text. Rounding never makes a slice nothing, or the whole. */
export function sharesOf(points: readonly DataPoint[]): string[] {
  const total = points.reduce((sum, { y }) => sum + (y ?? 0), 0);
  return points.map(({ y }) => {
    if (y === null) return "no value";
    const percent = (100 * y) / total;
    return y > 0 && percent < 0.1 ? "<0.1%" : y < total && percent > 99.9 ? ">99.9%" : `${percent.toFixed(1)}%`;
  });
}

/** What a heat map's colours span. With both signs, zero is in the middle. */
export function heatRange(points: readonly DataPoint[]): { low: number; high: number; diverges: boolean } {
  const values = points.flatMap(({ y }) => y ?? []);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const reach = Math.max(-low, high);
  if (low < 0 && high > 0) return { low: -reach, high: reach, diverges: true };
  return low < high
    ? { low, high, diverges: false }
    : { low: Math.min(low, 0), high: Math.max(high, 0) || (low ? 0 : 1), diverges: false };
}
