export interface ByteRange {
  readonly offset: number;
  readonly length: number;
}

/** A data or delete file, as the table's metadata records it. */
export interface RecordedFile {
  readonly path: string;
  readonly sizeBytes: number;
  /** With the size, these tell the file from another that was committed under the same name. */
  readonly recordCount?: number;
  readonly sequenceNumber?: number;
}

/** Consecutive rows of a Parquet file, as a Parquet file on local disk. It stays in place until it is released. */
export interface LocalParquet {
  readonly path: string;
  /** The position of its first row in the original. */
  readonly firstRow: number;
  /** Names its content: equal for two only if their rows and columns are. */
  readonly version: string;
  release(): void;
}

/** Accepts top-level columns, described as the file's own footer has them. */
export type WantedColumns = (column: { name: string; fieldId?: number }) => boolean;

/**
 * One table's files, with one caller's rights, for one call. Every path is exactly as the table's metadata records it.
 * A path outside the table is DENIED; a missing or unreadable file is UNAVAILABLE. Recorded sizes are never trusted.
 */
export interface TableFiles {
  /** Each read is a request to a store. */
  readonly isRemote: boolean;
  /** Names the file's content across catalogs, tables and endpoints, for caches of what was parsed from it. */
  cacheKey(path: string): string;
  /** Changes whenever the file's content may have. It asks the store, so it fails once the credentials do. */
  version(path: string): Promise<string>;
  read(path: string, range?: ByteRange): Promise<Uint8Array>;
  /**
   * A Parquet file's footer: its Thrift FileMetaData, then the eight bytes that end the file. Undefined for a remote file
   * so small that it is best fetched whole.
   */
  footer(file: RecordedFile): Promise<Uint8Array | undefined>;
  /**
   * Local files, in order, with at least the wanted columns of at least the row groups at these indexes. Without
   * `rowGroups`, it is one file with every row.
   */
  parquet(file: RecordedFile, wanted: WantedColumns, rowGroups?: readonly number[]): Promise<LocalParquet[]>;
}
