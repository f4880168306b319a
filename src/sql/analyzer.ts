import type { AttributeValue } from "../caller.js";
import type { Filter } from "../table/filter.js";
import type { Field } from "../table/types.js";
import type { Shortcuts } from "./shortcuts.js";

export interface Token {
  /** In bytes. */
  readonly offset: number;
  readonly text: string;
}

/** An empty table that stands for one table reference while a query is bound. */
export interface StandIn {
  readonly name: string;
  readonly fields: readonly Field[];
}

export interface BindRequest {
  readonly sql: string;
  readonly standIns: readonly StandIn[];
  readonly variables?: ReadonlyMap<string, AttributeValue | Uint8Array>;
  /** Given when the query reads the clock, so that it is planned and run at one instant. */
  readonly nowMs?: number;
  /** The SQL is a policy's row filter, so each of the caller's queries on that table binds it again. */
  readonly isPolicy?: boolean;
}

/** As much of a type as it takes to write its values as JSON. */
export type ValueShape =
  | { readonly kind: "boolean" | "integer" | "float" | "text" }
  | { readonly kind: "list"; readonly element: ValueShape }
  | { readonly kind: "struct"; readonly names: readonly string[]; readonly members: readonly ValueShape[] }
  | { readonly kind: "map"; readonly key: ValueShape; readonly value: ValueShape };

export interface OutputColumn {
  readonly name: string;
  /** DuckDB's name for it. */
  readonly type: string;
  readonly shape: ValueShape;
}

/** What a query needs of one table reference. Reading more columns or more rows never changes its answer. */
export interface Demand {
  /** Top-level field ids. */
  readonly columns: ReadonlySet<number>;
  readonly filter: Filter;
}

/** Facts about a plan that decide how strictly deleted or hidden rows must be filtered out before the query runs. */
export interface PlanTraits {
  /** Nothing that the optimizer can move down to a scan is able to fail, so no such row can cause an error. */
  readonly leakproof: boolean;
  /** Whether it fails depends on the rows alone: not on how they are stored, nor on which plan the optimizer picks. */
  readonly failsAlike: boolean;
  /** It has several inputs, which the optimizer orders by their estimated sizes. */
  readonly joins: boolean;
}

/** A top-level column of the stand-in at this position. */
export interface Origin {
  readonly standIn: number;
  readonly fieldId: number;
}

export interface Binding {
  readonly traits: PlanTraits;
  readonly columns: readonly OutputColumn[];
  /** One for each stand-in, in order. */
  readonly demands: readonly Demand[];
  shortcuts(): Shortcuts;
  /** For each column, what its values are computed from, apart from what only chooses its rows. Undefined if not known. */
  origins(): readonly (readonly Origin[])[] | undefined;
}

export interface BindFailure {
  readonly failure: string;
  /** In bytes of the SQL that was bound. */
  readonly offset?: number;
  readonly missingColumn?: string;
}

/** The steps of analysing a query that need DuckDB. None of them reads data. */
export interface Analyzer {
  /** The reply of `json_serialize_sql`. */
  parse(sql: string, signal: AbortSignal): Promise<string>;
  /** The SQL for a tree, and the tree of that SQL. */
  print(treeJson: string, signal: AbortSignal): Promise<{ readonly sql: string; readonly treeJson: string }>;
  /** Without comments. */
  tokenize(sql: string, signal: AbortSignal): Promise<readonly Token[]>;
  bind(request: BindRequest, signal: AbortSignal): Promise<Binding | BindFailure>;
}
