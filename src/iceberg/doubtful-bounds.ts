import { MICROS_PER_DAY } from "./calendar.js";
import type { Extent } from "./extent.js";
import type { IcebergType } from "./types.js";

type Bounds = Pick<Extent, "lower" | "upper">;

const YEAR_10000_MS = 253_402_300_800_000n;
const YEAR_10000_MICROS = YEAR_10000_MS * 1000n;

/**
 * Importing a file copies its Parquet statistics unconverted, so the bounds of a time can be in another unit than the
 * table's. Their size gives that away: any date in milliseconds reads as microseconds between 1962 and 1978.
 */
export function mayBeInOtherUnit({ kind }: IcebergType, { lower, upper }: Bounds): boolean {
  const within = (limit: bigint) =>
    [lower, upper].every((bound) => typeof bound !== "bigint" || (-limit <= bound && bound <= limit));
  switch (kind) {
    case "time":
      return !within(MICROS_PER_DAY);
    case "timestamp":
    case "timestamptz":
      return within(YEAR_10000_MS) || !within(YEAR_10000_MICROS);
    case "timestamp_ns":
    case "timestamptz_ns":
      return within(YEAR_10000_MICROS);
    default:
      return false;
  }
}

/**
 * Parquet orders a row group's UUIDs as bytes, and Java then merges the row groups' bounds as signed numbers. That loses
 * the far end of a group that crosses 0x80, so a bound holds only if it lies in its own half.
 */
export function acrossRowGroups({ lower, upper }: Bounds): Bounds {
  const isHigh = (bound: Bounds["lower"]) => typeof bound === "object" && (bound[0] ?? 0) >= 0x80;
  return { lower: isHigh(lower) ? undefined : lower, upper: isHigh(upper) ? upper : undefined };
}
