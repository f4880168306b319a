import type { Call } from "../caller.js";
import type { CatalogConfig } from "../config/config.js";
import { LakehouseError } from "../errors.js";
import { childPath } from "../storage/location.js";
import { hasFault, type ObjectStore, type Store } from "../storage/store.js";
import type { Table } from "../table/table.js";
import { type DeltaFolder, LOG_FOLDER, type LogEntry } from "../table-formats/delta/log/listing.js";
import { confinedFiles, type ReadScope } from "./confined-files.js";

/** The Delta table in the folder `scope.root`, as it is now. Undefined when the folder has no log. */
export async function loadDelta(
  catalog: string,
  scope: ReadScope,
  { signal, progress }: Call,
): Promise<Table | undefined> {
  const { store, root } = scope;
  const log = childPath(root, LOG_FOLDER);
  const folder: DeltaFolder = {
    root,
    files: confinedFiles({ ...scope, knownLocations: [root], identity: [catalog] }, signal, progress),
    list: (from) => (store.kind === "disk" ? store.list(log, signal) : listObjects(store, log, from, signal)),
    status: (name) =>
      store
        .status(childPath(log, name), signal)
        .catch((error) => (hasFault(error, "missing") ? undefined : Promise.reject(error))),
  };
  const { DeltaTable } = await import("../table-formats/delta/table.js");
  return DeltaTable.open(folder, signal);
}

/** The Delta table that a catalog says is at this location. */
export async function loadNamedDelta(
  location: string,
  { name, allowPaths }: Pick<CatalogConfig, "name" | "allowPaths">,
  store: Store,
  call: Call,
): Promise<Table> {
  const path = store.pathOf(location);
  const root = path === undefined || path.includes("\0") ? undefined : await store.realPath(path, call.signal);
  const table = root && (await loadDelta(name, { store, root, allowPaths }, call));
  if (table) return table;
  throw new LakehouseError("UNAVAILABLE", "There is no Delta log at the location that the catalog names for it.", {
    cause: new Error(`no ${LOG_FOLDER} in "${location}"`),
  });
}

async function listObjects(store: ObjectStore, log: string, after: string, signal: AbortSignal) {
  const entries: LogEntry[] = [];
  let token: string | undefined;
  do {
    const page = await store.keys(log, signal, { after, token });
    for (const name of page.keys) entries.push({ name, modifiedMs: page.modifiedMs?.get(name) });
    token = page.token;
  } while (token !== undefined);
  return entries.length ? entries : undefined;
}
