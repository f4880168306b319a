import { createHash, randomBytes } from "node:crypto";
import {
  existsSync,
  linkSync,
  mkdirSync,
  readFileSync,
  renameSync,
  statSync,
  unlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { chmod, copyFile, type FileHandle, open, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { Semaphore } from "../../async/concurrency.js";
import { pacer } from "../../async/pacer.js";
import type { Config } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import { OWNER, ownerHasEnded } from "../../process-owner.js";

/** Eviction goes a little further than it must, so that the folder is not measured for every file. */
const EVICT_TO = 0.9;
/** Other processes add files too, so the folder is measured again after adding this share of the limit. */
const MEASURE_EVERY = 0.05;
const NO_LINKS = new Set(["EPERM", "ENOTSUP", "EOPNOTSUPP", "ENOSYS", "EMLINK", "EISDIR"]);
const ABANDONED_AFTER_MS = 24 * 3600 * 1000;
const NEVER = new AbortController().signal;
const CHECKSUM_LENGTH = 44;

/** A reader's own link to a cached file. It stays in place until it is released. */
export interface HeldFile {
  readonly path: string;
  release(): void;
}

export const checksumOf = (bytes: Uint8Array): string => createHash("sha256").update(bytes).digest("base64");

/**
 * Immutable files by key, least recently used out first. Processes share it without locks: a file enters `kept/` whole,
 * by a rename, and is read only through its reader's own hard link in `work/`, which no eviction touches.
 * Short system calls are synchronous: over thousands of files, the thread pool costs several times what they do.
 */
export class DiskCache {
  readonly #root: string;
  readonly #kept: string;
  readonly #work: string;
  readonly #maxBytes: number;
  readonly #headStartMs: number;
  readonly #bookkeeping = new Semaphore(1);
  readonly #pause = pacer();
  #prepared: Promise<void> | undefined;
  #measuredBytes = Number.POSITIVE_INFINITY;
  #addedBytes = 0;

  /** With `headStartMs`, its files are evicted as if they had been used that much later. */
  constructor({ path, maxBytes }: Config["cache"], headStartMs = 0) {
    this.#headStartMs = headStartMs;
    this.#root = join(path, "parquet-v1");
    this.#kept = join(this.#root, "kept");
    this.#work = join(this.#root, "work");
    this.#maxBytes = maxBytes;
  }

  /** The file under this key, unless something else has cut it short or changed it, as `isSound` judges. */
  hold(key: string, isSound: (path: string, size: number) => boolean): Promise<HeldFile | undefined> {
    return this.#onDisk(async () => {
      const held = heldAt(workFileIn(this.#work));
      try {
        await linkOrCopy(this.#touch(key), held.path);
        if (isSound(held.path, statSync(held.path).size)) return held;
      } catch (error) {
        if (codeOf(error) !== "ENOENT") {
          held.release();
          throw error;
        }
      }
      held.release();
      return undefined;
    });
  }

  /**
   * Writes and holds a file. It replaces any other under the key, unless it is too large to keep. If `write` gives
   * another key, the file goes under that.
   */
  add(key: string, write: (file: FileHandle) => Promise<string | undefined>): Promise<HeldFile> {
    return this.#create(async (path) => {
      const file = await open(path, "wx", 0o600);
      try {
        const keptAs = (await write(file)) ?? key;
        // Without this, a power cut could leave a file of the right name and size that reads as zeros.
        await file.datasync();
        return keptAs;
      } finally {
        await file.close();
      }
    });
  }

  /** As `add`, but without the wait for the disk. So whoever holds the file later must compare its checksum. */
  addUnflushed(key: string, bytes: Uint8Array): Promise<HeldFile> {
    return this.#create(async (path) => {
      writeFileSync(path, bytes, { flag: "wx", mode: 0o600 });
      return key;
    });
  }

  /** An empty file for another process to write. It is no part of the cache. */
  draft(): Promise<HeldFile> {
    return this.#onDisk(async () => {
      this.#makeFolders();
      const held = heldAt(workFileIn(this.#work));
      writeFileSync(held.path, "", { flag: "wx", mode: 0o600 });
      return held;
    });
  }

  /** Keeps a small record. */
  async write(key: string, bytes: Uint8Array): Promise<void> {
    (await this.addUnflushed(key, Buffer.concat([Buffer.from(checksumOf(bytes)), bytes]))).release();
  }

  /** What `write` kept, if it is still there and whole. */
  read(key: string): Promise<Buffer | undefined> {
    return this.#onDisk(async () => {
      if (!statSync(this.#pathOf(key), { throwIfNoEntry: false })) return undefined;
      try {
        const all = readFileSync(this.#touch(key));
        const bytes = all.subarray(CHECKSUM_LENGTH);
        return all.toString("latin1", 0, CHECKSUM_LENGTH) === checksumOf(bytes) ? bytes : undefined;
      } catch (error) {
        if (codeOf(error) === "ENOENT") return undefined;
        throw error;
      }
    });
  }

  has(key: string): boolean {
    return existsSync(this.#pathOf(key));
  }

  remove(key: string): void {
    heldAt(this.#pathOf(key)).release();
  }

  #touch(key: string): string {
    return this.#markUsed(this.#pathOf(key));
  }

  #markUsed(path: string): string {
    const time = new Date(Date.now() + this.#headStartMs);
    utimesSync(path, time, time);
    return path;
  }

  /** `write` makes a file at the path, and gives its key. */
  #create(write: (path: string) => Promise<string>): Promise<HeldFile> {
    return this.#onDisk(async () => {
      // Anyone may delete the cache at any time.
      this.#makeFolders();
      const held = heldAt(workFileIn(this.#work));
      try {
        const key = await write(held.path);
        if (this.#headStartMs) this.#markUsed(held.path);
        const { size } = statSync(held.path);
        if (size <= this.#maxBytes) await this.#bookkeeping.run(NEVER, () => this.#keep(held.path, key, size));
        return held;
      } catch (error) {
        held.release();
        // The disk has less room than cache.max-size. Evicting half of the cache lets the next call work.
        if (isDiskFull(error)) await this.#bookkeeping.run(NEVER, () => this.#evict((total) => total / 2));
        throw error;
      }
    });
  }

  async #keep(path: string, key: string, size: number): Promise<void> {
    const max = this.#maxBytes;
    if (this.#measuredBytes + this.#addedBytes + size > max || this.#addedBytes + size > max * MEASURE_EVERY) {
      await this.#evict((total) => (total + size > max ? max * EVICT_TO - size : total));
    }
    const staged = heldAt(workFileIn(this.#work));
    try {
      await linkOrCopy(path, staged.path);
      renameSync(staged.path, this.#pathOf(key));
      this.#addedBytes += size;
    } catch (error) {
      staged.release();
      // Windows will not replace a file that is being read. The query has its own copy either way.
      if (codeOf(error) !== "EPERM" && codeOf(error) !== "EBUSY") throw error;
    }
  }

  async #evict(goalFor: (totalBytes: number) => number): Promise<void> {
    await sweep(this.#work);
    const paths = (await readdir(this.#kept)).map((name) => join(this.#kept, name));
    const measure = (path: string) =>
      stat(path).then(
        ({ size, mtimeMs }) => [{ path, size, mtimeMs }],
        () => [],
      );
    const files = (await Promise.all(paths.map(measure))).flat().sort((a, b) => a.mtimeMs - b.mtimeMs);
    let total = files.reduce((sum, { size }) => sum + size, 0);
    const goal = goalFor(total);
    for (const { path, size } of files) {
      if (total <= goal) break;
      total -= await rm(path, { force: true }).then(
        () => size,
        () => 0,
      );
    }
    [this.#measuredBytes, this.#addedBytes] = [total, 0];
  }

  #makeFolders(): void {
    for (const folder of [this.#kept, this.#work]) mkdirSync(folder, { recursive: true, mode: 0o700 });
  }

  async #prepare(): Promise<void> {
    this.#makeFolders();
    // Fails for a folder that another user made, who could read and plant files there.
    await chmod(this.#root, 0o700);
    await sweep(this.#work);
  }

  async #onDisk<T>(work: () => Promise<T>): Promise<T> {
    try {
      this.#prepared ??= this.#prepare();
      await this.#prepared;
      for (let turn = this.#pause(); turn; turn = this.#pause()) await turn;
      return await work();
    } catch (error) {
      if (!(error instanceof Error && "syscall" in error)) throw error;
      this.#prepared = undefined;
      const message = isDiskFull(error)
        ? "The disk of the server's file cache is full. Free some space, or change cache.path or cache.max-size."
        : `The server's file cache cannot be used (${codeOf(error)}). Check cache.path in its settings.`;
      throw new LakehouseError("UNAVAILABLE", message, { cause: error });
    }
  }

  #pathOf(key: string): string {
    return join(this.#kept, createHash("sha256").update(key).digest("hex"));
  }
}

/** A new name for a file that this process is writing or reading. */
function workFileIn(folder: string): string {
  return join(folder, `${OWNER}-${randomBytes(8).toString("hex")}.parquet`);
}

/** Removes what crashed processes left. */
async function sweep(folder: string): Promise<void> {
  for (const name of await readdir(folder)) {
    const path = join(folder, name);
    const touchedMs = (await stat(path).catch(() => undefined))?.mtimeMs ?? Date.now();
    const abandoned = ownerHasEnded(name) || Date.now() - touchedMs > ABANDONED_AFTER_MS;
    if (abandoned) await rm(path, { force: true }).catch(() => {});
  }
}

function heldAt(path: string): HeldFile {
  return {
    path,
    release() {
      try {
        // At once, because the process may be about to exit.
        unlinkSync(path);
      } catch {
        // It is gone already, or a sweep will take it.
      }
    },
  };
}

async function linkOrCopy(from: string, to: string): Promise<void> {
  try {
    linkSync(from, to);
  } catch (error) {
    if (!NO_LINKS.has(codeOf(error))) throw error;
    await copyFile(from, to);
  }
}

const codeOf = (error: unknown): string => (error instanceof Error && "code" in error ? String(error.code) : "");
const isDiskFull = (error: unknown): boolean => ["ENOSPC", "EDQUOT", "EFBIG"].includes(codeOf(error));
