import { allCells, type Cube, type Sides, sumOver } from "./cube.js";

/** A signal's columns, summed over some cells. */
export type Sums = Float64Array;

/** One way in which a segment can move: in its number of rows, its total, its usual amount or its rate. */
export interface Signal {
  /** The same six for every signal: an amount, its base and its squares, each before and after. */
  readonly columns: readonly Float64Array[];
  /** How large each cell is, for learning whether larger cells vary more. */
  readonly sizes: Float64Array;
  /** It counts rows, so a few cells can agree exactly by chance. */
  readonly isCount?: boolean;
  /** It is the mean of the amounts' logarithms. */
  readonly isLevel?: boolean;
  /** Its cells are weighted, so the variance of independent rows no longer applies. */
  readonly isWeighted?: boolean;
  /** How differently two sets of cells moved, in the standard errors that independent rows would give. */
  contrast(inside: Sums, outside: Sums): number;
  /** How far some cells lie from the trend of their group, and the variance that independent rows would give that. */
  residual(cells: Sums, group: Sums): readonly [distance: number, variance: number];
  /** How far they moved by themselves. */
  movement(sums: Sums): number;
}

/**
 * A total is a poor witness where amounts are heavy-tailed, since a few rows decide it. So each sum is also watched through
 * its number of rows and the mean of its logarithms, where a real cause shows far sooner.
 */
export function signalsOf(cube: Cube): Signal[] {
  const { parts, numerator, denominator } = cube;
  const signals = parts.flatMap(({ total, values }): Signal[] => {
    if (!values) return [{ ...volume(total, total), isCount: true }];
    const sum = volume(total, values.squares);
    const [logs, squares] = withoutUsualLevels(cube, values.logs, values.count, values.logSquares);
    const level = { ...mean(logs, values.count, squares, true), sizes: sum.sizes, isLevel: true };
    return [sum, { ...volume(values.count, values.count), isCount: true }, level];
  });
  if (parts.length === 1) return signals;
  const combined = (weights: readonly number[], of: readonly Sides[]) =>
    bothSides(cube.size, (side, cell) => weights.reduce((sum, w, at) => sum + w * (of[at]?.[side][cell] ?? 0), 0));
  const totals = parts.map(({ total }) => total);
  const squares = combined(
    numerator.map((weight) => weight ** 2),
    parts.map(({ total, values }) => values?.squares ?? total),
  );
  const top = combined(numerator, totals);
  return [denominator ? mean(top, combined(denominator, totals), squares, false) : volume(top, squares), ...signals];
}

function bothSides(size: number, value: (side: 0 | 1, cell: number) => number): Sides {
  const column = (side: 0 | 1) => new Float64Array(size).map((_, cell) => value(side, cell));
  return [column(0), column(1)];
}

const sizesOf = ([before, after]: Sides) => before.map((value, cell) => Math.abs(value) + Math.abs(after[cell] ?? 0));
const at = (sums: Sums, index: number): number => sums[index] ?? 0;

/** With no cause at work, every segment grows by the same factor, so each has the same share of its total on the later side. */
function volume(total: Sides, squares: Sides): Signal {
  const mass = (sums: Sums) => at(sums, 2) + at(sums, 3);
  const excess = (sums: Sums, share: number) => (1 - share) * at(sums, 1) - share * at(sums, 0);
  // The larger of two estimates, so that a few rows on the smaller side prove nothing.
  const variance = (sums: Sums, share: number) =>
    Math.max(
      share * (1 - share) * (at(sums, 4) + at(sums, 5)),
      share ** 2 * at(sums, 4) + (1 - share) ** 2 * at(sums, 5),
    );
  return {
    columns: [...total, ...total.map((column) => column.map(Math.abs)), ...squares],
    sizes: sizesOf(total),
    contrast(inside, outside) {
      const share = (at(inside, 3) + at(outside, 3)) / (mass(inside) + mass(outside));
      const spread = variance(inside, share) + variance(outside, share) * (mass(inside) / mass(outside)) ** 2;
      return excess(inside, at(outside, 3) / mass(outside)) / Math.sqrt(spread);
    },
    residual(cells, group) {
      const share = at(group, 3) / mass(group);
      return [
        excess(cells, share),
        share * (1 - share) * (at(cells, 4) + at(cells, 5)) * (1 - mass(cells) / mass(group)),
      ];
    },
    movement: (sums) => Math.abs(at(sums, 1) - at(sums, 0)) / mass(sums),
  };
}

