import type { Call } from "../../caller.js";
import { LakehouseError } from "../../errors.js";
import { localProvider, localStore } from "../../storage/local/local-store.js";
import type { Vend } from "../../storage/provider.js";
import type { Stores } from "../../storage/stores.js";
import type { Table } from "../../table/table.js";
import { loadNamedDelta } from "../delta-folder.js";
import type { Api } from "./api.js";
import { allowedLocalRoot, OUTSIDE_ALLOW_PATHS } from "./table-storage.js";

/**
 * The Delta table at a location that a remote catalog gave, read with keys from `vend` or else the server's own. Even its
 * columns are in its files, so a caller who may not read those cannot describe it either.
 */
export async function deltaTableAt(
  location: string,
  api: Api,
  stores: Stores,
  call: Call,
  vend?: Vend,
): Promise<Table> {
  const { config, properties } = api;
  if (stores.providerOf(location) !== localProvider) {
    return loadNamedDelta(location, config, stores.forLocation(location, properties, vend), call);
  }
  // A disk needs no keys, but asking for them is what checks the caller's grant.
  await vend?.();
  const root = await allowedLocalRoot(location, config.allowPaths, call.signal);
  if (root === undefined) throw new LakehouseError("DENIED", OUTSIDE_ALLOW_PATHS);
  return loadNamedDelta(root, config, localStore, call);
}
