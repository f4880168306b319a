import type { DuckDBConnection } from "@duckdb/node-api";
import { type Database, lock, openDatabase } from "./instance.js";
import type { WorkerSettings } from "./protocol.js";

/** How long an instance keeps the memory of what it read, in case the next query is over the same files. */
const KEPT_MS = 10_000;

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
  private kept?: { readonly key: string; readonly database: Database; readonly expiry: NodeJS.Timeout };

  constructor(private readonly settings: WorkerSettings) {
    this.spare = openDatabase(settings);
  }

  async with<T>(
    { paths, filesDigest, settings, tune }: Confinement,
    work: (connection: DuckDBConnection) => Promise<T>,
  ): Promise<T> {
    const key = JSON.stringify([paths.toSorted(), filesDigest, settings]);
    const last = this.take();
    const reused = last?.key === key && !tune ? last.database : undefined;
    if (!reused) last?.database.close();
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
      if (keep) this.kept = { key, database, expiry: setTimeout(() => this.take()?.database.close(), KEPT_MS) };
      else database.close();
      if (!reused) this.spare = new Promise(setImmediate).then(() => openDatabase(this.settings));
    }
  }

  private take(): typeof this.kept {
    const { kept } = this;
    clearTimeout(kept?.expiry);
    this.kept = undefined;
    return kept;
  }
}
