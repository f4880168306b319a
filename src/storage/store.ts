import { LakehouseError } from "../errors.js";
import type { ByteRange, LocalParquet, RecordedFile, WantedColumns } from "../table/table-files.js";

export interface StoreEntry {
  readonly name: string;
  /** A link is whatever it leads to. */
  readonly kind: "file" | "folder";
  readonly isLink: boolean;
}

export interface FileStatus {
  readonly size: number;
  /** Changes whenever the content may have: the size and times of a local file, the ETag of an object. */
  readonly version: string;
  /** Given for a local file. An object's is in its listing. */
  readonly modifiedMs?: number;
}

/** Bytes of an object, and the status of the object that they came from. */
export interface ObjectBytes extends FileStatus {
  readonly bytes: Uint8Array;
}

/** On whose behalf Parquet files are fetched. There is one for each table, set of credentials and call. */
export interface FetchContext {
  /** Names the catalog and table, so that no two tables share a cached file. */
  readonly scope: string;
  /** The table's folder. */
  readonly root: string;
  readonly signal: AbortSignal;
  progress(message: string): void;
}

/**
 * Somewhere that files are kept, read with one identity's rights. A path is absolute, literal and separated by `/`.
 * A store confines nothing: that is the job of `TableFiles`. Its failures are `StoreError`s.
 */
export type Store = DiskStore | ObjectStore;

interface BaseStore {
  /** Tells this store's paths from another's, in cache keys. */
  readonly id: string;
  /** The path of a location such as `file:///lake/t`, or undefined when that lies in some other store. */
  pathOf(location: string): string | undefined;
  /** Where the path leads once every link is followed, or undefined when a disk has nothing there. */
  realPath(path: string, signal: AbortSignal): Promise<string | undefined>;
  /** What lies directly in the folder, in no order, or undefined when there is no such folder. */
  list(folder: string, signal: AbortSignal): Promise<readonly StoreEntry[] | undefined>;
  status(path: string, signal: AbortSignal): Promise<FileStatus>;
  /** The whole file, or exactly the range. */
  read(path: string, signal: AbortSignal, range?: ByteRange): Promise<Uint8Array>;
  /** As for `TableFiles`, but with a path of this store. A remote store fetches into the disk cache here. */
  footer(file: RecordedFile, context: FetchContext): Promise<Uint8Array | undefined>;
  parquet(
    file: RecordedFile,
    context: FetchContext,
    wanted: WantedColumns,
    rowGroups?: readonly number[],
  ): Promise<LocalParquet[]>;
}

/** One request's worth of a listing. */
export interface KeyPage {
  /** Relative to the listed folder. */
  readonly keys: readonly string[];
  /** When each was written, as far as the store says. */
  readonly modifiedMs?: ReadonlyMap<string, number>;
  /** Asks for the next page. Absent on the last, and a page before that may be empty. */
  readonly token?: string;
}

interface DiskStore extends BaseStore {
  readonly kind: "disk";
}

/** It has no links and no real folders, and every operation on it is a request. */
export interface ObjectStore extends BaseStore {
  readonly kind: "objects";
  /** `read` and `status` in one request. */
  get(path: string, signal: AbortSignal): Promise<ObjectBytes>;
  /** A page of the keys at any depth under the folder. Those that sort before `after` may be left out. */
  keys(folder: string, signal: AbortSignal, from: { after?: string; token?: string }): Promise<KeyPage>;
}

const FAULTS = {
  missing: "A file is missing from storage. It may have been deleted, or left out of a copy.",
  forbidden: "The server lacks permission to read a file or folder in storage.",
  "not-a-file": "A path that should lead to a file leads to something else.",
  truncated: "A file in storage is shorter than the metadata says. It may be damaged or partly copied.",
  "too-large": "A file in storage is too large to be read into memory.",
  changed: "A file in storage was replaced while it was being read. Try again.",
  failed: "Storage could not be read. Try again; the server's log has the cause.",
};

export type StoreFault = keyof typeof FAULTS;

/** The caller learns the kind of fault. The path is only in the cause. */
export class StoreError extends LakehouseError {
  constructor(
    readonly fault: StoreFault,
    cause: unknown,
    message: string = FAULTS[fault],
  ) {
    super("UNAVAILABLE", message, { cause });
  }
}

export function hasFault(error: unknown, fault: StoreFault): boolean {
  return error instanceof StoreError && error.fault === fault;
}
