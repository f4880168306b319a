import { ancestry, type Commit, type TableMetadata } from "../../table/table.js";

/** PyIceberg commits an overwrite or an upsert as a removal and then an append, this close together. */
const SAME_WRITE_MS = 60_000;

/** One write to the main branch that changed rows. */
export interface Load {
  readonly kind: "append" | "overwrite" | "delete";
  /** The commit that completed it. */
  readonly last: Commit;
  readonly commits: readonly Commit[];
}

/** A table's main branch, newest commit first. */
export interface MainBranch extends Pick<TableMetadata, "currentSchema" | "lastUpdatedMs"> {
  readonly commits: readonly Commit[];
}

export async function mainBranchOf(metadata: TableMetadata): Promise<MainBranch> {
  const { currentSchema, lastUpdatedMs } = metadata;
  return { currentSchema, lastUpdatedMs, commits: await ancestry(metadata, metadata.currentSnapshot) };
}

/** Compactions and deletes do not count, so a clean-up job cannot make a stalled table look fresh. */
export const mayBringRows = ({ operation }: { readonly operation?: string }): boolean =>
  operation !== "replace" && operation !== "metadata" && operation !== "delete";

/** Newest first. A compaction (`replace`) moves rows between files and changes none, so it is no load. */
export function loadsOf({ commits }: MainBranch): Load[] {
  const loads: Load[] = [];
  for (const commit of commits) {
    const { operation = "append", timestampMs } = commit.snapshot;
    if (operation === "replace" || operation === "metadata") continue;
    const kind = operation === "append" || operation === "delete" ? operation : "overwrite";
    const next = loads.at(-1);
    const opensNext =
      kind !== "append" && next?.kind === "append" && next.last.snapshot.timestampMs - timestampMs < SAME_WRITE_MS;
    if (opensNext) loads.splice(-1, 1, { ...next, kind: "overwrite", commits: [...next.commits, commit] });
    else loads.push({ kind, last: commit, commits: [commit] });
  }
  return loads;
}

/** Earlier loads of the same kind as the newest. An overwrite cannot be compared with a daily append. */
export function baselineOf([newest, ...earlier]: readonly Load[], count: number): Load[] {
  return earlier.filter(({ kind }) => kind === newest?.kind).slice(0, count);
}
