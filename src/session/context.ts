import type { Call, Caller } from "../caller.js";
import type { Analyzer } from "../sql/analyzer.js";
import type { Clock } from "../table/instant.js";
import type { ContractGate } from "./contract-gate.js";
import type { Directory, Path } from "./directory.js";
import type { GovernedTable, Trail } from "./governed-table.js";
import type { Permissions } from "./permissions.js";

/** A place in the queue for the engine. */
export interface Turn {
  /** Each of its requests takes a slot of `limits.concurrency`. */
  readonly analyzer: Analyzer;
  /** Runs a costly step in such a slot. The step must not use `analyzer`, which would wait for the same slot. */
  admit<T>(step: () => Promise<T>): Promise<T>;
  /** Within such a step: lets others have the slot if `wait` is long, and takes it back afterwards. */
  yieldDuring(wait: Promise<void>): Promise<void>;
}

/** What it takes to decide what one caller sees during one call. */
export interface SessionContext extends Turn {
  readonly call: Call;
  /** With the roles and attributes that the access rules add. */
  readonly caller: Caller;
  readonly signal: AbortSignal;
  readonly clock: Clock;
  readonly gate: ContractGate;
  readonly trail: Trail;
  readonly directory: Directory;
  readonly permissions: Permissions;
  /** Resolves and authorises a name as a caller wrote it. */
  table(written: Path): Promise<GovernedTable>;
  /** The full name of a visible table. */
  nameOf(written: Path): Promise<string>;
  /** For work of several steps, which keeps its slot from one to the next. */
  inTurn<T>(work: (turn: Turn) => Promise<T>): Promise<T>;
}
