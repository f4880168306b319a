import type { PlannedQuery } from "./engine.js";

export const EXPORT_FORMATS = ["arrow", "parquet", "csv"] as const;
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
  /** Indexes of the columns that hold, at any depth, values written as text because the format lacks their type. */
  readonly asText: readonly number[];
}

/** Writes all of a query's rows to a file, in order. */
export interface Exporter {
  readonly name: string;
  export(query: PlannedQuery, file: ExportFile, signal: AbortSignal): Promise<Written>;
}
