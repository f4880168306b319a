import type { DeleteFile, ScanPlan, ScanTask } from "./scan-task.js";

/** The tasks whose rows may differ between two plans. The same file with the same deletes gives the same rows. */
export function differingTasks(before: ScanPlan, after: ScanPlan): { before: ScanTask[]; after: ScanTask[] } {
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
