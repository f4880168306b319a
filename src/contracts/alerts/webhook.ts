import { setTimeout as sleep } from "node:timers/promises";

const ATTEMPT_MS = 10_000;
const PAUSES_MS = [1000, 10_000, 60_000];

export interface Patience {
  /** Ends the retries. */
  readonly hurry: AbortSignal;
  /** Ends the attempt that is under way, too. */
  readonly stop: AbortSignal;
}

/** Gives what went wrong, if anything, in words that never hold the URL: it is the webhook's only secret. */
export async function post(url: string, message: object, { hurry, stop }: Patience): Promise<string | undefined> {
  let fault = await attempt(url, message, stop);
  for (const pause of PAUSES_MS) {
    if (!fault?.retry || !(await sleep(pause, true, { signal: hurry, ref: false }).catch(() => false))) break;
    fault = await attempt(url, message, stop);
  }
  return fault?.what;
}

async function attempt(
  url: string,
  message: object,
  stop: AbortSignal,
): Promise<{ what: string; retry: boolean } | undefined> {
  const controller = new AbortController();
  const abort = () => controller.abort();
  const timer = setTimeout(abort, ATTEMPT_MS);
  stop.addEventListener("abort", abort);
  try {
    stop.throwIfAborted();
    const response = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(message),
      redirect: "manual",
      signal: controller.signal,
    });
    await response.body?.cancel();
    const { ok, status } = response;
    return ok ? undefined : { what: `it answered ${status}`, retry: status === 429 || status >= 500 };
  } catch {
    // One that is only slow may have the message already, and would then hear it twice.
    return controller.signal.aborted
      ? { what: "it did not answer in time", retry: false }
      : { what: "it could not be reached", retry: true };
  } finally {
    clearTimeout(timer);
    stop.removeEventListener("abort", abort);
  }
}
