import { LRUCache } from "lru-cache";
import { mapConcurrently } from "../../async/concurrency.js";
import type { CommitCounts, NullCounts } from "../../table/table.js";
import { childrenOf, type Field } from "../../table/types.js";
import type { DeltaLog } from "./log/delta-log.js";
import { changedFiles, countsOf, type LiveFiles, replay, rowsIn, rowsMarkedIn } from "./log/replay.js";
import { columnExtent } from "./scan/statistics.js";
import type { DeltaSchema } from "./schemas.js";

const TIMES_AT_ONCE = 32;

/** The newest of these versions that was committed by then. Versions from `firstRecorded` on hold their own times. */
export async function versionAtTime(
  log: DeltaLog,
  versions: readonly number[],
  firstRecorded: number,
  ms: number,
  signal: AbortSignal,
): Promise<number | undefined> {
  // Recorded times only ever rise.
  const recorded = versions.filter((version) => version >= firstRecorded);
  let [low, high] = [0, recorded.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    const [commit] = await log.summaries(recorded.slice(middle, middle + 1));
    if ((commit?.inCommitTimestamp ?? commit?.modifiedMs ?? 0) > ms) high = middle;
    else low = middle + 1;
  }
  if (low > 0) return recorded[low - 1];

  // The times of files can run backwards, and a version cannot be older than the one before it.
  const others = versions.filter((version) => version < firstRecorded);
  const times = await mapConcurrently(
    others,
    { concurrency: TIMES_AT_ONCE, signal },
    async (version) => (await log.modifiedMs(version)) ?? (await log.summaries([version]))[0]?.modifiedMs ?? 0,
  );
  const firstLater = times.findIndex((time) => time > ms);
  return firstLater < 0 ? others.at(-1) : others[firstLater - 1];
}

const replayedCounts = new LRUCache<string, ReadonlyMap<number, CommitCounts>>({ max: 1000 });

/**
 * The counts of a run of versions, oldest first, with the table's totals and the rows of removed files. No commit records
 * those, so the run is replayed. `key` names its last version's content.
 */
export async function countsByReplay(log: DeltaLog, versions: readonly number[], key: string) {
  const cached = replayedCounts.get(key);
  if (cached) return cached;
  const counts = new Map<number, CommitCounts>();
  let live: LiveFiles = new Map();
  for (const version of versions) {
    const files = await log.changes(version);
    const before = counts.get(version - 1);
    const own = countsOf(files, before && live);
    if (before) replay(live, files);
    else live = new Map((await log.files(version)).map((file) => [file.path, file]));
    counts.set(version, {
      ...own,
      totalRows: rowsIn(live.values()),
      totalPositionDeletes: rowsMarkedIn(live.values()),
    });
  }
  replayedCounts.set(key, counts);
  return counts;
}

export async function addedNullCounts(log: DeltaLog, version: number, schema: DeltaSchema): Promise<NullCounts> {
  const all = (fields: readonly Field[]): Field[] => fields.flatMap((field) => [field, ...all(childrenOf(field.type))]);
  const measures = all(schema.fields).map(({ id }) => ({ id, measure: columnExtent(id, schema, schema) }));
  const totals = new Map<number, { values: number; nulls: number }>();
  for (const file of changedFiles(await log.changes(version)).added) {
    for (const { id, measure } of measures) {
      const nulls = measure?.(file).nullCount;
      if (nulls === undefined || file.numRecords === undefined) continue;
      const total = totals.get(id) ?? { values: 0, nulls: 0 };
      totals.set(id, { values: total.values + file.numRecords, nulls: total.nulls + nulls });
    }
  }
  return totals;
}
