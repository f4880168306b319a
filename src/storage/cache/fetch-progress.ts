const REPORT_EVERY_MS = 1000;

const tallies = new WeakMap<AbortSignal, { reportedAtMs: number }>();

/**
 * Tells a call that its files are arriving, once a second however many there are. It gives no size or count, which a
 * caller under a policy may not learn.
 */
export function fetchProgress(call: AbortSignal, progress: (message: string) => void): () => void {
  const tally = tallies.get(call) ?? { reportedAtMs: performance.now() };
  tallies.set(call, tally);
  return () => {
    if (performance.now() - tally.reportedAtMs < REPORT_EVERY_MS) return;
    tally.reportedAtMs = performance.now();
    progress("Fetching data files from storage");
  };
}
