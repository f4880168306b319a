import type { Call } from "../caller.js";
import type { Config, Limits } from "../config/config.js";
import type { ClusterEngine, Engine, Exporter } from "../engine/engine.js";
import type { ResultCache } from "../engine/result-cache.js";
import type { SessionContext } from "../session/context.js";
import type { When } from "../session/versions.js";
import type { TableFiles } from "../table/table-files.js";
import type { Rollups } from "./rollups/service.js";

export interface QueryRequest extends When {
  readonly sql: string;
  readonly maxRows?: number;
  readonly dryRun?: boolean;
  /** DENIED if the query needs a redacted column, where reading it as NULL would give a plausible wrong number. */
  readonly refuseRedacted?: boolean;
  /** In place of `limits.max-result-size`, for a tool that reads more rows than it returns. */
  readonly maxBytes?: number;
  /** Of `limits.max-result-size`, for what the tool adds to the result. */
  readonly reservedBytes?: number;
  /**
   * Reads this table as its net changed rows from `since` to `asOf`, with `_change` as the first column.
   * Its bare name then means this table, whatever else bears that name.
   */
  readonly changes?: { readonly table: string; readonly since: string };
  /** A table whose bare name means it, whatever else bears that name. */
  readonly subject?: string;
  /** Rows to skip. When given, even as 0, the rows come in the same order every time. */
  readonly offset?: number;
  /** The full name of a table of which only a sample is read, unless a policy binds the caller there. */
  readonly sample?: string;
  /** Sums of floats may be merged from rollups, which adds them in another order than a scan does. */
  readonly floatSums?: boolean;
}

/** Gives the SQL that `metrics('JSON')` stands for, in a query that reads the lake at `when`. */
export type MetricsTable = (
  json: string,
  when: When & Pick<QueryRequest, "dryRun">,
) => Promise<{ readonly sql: string; readonly notices: readonly string[] }>;

export type PruningStep = "join-keys" | "metadata" | "limits" | "row-groups";

/** What the stages of a query share. */
export interface QueryContext extends SessionContext {
  readonly limits: Limits;
  /** Keys hash masks. */
  readonly secret?: string;
  readonly engine: Engine & Exporter;
  readonly cluster?: Cluster;
  readonly results: ResultCache;
  readonly rollups?: Rollups;
  /** Loads a table again as the same caller, and gives its files for use until `signal` aborts. */
  reopen(table: readonly string[], signal: AbortSignal): Promise<TableFiles | undefined>;
  readonly metrics?: MetricsTable;
  /** The steps of pruning to leave out, for tests that compare each with reading everything. */
  readonly withoutSteps?: readonly PruningStep[];
}

/** An engine for the queries that are too large for one machine. It reads with its own rights. */
export interface Cluster {
  readonly aboveBytes: number;
  readonly catalogs: Config["catalogs"];
  engineFor(call: Call): ClusterEngine;
}
