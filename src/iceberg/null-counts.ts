import type { TableFiles } from "../storage/table-files.js";
import { loadManifest, loadManifestList } from "./manifest-cache.js";
import { pacer } from "./pacer.js";
import type { Snapshot, TableMetadata } from "./table.js";

/** A commit with more is not measured, since a part of it need not resemble the whole. */
const MAX_MANIFESTS = 32;

/** By field id. `values` includes the NULLs. */
export type NullCounts = ReadonlyMap<number, { readonly values: number; readonly nulls: number }>;

/** Over the data files that one commit added, as far as their writer kept counts. Empty when that cannot be told. */
export async function addedNullCounts(
  { metadata, files }: { readonly metadata: TableMetadata; readonly files: TableFiles },
  snapshot: Snapshot,
  signal: AbortSignal,
): Promise<NullCounts> {
  const totals = new Map<number, { values: number; nulls: number }>();
  const parent = metadata.snapshots.get(snapshot.parentId ?? "");
  if (snapshot.parentId !== undefined && !parent) return totals;

  const pause = pacer(signal);
  const dataManifests = async (of: Snapshot | undefined): Promise<readonly string[]> => {
    if (of?.manifestList === undefined) return of?.manifests ?? [];
    const { manifests } = await loadManifestList(files, of.manifestList, pause);
    return manifests.filter(({ content, addedFiles }) => !content && addedFiles !== 0).map(({ path }) => path);
  };
  // An entry stays marked as added in every later snapshot that inherits its manifest.
  const inherited = new Set(await dataManifests(parent));
  const written = (await dataManifests(snapshot)).filter((path) => !inherited.has(path));
  if (written.length > MAX_MANIFESTS) return totals;

  for (const path of written) {
    signal.throwIfAborted();
    const { entries, statistics } = await loadManifest(files, path, pause);
    for (const { file } of entries.filter(({ added }) => added)) {
      const valueCounts = statistics.counts(file.valueCounts);
      for (const [id, nulls] of statistics.counts(file.nullCounts) ?? []) {
        const values = valueCounts?.get(id) ?? file.recordCount;
        if (nulls < 0 || nulls > values) continue;
        const total = totals.get(id) ?? { values: 0, nulls: 0 };
        totals.set(id, { values: total.values + values, nulls: total.nulls + nulls });
      }
      await pause();
    }
  }
  return totals;
}
