/** Something unusual in a table's metadata. Unlike a contract's rule it is a hint, and holds nothing back. */
export interface Signal {
  readonly kind: "freshness" | "volume" | "null-rate" | "schema";
  readonly message: string;
}