/** With no cause at work, every segment's mean moves by the same amount or, unless they `areLogs`, by the same factor. */
function mean(total: Sides, base: Sides, squares: Sides, areLogs: boolean): Signal {
  // Where the base counts the rows of the total, their variance is known. Otherwise their squares give an upper bound.
  const countsRows = ([0, 1] as const).every((side) =>
    total[side].every(
      (sum, cell) => sum ** 2 <= (squares[side][cell] ?? 0) * (base[side][cell] ?? 0) * (1 + 1e-6) + 1e-9,
    ),
  );
  const meanOf = (sums: Sums, side: number) => at(sums, side) / at(sums, 2 + side);
  const weight = (sums: Sums) => at(sums, 2) + at(sums, 3);
  /** One side's squared distances from the mean of both. */
  const scatter = (sums: Sums, side: number) => {
    const centre = countsRows ? (at(sums, 0) + at(sums, 1)) / weight(sums) : 0;
    return Math.max(0, at(sums, 4 + side) - 2 * centre * at(sums, side) + centre ** 2 * at(sums, 2 + side));
  };
  const perRow = (sums: Sums) => (scatter(sums, 0) + scatter(sums, 1)) / weight(sums);
  const variance = (sums: Sums, least: number) => {
    const spread = 1 / at(sums, 2) + 1 / at(sums, 3);
    // Logarithms have light tails, so their movement need not be counted as scatter in case one row made it.
    if (areLogs)
      return Math.max(perRow(sums) - (meanOf(sums, 1) - meanOf(sums, 0)) ** 2 / spread / weight(sums), least) * spread;
    return Math.max(
      Math.max(perRow(sums), least) * spread,
      scatter(sums, 0) / at(sums, 2) ** 2 + scatter(sums, 1) / at(sums, 3) ** 2,
    );
  };
  return {
    columns: [...total, ...base, ...squares],
    sizes: sizesOf(base),
    contrast(inside, outside) {
      const added = meanOf(inside, 1) - meanOf(inside, 0) - meanOf(outside, 1) + meanOf(outside, 0);
      const growth = meanOf(outside, 1) / meanOf(outside, 0);
      const scaled = !areLogs && Number.isFinite(growth) ? meanOf(inside, 1) - meanOf(inside, 0) * growth : added;
      const least = added * scaled > 0 ? Math.sign(added) * Math.min(Math.abs(added), Math.abs(scaled)) : 0;
      return least / Math.sqrt(variance(inside, perRow(outside)) + variance(outside, perRow(outside)));
    },
    residual(cells, group) {
      const pull = (side: number) =>
        (at(cells, side) - meanOf(group, side) * at(cells, 2 + side)) / at(group, 2 + side);
      const leverage = at(cells, 2) / at(group, 2) ** 2 + at(cells, 3) / at(group, 3) ** 2;
      return [pull(1) - pull(0), perRow(group) * leverage * (1 - weight(cells) / weight(group))];
    },
    movement: (sums) => Math.abs(meanOf(sums, 1) - meanOf(sums, 0)),
  };
}

/** Takes out what each field's value adds on both sides alike, such as a dear category's prices, which would count as noise. */
function withoutUsualLevels(cube: Cube, logs: Sides, count: Sides, squares: Sides): [logs: Sides, squares: Sides] {
  const cells = allCells(cube);
  const rows = sizesOf(count);
  const both = logs[0].map((value, cell) => value + (logs[1][cell] ?? 0));
  const levels = new Float64Array(cube.size).fill(sumOver(cells, both) / sumOver(cells, rows) || 0);
  for (const { codes, distinct } of [...cube.fields, ...cube.fields]) {
    // Two rows more than there are, so that a rare value does not explain itself away.
    const [left, weights] = [new Float64Array(distinct + 1), new Float64Array(distinct + 1).fill(2)];
    codes.forEach((code, cell) => {
      left[code] = at(left, code) + at(both, cell) - at(levels, cell) * at(rows, cell);
      weights[code] = at(weights, code) + at(rows, cell);
    });
    codes.forEach((code, cell) => {
      levels[cell] = at(levels, cell) + at(left, code) / at(weights, code);
    });
  }
  const rest = bothSides(cube.size, (side, cell) => at(logs[side], cell) - at(levels, cell) * at(count[side], cell));
  return [
    rest,
    bothSides(
      cube.size,
      (side, cell) => at(squares[side], cell) - at(levels, cell) * (at(logs[side], cell) + at(rest[side], cell)),
    ),
  ];
}
