import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { Call } from "../../caller.js";
import { childPath } from "../../storage/location.js";
import { hasFault } from "../../storage/store.js";
import type { Table } from "../../table/table.js";
import type { IcebergMetadata } from "../../table-formats/iceberg/spec/table-metadata.js";
import { IcebergTable } from "../../table-formats/iceberg/table.js";
import { confine, confinedFiles, type ReadScope } from "../confined-files.js";
import { loadDelta } from "../delta-folder.js";
import type { MetadataCache } from "../metadata-cache.js";
import {
  ambiguous,
  currentMetadataFile,
  holdsTable,
  listsHinted,
  newestInOtherStyle,
  VERSION_HINT,
} from "./current-metadata.js";
import { metadataFiles } from "./folder-tree.js";

const MAX_HINT_BYTES = 4096;

/** The table in the folder `scope.root`, as it is now. Undefined when the folder holds none. Iceberg's metadata comes first. */
export async function loadTable(
  catalog: string,
  scope: ReadScope,
  cache: MetadataCache,
  call: Call,
): Promise<Table | undefined> {
  const { store, root } = scope;
  const { signal, progress } = call;
  const [hint, listed] = await Promise.all([readHint(scope, signal), metadataFiles(store, root, signal)]);
  // The hint is written last. During a commit it can name a file that only a later listing has.
  const names = hint === undefined || listsHinted(listed, hint) ? listed : await metadataFiles(store, root, signal);
  if (!holdsTable(names)) return loadDelta(catalog, scope, call);
  const read = async (name: string) =>
    cache.read(store, await confine(childPath(root, "metadata", name), scope, signal), signal);

  const current = currentMetadataFile(names, hint);
  const metadata = await read(current);
  const other = newestInOtherStyle(current, names);
  if (other !== undefined && (await read(other)).lastUpdatedMs > metadata.lastUpdatedMs) {
    throw ambiguous("a file in another style of name was written later than the highest version", names);
  }

  const place = {
    ...scope,
    knownLocations: knownLocationsOf(metadata, names),
    identity: [catalog, metadata.uuid ?? ""],
  };
  return new IcebergTable(metadata, confinedFiles(place, signal, progress), root);
}

async function readHint(scope: ReadScope, signal: AbortSignal): Promise<string | undefined> {
  try {
    const path = await confine(childPath(scope.root, "metadata", VERSION_HINT), scope, signal);
    // In a bucket, asking for the size first would cost every call a round trip.
    if (scope.store.kind === "disk" && (await scope.store.status(path, signal)).size > MAX_HINT_BYTES) return undefined;
    const bytes = await scope.store.read(path, signal);
    if (bytes.length > MAX_HINT_BYTES) return undefined;
    // Windows PowerShell's `echo 3 > version-hint.text` writes UTF-16.
    return legacyHookDecode(bytes);
  } catch (error) {
    // Writers replace the hint by deleting or emptying it first.
    if (hasFault(error, "missing") || hasFault(error, "truncated")) return undefined;
    throw error;
  }
}

/** A manifest list recorded in `X/metadata/` and found in this table's metadata/ shows that the folder was once `X`. */
function knownLocationsOf(metadata: IcebergMetadata, names: readonly string[]): string[] {
  const present = new Set(names);
  const knownLocations = new Set([metadata.location]);
  for (const { manifestList, manifests = [] } of metadata.snapshots.values()) {
    const path = manifestList ?? manifests[0] ?? "";
    const [, location = ".", name] = /^(?:(.*)\/)?metadata\/([^/]+)$/.exec(path) ?? [];
    if (name !== undefined && present.has(name)) knownLocations.add(location);
  }
  return [...knownLocations];
}
