import { crc32 } from "node:zlib";
import { LRUCache } from "lru-cache";
import { mapConcurrently } from "../../../async/concurrency.js";
import { type Pause, pacer } from "../../../async/pacer.js";
import { damaged } from "../../../file-formats/damage.js";
import { firstIndex } from "../../../table/extent.js";
import type { CommitCounts } from "../../../table/table.js";
import {
  countOf,
  type FileAction,
  isObject,
  type Metadata,
  type Protocol,
  parseActions,
  parseJson,
} from "./actions.js";
import { Checkpoint } from "./checkpoint.js";
import { type DeltaFolder, LogListing, type LogSegment, logPath, padded } from "./listing.js";
import { countsOf, operationOf, replayed } from "./replay.js";

const READS_AT_ONCE = 32;
/** Up to this many new commits are read rather than a newer checkpoint. */
const MAX_CATCH_UP = 200;
/** What a file's action takes in memory, beside its statistics. */
const FILE_BYTES = 600;
const WHAT = "The table's log";

/** The protocol and the metadata that hold from a version on. */
export interface Definition {
  readonly version: number;
  readonly protocol: Protocol;
  readonly metadata: Metadata;
  /** The version before it has expired, so how the table came to be like this is not known. */
  readonly followsGap?: boolean;
}

/** A commit, without its files. */
export interface CommitSummary {
  readonly protocol?: Protocol;
  readonly metadata?: Metadata;
  readonly inCommitTimestamp?: number;
  readonly modifiedMs: number;
  readonly operation?: string;
  readonly counts: CommitCounts;
  readonly checksum?: number;
}

/** What earlier calls learnt of a log. It holds for as long as the last commit that they saw is unchanged. */
interface Known {
  /** Tells this log from an earlier one in the same folder, in the keys of the caches below. */
  readonly generation: number;
  readonly latest: number;
  readonly stamp?: string;
  /** Where a listing may start. */
  readonly checkpoint: number;
  /** Oldest first, and without a hole up to `latest`. */
  readonly definitions: readonly [Definition, ...Definition[]];
  /** No version before the first definition can be read. */
  readonly isWhole?: boolean;
}

const sizeOf = ({ metadata }: Pick<CommitSummary, "metadata">) => 300 + 3 * (metadata?.schemaString?.length ?? 0);
const sizeOfFiles = (files: readonly FileAction[]) =>
  files.reduce((size, { stats }) => size + FILE_BYTES + (typeof stats === "string" ? stats.length : FILE_BYTES), 100);

// Only finished results are shared: a read in flight runs with one caller's credentials, and that caller can cancel it.
const logs = new LRUCache<string, Known>({
  maxSize: 64 * 2 ** 20,
  sizeCalculation: ({ definitions }) => definitions.reduce((size, each) => size + sizeOf(each), 0),
});
const summaries = new LRUCache<string, CommitSummary>({ maxSize: 32 * 2 ** 20, sizeCalculation: sizeOf });
const commitFiles = new LRUCache<string, readonly FileAction[]>({
  maxSize: 64 * 2 ** 20,
  sizeCalculation: sizeOfFiles,
});
const liveFiles = new LRUCache<string, readonly FileAction[]>({ maxSize: 512 * 2 ** 20, sizeCalculation: sizeOfFiles });
let generations = 0;

const commitName = (version: number) => `${padded(version)}.json`;

/** A table's log as one call found it. It is read backwards from its end, and only as far as the call needs. */
export class DeltaLog {
  readonly latest: number;
  #listing: LogListing;
  // Set by `open`, before anyone else has the log.
  #known!: Known;
  readonly #pause: Pause;
  readonly #checkpoints = new Map<number, Checkpoint>();

  private constructor(
    readonly folder: DeltaFolder,
    listing: LogListing,
    private readonly generation: number,
    private readonly signal: AbortSignal,
  ) {
    this.latest = listing.latest;
    this.#listing = listing;
    this.#pause = pacer(signal);
  }

  /** Undefined when the folder has no log. */
  static async open(folder: DeltaFolder, signal: AbortSignal): Promise<DeltaLog | undefined> {
    const seen = logs.get(folder.files.cacheKey(""));
    // The commit's status is asked for every time, which also proves that this caller may read the log.
    const stampOf = async (version: number) => (await folder.status(commitName(version)))?.version;
    const [listing, stamp] = await Promise.all([listEnd(folder, seen?.checkpoint), seen && stampOf(seen.latest)]);
    if (!listing) return undefined;
    if (listing.latest < 0) throw damaged(WHAT, "it holds no commit");
    const known = stamp !== undefined && stamp === seen?.stamp && seen.latest <= listing.latest ? seen : undefined;
    const log = new DeltaLog(folder, listing, known?.generation ?? ++generations, signal);
    const { latest } = log;
    const checkpoint = log.#segmentOf(latest).checkpoint?.version ?? 0;
    if (known?.latest === latest) log.#remember({ ...known, checkpoint });
    else {
      const added = known && log.#commitsAfter(known.latest, latest);
      const [stamp, definitions] = await Promise.all([
        stampOf(latest),
        added ? log.#extended(known.definitions, added) : log.#definitionsOver([latest]),
      ]);
      const { generation } = log;
      log.#remember({ generation, latest, stamp, checkpoint, definitions, isWhole: added && known.isWhole });
    }
    return log;
  }

