import type { Extent } from "./extent.js";
import type { ByteRange, TableFiles } from "./table-files.js";
import type { Value } from "./types.js";

interface ContentFile {
  /** As the manifest records it. */
  readonly path: string;
  readonly sizeBytes: number;
  readonly recordCount: number;
  /** Rises with the commit that wrote it: in Iceberg, the data sequence number. */
  readonly sequenceNumber: number;
  /** Equal for two files exactly when they have the same partition spec and partition values. */
  readonly partitionKey: string;
}

export interface DataFile extends ContentFile {
  /** Identity partition values by source field id, typed as that field is in the schema being read. */
  readonly identityValues: ReadonlyMap<number, Value | null>;
  /** Compressed bytes by leaf field id, where the writer recorded them. */
  readonly columnSizes?: ReadonlyMap<number, number>;
  readonly firstRowId?: bigint;
  /** Which column holds each field, for a format whose files do not carry the table's field ids. */
  readonly storedFields?: readonly StoredField[];
  /** What the table's metadata says of a field in this file, deleted rows included. Undefined where it says nothing. */
  extentOf(fieldId: number): Extent | undefined;
}

/** One of a data file's row groups, as its footer describes it. */
export interface RowGroup {
  readonly index: number;
  readonly recordCount: number;
  /** Of the field as it is read: with the schema's type, and a partition value or a default where the file lacks it. */
  extentOf(fieldId: number): Extent | undefined;
  /** The compressed size of these top-level fields. */
  bytesOf(fieldIds: ReadonlySet<number>): number;
}

export interface PositionDeletes extends ContentFile {
  readonly kind: "positions";
}

export interface EqualityDeletes extends ContentFile {
  readonly kind: "equality";
  readonly equalityIds: readonly number[];
  /** Written under an unpartitioned spec, so it applies to every partition. */
  readonly global: boolean;
}

export interface DeletionVector extends ContentFile {
  readonly kind: "vector";
  readonly range: ByteRange;
  /** The bytes themselves, where the table's metadata holds them. `path` then only tells it from others. */
  readonly inline?: Uint8Array;
}

export type DeleteFile = PositionDeletes | EqualityDeletes | DeletionVector;

/** A data file and the deletes that apply to it. Tasks share one object for one delete file. */
export interface ScanTask {
  readonly file: DataFile;
  readonly deletes: readonly DeleteFile[];
  /** The only row groups that are needed, in order. Reading others too changes no answer. */
  readonly rowGroups?: readonly RowGroup[];
}

/** Gives field ids to the columns of a file that was written without them. */
export interface MappedField {
  readonly fieldId?: number;
  readonly names: readonly string[];
  readonly fields: readonly MappedField[];
}

/** How a file's column is recognised as the field `id`: by `storedId` if there is one, and otherwise by `name`. */
export interface StoredField {
  readonly id: number;
  readonly name: string;
  readonly storedId?: number;
  readonly isStruct: boolean;
  /** A struct's members, a list's element, or a map's key and value. */
  readonly fields: readonly StoredField[];
}

/** What it takes to read the files of a plan's tasks. */
export interface ScanSource {
  readonly files: TableFiles;
  /** Names the snapshot's content across catalogs and endpoints. Absent when there is no snapshot. */
  readonly contentKey?: string;
  readonly nameMapping?: readonly MappedField[];
}

export interface ScanPlan {
  readonly source: ScanSource;
  /** In commit order, and the same every time. */
  readonly tasks: readonly ScanTask[];
  /** Live data files in the snapshot, before pruning. */
  readonly filesTotal: number;
}

/** Each delete file once. Thousands of tasks can share thousands of deletes, so the pairs are never listed. */
export function deleteFilesOf(tasks: readonly ScanTask[]): DeleteFile[] {
  const files = new Set<DeleteFile>();
  for (const task of tasks) for (const file of task.deletes) files.add(file);
  return [...files];
}

/** The tasks whose rows may differ between two plans. The same file with the same deletes gives the same rows. */
export function differingTasks(
  before: Pick<ScanPlan, "tasks">,
  after: Pick<ScanPlan, "tasks">,
): { before: ScanTask[]; after: ScanTask[] } {
  // One path can be listed twice, and then its rows count twice, so each task cancels only one other.
  const unmatched = new Map<string, ScanTask[]>();
  for (const task of before.tasks) {
    const twins = unmatched.get(task.file.path);
    if (twins) twins.push(task);
    else unmatched.set(task.file.path, [task]);
  }

  const added = after.tasks.filter((task) => {
    const twins = unmatched.get(task.file.path) ?? [];
    const twin = twins.findIndex((old) => sameRows(old, task));
    if (twin !== -1) twins.splice(twin, 1);
    return twin === -1;
  });
  return { before: before.tasks.filter((task) => unmatched.get(task.file.path)?.includes(task)), after: added };
}

function sameRows(a: ScanTask, b: ScanTask): boolean {
  if (a.file.partitionKey !== b.file.partitionKey || a.deletes.length !== b.deletes.length) return false;
  const deletes = new Set(a.deletes.map(identify));
  return b.deletes.every((file) => deletes.delete(identify(file)));
}

/** One Puffin file holds many vectors. */
function identify(file: DeleteFile): string {
  return file.kind === "vector" ? `${file.path}@${file.range.offset}` : file.path;
}

/** A scheme, an authority, and any leading `/` and `./`. Both JavaScript and RE2 read it the same way. */
export const PATH_PREFIX = "^(?:[A-Za-z][A-Za-z0-9+.-]*:(?://[^/]*)?)?(?:\\.?/)*";

const prefix = new RegExp(PATH_PREFIX);

/** What stays the same when writers spell one file as `s3://b/x`, `s3a://b/x`, `file:/x` or `/x`. Never decodes. */
export function normalisePath(recorded: string): string {
  return recorded.replace(prefix, "");
}
