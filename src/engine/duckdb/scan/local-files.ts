import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { mapConcurrently } from "../../../async/concurrency.js";
import { type ParquetLayout, readParquetLayout } from "../../../file-formats/parquet/footer.js";
import type { DataFile, MappedField, RowGroup, ScanSource } from "../../../table/scan-task.js";
import type { LocalParquet, RecordedFile, WantedColumns } from "../../../table/table-files.js";
import { layoutWithFieldIds, mayHold } from "../../stored-fields.js";

const PARALLEL_FILES = 64;

/** By a file's version. Files share their schemas, so an entry costs little more than its key. */
const layouts = new LRUCache<string, ParquetLayout>({
  maxSize: 16 * 2 ** 20,
  sizeCalculation: (_, key) => 200 + key.length,
});

/** All of a file, or a part of it. */
export interface Opened<File> {
  readonly file: File;
  /** The position in `file` of the first row at `localPath`. */
  readonly firstRow: number;
  readonly localPath: string;
  readonly layout: ParquetLayout;
}

/** The local Parquet files of one query, held in place until it ends. */
export class LocalFiles {
  /** The table that each local path belongs to. */
  readonly owners = new Map<string, string>();
  private readonly held: LocalParquet[] = [];
  private released = false;

  constructor(private readonly signal: AbortSignal) {}

  /** `columnIds` are top-level field ids. Without `wanted`, all columns and rows are kept. */
  async open<File extends RecordedFile & Pick<DataFile, "storedFields">>(
    table: { readonly table: string; readonly source: ScanSource },
    files: readonly File[],
    wanted?: {
      readonly columnIds: ReadonlySet<number>;
      readonly mapping: readonly MappedField[];
      rowGroupsOf?(file: File): readonly RowGroup[] | undefined;
    },
  ): Promise<Opened<File>[]> {
    const names = new Set(
      wanted?.mapping.flatMap((m) => (wanted.columnIds.has(m.fieldId ?? -1) ? m.names : [])).map(lower),
    );
    const accepts: WantedColumns = ({ name, fieldId }) =>
      !wanted || (fieldId === undefined ? names.has(lower(name)) : wanted.columnIds.has(fieldId));
    const opened = await this.each(files, async (file) => {
      const rowGroups = wanted?.rowGroupsOf?.(file)?.map(({ index }) => index);
      const { storedFields } = file;
      const isStored: WantedColumns = (column) =>
        !wanted || !!storedFields?.some((field) => wanted.columnIds.has(field.id) && mayHold(column, field));
      const parts = await table.source.files.parquet(file, storedFields ? isStored : accepts, rowGroups);
      this.held.push(...parts);
      if (this.released) this.release();
      return Promise.all(
        parts.map(async (part) => {
          this.owners.set(part.path, table.table);
          return {
            file,
            firstRow: part.firstRow,
            localPath: part.path,
            layout: layoutWithFieldIds(await layoutOf(part), storedFields),
          };
        }),
      );
    });
    return opened.flat();
  }

  /** For a file that someone else holds in place, under a name that no other content ever has. */
  include(path: string, table: string): string {
    this.owners.set(path, table);
    return path;
  }

  /** Maps with a bounded number of reads in flight, in order, and starts no more once one fails. */
  each<T, R>(items: readonly T[], read: (item: T) => Promise<R>): Promise<R[]> {
    return mapConcurrently(items, { concurrency: PARALLEL_FILES, signal: this.signal }, (item) => {
      if (this.released) throw new Error("The query has already ended");
      return read(item);
    });
  }

  /** Equal for two queries only if they hold the same files, and none has changed. */
  digest(): string {
    const files = new Set(this.held.map(({ version }) => version));
    return createHash("sha256")
      .update(JSON.stringify([...files].sort()))
      .digest("base64");
  }

  release(): void {
    this.released = true;
    for (const local of this.held.splice(0)) local.release();
  }
}

async function layoutOf({ path, version }: LocalParquet): Promise<ParquetLayout> {
  const layout = layouts.get(version) ?? (await readParquetLayout(path));
  layouts.set(version, layout);
  return layout;
}

const lower = (name: string): string => name.toLowerCase();
