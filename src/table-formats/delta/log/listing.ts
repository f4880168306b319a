import type { TableFiles } from "../../../table/table-files.js";

export const LOG_FOLDER = "_delta_log";

export interface LogEntry {
  readonly name: string;
  /** Where a listing gives it. */
  readonly modifiedMs?: number;
}

/** A table's folder, with one caller's rights, for one call. */
export interface DeltaFolder {
  /** What the log's relative paths start from. */
  readonly root: string;
  readonly files: TableFiles;
  /** The files in the log's folder, if there is one. Those whose names sort before `from` may be left out. */
  list(from: string): Promise<readonly LogEntry[] | undefined>;
  /** Of a file in the log's folder, if it is there. `version` changes whenever its content may have. */
  status(name: string): Promise<{ size: number; version: string; modifiedMs?: number } | undefined>;
}

export const logPath = ({ root }: DeltaFolder, name: string): string => `${root}/${LOG_FOLDER}/${name}`;
export const padded = (version: number): string => String(version).padStart(20, "0");

/** A commit; or a checkpoint that is classic, one of several parts, or named by a UUID. Compactions are never needed. */
const LOG_FILE = /^(\d{20})\.(?:(json)|checkpoint\.(?:parquet|(\d{10})\.(\d{10})\.parquet|[^.]+\.(?:json|parquet)))$/;

/** What is read to rebuild one version: a checkpoint, unless it starts from the first commit, and the commits after it. */
export interface LogSegment {
  readonly checkpoint?: { readonly version: number; readonly names: readonly string[] };
  readonly commits: readonly number[];
}

/** The commits and the complete checkpoints of a log, from some version on. */
export class LogListing {
  readonly commits = new Map<number, LogEntry>();
  readonly checkpoints = new Map<number, readonly string[]>();
  /** -1 for an empty log. */
  readonly latest: number = -1;

  constructor(
    entries: readonly LogEntry[],
    readonly from: number,
  ) {
    const first = padded(from);
    const parts = new Map<string, string[]>();
    for (const entry of entries) {
      const match = entry.name >= first && LOG_FILE.exec(entry.name);
      if (!match) continue;
      const [name, digits, isCommit, part = 1, count = 1] = match;
      const version = Number(digits);
      if (!Number.isSafeInteger(version) || Number(part) < 1 || Number(part) > Number(count)) continue;
      if (isCommit) this.commits.set(version, entry);
      else {
        // A writer that failed may have left only some parts, and two writers may have chosen different counts.
        const key = match[3] ? `${digits}/${count}` : name;
        const found = [...(parts.get(key) ?? []), name];
        parts.set(key, found);
        if (found.length < Number(count)) continue;
        this.checkpoints.set(version, found.sort());
      }
      this.latest = Math.max(this.latest, version);
    }
  }

  /** Or the newest commit that it needs and lacks. */
  segmentOf(version: number): LogSegment | { readonly missing: number } {
    const commits: number[] = [];
    for (let at = version; at >= 0; at--) {
      const names = this.checkpoints.get(at);
      if (names) return { checkpoint: { version: at, names }, commits: commits.reverse() };
      if (!this.commits.has(at)) return { missing: at };
      commits.push(at);
    }
    return { commits: commits.reverse() };
  }

  /** The versions that can be rebuilt, oldest first. The others have expired. */
  readable(): number[] {
    const versions: number[] = [];
    for (const version of [...new Set([...this.commits.keys(), ...this.checkpoints.keys()])].sort((a, b) => a - b)) {
      if (this.checkpoints.has(version) || version - 1 === (versions.at(-1) ?? -1)) versions.push(version);
    }
    return versions;
  }
}
