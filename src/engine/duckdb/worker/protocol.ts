import type { AttributeValue } from "../../../caller.js";
import type { OutputColumn, Token, ValueShape } from "../../../sql/analyzer.js";
import type { Parameter } from "../../../sql/parameters.js";
import type { ArrowLabels, ArrowMessage, ArrowShape, ExportFile, Page, Rows, Written } from "../../engine.js";

export interface WorkerSettings {
  readonly timeZone: string;
  readonly memoryBytes: number;
  readonly maxDepth: number;
  /** A private folder for what does not fit in memory. */
  readonly spillPath: string;
}

/** What a connection needs before the caller's SQL can be bound or run on it. */
export interface Preamble {
  readonly variables: ReadonlyMap<string, AttributeValue | Uint8Array>;
  readonly nowMs?: number;
  readonly statements: readonly string[];
}

/** Deletion vectors, to be decoded into a table of row keys before the statements run. */
export interface VectorTable {
  readonly name: string;
  readonly vectors: readonly { readonly file: number; readonly count: number; readonly blob: Uint8Array }[];
  /** The table whose vectors they are, for errors. */
  readonly owner: string;
}

export interface QueryJob extends Preamble {
  readonly sql: string;
  /** The only files that the instance can open. */
  readonly paths: readonly string[];
  /** Of those files' names and versions. */
  readonly filesDigest: string;
  readonly vectorTables: readonly VectorTable[];
  /** Tables to fill before the statements run. */
  readonly copies: readonly { readonly name: string; readonly sql: string }[];
  /** Some rows are hidden, so the optimizer may not reason from statistics that cover them. */
  readonly barrier: boolean;
  /** It reads a FLOAT or DOUBLE, at some depth. */
  readonly floats: boolean;
}

export interface RunJob extends QueryJob {
  readonly shapes: readonly ValueShape[];
  readonly page: Page;
}

/** As JSON, many rows cross between processes several times faster. */
export type PageText = Omit<Rows, "rows"> & { readonly rows: string };

export interface ExportJob extends QueryJob {
  readonly file: ExportFile;
  /** It groups or sorts, so its work is in the query and not in the writing. */
  readonly gathers: boolean;
  /** A policy hides some rows from the caller. */
  readonly filtered: boolean;
}

export interface StreamJob extends QueryJob, Pick<ExportJob, "gathers"> {
  readonly labels: ArrowLabels;
}

export interface Operations {
  parse(sql: string): Promise<string>;
  print(treeJson: string): Promise<{ sql: string; treeJson: string }>;
  tokenize(sql: string): Promise<Token[]>;
  /** `plan` is the reply of `json_serialize_plan`. */
  bind(job: Preamble & { readonly sql: string }): Promise<{ columns: OutputColumn[]; plan: string }>;
  run(job: RunJob): Promise<PageText>;
  export(job: ExportJob): Promise<Written>;
  /** Sends `Part`s before its reply, each once the one before has been answered with MORE. */
  stream(job: StreamJob): Promise<void>;
  arrowSchemas(shapes: readonly ArrowShape[]): Promise<Uint8Array[]>;
  arrowParameters(stream: Uint8Array): Promise<Parameter[]>;
}

export type Operation = keyof Operations;
export type Input<K extends Operation> = Parameters<Operations[K]>[0];
export type Output<K extends Operation> = Awaited<ReturnType<Operations[K]>>;
export type Request = { [K in Operation]: { readonly operation: K; readonly input: Input<K> } }[Operation];

/** An error as DuckDB raised it. It may hold paths and generated names, so it is never shown as it is. */
export interface Fault {
  readonly type: string;
  readonly message: string;
  readonly offset?: number;
  readonly missingColumn?: string;
}

export type Reply<K extends Operation = Operation> = { readonly output: Output<K> } | { readonly fault: Fault };

export interface Part {
  readonly part: ArrowMessage;
}
export const MORE = "more";

/** Fault types of our own, beside DuckDB's. */
export const OUT_OF_MEMORY = "Out of Memory";
export const PLAN_TOO_LARGE = "Plan Too Large";
export const SPILL_WRITE = "Spill Write";
export const SCAN_SETUP = "Scan Setup";
export const DAMAGED_VECTOR = "Damaged Vector";
export const EXPORT_LIMIT = "Export Limit";
export const BAD_PARAMETERS = "Bad Parameters";
export const EXPORT_WRITE = "Export Write";

/** A row is known by its file's number in the high bits and its position in the low ones. */
export const POSITION_BITS = 40;
