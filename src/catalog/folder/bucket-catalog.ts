import { LRUCache } from "lru-cache";
import { mapConcurrently } from "../../async/concurrency.js";
import type { FolderCatalogConfig } from "../../config/config.js";
import { childPath } from "../../storage/location.js";
import { hasFault, type ObjectStore } from "../../storage/store.js";
import { LOG_FOLDER } from "../../table-formats/delta/log/listing.js";
import type { Catalog } from "../catalog.js";
import type { MetadataCache } from "../metadata-cache.js";
import { holdsTable } from "./current-metadata.js";
import { isVisibleFolder, unusableWarehouse } from "./folder-tree.js";
import { loadTable } from "./load-table.js";

/** How long a listing trusts that a folder which is still there is still a table. A load always checks. */
const TABLE_TTL_MS = 5 * 60_000;
/** Listing all keys goes on only while each page of them reveals at least this many tables. */
const TABLES_A_PAGE = 8;
const FOLDERS_AT_ONCE = 32;
/** Beyond these a store answers with an error, not with "no such object". */
const MAX_NAME_BYTES = 255;
const MAX_KEY_BYTES = 900;

/** A folder catalog in an object store, where keys are exact, nothing is a link, and every check costs a request. */
export function bucketCatalog(config: FolderCatalogConfig, store: ObjectStore, cache: MetadataCache): Catalog {
  const { name, allowPaths } = config;
  const warehouse = store.pathOf(config.warehouse) ?? config.warehouse;
  const knownTables = new LRUCache<string, true>({ max: 100_000, ttl: TABLE_TTL_MS });

  /** Undefined for names that no listing could give, so that a table has one spelling and none leaves the warehouse. */
  function folderOf(names: readonly string[]): string | undefined {
    const path = childPath(warehouse, ...names);
    return names.every(isFolderName) && Buffer.byteLength(path) <= MAX_KEY_BYTES ? store.pathOf(path) : undefined;
  }

  /** Whether the keys under this part of the folder show it to be a table. */
  async function showsTable(folder: string, part: string, signal: AbortSignal): Promise<boolean> {
    if (knownTables.has(folder)) return true;
    let token: string | undefined;
    do {
      const page = await store.keys(childPath(folder, part), signal, { token });
      if (page.keys.some((key) => marksTable(`${part}/${key}`))) {
        knownTables.set(folder, true);
        return true;
      }
      token = page.token;
    } while (token !== undefined);
    return false;
  }

  /** A forbidden folder counts as no table, since credentials may be limited to a part of the warehouse. */
  async function seemsTable(folder: string, signal: AbortSignal): Promise<boolean> {
    const signs = ["metadata", LOG_FOLDER].map((part) =>
      showsTable(folder, part, signal).catch((error) => (hasFault(error, "forbidden") ? false : Promise.reject(error))),
    );
    return (await Promise.all(signs)).includes(true);
  }

  /** What lies inside a table is that table's, even if it looks like another. */
  async function isInsideTable(namespace: readonly string[], signal: AbortSignal): Promise<boolean> {
    const folders = [[], ...namespace.map((_, index) => namespace.slice(0, index + 1))];
    const [top, ...below] = await Promise.all(
      folders.map((names) => seemsTable(childPath(warehouse, ...names), signal)),
    );
    if (top) throw unusableWarehouse(config, "is itself a table. Name a folder above it instead");
    return below.includes(true);
  }

  /** Small tables have few keys, so one page of all keys reveals hundreds of them. The rest are checked one by one. */
  async function findTablesInBulk(parent: string, children: readonly string[], signal: AbortSignal): Promise<void> {
    const isUnknown = (child: string) => !knownTables.has(childPath(parent, child));
    let unknown = children.filter(isUnknown);
    const [after] = unknown;
    let token: string | undefined;
    while (unknown.length > TABLES_A_PAGE) {
      const page = await store.keys(parent, signal, { after, token });
      for (const key of page.keys) {
        const [, child, file] = /^([^/]+)\/(.+)$/s.exec(key) ?? [];
        if (child && file && marksTable(file)) knownTables.set(childPath(parent, child), true);
      }
      const before = unknown.length;
      unknown = unknown.filter(isUnknown);
      token = page.token;
      if (token === undefined || before - unknown.length < TABLES_A_PAGE) return;
    }
  }

  return {
    name,

    async list(namespace, { signal }) {
      const parent = folderOf(namespace);
      if (parent === undefined) return "missing";
      const isTop = namespace.length === 0;
      const [inside, entries] = await Promise.all([
        isInsideTable(namespace, signal),
        store.list(parent, signal).catch((error) => {
          if (isTop || !hasFault(error, "forbidden")) throw error;
          return "forbidden" as const;
        }),
      ]);
      // A bucket cannot tell an empty folder from a mistyped one.
      if (isTop && !entries) throw unusableWarehouse(config, "holds nothing. Check its path in the server's settings");
      if (inside || !entries) return "missing";
      if (entries === "forbidden") return entries;

      const folders = entries.filter(isVisibleFolder).map((entry) => entry.name);
      const children = [...new Set(folders)].filter(isFolderName).sort();
      await findTablesInBulk(parent, children, signal);
      const areTables = await mapConcurrently(children, { concurrency: FOLDERS_AT_ONCE, signal }, (child) =>
        seemsTable(childPath(parent, child), signal),
      );
      return {
        namespaces: children.filter((_, index) => !areTables[index]),
        tables: children.filter((_, index) => areTables[index]),
      };
    },

    async load(namespace, table, call) {
      const root = folderOf([...namespace, table]);
      if (root === undefined) return undefined;
      // Started at once, to save a round trip. Inside another table, neither its result nor its failure counts.
      const loading = loadTable(name, { store, root, allowPaths }, cache, call);
      loading.catch(() => {});
      if (await isInsideTable(namespace, call.signal)) return undefined;
      const loaded = await loading;
      if (!loaded) knownTables.delete(root);
      return loaded;
    },
  };
}

/** Whether only a table's folder has a file at this path. */
function marksTable(path: string): boolean {
  const [part, file = "", ...deeper] = path.split("/");
  return part === LOG_FOLDER || (part === "metadata" && !deeper.length && holdsTable([file]));
}

function isFolderName(name: string): boolean {
  if (Buffer.byteLength(name) > MAX_NAME_BYTES) return false;
  // Some stores trim spaces or take a backslash for a slash, and half a surrogate pair cannot be sent.
  return name === name.trim() && /^[^.]/.test(name) && !/[/\\\p{Cc}\p{Cs}]/u.test(name);
}