  /** Those that have been read so far, oldest first. */
  get definitions(): Known["definitions"] {
    return this.#known.definitions;
  }

  get isWhole(): boolean {
    return this.#known.isWhole === true;
  }

  /** Reads the definitions back to a readable version, or else to the oldest. */
  async readBackTo(version?: number): Promise<void> {
    const { definitions, isWhole } = this.#known;
    const [known, ...later] = definitions;
    if (isWhole || (version ?? -1) >= known.version) return;
    const versions = (await this.readable(version)).filter((each) => each >= (version ?? 0) && each <= known.version);
    // The oldest that is known may itself have expired since it was read.
    const [first, ...rest] = versions.length ? await this.#definitionsOver(versions) : [known];
    const oldest = { ...first, followsGap: version === undefined && first.version > 0 };
    // Another part of the call may have read further meanwhile.
    if (this.#known.isWhole || this.#known.definitions[0].version < first.version) return;
    this.#remember({ ...this.#known, definitions: [oldest, ...rest, ...later], isWhole: version === undefined });
  }

  /** The versions that have not expired, oldest first. Those before `from` may be left out. */
  async readable(from = 0): Promise<number[]> {
    if (from < this.#listing.from) {
      this.#listing = new LogListing((await this.folder.list("")) ?? [], 0);
    }
    return this.#listing.readable().filter((version) => version <= this.latest);
  }

  async summaries(versions: readonly number[]): Promise<CommitSummary[]> {
    return this.#each(versions, async (each) => summaries.get(this.#key(each)) ?? (await this.#read(each)).summary);
  }

  /** The files that a commit adds and removes. */
  async changes(version: number): Promise<readonly FileAction[]> {
    return commitFiles.get(this.#key(version)) ?? (await this.#read(version)).files;
  }

  /** When the commit's file was written, or its checkpoint's where only that is left. */
  async modifiedMs(version: number): Promise<number | undefined> {
    const { commits, checkpoints } = this.#listing;
    const { name, modifiedMs } = commits.get(version) ?? { name: checkpoints.get(version)?.[0] };
    const ms = modifiedMs ?? (name === undefined ? undefined : (await this.folder.status(name))?.modifiedMs);
    return ms === undefined ? undefined : Math.floor(ms);
  }

  /** The files of a readable version, oldest first, in an order that does not depend on which checkpoint was read. */
  async files(version: number): Promise<readonly FileAction[]> {
    const cached = liveFiles.get(this.#key(version));
    if (cached) return cached;
    await this.readable(version);
    const { checkpoint, commits } = this.#segmentOf(version);
    const oldest = Math.min(checkpoint?.version ?? 0, version - MAX_CATCH_UP);
    let base = version - 1;
    while (base >= oldest && !liveFiles.has(this.#key(base))) base--;
    const earlier = liveFiles.get(this.#key(base));
    const added = earlier && this.#commitsAfter(base, version);
    const [start = [], changes] = await Promise.all([
      added ? earlier : checkpoint && this.#checkpoint(checkpoint).files(),
      this.#each(added ?? commits, (each) => this.changes(each)),
    ]);
    const files = replayed(start, changes.flat()).sort(
      (a, b) => a.modificationTime - b.modificationTime || (a.path < b.path ? -1 : 1),
    );
    liveFiles.set(this.#key(version), files);
    return files;
  }

  /** The definition at the first of these readable versions, and each that follows among them. */
  async #definitionsOver([first = 0, ...rest]: readonly number[]): Promise<Known["definitions"]> {
    return this.#extended([await this.#definitionAt(first)], rest, first);
  }

  async #extended(known: Known["definitions"], versions: readonly number[], after = (versions[0] ?? 0) - 1) {
    const definitions: [Definition, ...Definition[]] = [...known];
    const commits = await this.summaries(versions);
    for (const [index, version] of versions.entries()) {
      const followsGap = version - 1 !== (versions[index - 1] ?? after);
      const last = definitions.at(-1) ?? known[0];
      const { protocol = last.protocol, metadata = last.metadata } = commits[index] ?? {};
      if (followsGap || !this.#listing.commits.has(version)) {
        definitions.push({ ...(await this.#definitionAt(version)), followsGap });
      } else if (protocol !== last.protocol || metadata !== last.metadata) {
        definitions.push({ version, protocol, metadata });
      }
    }
    return definitions.length > known.length ? definitions : known;
  }

  async #definitionAt(version: number): Promise<Definition> {
    const { checkpoint, commits } = this.#segmentOf(version);
    const [start, later] = await Promise.all([
      checkpoint && this.#checkpoint(checkpoint).definition(),
      this.summaries(commits),
    ]);
    const protocol = later.findLast((each) => each.protocol)?.protocol ?? start?.protocol;
    const metadata = later.findLast((each) => each.metadata)?.metadata ?? start?.metadata;
    if (!protocol || !metadata) throw damaged(WHAT, "it lacks the table's protocol or metadata");
    return { version, protocol, metadata };
  }

  async #read(version: number): Promise<{ summary: CommitSummary; files: readonly FileAction[] }> {
    if (!this.#listing.commits.has(version)) {
      return { summary: { modifiedMs: (await this.modifiedMs(version)) ?? 0, counts: {} }, files: [] };
    }
    const [bytes, modifiedMs] = await Promise.all([
      this.folder.files.read(logPath(this.folder, commitName(version))),
      this.modifiedMs(version),
    ]);
    const actions = await parseActions(bytes, `The commit of version ${version}`, this.#pause);
    const { protocol, metadata, commitInfo, files } = actions;
    const summary = {
      protocol,
      metadata,
      inCommitTimestamp: timeOf(commitInfo?.inCommitTimestamp),
      modifiedMs: modifiedMs ?? timeOf(commitInfo?.timestamp) ?? 0,
      operation: operationOf(actions),
      counts: countsOf(files),
      checksum: crc32(bytes),
    };
    summaries.set(this.#key(version), summary);
    commitFiles.set(this.#key(version), files);
    return { summary, files };
  }

  #segmentOf(version: number): LogSegment {
    const segment = this.#listing.segmentOf(version);
    if ("commits" in segment) return segment;
    throw damaged(WHAT, `the commit of version ${segment.missing} is missing, and no checkpoint covers it`);
  }

  /** The commits that lead from one version to a later one, unless some are gone or a checkpoint is the shorter way. */
  #commitsAfter(base: number, version: number): number[] | undefined {
    if (version - base > Math.max(MAX_CATCH_UP, this.#segmentOf(version).commits.length)) return undefined;
    const versions = Array.from({ length: version - base }, (_, index) => base + 1 + index);
    return versions.every((each) => this.#listing.commits.has(each)) ? versions : undefined;
  }

  #checkpoint(parts: NonNullable<LogSegment["checkpoint"]>): Checkpoint {
    const checkpoint = this.#checkpoints.get(parts.version) ?? new Checkpoint(this.folder, parts, this.#pause);
    this.#checkpoints.set(parts.version, checkpoint);
    return checkpoint;
  }

  #remember(known: Known): void {
    this.#known = known;
    logs.set(this.folder.files.cacheKey(""), known);
  }

  #key(version: number): string {
    return `${this.generation}/${version}`;
  }

  #each<T>(versions: readonly number[], read: (version: number) => Promise<T>): Promise<T[]> {
    return mapConcurrently(versions, { concurrency: READS_AT_ONCE, signal: this.signal }, read);
  }
}

/** Undefined for what no `Date` can hold. */
const timeOf = (value: unknown) => ((countOf(value) ?? Number.NaN) <= 8.64e15 ? countOf(value) : undefined);

/** The index of the definition that holds at a version. */
export const definitionIndex = (definitions: readonly Definition[], version: number): number =>
  firstIndex(definitions, (each) => each.version > version) - 1;

/** The log from its newest known checkpoint on. That is only a hint, so all is listed when the rest does not suffice. */
async function listEnd(folder: DeltaFolder, checkpoint?: number): Promise<LogListing | undefined> {
  const from = checkpoint ?? (await lastCheckpoint(folder));
  const entries = await folder.list(from ? padded(from) : "");
  if (!entries && !from) return undefined;
  const listing = new LogListing(entries ?? [], from);
  if (listing.latest >= 0 && "commits" in listing.segmentOf(listing.latest)) return listing;
  // A listing that ran during two commits may have seen only the second, so a gap is believed only the second time.
  const all = await folder.list("");
  return all && new LogListing(all, 0);
}

async function lastCheckpoint(folder: DeltaFolder): Promise<number> {
  const bytes = await folder.files.read(logPath(folder, "_last_checkpoint")).catch(() => undefined);
  const hint = parseJson(new TextDecoder().decode(bytes));
  return (isObject(hint) && countOf(hint.version)) || 0;
}
