import type { Call } from "../caller.js";
import type { Table } from "../table/table.js";

/** The names directly inside a namespace, as the catalog spells them. */
export interface Listing {
  readonly namespaces: readonly string[];
  /** Iceberg views too. */
  readonly tables: readonly string[];
  /** Those of `tables` that are views. */
  readonly views?: readonly string[];
  /** The catalog lets this caller list the tables or the namespaces, but not both. */
  readonly partial?: boolean;
}

/**
 * Where tables are found. Every method answers as the call's caller, from the catalog's state during that call.
 * Names are exact and never trusted: they come from callers. A catalog that cannot be reached is UNAVAILABLE.
 */
export interface Catalog {
  readonly name: string;
  /** Loads code that the first call will need, and sends nothing. */
  warm?(): Promise<void>;
  /** The root is the empty namespace. */
  list(namespace: readonly string[], call: Call): Promise<Listing | "missing" | "forbidden">;
  /** Undefined both for no such table and for one that the catalog keeps from this caller. */
  load(namespace: readonly string[], table: string, call: Call): Promise<Table | undefined>;
  /**
   * True for a table that is there and for one that is kept from this caller; false when the catalog says there is none.
   * Only for checking the operator's rules: the answer must never reach the caller. A wrapper must pass it on.
   */
  mayHaveTable?(namespace: readonly string[], table: string, call: Call): Promise<boolean>;
}
