/** One number for each cell, before and after. */
export type Sides = readonly [before: Float64Array, after: Float64Array];

/** A sum or a count that the metric is made of. */
export interface Part {
  readonly total: Sides;
  /** For a sum, over its values that are not zero. They tell how much it varies by chance. */
  readonly values?: Readonly<Record<"count" | "squares" | "logs" | "logSquares", Sides>>;
}

/** A metric as a weighted sum of its parts, or as a ratio of two such sums. */
export interface Weights {
  readonly numerator: readonly number[];
  readonly denominator?: readonly number[];
}

/** The facts of both sides, grouped by every field at once. A cell is one combination of the fields' values. */
export interface Cube extends Weights {
  readonly size: number;
  readonly fields: readonly {
    /** Each cell's value, as a number from 1. 0 stands for all the values that were not kept apart. */
    readonly codes: Int32Array;
    readonly distinct: number;
  }[];
  readonly parts: readonly Part[];
}

/** Pairs of a field's index and a value's code. */
export type Segment = readonly (readonly [field: number, code: number])[];

export const allCells = ({ size }: Cube): number[] => Array.from({ length: size }, (_, cell) => cell);

export const holds = ({ fields }: Cube, segment: Segment, cell: number): boolean =>
  segment.every(([field, code]) => fields[field]?.codes[cell] === code);

/** With Kahan's compensation, so that a sum of money keeps its cents. */
export function sumOver(cells: readonly number[], column: Float64Array): number {
  let [sum, lost] = [0, 0];
  for (const cell of cells) {
    const term = (column[cell] ?? 0) - lost;
    const next = sum + term;
    lost = next - sum - term;
    sum = next;
  }
  return sum;
}

export const dot = (weights: readonly number[], values: readonly number[]): number =>
  weights.reduce((sum, weight, index) => sum + weight * (values[index] ?? 0), 0);

/** Each part's total over these cells, on one side. */
export const totalsOver = ({ parts }: Cube, cells: readonly number[], side: 0 | 1): number[] =>
  parts.map(({ total }) => sumOver(cells, total[side]));

/** Not finite for a ratio whose denominator is zero. */
export const metricValue = ({ numerator, denominator }: Weights, totals: readonly number[]): number =>
  dot(numerator, totals) / (denominator ? dot(denominator, totals) : 1);
