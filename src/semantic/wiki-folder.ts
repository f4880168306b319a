import { readdirSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { readTextFile } from "../config/text-file.js";
import { messageOf } from "../errors.js";
import { log } from "../log.js";
import { parsePage, type WikiPage } from "./wiki-page.js";

/** A wiki of up to this many files is checked for edits on every call, and a larger one once a second. */
const ALWAYS_CHECKED_FILES = 200;
const RECHECK_MS = 1000;
const MARKDOWN = /\.md$/i;

interface Entry {
  readonly version: string;
  /** Absent while the file is broken. An earlier version is not served, since the edit may have restricted it. */
  readonly page?: WikiPage;
}

/** Every page on disk, for any caller. Only a file that has changed is read again. */
export class WikiFolder {
  private entries = new Map<string, Entry>();
  private checkedAt = 0;
  private unreadable = new Set<string>();

  constructor(private readonly semanticModels: string | undefined) {}

  /** In path order. */
  pages(): WikiPage[] {
    const due = this.entries.size <= ALWAYS_CHECKED_FILES || performance.now() - this.checkedAt >= RECHECK_MS;
    if (due && this.semanticModels !== undefined) this.refresh(join(this.semanticModels, "wiki"));
    return [...this.entries.values()].flatMap(({ page }) => page ?? []);
  }

  private refresh(root: string): void {
    const entries = new Map<string, Entry>();
    const unreadable = new Set<string>();
    const folders = new Set<string>();

    const visit = (path: string) => {
      const file = join(root, path);
      try {
        const stats = statSync(file, { throwIfNoEntry: false });
        if (stats?.isFile() && MARKDOWN.test(path)) entries.set(path, this.entryFor(path, file, stats));
        // Links are followed, since a mounted config map is made of them, so a folder may come round again.
        if (!stats?.isDirectory() || folders.has(`${stats.dev}:${stats.ino}`)) return;
        folders.add(`${stats.dev}:${stats.ino}`);
        for (const name of readdirSync(file).sort()) {
          if (!name.startsWith(".")) visit(path ? `${path}/${name}` : name);
        }
      } catch (error) {
        if (!this.unreadable.has(file)) log().warn(`Part of the wiki cannot be read: ${messageOf(error)}`);
        unreadable.add(file);
      }
    };
    visit("");
    this.entries = entries;
    this.unreadable = unreadable;
    this.checkedAt = performance.now();
  }

  private entryFor(path: string, file: string, stats: Stats): Entry {
    const version = `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`;
    const known = this.entries.get(path);
    if (known?.version === version) return known;
    try {
      return { version, page: parsePage(readTextFile(file), path.replace(MARKDOWN, ""), file) };
    } catch (error) {
      log().warn(`A wiki page is withheld until it is mended. ${messageOf(error)}`);
      return { version };
    }
  }
}
