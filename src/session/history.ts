import { effectiveMasks, visibleFields } from "../access/masks.js";
import { schemaChanges, schemaOf } from "../table/schema-evolution.js";
import { ancestry, type Commit, type CommitCounts } from "../table/table.js";
import type { Schema } from "../table/types.js";
import type { GovernedTable } from "./governed-table.js";

export interface HistoryEntry {
  readonly snapshot: string;
  readonly committed_at: string;
  readonly operation: string;
  readonly refs: readonly string[];
  readonly parent?: string;
  /** False for a snapshot that is not an ancestor of the current one: on another branch, or rolled back. */
  readonly in_main: boolean;
  /** Sentences such as `renamed amount to total`, against the snapshot before. */
  readonly schema_changes?: readonly string[];
  readonly summary?: Readonly<Record<string, number>>;
}

export interface History {
  /** Newest first. */
  readonly entries: readonly HistoryEntry[];
  readonly notices: readonly string[];
}

export async function historyOf(table: GovernedTable): Promise<History> {
  const { metadata } = table;
  if (metadata.view) {
    return {
      entries: [],
      notices: [`${table.name} is a view, and has no history of its own. describe names its tables.`],
    };
  }
  const commits = new Map<string | undefined, Commit>();
  for await (const commit of metadata.history()) commits.set(commit.snapshot.id, commit);
  const main = new Set((await ancestry(metadata, metadata.currentSnapshot)).map(({ snapshot }) => snapshot.id));
  const visible = (schema: Schema): Schema => ({
    ...schema,
    fields: visibleFields(schema.fields, effectiveMasks(table.masks, schema.fields)),
  });
  const changes = (before: Schema, after: Schema): string[] =>
    before === after ? [] : schemaChanges(visible(before), visible(after));

  const entries = [...commits.values()].map(({ snapshot, schema, counts }): HistoryEntry => {
    const parent = commits.get(snapshot.parentId);
    const changed = parent ? changes(parent.schema, schema) : [];
    return {
      snapshot: snapshot.id,
      committed_at: new Date(snapshot.timestampMs).toISOString(),
      operation: snapshot.operation ?? "unknown",
      refs: [...metadata.refs].filter(([, ref]) => ref.snapshotId === snapshot.id).map(([name]) => name),
      ...(parent && { parent: parent.snapshot.id }),
      in_main: main.has(snapshot.id),
      ...(changed.length > 0 && { schema_changes: changed }),
      ...(!table.restricted && { summary: summaryOf(counts) }),
    };
  });

  const pending = metadata.currentSnapshot
    ? changes(schemaOf(metadata, metadata.currentSnapshot), metadata.currentSchema)
    : [];
  return {
    entries,
    notices: pending.length ? [`Schema changes since the current snapshot: ${pending.join("; ")}.`] : [],
  };
}

function summaryOf(counts: CommitCounts): Record<string, number> {
  const named = Object.entries({
    added_records: counts.addedRows,
    deleted_records: counts.deletedRows,
    added_position_deletes: counts.addedPositionDeletes,
    added_equality_deletes: counts.addedEqualityDeletes,
    added_data_files: counts.addedFiles,
    deleted_data_files: counts.deletedFiles,
  });
  return Object.fromEntries(named.flatMap(([name, count = 0]) => (count > 0 ? [[name, count]] : [])));
}
