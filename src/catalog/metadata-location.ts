import type { Call } from "../caller.js";
import type { CatalogConfig } from "../config/config.js";
import { LakehouseError } from "../errors.js";
import { childPath, hasUniqueName, isWithin, parseLocation } from "../storage/location.js";
import type { Store } from "../storage/store.js";
import type { Stores } from "../storage/stores.js";
import type { Table } from "../table/table.js";
import { metadataJson } from "../table-formats/iceberg/spec/metadata.js";
import type { IcebergMetadata } from "../table-formats/iceberg/spec/table-metadata.js";
import { IcebergTable } from "../table-formats/iceberg/table.js";
import { icebergView } from "../table-formats/iceberg/view.js";
import { confine, confinedFiles } from "./confined-files.js";
import type { MetadataCache } from "./metadata-cache.js";

/** `table/metadata/file` */
const SHORTEST_TAIL = 3;

/** A catalog that keeps nothing of a table but the location of its metadata file: SQL, Hive or Glue. */
interface Settings extends Pick<CatalogConfig, "name" | "allowPaths" | "properties"> {
  readonly warehouse?: string;
  /** The folder of a SQLite file, with which a local lake may have been moved. */
  readonly databaseFolder?: string;
}

/**
 * The table whose metadata file the catalog names. Its folder is the one in which that file lies, not the `location`
 * that the file claims: whoever can write a table could otherwise claim the whole disk.
 */
export async function loadFrom(
  recorded: string,
  config: Settings,
  stores: Stores,
  cache: MetadataCache,
  { signal, progress }: Call,
  isView = false,
): Promise<Table> {
  const store = stores.forLocation(recorded, config.properties);
  const found = await findMetadata(recorded, config, store, signal);
  const folder = parentOf(found);
  const isUsual = folder.endsWith("/metadata");
  const root = await store.realPath((isUsual ? parentOf(folder) : folder).replace(/\/+$/, ""), signal);
  if (root === undefined) throw notFound(recorded);
  const path = await confine(found, { store, root, allowPaths: config.allowPaths }, signal);
  if (isView) return icebergView(metadataJson(await store.read(path, signal)));
  const metadata = await cache.read(store, path, signal);

  const isApart = !isUsual || keepsMetadataApart(metadata);
  const place = {
    store,
    root,
    knownLocations: isApart ? [] : [metadata.location, parentOf(parentOf(recorded))],
    allowPaths: [...config.allowPaths, ...(isApart ? inWarehouse(metadata.location, config, store) : [])],
    identity: [config.name, metadata.uuid ?? ""],
  };
  return new IcebergTable(metadata, confinedFiles(place, signal, progress));
}

/** A relative location starts wherever its writer ran, and a local lake may have been moved along with its database. */
async function findMetadata(recorded: string, config: Settings, store: Store, signal: AbortSignal) {
  const literal = store.pathOf(recorded);
  // To PyIceberg, file://warehouse is a relative path.
  const location = parseLocation(recorded.replace(/^file:\/\/(?!\/|localhost\/)/i, ""));
  const { segments, absolute } = location;
  const shorter = hasUniqueName(location) ? segments.slice(SHORTEST_TAIL).map((_, cut) => segments.slice(cut + 1)) : [];
  const tails = absolute && shorter.length === 0 ? [] : [segments, ...shorter];
  const bases = [config.databaseFolder, config.warehouse];
  const guesses = tails.flatMap((tail) => bases.map((base) => base && store.pathOf(childPath(base, ...tail))));
  for (const path of store.kind === "disk" ? [literal, ...guesses] : [literal]) {
    if (path && !path.includes("\0") && (await store.realPath(path, signal)) !== undefined) return path;
  }
  throw notFound(recorded);
}

function keepsMetadataApart({ properties, location }: IcebergMetadata): boolean {
  const path = properties["write.metadata.path"];
  return path !== undefined && !isWithin(path, location);
}

function inWarehouse(location: string, { warehouse }: Settings, store: Store): string[] {
  const [path, top] = [store.pathOf(location), warehouse && store.pathOf(warehouse)];
  return path && top && path !== top && isWithin(path, top) ? [path] : [];
}

const parentOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf("/")));

function notFound(recorded: string): LakehouseError {
  return new LakehouseError(
    "UNAVAILABLE",
    "The metadata file that the catalog names is missing. If the tables were moved, or written with relative paths, set the catalog's warehouse.",
    { cause: new Error(`${recorded} does not exist`) },
  );
}
