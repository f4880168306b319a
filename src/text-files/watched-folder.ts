import { readdirSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../errors.js";
import { log } from "../log.js";

/** A folder of up to this many files is checked for edits on every call, and a larger one once a second. */
const ALWAYS_CHECKED_FILES = 200;
const RECHECK_MS = 1000;

export interface FolderReader<T> {
  /** Tests a path from the folder's root, with `/` between its parts. */
  accepts(path: string): boolean;
  /** Must not throw: the reader decides what a broken file means. `previous` is its last result for this file. */
  read(file: string, path: string, previous: T | undefined): T;
}

/** What a folder's files hold now, at any depth. Only a file that has changed is read again. */
export class WatchedFolder<T> {
  private entries = new Map<string, { readonly version: string; readonly value: T }>();
  private values: readonly T[] = [];
  private checkedAt = 0;
  /** The folders and files that the last look could not enter. */
  unreadable: ReadonlySet<string> = new Set();

  constructor(
    private readonly root: string | undefined,
    private readonly reader: FolderReader<T>,
  ) {}

  /** In path order. It is the same array for as long as no file changes. */
  current(): readonly T[] {
    const due = this.entries.size <= ALWAYS_CHECKED_FILES || performance.now() - this.checkedAt >= RECHECK_MS;
    if (due && this.root !== undefined) this.refresh(this.root);
    return this.values;
  }

  private refresh(root: string): void {
    const entries: typeof this.entries = new Map();
    const unreadable = new Set<string>();
    const folders = new Set<string>();

    const visit = (path: string): void => {
      const file = join(root, path);
      try {
        const stats = statSync(file, { throwIfNoEntry: false });
        if (stats?.isFile() && this.reader.accepts(path)) entries.set(path, this.entryFor(path, file, stats));
        // Links are followed, since a mounted Kubernetes ConfigMap is made of them. So guard against a loop.
        if (!stats?.isDirectory() || folders.has(`${stats.dev}:${stats.ino}`)) return;
        folders.add(`${stats.dev}:${stats.ino}`);
        for (const name of readdirSync(file).sort()) {
          if (!name.startsWith(".")) visit(path ? `${path}/${name}` : name);
        }
      } catch (error) {
        if (!this.unreadable.has(file)) log().warn(`Part of ${root} cannot be read: ${messageOf(error)}`);
        unreadable.add(file);
      }
    };
    visit("");
    const changed =
      entries.size !== this.entries.size || [...entries].some(([path, entry]) => entry !== this.entries.get(path));
    if (changed) this.values = [...entries.values()].map(({ value }) => value);
    this.entries = entries;
    this.unreadable = unreadable;
    this.checkedAt = performance.now();
  }

  private entryFor(path: string, file: string, stats: Stats): { readonly version: string; readonly value: T } {
    const version = `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`;
    const known = this.entries.get(path);
    return known?.version === version ? known : { version, value: this.reader.read(file, path, known?.value) };
  }
}
