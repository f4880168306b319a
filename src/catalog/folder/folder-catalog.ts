import { mapConcurrently } from "../../async/concurrency.js";
import type { Call } from "../../caller.js";
import type { FolderCatalogConfig } from "../../config/config.js";
import { hasFault, type Store, type StoreEntry } from "../../storage/store.js";
import type { Catalog, Listing } from "../catalog.js";
import type { MetadataCache } from "../metadata-cache.js";
import { enter, type Folder, isTable, isVisibleFolder, unusableWarehouse } from "./folder-tree.js";
import { loadTable } from "./load-table.js";

const FOLDERS_AT_ONCE = 64;

interface Namespace {
  readonly folder: Folder;
  readonly entries: ReadonlyMap<string, StoreEntry>;
}

type Absent = "missing" | "forbidden";

/** Tables at `<warehouse>/<namespace…>/<table>/`, each with `metadata/` or `_delta_log/`. Every caller has the store's rights. */
export function folderCatalog(config: FolderCatalogConfig, store: Store, cache: MetadataCache): Catalog {
  const { name, warehouse, allowPaths } = config;
  const unusable = (why: string) => unusableWarehouse(config, why);
  const byCall = new WeakMap<Call, Map<string, Promise<Namespace | Absent>>>();

  async function top(signal: AbortSignal): Promise<Folder> {
    const path = await store.realPath(warehouse, signal);
    if (path === undefined) throw unusable("does not exist. Check its path in the server's settings");
    if (await isTable(store, path, signal)) throw unusable("is itself a table. Name a folder above it instead");
    return { path, above: [] };
  }

  async function subfolders(folder: Folder, signal: AbortSignal) {
    signal.throwIfAborted();
    const isTop = folder.above.length === 0;
    try {
      const entries = await store.list(folder.path, signal);
      if (!entries && isTop) throw unusable("is not a folder. Check its path in the server's settings");
      return entries?.filter(isVisibleFolder) ?? "missing";
    } catch (error) {
      if (!hasFault(error, "forbidden")) throw error;
      if (isTop) throw unusable("cannot be read with the server's permissions");
      return "forbidden";
    }
  }

  /**
   * A caller's name is only ever compared with a listing, never joined into a path. So it cannot leave the warehouse,
   * nor reach a table under a second spelling on a file system that forgives case or accents.
   */
  async function child(parent: Namespace, name: string, signal: AbortSignal): Promise<Folder | undefined> {
    const entry = parent.entries.get(name);
    return entry && enter(store, parent.folder, entry, signal);
  }

  async function readNamespace(names: readonly string[], call: Call): Promise<Namespace | Absent> {
    const { signal } = call;
    const last = names.at(-1);
    let folder: Folder | undefined;
    if (last === undefined) folder = await top(signal);
    else {
      const parent = await namespaceAt(names.slice(0, -1), call);
      if (typeof parent === "string") return parent;
      folder = await child(parent, last, signal);
      if (!folder || (await isTable(store, folder.path, signal))) return "missing";
    }
    const entries = await subfolders(folder, signal);
    return typeof entries === "string"
      ? entries
      : { folder, entries: new Map(entries.map((entry) => [entry.name, entry])) };
  }

  /** A call reads each folder once, however many of its tables it loads. Nothing read is shared with other calls. */
  function namespaceAt(names: readonly string[], call: Call): Promise<Namespace | Absent> {
    const reads = byCall.get(call) ?? new Map<string, Promise<Namespace | Absent>>();
    byCall.set(call, reads);
    const key = JSON.stringify(names);
    const read = reads.get(key) ?? readNamespace(names, call);
    reads.set(key, read);
    read.catch(() => reads.delete(key));
    return read;
  }

  async function listing({ folder: parent, entries }: Namespace, signal: AbortSignal): Promise<Listing> {
    const namespaces: string[] = [];
    const tables: string[] = [];
    await mapConcurrently(entries.values(), { concurrency: FOLDERS_AT_ONCE, signal }, async (entry) => {
      const folder = await enter(store, parent, entry, signal);
      if (folder) ((await isTable(store, folder.path, signal)) ? tables : namespaces).push(entry.name);
    });
    return { namespaces: namespaces.sort(), tables: tables.sort() };
  }

  return {
    name,

    async list(namespace, call) {
      const found = await namespaceAt(namespace, call);
      return typeof found === "string" ? found : listing(found, call.signal);
    },

    async load(namespace, table, call) {
      const parent = await namespaceAt(namespace, call);
      const folder = typeof parent === "string" ? undefined : await child(parent, table, call.signal);
      if (!folder || !(await isTable(store, folder.path, call.signal))) return undefined;
      return loadTable(name, { store, root: folder.path, allowPaths }, cache, call);
    },
  };
}
