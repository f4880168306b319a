import { constants, type Dirent, readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { type FileHandle, open, stat } from "node:fs/promises";
import { pacer } from "../../async/pacer.js";
import { footerFrom, tailOf } from "../../file-formats/parquet/splice.js";
import type { ByteRange } from "../../table/table-files.js";
import { childPath, parseLocation } from "../location.js";
import type { StoreProvider } from "../provider.js";
import { type Store, type StoreEntry, StoreError } from "../store.js";

const WINDOWS = process.platform === "win32";
const MAX_READ_BYTES = 1024 ** 3;
/** Most footers fit, so most take one read. */
const TAIL_BYTES = 16 * 1024;
const ABSENT = new Set(["ENOENT", "ENOTDIR", "ELOOP", "ENAMETOOLONG"]);

/** This machine's disks. */
export const localStore: Store = {
  id: "file",
  kind: "disk",

  pathOf(location) {
    const { scheme, authority, absolute, segments } = parseLocation(location);
    const here = (scheme === "" || scheme === "file") && (authority === "" || authority === "localhost");
    if (!here || !absolute || segments[0] === "..") return undefined;
    // Without a drive the path could name a network share, and a recorded host is never contacted.
    if (WINDOWS) return /^[a-z]:$/i.test(segments[0] ?? "") ? segments.join("/") : undefined;
    return `/${segments.join("/")}`;
  },

  async realPath(path, signal) {
    const real = await lookUp(() => realpathSync.native(path), signal).catch(unlessAbsent);
    return WINDOWS ? real?.replaceAll("\\", "/") : real;
  },

  async list(folder, signal) {
    const found = await lookUp(() => readdirSync(folder, { withFileTypes: true }), signal).catch(unlessAbsent);
    return found && Promise.all(found.map((entry) => describe(folder, entry)));
  },

  async status(path, signal) {
    const stats = regularFile(path, await lookUp(() => statSync(path), signal).catch(fail));
    return { size: stats.size, version: versionOf(stats), modifiedMs: stats.mtimeMs };
  },

  async read(path, signal, range) {
    signal.throwIfAborted();
    // Opening a named pipe would otherwise wait for ever.
    const file = await open(path, constants.O_RDONLY | (constants.O_NONBLOCK ?? 0)).catch(fail);
    try {
      const { size } = regularFile(path, await file.stat().catch(fail));
      return await readRange(file, path, size, range ?? { offset: 0, length: size });
    } finally {
      await file.close();
    }
  },

  async footer({ path }, { signal }) {
    const { size } = await localStore.status(path, signal);
    const read = (range: ByteRange) => localStore.read(path, signal, range);
    return footerFrom(await read(tailOf(size, TAIL_BYTES)), size, read);
  },

  async parquet({ path }, { signal }) {
    const stats = regularFile(path, await lookUp(() => statSync(path), signal).catch(fail));
    return [{ path, firstRow: 0, version: `${versionOf(stats)}:${path}`, release() {} }];
  },
};

export const localProvider: StoreProvider = { label: "local files", schemes: ["file", ""], open: () => localStore };

/** A copy can keep the modification time, but not the change time. */
function versionOf({ size, mtimeMs, ctimeMs, ino }: Stats): string {
  return `${size}:${mtimeMs}:${ctimeMs}:${ino}`;
}

const pause = pacer();

/**
 * Makes a short system call synchronously, letting the event loop turn however many are waiting. A query may look up
 * 10,000 files, and each trip through the thread pool costs several times what the call itself does.
 */
async function lookUp<T>(systemCall: () => T, signal: AbortSignal): Promise<T> {
  for (let turn = pause(); turn; turn = pause()) await turn;
  signal.throwIfAborted();
  return systemCall();
}

function describe(folder: string, entry: Dirent): StoreEntry | Promise<StoreEntry> {
  const { name } = entry;
  if (!entry.isSymbolicLink()) return { name, kind: entry.isDirectory() ? "folder" : "file", isLink: false };
  // A broken link counts as a file, so that a broken newest version fails rather than lets an older one be read.
  return stat(childPath(folder, name)).then(
    (target) => ({ name, kind: target.isDirectory() ? "folder" : "file", isLink: true }),
    () => ({ name, kind: "file", isLink: true }),
  );
}

async function readRange(file: FileHandle, path: string, size: number, range: ByteRange): Promise<Uint8Array> {
  const { offset, length } = range;
  const truncated = () => new StoreError("truncated", new Error(`${path} has no ${length} bytes at ${offset}`));
  // Checked before anything is allocated, since a range comes from metadata that may be damaged.
  const whole = Number.isSafeInteger(offset) && Number.isSafeInteger(length);
  if (!whole || offset < 0 || length < 0 || offset + length > size) throw truncated();
  if (length > MAX_READ_BYTES) throw new StoreError("too-large", new Error(`${length} bytes of ${path}`));

  const bytes = new Uint8Array(length);
  for (let filled = 0; filled < length; ) {
    const { bytesRead } = await file.read(bytes, filled, length - filled, offset + filled).catch(fail);
    if (bytesRead === 0) throw truncated();
    filled += bytesRead;
  }
  return bytes;
}

function regularFile(path: string, stats: Stats): Stats {
  if (!stats.isFile()) throw new StoreError("not-a-file", new Error(`${path} is not a regular file`));
  return stats;
}

function unlessAbsent(error: NodeJS.ErrnoException): undefined {
  return ABSENT.has(error.code ?? "") ? undefined : fail(error);
}

function fail(error: NodeJS.ErrnoException): never {
  // The reason for a cancellation is no fault of the disk.
  if (error.syscall === undefined) throw error;
  if (ABSENT.has(error.code ?? "")) throw new StoreError("missing", error);
  throw new StoreError(error.code === "EACCES" || error.code === "EPERM" ? "forbidden" : "failed", error);
}
