import { mapConcurrently } from "../../../async/concurrency.js";
import { pacer } from "../../../async/pacer.js";
import { asBuffer } from "../../../file-formats/byte-cursor.js";
import { damaged } from "../../../file-formats/damage.js";
import { parseFooter, readParquetLayout } from "../../../file-formats/parquet/footer.js";
import { ALWAYS, compileFilter, type Extent, extentMightMatch, extentOf } from "../../../table/extent.js";
import type { Filter } from "../../../table/filter.js";
import type { DataFile, DeleteFile, ScanTask, StoredField } from "../../../table/scan-task.js";
import type { RecordedFile, TableFiles } from "../../../table/table-files.js";
import type { Schema } from "../../../table/types.js";
import { type FileAction, type Metadata, resolvePath } from "../log/actions.js";
import type { DeltaFolder } from "../log/listing.js";
import type { DeltaSchema } from "../schemas.js";
import { locateVector } from "./deletion-vectors.js";
import { type Partition, partitionFields, partitionReader } from "./partitions.js";
import { columnExtent } from "./statistics.js";

const FOOTERS_AT_ONCE = 32;
const NO_DELETES: readonly DeleteFile[] = [];

/** One version of a table, to be read with a schema that may be another version's. */
export interface Scan {
  readonly folder: DeltaFolder;
  readonly files: readonly FileAction[];
  readonly metadata: Metadata;
  readonly own: DeltaSchema;
  readonly read: Schema;
}

type Measures = (fieldId: number) => ReturnType<typeof columnExtent>;

export async function planTasks(scan: Scan, filter: Filter, byStatistics: Filter, signal: AbortSignal) {
  const { folder, own, read } = scan;
  const partitioned = partitionFields(scan.metadata, own);
  const isPartition = (fieldId: number) => partitioned.some(({ id }) => id === fieldId);
  const partitionOf = partitionReader(partitioned, own, read);
  // A partition's value is the log's, even where a file holds that column too.
  const stored = own.stored.filter(({ id }) => !isPartition(id));
  const measures = new Map<number, ReturnType<Measures>>();
  const measureOf: Measures = (id) => {
    if (!measures.has(id)) measures.set(id, isPartition(id) ? undefined : columnExtent(id, read, own));
    return measures.get(id);
  };

  const mightMatch = (by: Filter, measureOf: Measures) =>
    compileFilter<{ action: FileAction; partition: Partition }>(by, (predicate) => {
      const [test, measure] = [extentMightMatch(predicate), measureOf(predicate.fieldId)];
      if (measure) return ({ action }) => test(measure(action));
      if (!isPartition(predicate.fieldId)) return ALWAYS;
      return ({ partition }) => test(extentOf(partition.values.get(predicate.fieldId) ?? null));
    });
  const [byPartition, byColumns] = [mightMatch(filter, () => undefined), mightMatch(byStatistics, measureOf)];

  const pause = pacer(signal);
  const matching = new Map<Partition, boolean>();
  const chosen: { action: FileAction; partition: Partition }[] = [];
  for (const action of scan.files) {
    const partition = partitionOf(action.partitionValues);
    if (!matching.has(partition)) matching.set(partition, byPartition({ action, partition }));
    const file = matching.get(partition) && { action, partition };
    if (file && byColumns(file)) chosen.push(file);
    const paused = pause();
    if (paused) await paused;
  }

  const uncounted = chosen.filter(({ action }) => action.numRecords === undefined);
  await mapConcurrently(uncounted, { concurrency: FOOTERS_AT_ONCE, signal }, async ({ action }) => {
    const file = { path: resolvePath(folder.root, action.path), sizeBytes: action.size };
    action.numRecords = await rowsInFooter({ ...file, sequenceNumber: action.modificationTime }, folder.files);
  });

  return chosen.map(({ action, partition }): ScanTask => {
    const file = new PlannedFile(action, resolvePath(folder.root, action.path), partition, stored, measureOf);
    const { vector } = action;
    if (!vector) return { file, deletes: NO_DELETES };
    if (vector.cardinality > file.recordCount) throw damaged("A deletion vector", "it has more rows than its file");
    const { sequenceNumber, partitionKey } = file;
    const counts = { sizeBytes: vector.sizeInBytes, recordCount: vector.cardinality, sequenceNumber, partitionKey };
    return { file, deletes: [{ kind: "vector", ...counts, ...locateVector(vector, folder.root) }] };
  });
}

/** Statistics are optional, but every step after planning needs a file's count of rows. */
async function rowsInFooter(file: RecordedFile, files: TableFiles): Promise<number> {
  const footer = await files.footer(file);
  if (footer) return parseFooter(asBuffer(footer).subarray(0, -8)).rows;
  const [whole] = await files.parquet(file, () => false);
  return whole ? (await readParquetLayout(whole.path).finally(whole.release)).rows : 0;
}

class PlannedFile implements DataFile {
  readonly sizeBytes;
  readonly recordCount;
  readonly sequenceNumber;
  readonly partitionKey;
  readonly identityValues;
  readonly #action: FileAction;
  readonly #measureOf: Measures;

  constructor(
    action: FileAction,
    readonly path: string,
    partition: Partition,
    readonly storedFields: readonly StoredField[],
    measureOf: Measures,
  ) {
    this.sizeBytes = action.size;
    this.recordCount = action.numRecords ?? 0;
    // A checkpoint does not say which commit added a file. Its time gives nearly that order.
    this.sequenceNumber = action.modificationTime;
    this.partitionKey = partition.key;
    this.identityValues = partition.values;
    this.#action = action;
    this.#measureOf = measureOf;
  }

  extentOf(fieldId: number): Extent | undefined {
    const value = this.identityValues.get(fieldId);
    if (value === undefined) return this.#measureOf(fieldId)?.(this.#action);
    return { ...extentOf(value), nullCount: value === null ? this.recordCount : 0 };
  }
}
