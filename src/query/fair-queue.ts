import { onAbort } from "../async/abort.js";
import { Semaphore } from "../async/concurrency.js";
import { spendOn } from "../async/time-spent.js";
import { LakehouseError } from "../errors.js";

export const MAX_WAITING_PER_CALLER = 32;
const MAX_WAITING = 512;
/** Long enough to span the gaps between a query's steps when no catalog or verdict is slow. */
const LINGER_MS = 50;

/** Whose line a query joins. */
export interface Claimant {
  readonly name: string;
  /** False for the only user of a server, who may take every slot. */
  readonly shares: boolean;
}

interface Line {
  running: number;
  readonly waiting: (() => void)[];
  readonly shares: boolean;
  /** When it was last served; 0 for not yet. */
  servedAt: number;
}

/**
 * Bounds how many queries run at once. A free slot goes to the caller with the fewest running, and among those to the one
 * served longest ago. On a shared server one caller leaves two slots to others, and the last free slot is only for a
 * caller who has none. So with four slots or more, no two callers can keep a third waiting.
 */
export class FairQueue {
  private readonly lines = new Map<string, Line>();
  private runningCount = 0;
  private waitingCount = 0;
  private served = 0;

  constructor(
    private readonly slots: number,
    private readonly refusesWhenFull = true,
  ) {}

  get running(): number {
    return this.runningCount;
  }

  get waiting(): number {
    return this.waitingCount;
  }

  /** Waits for a slot, and gives the function that frees it. A query that `resumes` goes before its caller's new ones. */
  async take({ name, shares }: Claimant, signal: AbortSignal, resumes = false): Promise<() => void> {
    signal.throwIfAborted();
    const line = this.lines.get(name) ?? { running: 0, waiting: [], shares, servedAt: 0 };
    // A full queue still takes a caller's first query, so that others cannot lock that caller out.
    const full = this.waitingCount >= (line.waiting.length ? MAX_WAITING : 2 * MAX_WAITING);
    if (this.refusesWhenFull && !resumes && (full || line.waiting.length >= MAX_WAITING_PER_CALLER)) {
      throw new LakehouseError(
        "LIMIT_EXCEEDED",
        `Too many queries are waiting for one of the ${this.slots} slots of limits.concurrency. Send fewer at once, and try again.`,
      );
    }
    this.lines.set(name, line);
    const moveOn = (): void => {
      if (!line.running && !line.waiting.length) this.lines.delete(name);
      this.admit();
    };
    await new Promise<void>((resolve, reject) => {
      const start = (): void => {
        stopListening();
        resolve();
      };
      const stopListening = onAbort(signal, () => {
        line.waiting.splice(line.waiting.indexOf(start), 1);
        this.waitingCount--;
        moveOn();
        reject(signal.reason);
      });
      line.waiting[resumes ? "unshift" : "push"](start);
      this.waitingCount++;
      this.admit();
    });
    return () => {
      line.running--;
      this.runningCount--;
      moveOn();
    };
  }

  private admit(): void {
    while (this.runningCount < this.slots) {
      const ready = [...this.lines.values()].filter((line) => line.waiting.length && this.hasRoomFor(line));
      const [line] = ready.sort((a, b) => a.running - b.running || a.servedAt - b.servedAt);
      if (!line) return;
      line.servedAt = ++this.served;
      line.running++;
      this.runningCount++;
      this.waitingCount--;
      line.waiting.shift()?.();
    }
  }

  private hasRoomFor({ running, shares }: Line): boolean {
    if (!shares || running === 0) return true;
    return running < Math.max(this.slots - 2, this.slots / 2) && this.runningCount < this.slots - 1;
  }
}

/**
 * One query's use of a slot. Its steps run one at a time, so it never has more than one worker. It keeps the slot from one
 * step to the next, and gives it up while it waits for anything else, such as a catalog or a contract's verdict.
 */
export class Lease {
  private readonly steps = new Semaphore(1);
  private free?: () => void;
  private idle?: NodeJS.Timeout;
  private hasRun = false;
  private lingers = true;

  constructor(
    private readonly queue: FairQueue,
    private readonly claimant: Claimant,
    private readonly signal: AbortSignal,
  ) {}

  /** A step must not wait for another step of any lease. */
  async run<T>(step: () => Promise<T>): Promise<T> {
    const { queue, claimant, signal } = this;
    clearTimeout(this.idle);
    try {
      return await this.steps.run(signal, async () => {
        this.free ??= await spendOn("queue", signal, () => queue.take(claimant, signal, this.hasRun));
        this.hasRun = true;
        return spendOn("engine", signal, step);
      });
    } finally {
      clearTimeout(this.idle);
      if (this.lingers) this.idle = setTimeout(() => this.release(), LINGER_MS);
      else this.release();
    }
  }

  /** Within a step: gives up the slot if `wait` is long, and takes one again before the step goes on. */
  async yieldDuring(wait: Promise<void>): Promise<void> {
    const { queue, claimant, signal } = this;
    const idle = setTimeout(() => this.freeSlot(), LINGER_MS);
    await wait.finally(() => clearTimeout(idle));
    this.free ??= await spendOn("queue", signal, () => queue.take(claimant, signal, true));
    // The step may have failed meanwhile.
    this.release();
  }

  /** From now on the slot is held only during a step. */
  stopLingering(): void {
    this.lingers = false;
    clearTimeout(this.idle);
    this.release();
  }

  private release(): void {
    if (this.steps.isIdle) this.freeSlot();
  }

  private freeSlot(): void {
    this.free?.();
    this.free = undefined;
  }
}
