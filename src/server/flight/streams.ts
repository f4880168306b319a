import type { Writable } from "node:stream";
import { LRUCache } from "lru-cache";
import { abortable } from "../../async/abort.js";
import { LakehouseError } from "../../errors.js";
import { MAX_WAITING_PER_CALLER } from "../../query/fair-queue.js";

/** How long a client may leave a batch unread. */
const STALL_MS = 30_000;

interface Stream {
  readonly ticket: string;
  readonly caller: string;
  readonly controller: AbortController;
}

export interface Outlet {
  /** Aborts, with the error to report, when the stream is cancelled or given up. */
  readonly signal: AbortSignal;
  /** Settles when the message before this one has left, so that one is always on its way. */
  send(message: Uint8Array): Promise<void>;
}

/**
 * The results on their way to clients. A query that waits for its client has no slot, but still has a worker and its memory.
 * So only `maxWaiting` may wait, and one more ends the longest wait of the caller who has the most.
 */
export class Streams {
  private readonly open = new Set<Stream>();
  /** Longest wait first. */
  private readonly waiting = new Set<Stream>();
  private readonly cancelled = new LRUCache<string, true>({ max: 10_000 });

  constructor(private readonly maxWaiting: number) {}

  /** A stream counts as open until `to` closes, since its last message may lie unread. */
  start(ticket: string, caller: string, to: Writable): Outlet {
    if (this.cancelled.has(ticket)) throw wasCancelled();
    if (countOf(caller, this.open) >= MAX_WAITING_PER_CALLER) {
      throw new LakehouseError(
        "LIMIT_EXCEEDED",
        `You have ${MAX_WAITING_PER_CALLER} results open. Read or close some first.`,
      );
    }
    const stream = { ticket, caller, controller: new AbortController() };
    if (!to.destroyed) this.open.add(stream);
    to.once("close", () => this.open.delete(stream));
    let leaving: Promise<unknown> | undefined;
    return {
      signal: stream.controller.signal,
      send: async (message) => {
        if (leaving) await this.wait(stream, leaving);
        const written = new Promise((resolve) => to.write(message, resolve)).then(() => {
          if (leaving === written) leaving = undefined;
        });
        leaving = written;
      },
    };
  }

  cancel(ticket: string): void {
    this.cancelled.set(ticket, true);
    for (const stream of this.open) if (stream.ticket === ticket) stream.controller.abort(wasCancelled());
  }

  private async wait(stream: Stream, leaving: Promise<unknown>): Promise<void> {
    const giveUp = ({ controller }: Stream, why: string) =>
      controller.abort(
        new LakehouseError(
          "TIMEOUT",
          `The result was left unread ${why}. Send the query again, and read it as it comes.`,
        ),
      );
    this.waiting.add(stream);
    if (this.waiting.size > this.maxWaiting) {
      const [heaviest = stream] = [...this.waiting].sort(
        (a, b) => countOf(b.caller, this.waiting) - countOf(a.caller, this.waiting),
      );
      giveUp(heaviest, "while the server was busy");
    }
    const stall = setTimeout(giveUp, STALL_MS, stream, `for ${STALL_MS / 1000} seconds`);
    await abortable(leaving, stream.controller.signal).finally(() => {
      clearTimeout(stall);
      this.waiting.delete(stream);
    });
  }
}

const countOf = (caller: string, streams: ReadonlySet<Stream>): number =>
  [...streams].filter((stream) => stream.caller === caller).length;

export class Cancelled extends LakehouseError {}

const wasCancelled = () => new Cancelled("TIMEOUT", "The query was cancelled.");
