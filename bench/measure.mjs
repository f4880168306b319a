import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for one side's background work to end before the next is timed. */
const PAUSE_MS = 40;

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const geometricMean = (values) =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

export async function timed(work) {
  const start = performance.now();
  const value = await work();
  return { value, ms: performance.now() - start };
}

/** Runs each side in turn, once to warm up and then `runs` times. Gives each side's median time and its answer. */
export async function interleaved(sides, runs) {
  const results = Object.fromEntries(Object.keys(sides).map((name) => [name, { times: [] }]));
  for (let run = 0; run <= runs; run++) {
    for (const [name, work] of Object.entries(sides)) {
      await sleep(PAUSE_MS);
      const { value, ms } = await timed(work);
      if (run > 0) results[name].times.push(ms);
      Object.assign(results[name], { value, ms: median(results[name].times) });
    }
  }
  return results;
}

/** Sides write numbers differently, and a float's last digits depend on the order of a parallel sum. */
export function requireSame(label, actual, expected) {
  const close = (a, b) => `${a}` === `${b}` || Math.abs(Number(a) - Number(b)) <= 1e-9 * Math.abs(Number(b));
  const same =
    actual.length === expected.length && actual.every((row, r) => row.every((cell, c) => close(cell, expected[r][c])));
  if (!same) throw new Error(`${label}: the answers differ. ${JSON.stringify([actual[0], expected[0]])}`);
}

export const ratio = (value) => `${value.toFixed(value < 10 ? 2 : 0)}x`;
export const millis = (value) =>
  value < 1000 ? `${value.toFixed(value < 10 ? 1 : 0)} ms` : `${(value / 1000).toFixed(1)} s`;
