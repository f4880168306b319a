import type { FolderCatalogConfig } from "../../config/config.js";
import { hasFault, type Store } from "../../storage/store.js";
import type { Catalog, Listing } from "../catalog.js";
import type { MetadataCache } from "../metadata-cache.js";
import { enter, type Folder, isTable, isVisibleFolder, unusableWarehouse } from "./folder-tree.js";
import { loadTable } from "./load-table.js";

const FOLDERS_AT_ONCE = 64;

/** Tables at `<warehouse>/<namespace…>/<table>/metadata/`. Every caller has the store's rights. */
export function folderCatalog(config: FolderCatalogConfig, store: Store, cache: MetadataCache): Catalog {
  const { name, warehouse, allowPaths } = config;
  const unusable = (why: string) => unusableWarehouse(config, why);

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
  async function walk(names: readonly string[], signal: AbortSignal) {
    let found = { folder: await top(signal), isTable: false };
    for (const wanted of names) {
      const entries = found.isTable ? "missing" : await subfolders(found.folder, signal);
      if (typeof entries === "string") return entries;
      const entry = entries.find((candidate) => candidate.name === wanted);
      const folder = entry && (await enter(store, found.folder, entry, signal));
      if (!folder) return "missing";
      found = { folder, isTable: await isTable(store, folder.path, signal) };
    }
    return found;
  }

  async function listing(parent: Folder, signal: AbortSignal): Promise<Listing | "missing" | "forbidden"> {
    const entries = await subfolders(parent, signal);
    if (typeof entries === "string") return entries;
    const namespaces: string[] = [];
    const tables: string[] = [];
    for (let start = 0; start < entries.length; start += FOLDERS_AT_ONCE) {
      signal.throwIfAborted();
      const batch = entries.slice(start, start + FOLDERS_AT_ONCE).map(async (entry) => {
        const folder = await enter(store, parent, entry, signal);
        if (folder) ((await isTable(store, folder.path, signal)) ? tables : namespaces).push(entry.name);
      });
      await Promise.all(batch);
    }
    return { namespaces: namespaces.sort(), tables: tables.sort() };
  }

  return {
    name,

    async list(namespace, { signal }) {
      const found = await walk(namespace, signal);
      if (typeof found === "string") return found;
      return found.isTable ? "missing" : listing(found.folder, signal);
    },

    async load(namespace, table, call) {
      const found = await walk([...namespace, table], call.signal);
      if (typeof found === "string" || !found.isTable) return undefined;
      return loadTable(name, { store, root: found.folder.path, allowPaths }, cache, call);
    },
  };
}
