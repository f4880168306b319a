import { LRUCache } from "lru-cache";
import { abortable } from "../async/abort.js";
import { mapConcurrently } from "../async/concurrency.js";
import { hasCode } from "../errors.js";
import { log } from "../log.js";

const REFRESH_AFTER_MS = 60_000;
const MAX_KEPT_BYTES = 256 * 2 ** 20;
/** A session holds all that it has loaded, so a new one is taken after this many tables. */
const TABLES_A_SESSION = 500;
const PARALLEL_LOADS = 16;
const LONGEST_BATCH_MS = 5 * 60_000;

export interface Digest {
  /** Empty for a table that the caller could not load. */
  readonly text: string;
  /** By `performance.now()`. */
  readonly readAt: number;
}

interface Digests {
  readonly byTable: Map<string, Digest>;
  reading?: Promise<void>;
}

export interface DigestRequest {
  /** The same for callers who see the same tables and columns. */
  readonly audience: string;
  readonly tables: readonly string[];
  readonly waitMs: number;
  readonly signal: AbortSignal;
  /** Gives a way to read tables as the caller that outlives the call. */
  open(signal: AbortSignal): (table: string) => Promise<string>;
}

/**
 * A short text for each table of a lake that is too large to load in one call. It only says which tables are worth loading.
 * It may be old, so nothing from here may be shown to a caller.
 */
export class TableDigests {
  private readonly audiences = new LRUCache<string, Digests>({ maxSize: MAX_KEPT_BYTES });
  private readonly closing = new AbortController();

  /** Waits for the tables that have no digest yet. Old ones are read again behind the call, and so are any that are late. */
  async of(request: DigestRequest): Promise<ReadonlyMap<string, Digest>> {
    const { audience, tables, waitMs, signal } = request;
    const kept = this.audiences.get(audience) ?? this.keep(audience, { byTable: new Map() });
    const timeUp = AbortSignal.any([signal, AbortSignal.timeout(Math.ceil(Math.min(waitMs, LONGEST_BATCH_MS)))]);
    const missing = () => tables.filter((name) => !kept.byTable.has(name));
    // A first reading is shared by the calls that come meanwhile. A few new tables need not wait for a long refresh.
    const wait = (work?: Promise<void>) => work && abortable(work, timeUp).catch(() => signal.throwIfAborted());
    if (missing().length > TABLES_A_SESSION) await wait(kept.reading);
    const wanted = missing();
    if (wanted.length && !timeUp.aborted) await wait(this.read(wanted, kept, request));

    const isOld = (name: string) => (kept.byTable.get(name)?.readAt ?? Infinity) < performance.now() - REFRESH_AFTER_MS;
    if (!kept.reading && tables.some(isOld)) {
      const listed = new Set(tables);
      for (const name of kept.byTable.keys()) if (!listed.has(name) && isOld(name)) kept.byTable.delete(name);
      void this.read(tables.filter(isOld), kept, request);
    }
    return kept.byTable;
  }

  close(): void {
    this.closing.abort();
  }

  private read(tables: readonly string[], kept: Digests, { audience, open }: DigestRequest): Promise<void> {
    const work = async () => {
      for (let start = 0; start < tables.length; start += TABLES_A_SESSION) {
        const signal = AbortSignal.any([this.closing.signal, AbortSignal.timeout(LONGEST_BATCH_MS)]);
        const digestOf = open(signal);
        const batch = tables.slice(start, start + TABLES_A_SESSION);
        await mapConcurrently(batch, { concurrency: PARALLEL_LOADS, signal }, async (name) => {
          const readAt = performance.now();
          // A catalog that is down for a moment takes nothing away.
          const text = await digestOf(name).catch(
            (error) => (hasCode(error, "UNAVAILABLE") && kept.byTable.get(name)?.text) || "",
          );
          kept.byTable.set(name, { text, readAt });
        });
      }
    };
    const reading = work()
      .catch((err: unknown) => log().debug({ err }, "The tables were not all read for search"))
      .finally(() => {
        if (kept.reading === reading) kept.reading = undefined;
        this.keep(audience, kept);
      });
    kept.reading ??= reading;
    return reading;
  }

  private keep(audience: string, kept: Digests): Digests {
    const bytes = [...kept.byTable].reduce((sum, [name, { text }]) => sum + 100 + name.length + text.length, 100);
    // The cache weighs an entry only when it is new.
    this.audiences.delete(audience);
    this.audiences.set(audience, kept, { size: Math.min(bytes, MAX_KEPT_BYTES) });
    return kept;
  }
}
