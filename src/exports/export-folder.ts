import { createHash, randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { type FileHandle, lstat, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Call } from "../caller.js";
import type { Config } from "../config/config.js";
import type { ExportFormat } from "../engine/engine.js";
import { LakehouseError } from "../errors.js";
import { log } from "../log.js";
import { formatBytes } from "../units.js";

/** `owner-id.format`. Nothing else in the folder is ever served or removed. */
const OUR_NAME = /^[\da-f]{16}-[\da-f]{24}\.(arrow|parquet|csv|xlsx|partial)$/;
const PARTIAL = ".partial";
const MAX_KEPT_FILES = 200;
/** How many exports of the largest size one caller may keep. */
const MAX_KEPT_SIZES = 4;
const MEASURE_EVERY_MS = 25;
const MAX_SWEEP_MS = 60_000;

export interface KeptExport {
  readonly name: string;
  readonly path: string;
  readonly bytes: number;
  readonly expiresAtMs: number;
}

/** How a caller is told where an export is. */
export type Locate = (
  file: KeptExport,
) => Promise<{ readonly path: string } | { readonly url: string; readonly opens_in_browser?: true }>;

export interface Exports {
  readonly folder: ExportFolder;
  /** Throws when this caller could not be given a file, so that none is written. */
  locator(): Locate;
}

/** Finished exports, until they expire. The folder is the only record of them, so any number of processes can share it. */
export class ExportFolder {
  private timer?: NodeJS.Timeout;

  constructor(private readonly config: Pick<Config, "exports" | "limits">) {}

  /** Removes what has expired, now and until `close`. */
  startSweeping(): Promise<void> {
    this.timer ??= setInterval(() => this.sweep(), Math.min(this.config.exports.keepMs, MAX_SWEEP_MS)).unref();
    return this.sweep();
  }

  close(): void {
    clearInterval(this.timer);
  }

  /** Has `write` fill a private file, which takes its name only if it is complete and within the limits. */
  async add<T>(
    { caller, signal }: Pick<Call, "caller" | "signal">,
    format: ExportFormat,
    write: (path: string, signal: AbortSignal) => Promise<T>,
  ): Promise<{ readonly file: KeptExport; readonly written: T }> {
    signal.throwIfAborted();
    const { path: folder, keepMs } = this.config.exports;
    const owner = createHash("sha256")
      .update(caller.principal ?? "")
      .digest("hex")
      .slice(0, 16);
    const stem = `${owner}-${randomBytes(12).toString("hex")}`;
    const name = `${stem}.${format}`;
    // In a folder of its own, so that a worker that is being stopped cannot create the file again.
    const work = join(folder, stem + PARTIAL);
    const draft = join(work, name);

    const stop = new AbortController();
    const discard = () => removeNow(work);
    const cancel = () => {
      stop.abort(signal.reason);
      // At once, since a cancelled call is answered without waiting for us, and the process may then exit.
      discard();
    };
    let watch: NodeJS.Timeout | undefined;
    signal.addEventListener("abort", cancel);
    try {
      this.makeFolder();
      const kept = this.keptBy(owner);
      this.requireRoom(kept, 1);
      mkdirSync(work, { mode: 0o700 });
      writeFileSync(draft, "", { flag: "wx", mode: 0o600 });
      watch = setInterval(() => {
        try {
          this.requireRoom(kept, statSync(draft).size);
        } catch (error) {
          stop.abort(error);
        }
      }, MEASURE_EVERY_MS);
      const written = await write(draft, stop.signal);
      const { size: bytes, mtimeMs } = await settle(draft);
      stop.signal.throwIfAborted();
      // Counted again, since the caller's other exports may have finished meanwhile.
      this.requireRoom(this.keptBy(owner), bytes);
      const path = join(folder, name);
      renameSync(draft, path);
      return { file: { name, path, bytes, expiresAtMs: mtimeMs + keepMs }, written };
    } catch (error) {
      throw error instanceof Error && "syscall" in error ? unusable(error) : error;
    } finally {
      clearInterval(watch);
      signal.removeEventListener("abort", cancel);
      discard();
    }
  }

  /** Undefined when there is no such export, or no longer. */
  async open(name: string): Promise<{ readonly handle: FileHandle; readonly bytes: number } | undefined> {
    if (!OUR_NAME.test(name)) return undefined;
    const path = join(this.config.exports.path, name);
    const status = await lstat(path).catch(() => undefined);
    if (!status?.isFile() || this.hasExpired(name, status.mtimeMs)) return undefined;
    return open(path).then(
      (handle) => ({ handle, bytes: status.size }),
      () => undefined,
    );
  }

  private makeFolder(): void {
    const { path } = this.config.exports;
    mkdirSync(path, { recursive: true, mode: 0o700 });
    // A folder that holds other things is not ours to close. The files are private either way.
    const { mode, uid } = statSync(path);
    const isOurs = () => uid === process.getuid?.() && readdirSync(path).every((name) => OUR_NAME.test(name));
    if (mode & 0o077 && isOurs()) chmodSync(path, 0o700);
  }

  private keptBy(owner: string): number[] {
    const { path } = this.config.exports;
    return readdirSync(path)
      .filter((name) => name.startsWith(owner) && !name.endsWith(PARTIAL))
      .flatMap((name) => {
        const status = statSync(join(path, name), { throwIfNoEntry: false });
        return status && !this.hasExpired(name, status.mtimeMs) ? [status.size] : [];
      });
  }

  private requireRoom(kept: readonly number[], bytes: number): void {
    const max = this.config.limits.maxExportBytes;
    if (bytes > max) {
      throw new LakehouseError(
        "LIMIT_EXCEEDED",
        `The export is larger than limits.max-export-size (${formatBytes(max)}). Filter, select fewer columns, or use parquet, which is smallest.`,
      );
    }
    if (kept.length >= MAX_KEPT_FILES || kept.reduce((sum, size) => sum + size, bytes) > max * MAX_KEPT_SIZES) {
      throw new LakehouseError(
        "LIMIT_EXCEEDED",
        `One caller may keep ${MAX_KEPT_FILES} exports, of ${formatBytes(max * MAX_KEPT_SIZES)} in all (${MAX_KEPT_SIZES} times limits.max-export-size). Wait for earlier ones to expire.`,
      );
    }
  }

  private hasExpired(name: string, changedAtMs: number): boolean {
    // An unfinished export that has outlived every call was left by a process that was killed.
    const lifeMs = name.endsWith(PARTIAL) ? this.config.limits.timeoutMs + MAX_SWEEP_MS : this.config.exports.keepMs;
    return Date.now() >= changedAtMs + lifeMs;
  }

  private async sweep(): Promise<void> {
    const folder = this.config.exports.path;
    for (const name of await readdir(folder).catch(() => [])) {
      const path = join(folder, name);
      const status = OUR_NAME.test(name) && (await lstat(path).catch(() => undefined));
      if (!status || !this.hasExpired(name, status.mtimeMs)) continue;
      await rm(path, { recursive: true, force: true }).catch((err) =>
        log().warn({ err }, "An expired export could not be removed"),
      );
    }
  }
}

/** Some file systems report a full disk only now, and a power cut must not leave a named file without its bytes. */
async function settle(path: string) {
  const file = await open(path, "r+");
  try {
    await file.chmod(0o600);
    await file.datasync();
    return await file.stat();
  } finally {
    await file.close();
  }
}

function removeNow(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true, maxRetries: 2 });
  } catch (err) {
    log().warn({ err }, "An unfinished export could not be removed");
  }
}

function unusable(cause: Error): LakehouseError {
  const message = /ENOSPC|EDQUOT/.test(cause.message)
    ? "The server's disk is full, so the export could not be written."
    : "The export could not be written. Check exports.path in the server's settings.";
  return new LakehouseError("UNAVAILABLE", message, { cause });
}
