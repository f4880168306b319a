import type { AttributeValue } from "../caller.js";
import type { Mask } from "../config/config.js";
import type { OutputColumn } from "../sql/analyzer.js";
import type { Parameter } from "../sql/parameters.js";
import type { ParsedQuery } from "../sql/parse.js";
import type { Node } from "../sql/tree.js";
import type { Filter } from "../table/filter.js";
import type { ScanSource, ScanTask } from "../table/scan-task.js";
import type { TableMetadata, TableVersion } from "../table/table.js";
import type { Field, Value } from "../table/types.js";

export type Json = null | boolean | number | string | readonly Json[] | { readonly [key: string]: Json };

/** The conditions that a row must meet for this caller, over unmasked values. */
export interface RowCondition {
  readonly sql: string;
  /** The syntax tree of each condition. A function, so that it stays out of the keys of caches. */
  trees(): readonly Node[];
  /** The top-level fields that it reads, under the names that it uses. */
  readonly fields: readonly Field[];
  readonly readsClock: boolean;
}

/**
 * How a query is kept from the rows of its files that are deleted or filtered out. With `none`, its conditions run in the
 * scan beside ours. Behind a `barrier`, they meet only the rows that remain. On a `copy` of those rows, the optimizer
 * cannot even tell how many others there were, or where.
 */
export type Isolation = "none" | "barrier" | "copy";

/** So many rows that the query cannot tell from the real ones. Its values are by top-level field id. */
export interface RepeatedRow {
  readonly count: number;
  readonly values: ReadonlyMap<number, Value | null>;
}

/** One table reference, authorised and planned. */
export interface Relation {
  /** What the rewritten query calls it. */
  readonly standIn: string;
  /** The table's full name, for errors. */
  readonly table: string;
  readonly parts: readonly string[];
  readonly metadata: TableMetadata;
  readonly source: ScanSource;
  readonly version: TableVersion;
  /** The stand-in's columns: the version's fields as the caller sees them, and any lineage or change column. */
  readonly fields: readonly Field[];
  /** The ids of the top-level fields whose values the query needs. */
  readonly columns: ReadonlySet<number>;
  /** Holds for every row that is both wanted and visible, in unmasked values. */
  readonly filter: Filter;
  /** The part of `filter` by which files can be skipped without telling the caller anything of hidden rows. */
  readonly publicFilter: Filter;
  /** By field id, at any depth. */
  readonly masks: ReadonlyMap<number, Mask>;
  readonly rowCondition?: RowCondition;
  readonly isolation: Isolation;
  /** Only rows that meet it can bear on the answer, as other rows have shown. It is applied to each row. */
  readonly derivedFilter?: Filter;
  readonly tasks: readonly ScanTask[];
  /** `tasks` are only the first of those that hold wanted rows. */
  readonly partial?: boolean;
  /** Its rows come in the order of its tasks, however their files differ. */
  readonly keepsOrder?: boolean;
  /** How many rows a copy holds at most. */
  readonly rowLimit?: number;
  /** They stand in for files that need not be read. */
  readonly summary?: readonly RepeatedRow[];
  /** When given, the stand-in is not the table's rows but their partial aggregates. */
  readonly rollup?: {
    /** Local Parquet files that hold those of the data files that are left out of `tasks`. */
    readonly files: readonly string[];
    /** The columns to read from them, and the stand-in's own as SQL over those. */
    readonly stored: readonly string[];
    readonly shown: readonly string[];
    /** A query that gives the `stored` columns for the rows of another. */
    over(rows: string): string;
  };
  /** When given, the relation is the net change from the rows of these tasks to those of `tasks`. */
  readonly tasksBefore?: readonly ScanTask[];
  /** The snapshot that `tasksBefore` are of. */
  readonly snapshotBefore?: string;
}

/** A checked and bound query, with everything that it may read. */
export interface PlannedQuery {
  /** Names only stand-ins. */
  readonly statement: ParsedQuery;
  readonly columns: readonly OutputColumn[];
  readonly relations: readonly Relation[];
  /** The caller's attributes that row conditions read, by variable name. */
  readonly variables: ReadonlyMap<string, AttributeValue | Uint8Array>;
  /** Keys hash masks. */
  readonly hashSecret?: string;
  readonly nowMs?: number;
  /** A local file of another engine's rows, which the statement reads in place of relations. */
  readonly spool?: string;
}

export interface Page {
  readonly maxRows: number;
  /** Of the rows as JSON. */
  readonly maxBytes: number;
  readonly offset: number;
  /** Rows come in the same order every time, even where the query gives none. */
  readonly stableOrder: boolean;
}

export interface Rows {
  readonly rows: readonly (readonly Json[])[];
  /** The limit that left rows out. */
  readonly cutBy?: "rows" | "bytes";
  /** Indexes of the columns in which an oversized value was shortened. */
  readonly shortened: readonly number[];
}

export interface Engine {
  readonly name: string;
  run(query: PlannedQuery, page: Page, signal: AbortSignal): Promise<Rows>;
}

/** An engine that takes only some queries, and writes no files. */
export interface ClusterEngine extends Engine {
  /** What in the query it might answer differently, if anything. It asks nothing of the cluster. */
  obstacleIn(query: PlannedQuery): string | undefined;
  allRows(query: PlannedQuery, signal: AbortSignal): AsyncIterable<readonly Json[]>;
}

export const EXPORT_FORMATS = ["arrow", "parquet", "csv", "xlsx"] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

export interface ExportFile {
  readonly format: ExportFormat;
  /** An empty file that exists already. Whoever made it removes it when the export fails. */
  readonly path: string;
  /** One for each column, no two alike in any letter case. */
  readonly names: readonly string[];
}

export interface Written {
  readonly rows: number;
  /** Indexes of the columns that hold, at any depth, values written as text because the format cannot hold them. */
  readonly asText: readonly number[];
}

export interface ArrowLabels extends Pick<ExportFile, "names"> {
  /** Of the schema as a whole. */
  readonly metadata?: readonly (readonly [string, string])[];
}

/** One message of Arrow's IPC stream format, with its prefix. */
export interface ArrowMessage {
  readonly bytes: Uint8Array;
  readonly rows: number;
}

export interface ArrowShape extends ArrowLabels {
  /** As DuckDB names them. */
  readonly types: readonly string[];
}

/** Gives all of a query's rows, in order. */
export interface Exporter {
  readonly name: string;
  export(query: PlannedQuery, file: ExportFile, signal: AbortSignal): Promise<Written>;
  /** Sends the schema and then each batch. It gets at most one batch ahead of `send`. */
  stream(
    query: PlannedQuery,
    labels: ArrowLabels,
    send: (message: ArrowMessage) => Promise<void>,
    signal: AbortSignal,
  ): Promise<void>;
  /** Keeps another engine's rows on disk while `use` exports or streams the query that gives them. */
  spooled<T>(
    columns: readonly OutputColumn[],
    rows: AsyncIterable<readonly Json[]>,
    use: (query: PlannedQuery) => Promise<T>,
  ): Promise<T>;
  /** For each shape, the message with which a stream of such rows would start. */
  arrowSchemas(shapes: readonly ArrowShape[], signal: AbortSignal): Promise<Uint8Array[]>;
  /** Reads one row of values from an IPC stream. */
  arrowParameters(stream: Uint8Array, signal: AbortSignal): Promise<Parameter[]>;
}
