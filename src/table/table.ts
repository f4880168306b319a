import type { LakehouseError } from "../errors.js";
import type { Filter } from "./filter.js";
import type { Clock } from "./instant.js";
import type { ScanPlan } from "./scan-task.js";
import type { Field, Schema } from "./types.js";

/** A signed 64-bit id in decimal, which no JSON number can hold. */
export type SnapshotId = string;

/** A table's rows after one commit. */
export interface Snapshot {
  readonly id: SnapshotId;
  readonly parentId?: SnapshotId;
  readonly timestampMs: number;
  readonly schemaId?: number;
  /** `append`, `overwrite`, `delete`, `replace` for a compaction, or `metadata` for a commit that touches no file. */
  readonly operation?: string;
}

export interface SnapshotRef {
  readonly type: "branch" | "tag";
  readonly snapshotId: SnapshotId;
}

/** The data and the schema that one read sees. A table that nobody has written to has no snapshot. */
export interface TableVersion {
  readonly snapshot?: Snapshot;
  readonly schema: Schema;
  /** For a view, which has no snapshot: what decides its rows, once its SQL has been read. */
  readonly sources?: readonly SourceVersion[];
}

/** A table at the version that a view reads, or the definition of a view. */
export interface SourceVersion {
  readonly name: string;
  readonly fingerprint: string;
  /** A table's entry in a result's `snapshots`. */
  readonly entry?: string;
  readonly committedMs?: number;
  readonly readsClock?: boolean;
}

export interface ViewDefinition {
  /** One query, in each dialect that its writers gave. */
  readonly representations: readonly { readonly dialect: string; readonly sql: string }[];
  /** As the writer called it. */
  readonly defaultCatalog?: string;
  readonly defaultNamespace: readonly string[];
  readonly engineVersion?: string;
  /** The names that the query gave its columns when the view was made, if the writer recorded them. */
  readonly queryColumns?: readonly string[];
}

/** A place in a table's history: any form of `as_of`, only a snapshot id or a ref, or a time. */
export type Point =
  | { readonly kind: "text"; readonly text: string }
  | { readonly kind: "version"; readonly text: string }
  | { readonly kind: "time"; readonly ms: number };

export interface ResolvedPoint extends TableVersion {
  /** False only when no point was given. */
  readonly named: boolean;
  readonly branch?: string;
}

/** As the writer recorded them. Writers leave out a count that is zero, and some record none. */
export interface CommitCounts {
  readonly addedRows?: number;
  readonly deletedRows?: number;
  readonly totalRows?: number;
  readonly addedPositionDeletes?: number;
  readonly removedPositionDeletes?: number;
  readonly totalPositionDeletes?: number;
  readonly addedEqualityDeletes?: number;
  readonly addedFiles?: number;
  readonly deletedFiles?: number;
}

export interface Commit {
  readonly snapshot: Snapshot;
  /** The schema at that commit. */
  readonly schema: Schema;
  readonly counts: CommitCounts;
  /** One transaction wrote it and its parent, so no reader ever saw the parent. False where the table cannot tell. */
  continuesParent(): boolean;
}

export interface PartitionField {
  readonly sourceId: number;
  /** Such as `identity`, `bucket[16]` or `day`. */
  readonly transform: string;
}

export interface TableStatistics {
  /** Given only where metadata settles it: a position or equality delete may match any number of rows. */
  readonly rowCount?: number;
}

/** By field id. `values` includes the NULLs. */
export type NullCounts = ReadonlyMap<number, { readonly values: number; readonly nulls: number }>;

/** All that can be known of a table without a way to its rows. */
export interface TableMetadata {
  readonly format: { readonly name: "iceberg" | "delta" | "view"; readonly version: number };
  /** Given for a view, which has a schema but no files or history of its own. */
  readonly view?: ViewDefinition;
  /** What stays the same when the table is renamed, then anything by which it may have been known before. */
  readonly identities: readonly [string, ...string[]];
  readonly comment?: string;
  readonly lastUpdatedMs: number;
  /**
   * A field keeps its id through renames. Where there is `readAllSchemas`, these are the schemas of the snapshots that have
   * been given out so far; after it, and everywhere else, they are all that the table is known to have had.
   */
  readonly schemas: readonly Schema[];
  /** For a format that keeps its past schemas only in its commits, which may be thousands of files. */
  readAllSchemas?(): Promise<void>;
  /** A field may have had a name that none of `schemas` shows. */
  readonly mayHaveLostNames?: boolean;
  readonly currentSchema: Schema;
  readonly currentSnapshot?: Snapshot;
  readonly refs: ReadonlyMap<string, SnapshotRef>;
  /** How new files are partitioned. */
  readonly partitioning: readonly PartitionField[];
  /** Columns that no schema lists, but that a query may name. */
  readonly metadataColumns: readonly Field[];
  /** The current version when no point is given. NOT_FOUND or INVALID_ARGUMENT says why a point means none. */
  resolve(point: Point | undefined, clock: Clock): Promise<ResolvedPoint>;
  /** Newest first: a snapshot and its ancestors, or with none, the commits of every branch. Expired ones are gone. */
  history(from?: Snapshot): AsyncIterable<Commit>;
  /** Names a snapshot's content. A table that is dropped and made again may reuse its name, folder and snapshot ids. */
  fingerprint(snapshot: Snapshot | undefined): string;
  statistics(version: TableVersion, signal: AbortSignal): Promise<TableStatistics>;
  /** Over the data files that one commit added, as far as their writer kept counts. Empty when that cannot be told. */
  addedNullCounts(snapshot: Snapshot, signal: AbortSignal): Promise<NullCounts>;
}

/** A table of any format, as its catalog gave it to one caller for one call. */
export interface Table extends TableMetadata {
  /** False when the catalog lets this caller see the table's metadata but not its files. Whatever needs them is DENIED. */
  readonly readable: boolean;
  /** Why it is not readable, where the catalog can say. */
  readonly refusal?: LakehouseError;
  /**
   * The files that might hold rows matching `filter`, each with its deletes. Rows still have to be filtered. Partition
   * values are judged by `filter`, and column statistics by `byStatistics`, which is the same unless it is given.
   */
  planScan(version: TableVersion, filter: Filter, signal: AbortSignal, byStatistics?: Filter): Promise<ScanPlan>;
}

/** Text that `resolve` turns back into the same data and schema, whatever is committed meanwhile. */
export function formatVersion({ snapshot, schema }: TableVersion): string {
  // A snapshot that records no schema reads with the current one, which can change, so that is spelled out too.
  return snapshot?.schemaId === schema.id ? snapshot.id : `${snapshot?.id ?? "empty"}/${schema.seenAt ?? schema.id}`;
}

/** What `formatVersion` writes. */
export const VERSION_TEXT = /^(?:(-?\d+)(?:\/(\d+))?|empty\/(\d+))$/;

export function isCurrent({ currentSnapshot }: TableMetadata, { snapshot }: TableVersion): boolean {
  return snapshot?.id === currentSnapshot?.id;
}

/** A snapshot's commit and those before it, newest first. None for a table that has no snapshot. */
export async function ancestry(table: TableMetadata, from: Snapshot | undefined, most = Infinity): Promise<Commit[]> {
  const commits: Commit[] = [];
  if (from) for await (const commit of table.history(from)) if (commits.push(commit) >= most) break;
  return commits;
}
