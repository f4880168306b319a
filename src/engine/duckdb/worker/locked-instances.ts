import type { DuckDBConnection } from "@duckdb/node-api";
import { type Database, lock, openDatabase } from "./instance.js";
import type { WorkerSettings } from "./protocol.js";

/** How long an instance keeps the memory of what it read, in case the next query is over the same files. */
const KEPT_MS = 10_000;
/** Several are kept only while the process is within this part of the memory limit, which each of them may use in full. */
const SMALL_SHARE = 1 / 8;
const MAX_KEPT = 4;

export interface Confinement {
  /** The only files that the instance can open. */
  readonly paths: readonly string[];
  /** DuckDB's own caches miss a file that was replaced by one of the same size and time. */
  readonly filesDigest: string;
  readonly settings: readonly string[];
  /** For an instance that is used once. */
  tune?(connection: DuckDBConnection): Promise<void>;
}

/**
 * An instance's files and settings cannot change once it is locked, so it serves another query only if that has exactly
 * the same ones. An unlocked spare is opened while the worker is idle.
 */
export class LockedInstances {
  private spare: Promise<Database>;
  /** The oldest first. None is closed while another works, since that deletes the spill files of both. */
  private readonly kept = new Map<string, Database>();
  private expiry?: NodeJS.Timeout;

  constructor(private readonly settings: WorkerSettings) {
    this.spare = openDatabase(settings);
  }

  async with<T>(
    { paths, filesDigest, settings, tune }: Confinement,
    work: (connection: DuckDBConnection) => Promise<T>,
  ): Promise<T> {
    const key = JSON.stringify([paths.toSorted(), filesDigest, settings]);
    clearTimeout(this.expiry);
    const reused = tune ? undefined : this.kept.get(key);
    if (reused) this.kept.delete(key);
    this.keepOnly(process.memoryUsage.rss() < this.settings.memoryBytes * SMALL_SHARE ? MAX_KEPT - 1 : 0);
    const database = reused ?? (await this.spare);
    let keep = false;
    try {
      if (!reused) {
        await tune?.(database.connection);
        if (settings.length) await database.connection.run(settings.join(";"));
        await lock(database.connection, paths);
      }
      const result = await work(database.connection);
      keep = !tune;
      return result;
    } finally {
      if (keep) this.kept.set(key, database);
      else database.close();
      this.expiry = setTimeout(() => this.keepOnly(0), KEPT_MS);
      if (!reused) this.spare = new Promise(setImmediate).then(() => openDatabase(this.settings));
    }
  }

  private keepOnly(count: number): void {
    for (const [key, database] of this.kept) {
      if (this.kept.size <= count) return;
      this.kept.delete(key);
      database.close();
    }
  }
}
