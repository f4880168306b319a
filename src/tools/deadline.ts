import { LakehouseError } from "../errors.js";

/** setTimeout fires at once when given more. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Deadline {
  /** Aborts at the time limit, when the client cancels, and when the race is over. */
  readonly signal: AbortSignal;
  /** Settles as `work` does, or rejects as soon as the signal aborts, however slow `work` is to notice. */
  race<T>(work: Promise<T>): Promise<T>;
}

export function startDeadline(timeoutMs: number, client?: AbortSignal): Deadline {
  const controller = new AbortController();
  const { signal } = controller;
  const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  const stop = (message: string) => controller.abort(new LakehouseError("TIMEOUT", message));

  const timer = setTimeout(
    stop,
    Math.min(timeoutMs, LONGEST_TIMER_MS),
    `The call passed the time limit of ${timeoutMs / 1000}s (limits.timeout). ` +
      "Filter on partition columns, or ask for less at once.",
  );
  const cancel = () => stop("The call was cancelled.");
  if (client?.aborted) cancel();
  client?.addEventListener("abort", cancel);

  return {
    signal,
    race: (work) =>
      Promise.race([aborted, work]).finally(() => {
        clearTimeout(timer);
        client?.removeEventListener("abort", cancel);
        // One failed branch of a handler can leave its siblings running.
        stop("The call has ended.");
      }),
  };
}
