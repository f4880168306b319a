import type { CommitCounts } from "../../../table/table.js";
import { type Actions, type FileAction, vectorId } from "./actions.js";

/** The files of one version, by path. */
export type LiveFiles = Map<string, FileAction>;

/** One commit may add a path and remove it too, each with another deletion vector, in either order. */
export function replay(live: LiveFiles, actions: readonly FileAction[]): void {
  for (const action of actions) {
    const present = live.get(action.path);
    if (action.adds) live.set(action.path, action);
    else if (present && vectorId(present) === vectorId(action)) live.delete(action.path);
  }
}

/** The files after these actions. Most are not touched, and are spared a place in a map. */
export function replayed(start: readonly FileAction[], actions: readonly FileAction[]): FileAction[] {
  const touched = new Set(actions.map(({ path }) => path));
  const live: LiveFiles = new Map();
  const others: FileAction[] = [];
  for (const file of start) {
    if (touched.has(file.path)) live.set(file.path, file);
    else others.push(file);
  }
  replay(live, actions);
  return others.concat([...live.values()]);
}

/** Undefined when the count of some file is not known. */
export function rowsIn(files: Iterable<FileAction>): number | undefined {
  let rows = 0;
  for (const { numRecords = Number.NaN } of files) rows += numRecords;
  return Number.isNaN(rows) ? undefined : rows;
}

export function rowsMarkedIn(files: Iterable<FileAction>): number {
  let rows = 0;
  for (const { vector } of files) rows += vector?.cardinality ?? 0;
  return rows;
}

/** The files that a commit brought and took away. One that only got a new deletion vector is neither. */
export function changedFiles(files: readonly FileAction[]): { added: FileAction[]; removed: FileAction[] } {
  const [adds, removes] = [files.filter(({ adds }) => adds), files.filter(({ adds }) => !adds)];
  const without = (some: FileAction[], others: FileAction[]) => {
    const paths = new Set(others.map(({ path }) => path));
    return some.filter(({ path }) => !paths.has(path));
  };
  return { added: without(adds, removes), removed: without(removes, adds) };
}

/** Judged by what the commit did, since writers are free to name their operations. */
export function operationOf({ files, commitInfo }: Actions): string {
  if (!files.length) return "metadata";
  const changes = files.filter(({ dataChange }) => dataChange);
  if (!changes.length) return "replace";
  if (changes.every(({ adds }) => adds)) return "append";
  // A delete without vectors adds files too: copies of the rows that stay.
  const isDelete = commitInfo?.operation === "DELETE" || !changedFiles(changes).added.length;
  return isDelete && commitInfo?.operation !== "RESTORE" ? "delete" : "overwrite";
}

/** A remove seldom has statistics, so the rows that it takes away are known from the files `before` it, if given. */
export function countsOf(files: readonly FileAction[], before?: LiveFiles): CommitCounts {
  const { added, removed } = changedFiles(files);
  const newlyMarked = files.filter(({ adds }) => adds);
  return {
    addedRows: rowsIn(added),
    deletedRows: rowsIn(removed.map((file) => before?.get(file.path) ?? file)),
    addedPositionDeletes: rowsMarkedIn(newlyMarked),
    removedPositionDeletes: rowsMarkedIn(files) - rowsMarkedIn(newlyMarked),
    addedFiles: added.length,
    deletedFiles: removed.length,
  };
}
