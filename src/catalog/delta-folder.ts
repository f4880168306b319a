import type { Call } from "../caller.js";
import { childPath } from "../storage/location.js";
import { hasFault, type ObjectStore } from "../storage/store.js";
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
