import type { Config } from "../../config/config.js";
import { type BuilderParts, RollupBuilder } from "./builder.js";
import { RollupStore } from "./store.js";

export interface Thresholds {
  /** A scan of fewer rows is quick as it is. */
  readonly minRows: number;
  /** A file of fewer rows is read about as fast as its rollup. */
  readonly minFileRows: number;
  readonly minReduction: number;
}
const THRESHOLDS: Thresholds = { minRows: 100_000, minFileRows: 1000, minReduction: 5 };

export interface Rollups extends Thresholds {
  readonly store: RollupStore;
  readonly builder: RollupBuilder;
  close(): Promise<void>;
}

export function openRollups(
  { cache, limits }: Pick<Config, "cache" | "limits">,
  parts: Pick<BuilderParts, "openEngine" | "isIdle">,
  thresholds = THRESHOLDS,
): Rollups {
  const store = new RollupStore(cache, limits.timeoutMs);
  const builder = new RollupBuilder({ ...parts, ...thresholds, store });
  return { ...thresholds, store, builder, close: () => builder.close().then(() => store.close()) };
}
