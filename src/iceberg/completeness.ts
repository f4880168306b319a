import { LakehouseError } from "../errors.js";
import { damaged } from "../formats/damage.js";
import type { TableFiles } from "../storage/table-files.js";
import type { Manifest } from "./manifest.js";
import { forget, loadManifestList } from "./manifest-cache.js";
import { liveFileCount, type ManifestFile } from "./manifest-list.js";
import type { Pause } from "./pacer.js";
import type { Snapshot, TableMetadata } from "./table.js";

export interface ManifestSource {
  readonly metadata: TableMetadata;
  readonly files: TableFiles;
  readonly pause: Pause;
  /** In the order given. */
  load(manifests: readonly ManifestFile[]): Promise<Manifest[]>;
}

/** A manifest's `content`, and the summary's keys for files of that kind. */
const KINDS = [
  { content: 0, total: "total-data-files", added: "added-data-files", removed: "deleted-data-files" },
  { content: 1, total: "total-delete-files", added: "added-delete-files", removed: "removed-delete-files" },
] as const;

type Kind = (typeof KINDS)[number];

const ofKind = (manifests: readonly ManifestFile[], kind: Kind) =>
  manifests.filter(({ content = 0 }) => content === kind.content);
const sum = <T>(items: readonly T[], count: (item: T) => number | undefined) =>
  items.reduce((total, item) => total + (count(item) ?? 0), 0);

/**
 * Avro has no end marker, so a file that was cut between two blocks is still valid, and only counts kept elsewhere tell.
 * Sound tables have wrong totals, wrong counts and wrong lengths, so a total is believed only with a second witness.
 */
export async function requireEveryFile(
  snapshot: Snapshot,
  manifests: readonly ManifestFile[],
  source: ManifestSource,
): Promise<void> {
  for (const kind of KINDS) {
    const listed = ofKind(manifests, kind);
    const counted = sum(listed, liveFileCount);
    const total = Number(snapshot.summary[kind.total]) || 0;
    if (counted >= total) continue;

    const witnessed = (await hasShortManifest(listed, source))
      ? total
      : await leastFiles(snapshot, manifests, kind, source);
    const expected = Math.min(total, witnessed);
    if (counted >= expected || sum(await source.load(listed), ({ entries }) => entries.length) >= expected) continue;

    for (const { path } of listed) forget(source.files, path);
    if (snapshot.manifestList !== undefined) forget(source.files, snapshot.manifestList);
    throw damaged("A manifest list or a manifest", "it ends early", snapshot.manifestList ?? snapshot.id);
  }
}

/** Among those without counts. The others are checked against their counts when they are read. */
async function hasShortManifest(listed: readonly ManifestFile[], source: ManifestSource): Promise<boolean> {
  const uncounted = listed.filter((each) => liveFileCount(each) === undefined);
  return (await source.load(uncounted)).some(({ length }, index) => length < (uncounted[index]?.length ?? 0));
}

/** What the parent's list and this one commit leave. A total is a running sum, so it keeps every earlier mistake. */
async function leastFiles(
  snapshot: Snapshot,
  manifests: readonly ManifestFile[],
  kind: Kind,
  source: ManifestSource,
): Promise<number> {
  const { operation, summary, sequenceNumber } = snapshot;
  // An append removes nothing, and the Java library records what it removes. Other writers may leave no trace.
  const recordsRemovals = operation === "append" || summary["iceberg-version"]?.startsWith("Apache Iceberg");
  if (!recordsRemovals && manifests.length > 0) return 0;

  const inherited = await filesOfParent(snapshot, kind, source);
  // An empty list is a witness by itself, unless the parent accounts for it.
  if (inherited === undefined && manifests.length === 0) return Number.POSITIVE_INFINITY;
  const written = ofKind(manifests, kind).filter((each) => (each.sequenceNumber ?? 0) === sequenceNumber);
  const removed = Math.max(
    Number(summary[kind.removed]) || 0,
    sum(written, (each) => each.deletedFiles),
  );
  return (inherited ?? 0) + (Number(summary[kind.added]) || 0) - removed;
}

async function filesOfParent({ parentId }: Snapshot, kind: Kind, source: ManifestSource): Promise<number | undefined> {
  const path = parentId === undefined ? undefined : source.metadata.snapshots.get(parentId)?.manifestList;
  if (path === undefined) return undefined;
  try {
    const listed = ofKind((await loadManifestList(source.files, path, source.pause)).manifests, kind);
    return listed.every((each) => liveFileCount(each) !== undefined) ? sum(listed, liveFileCount) : undefined;
  } catch (error) {
    // This snapshot does not need its parent's files, which may have been cleaned up or left behind in a move.
    if (error instanceof LakehouseError && (error.code === "UNAVAILABLE" || error.code === "DENIED")) return undefined;
    throw error;
  }
}
