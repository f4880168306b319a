import { abortable } from "./abortable.js";

/** Lets a fixed number of jobs run at once, in order of arrival. */
export class Slots {
  readonly #waiting = new Set<() => void>();
  #running = 0;

  constructor(private readonly size: number) {}

  get isIdle(): boolean {
    return this.#running === 0;
  }

  async run<T>(signal: AbortSignal, job: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    if (this.#running < this.size) this.#running++;
    else await this.#turn(signal);
    try {
      return await job();
    } finally {
      this.#handOver();
    }
  }

  async #turn(signal: AbortSignal): Promise<void> {
    let wake = () => {};
    const woken = new Promise<void>((resolve) => {
      wake = resolve;
    });
    this.#waiting.add(wake);
    try {
      await abortable(woken, signal);
    } catch (reason) {
      // The slot may have been handed over in the same tick.
      if (!this.#waiting.delete(wake)) this.#handOver();
      throw reason;
    }
  }

  #handOver(): void {
    const [next] = this.#waiting;
    if (next) {
      this.#waiting.delete(next);
      next();
    } else this.#running--;
  }
}
