import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";

const ENTRIES_KEPT = 8;

/**
 * Whether each table was last announced as failing, for all the processes that share a cache. Every change is the next
 * numbered file, odd for failing. Only one process can create it, and that one announces the change.
 */
export class AlertLedger {
  constructor(private readonly root: string) {}

  /** True when this is news, and this caller's to tell. `seenMs` is when the table was looked at. */
  async claim(table: string, failing: boolean, seenMs: number): Promise<boolean> {
    const folder = join(this.root, createHash("sha256").update(table).digest("hex"));
    const names = await readdir(folder).catch(() => []);
    const last = Math.max(0, ...names.map(Number).filter(Number.isSafeInteger));
    if ((last % 2 === 1) === failing) return false;
    // A slow call may still be judging a version that a later one has seen replaced.
    if (seenMs < Number(await readFile(join(folder, String(last)), "utf8").catch(() => 0))) return false;

    await mkdir(folder, { recursive: true, mode: 0o700 });
    try {
      await writeFile(join(folder, String(last + 1)), String(seenMs), { flag: "wx" });
    } catch (error) {
      if (error instanceof Error && "code" in error && error.code === "EEXIST") return false;
      throw error;
    }
    await rm(join(folder, String(last - ENTRIES_KEPT)), { force: true });
    return true;
  }
}
