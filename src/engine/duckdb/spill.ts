import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { log } from "../../log.js";

const ABANDONED_AFTER_MS = 7 * 24 * 3600 * 1000;

/** A folder that only this user can open, under the cache because the system's temporary folder is often in memory. */
export function createSpillFolder(cachePath: string): string {
  const parent = join(cachePath, "spill");
  try {
    mkdirSync(parent, { recursive: true, mode: 0o700 });
    removeAbandoned(parent);
    return mkdtempSync(join(parent, "worker-"));
  } catch {
    return mkdtempSync(join(tmpdir(), "lakehouse-spill-"));
  }
}

export function removeSpillFolder(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch (error) {
    log().warn({ err: error }, "a worker's spill folder could not be removed");
  }
}

/** A worker's folder outlives it only when both it and its server are killed. An idle worker makes its own again. */
function removeAbandoned(parent: string): void {
  for (const name of readdirSync(parent)) {
    const changed = statSync(join(parent, name), { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - changed > ABANDONED_AFTER_MS) removeSpillFolder(join(parent, name));
  }
}
