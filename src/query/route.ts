import { hasSharedIdentity } from "../config/config.js";
import type { ClusterEngine, Engine } from "../engine/engine.js";
import { hasCode, LakehouseError } from "../errors.js";
import { log } from "../log.js";
import { formatBytes } from "../units.js";
import type { Cluster, QueryContext, QueryRequest } from "./context.js";
import { type PlannedScan, tooMuchToScan } from "./cost.js";
import type { Prepared } from "./plan.js";

export interface Route {
  readonly engine: Engine | ClusterEngine;
  readonly notices: readonly string[];
  /** Why the query may not run there after all. */
  readonly refusal?: LakehouseError;
}

/** Which engine answers. It depends on the plan alone, so a dry run tells the same without asking the cluster. */
export function routeOf(prepared: Prepared, request: QueryRequest, context: QueryContext): Route {
  const { cluster, call } = context;
  if (!cluster || prepared.cost.bytes <= cluster.aboveBytes) return embedded(prepared, context);
  // The cluster counts splits, which follow the number and size of files, those of hidden rows too.
  const isRestricted = prepared.scans.some(({ table }) => table.restricted);
  const engine = cluster.engineFor(
    isRestricted ? { ...call, progress: () => call.progress("Waiting for Trino") } : call,
  );
  const obstacle =
    prepared.scans.map((scan) => obstacleAt(scan, cluster)).find(Boolean) ??
    (prepared.failure && "a view's row filter") ??
    (request.offset === undefined ? engine.obstacleIn(prepared.query) : "rows in pages, which need a stable order");
  if (!obstacle) return { engine, notices: [] };
  const size = `trino.above (${formatBytes(cluster.aboveBytes)})`;
  return embedded(prepared, context, `The query passes ${size}, but cannot go to Trino because of ${obstacle}.`);
}

export const staysEmbedded = ({ cost }: Prepared, { limits, cluster }: QueryContext): boolean =>
  cost.bytes <= Math.min(limits.maxScanBytes, cluster?.aboveBytes ?? Number.POSITIVE_INFINITY);

/** Where to go when a route has failed with this error. Throws it if there is nowhere. */
export function detourOf(failed: Route, error: unknown, prepared: Prepared, context: QueryContext): Route {
  if (failed.engine === context.engine || context.signal.aborted || !hasCode(error, "UNAVAILABLE")) throw error;
  const route = embedded(prepared, context, `${error.message} The embedded engine answered instead.`);
  if (route.refusal) {
    const advice =
      "The query is too large for the embedded engine. Try again later, or filter it to within limits.max-scan.";
    throw new LakehouseError("UNAVAILABLE", `${error.message} ${advice}`, { cause: error.cause });
  }
  log().warn({ err: error }, "A query fell back to the embedded engine");
  return route;
}

function embedded({ scans, cost }: Prepared, { engine, limits }: QueryContext, why?: string): Route {
  if (cost.bytes <= limits.maxScanBytes) return { engine, notices: why ? [why] : [] };
  const refusal = tooMuchToScan(scans, cost, limits.maxScanBytes);
  return {
    engine,
    notices: [],
    refusal: why ? new LakehouseError(refusal.code, `${refusal.message} ${why}`) : refusal,
  };
}

function obstacleAt({ table }: PlannedScan, { catalogs }: Cluster): string | undefined {
  const catalog = catalogs.find(({ name }) => name === table.parts[0]);
  const shared = catalog && hasSharedIdentity(catalog);
  return shared ? undefined : `${table.name}, which is read with your own identity`;
}
