import type { Cube } from "../../src/tools/explain-change/cube.js";

/** Mulberry32. */
function randomFrom(seed: number) {
  let state = seed;
  const uniform = () => {
    state = (state + 0x6d2b79f5) | 0;
    let bits = Math.imul(state ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  };
  const normal = () => Math.sqrt(-2 * Math.log(1 - uniform())) * Math.cos(2 * Math.PI * uniform());
  const poisson = (mean: number) => {
    if (mean > 30) return Math.max(0, Math.round(mean + Math.sqrt(mean) * normal()));
    let count = 0;
    for (let product = uniform(); product > Math.exp(-mean); product *= uniform()) count++;
    return count;
  };
  return { uniform, normal, poisson, pick: <T>(items: readonly T[]) => items[Math.floor(uniform() * items.length)] };
}

/**
 * How rows come about. `orders` are independent, `bursts` come in clumps, and `heavy` have amounts with no finite variance.
 * `summary` and `tallies` have one row for each cell, with relative noise or a count's. `restated` are two snapshots, between
 * which some rows were revised. `average` and `conversion` are ratios.
 */
export const KINDS = [
  "orders",
  "heavy",
  "bursts",
  "summary",
  "tallies",
  "restated",
  "count",
  "average",
  "conversion",
] as const;

/** Two periods of seeded data, whose size, skew, growth and noise vary with the seed, and the cause that was planted in it. */
export function generate(kind: (typeof KINDS)[number], seed: number, plants: boolean) {
  const { uniform, normal, poisson, pick } = randomFrom(seed * 7919 + KINDS.indexOf(kind));
  const sizes = Array.from({ length: pick([2, 3, 4, 5]) }, () => pick([3, 4, 5, 8, 12]));
  const skew = pick([0, 0.7, 1.3]);
  const shares = sizes.map((size) => {
    const weights = Array.from({ length: size }, (_, rank) => (rank + 1) ** -skew);
    return weights.map((weight) => weight / weights.reduce((a, b) => a + b));
  });
  const levels = sizes.map((size) => Array.from({ length: size }, () => Math.exp(0.3 * normal())));
  const rows = pick([3000, 10_000, 30_000]) * (kind === "conversion" ? 4 : 1);
  const [growth, inflation, sigma] = [pick([0.8, 1, 1, 1.1, 1.5]), pick([1, 1, 1.15]), pick([0.3, 0.8, 1.3])];
  const factor = pick([0.2, 0.4, 0.5, 2, 3]);
  const revisions = [0.002, 0.02, 0.2][seed % 3];
  const byVolume = kind === "count" || (["orders", "heavy", "bursts"].includes(kind) && uniform() < 0.5);

  // A cause holds a few hundred rows at least, and at most half of them all.
  let cause: [number, number][] = [];
  for (let share = 0; plants && (share < Math.max(0.02, 250 / rows) || share > 0.5); ) {
    const fields = [...new Set([0, 1].slice(pick([0, 0, 1])).map(() => pick([...sizes.keys()])))].sort();
    cause = fields.map((field) => [field, 1 + Math.floor(uniform() * sizes[field])]);
    share = cause.reduce((product, [field, code]) => product * shares[field][code - 1], 1);
  }

  const cells = sizes.reduce<number[][]>(
    (all, size) => all.flatMap((codes) => Array.from({ length: size }, (_, code) => [...codes, code + 1])),
    [[]],
  );
  const facts = cells.map((codes) => {
    const product = (of: number[][]) => codes.reduce((value, code, field) => value * of[field][code - 1], 1);
    const isHit = plants && cause.every(([field, code]) => codes[field] === code);
    const amounts = [0, 1].map((side) => {
      const effect = side && isHit ? factor : 1;
      const expected = rows * product(shares) * (side ? growth : 1) * (byVolume ? effect : 1);
      const level = product(levels) * (side ? inflation : 1) * (byVolume ? 1 : effect);
      if (kind === "summary") return [expected * level * Math.exp(0.1 * sigma * normal())];
      if (kind === "tallies") return [poisson(expected * level)];
      return Array.from({ length: poisson(expected * (kind === "bursts" ? Math.exp(0.1 * normal()) : 1)) }, () => {
        if (kind === "conversion") return Number(uniform() < 0.12 * level);
        return 50 * level * (kind === "heavy" ? (1 - uniform()) ** (-1 / 1.5) : Math.exp(sigma * normal()));
      });
    });
    if (kind !== "restated") return { codes, amounts };
    const revised = amounts[0].map(
      (amount) => amount * (isHit ? factor : 1) * (uniform() < revisions ? 2 * uniform() : 1),
    );
    return { codes, amounts: [amounts[0], revised] };
  });
  return { cause, cube: cubeOf(facts, kind === "count" ? "count" : /average|conversion/.test(kind) ? "avg" : "sum") };
}

/** What the engine would give for these rows. */
export function cubeOf(all: { codes: number[]; amounts: number[][] }[], aggregate: "sum" | "count" | "avg"): Cube {
  const facts = all.filter(({ amounts }) => amounts.some((side) => side.length));
  const sides = (term: (amount: number) => number) =>
    [0, 1].map((side) => Float64Array.from(facts, ({ amounts }) => amounts[side].reduce((sum, x) => sum + term(x), 0)));
  const log = (amount: number) => (amount ? Math.log(Math.abs(amount)) : 0);
  const count = { total: sides(() => 1) };
  const values = {
    count: sides((x) => Number(x !== 0)),
    squares: sides((x) => x * x),
    logs: sides(log),
    logSquares: sides((x) => log(x) ** 2),
  };
  const sum = { total: sides((x) => x), values };
  const fields = facts[0].codes.map((_, field) => {
    const codes = Int32Array.from(facts, (fact) => fact.codes[field]);
    return { codes, distinct: codes.reduce((a, b) => Math.max(a, b)) };
  });
  const metric =
    aggregate === "avg"
      ? { parts: [sum, count], numerator: [1, 0], denominator: [0, 1] }
      : { parts: [aggregate === "sum" ? sum : count], numerator: [1] };
  return { size: facts.length, fields, ...metric };
}
