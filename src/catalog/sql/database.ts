export type Row = Readonly<Record<string, unknown>>;

/** A catalog's database, which can only be read. Each query sees everything that was committed before it. */
export interface Database {
  /** Parameters are `$1`, `$2`…, and first appear in that order. A failure is a `DatabaseFault`. */
  query(sql: string, parameters: readonly string[], signal: AbortSignal): Promise<readonly Row[]>;
}

/** Its message completes "The database of catalog X …", and is shown to the caller. */
export class DatabaseFault extends Error {}

export const NO_CATALOG = "has no iceberg_tables or iceberg_namespace_properties table. Check the catalog's uri";
