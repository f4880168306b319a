const SLICE_MS = 5;

let waiting: (() => void)[] = [];
let next = 0;

/**
 * Runs a short blocking call, letting the event loop turn every few milliseconds however many are waiting. A query may
 * look up 10,000 files, and each trip through the thread pool costs several times what the system call does.
 */
export function inTimeSlice<T>(work: () => T): Promise<T> {
  return new Promise((resolve, reject) => {
    if (waiting.length === 0) setImmediate(runSlice);
    waiting.push(() => {
      try {
        resolve(work());
      } catch (error) {
        reject(error);
      }
    });
  });
}

function runSlice(): void {
  const end = performance.now() + SLICE_MS;
  do waiting[next++]?.();
  while (next < waiting.length && performance.now() < end);
  if (next * 2 >= waiting.length) [waiting, next] = [waiting.slice(next), 0];
  if (waiting.length > 0) setImmediate(runSlice);
}
