import type { FolderCatalogConfig } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import { childPath, isWithin } from "../../storage/location.js";
import { hasFault, type Store, type StoreEntry } from "../../storage/store.js";
import { LOG_FOLDER } from "../../table-formats/delta/log/listing.js";
import { holdsTable } from "./current-metadata.js";

/** A folder of the warehouse. */
export interface Folder {
  /** With every link followed. */
  readonly path: string;
  /** The real paths of the folders on the way to it. */
  readonly above: readonly string[];
}

/** Hidden folders hold trash and caches, not tables. */
export function isVisibleFolder(entry: StoreEntry): boolean {
  return entry.kind === "folder" && !entry.name.startsWith(".");
}

/** Undefined for a link that leads back toward the top, which would otherwise nest for ever. */
export async function enter(
  store: Store,
  parent: Folder,
  entry: StoreEntry,
  signal: AbortSignal,
): Promise<Folder | undefined> {
  const named = childPath(parent.path, entry.name);
  const path = entry.isLink ? await store.realPath(named, signal) : named;
  const above = [...parent.above, parent.path];
  return path === undefined || above.some((folder) => isWithin(folder, path)) ? undefined : { path, above };
}

/** The names of the files in a folder's metadata/. */
export async function metadataFiles(store: Store, folder: string, signal: AbortSignal): Promise<string[]> {
  const entries = (await store.list(childPath(folder, "metadata"), signal)) ?? [];
  return entries.filter(({ kind }) => kind === "file").map(({ name }) => name);
}

/** Looks at names alone, and reads no file. */
export async function isTable(store: Store, folder: string, signal: AbortSignal): Promise<boolean> {
  try {
    if (holdsTable(await metadataFiles(store, folder, signal))) return true;
    return (await store.realPath(childPath(folder, LOG_FOLDER), signal)) !== undefined;
  } catch (error) {
    if (!hasFault(error, "forbidden")) throw error;
    // If only metadata/ is unreadable, this is a table, and loading it will say why. An unreadable folder is a namespace.
    return store.list(folder, signal).then(
      () => true,
      () => false,
    );
  }
}

export function unusableWarehouse({ name, warehouse }: FolderCatalogConfig, why: string): LakehouseError {
  return new LakehouseError("UNAVAILABLE", `The warehouse of catalog "${name}" ${why}.`, {
    cause: new Error(`warehouse: ${warehouse}`),
  });
}
