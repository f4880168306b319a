import type { Signal } from "./signal.js";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const MIN_PAUSES = 4;
/** Commits closer than this are parts of one write. */
const MIN_PAUSE_MS = 1000;
/** A backfill of many commits in a few minutes is no rhythm. */
const MIN_SPAN_MS = 6 * HOUR_MS;
/** In this long a weekend comes twice, so a pause that came only once was an outage. */
const TWO_WEEKS_MS = 14 * DAY_MS;
const MIN_PAUSES_TO_DROP_ONE = 10;
const LATE_FACTOR = 1.5;

/**
 * Late means well past the longest pause that is usual, not the average one, so nights and weekends raise nothing.
 * `loadTimes` are newest first.
 */
export function freshnessSignals(loadTimes: readonly number[], nowMs: number): Signal[] {
  const [newest = nowMs] = loadTimes;
  const pauses = loadTimes
    .slice(1)
    .map((time, index) => (loadTimes[index] ?? time) - time)
    .filter((pause) => pause >= MIN_PAUSE_MS)
    .sort((a, b) => b - a);
  const lengthOf = (some: readonly number[]) => some.reduce((sum, pause) => sum + pause, 0);
  const others = pauses.slice(1);
  const hasOutlier = pauses.length >= MIN_PAUSES_TO_DROP_ONE && lengthOf(others) >= TWO_WEEKS_MS;
  if (pauses.length < MIN_PAUSES || lengthOf(others) < MIN_SPAN_MS) return [];

  const [usual = 0] = hasOutlier ? others : pauses;
  const age = nowMs - newest;
  if (age <= Math.max(usual * LATE_FACTOR, usual + HOUR_MS)) return [];
  const message = `No load for ${duration(age)}; it usually pauses for at most ${duration(usual)}.`;
  return [{ kind: "freshness", message }];
}

function duration(ms: number): string {
  if (ms >= 2 * DAY_MS) return `${Math.round(ms / DAY_MS)} days`;
  if (ms >= 2 * HOUR_MS) return `${Math.round(ms / HOUR_MS)} hours`;
  const minutes = Math.ceil(ms / 60_000);
  return minutes === 1 ? "1 minute" : `${minutes} minutes`;
}
