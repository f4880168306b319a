import type { Caller } from "../caller.js";
import { LakehouseError } from "../errors.js";

export const MAX_WAITING_PER_CALLER = 32;
const MAX_WAITING = 512;

interface Line {
  running: number;
  readonly waiting: (() => void)[];
  readonly share: number;
  /** When it was last served; 0 for not yet. */
  servedAt: number;
}

/**
 * Bounds how many queries run at once. A free slot goes to the caller with the fewest running, and among those to the one
 * served longest ago. On a shared server no caller holds every slot, so a newcomer never waits behind one caller's flood.
 */
export class FairQueue {
  private readonly lines = new Map<string, Line>();
  private runningCount = 0;
  private waitingCount = 0;
  private served = 0;

  constructor(private readonly slots: number) {}

  get running(): number {
    return this.runningCount;
  }

  get waiting(): number {
    return this.waitingCount;
  }

  async run<T>(caller: Caller, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const key = caller.principal ?? "";
    const share = caller.verified ? Math.max(1, this.slots - 1) : this.slots;
    const line = this.lines.get(key) ?? { running: 0, waiting: [], share, servedAt: 0 };
    // A full queue still takes a caller's first query, so that others cannot lock that caller out.
    const full = this.waitingCount >= (line.waiting.length ? MAX_WAITING : 2 * MAX_WAITING);
    if (full || line.waiting.length >= MAX_WAITING_PER_CALLER) {
      throw new LakehouseError(
        "LIMIT_EXCEEDED",
        `Too many queries are waiting for one of the ${this.slots} slots of limits.concurrency. Send fewer at once, and try again.`,
      );
    }
    this.lines.set(key, line);
    try {
      await this.turn(line, signal);
      try {
        return await work();
      } finally {
        line.running--;
        this.runningCount--;
      }
    } finally {
      if (!line.running && !line.waiting.length) this.lines.delete(key);
      this.admit();
    }
  }

  private turn(line: Line, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const start = (): void => {
        signal.removeEventListener("abort", leave);
        resolve();
      };
      const leave = (): void => {
        line.waiting.splice(line.waiting.indexOf(start), 1);
        this.waitingCount--;
        reject(signal.reason);
      };
      signal.addEventListener("abort", leave, { once: true });
      line.waiting.push(start);
      this.waitingCount++;
      this.admit();
    });
  }

  private admit(): void {
    while (this.runningCount < this.slots) {
      const ready = [...this.lines.values()].filter((line) => line.waiting.length && line.running < line.share);
      const [line] = ready.sort((a, b) => a.running - b.running || a.servedAt - b.servedAt);
      if (!line) return;
      line.servedAt = ++this.served;
      line.running++;
      this.runningCount++;
      this.waitingCount--;
      line.waiting.shift()?.();
    }
  }
}
