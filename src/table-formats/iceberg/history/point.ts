import { LakehouseError } from "../../../errors.js";
import { didYouMean, nearest } from "../../../suggest.js";
import { type Clock, parseInstant, TIME_EXAMPLES } from "../../../table/instant.js";
import { schemaOf } from "../../../table/schema-evolution.js";
import { type Point, type ResolvedPoint, VERSION_TEXT } from "../../../table/table.js";
import type { IcebergMetadata, IcebergSnapshot } from "../spec/table-metadata.js";
import { ancestors } from "./commits.js";

export function resolvePoint(metadata: IcebergMetadata, point: Point | undefined, clock: Clock): ResolvedPoint {
  if (!point) return { snapshot: metadata.currentSnapshot, schema: metadata.currentSchema, named: false };
  if (point.kind === "time") return atTime(metadata, point.ms);

  const { text } = point;
  const isRef = text === "main" || metadata.refs.has(text);
  const ms = point.kind === "text" ? parseInstant(text, clock, "end") : undefined;
  const version = VERSION_TEXT.exec(text.trim());
  const [id, schemaId] = [version?.[1], version?.[2] ?? version?.[3]];
  const isVersion = version !== null && (point.kind === "text" || schemaId === undefined);

  if (isRef) {
    if (ms !== undefined) throw ambiguous(metadata, text, "a time");
    if (isVersion && (id === undefined || metadata.snapshots.has(id))) throw ambiguous(metadata, text, "a snapshot id");
    return atRef(metadata, text);
  }
  if (isVersion) return atVersion(metadata, id, schemaId);
  if (ms !== undefined) return atTime(metadata, ms);
  throw unknownPoint(metadata, point.kind, text);
}

function atRef(metadata: IcebergMetadata, name: string): ResolvedPoint {
  const ref = metadata.refs.get(name);
  const snapshot = ref && snapshotById(metadata, ref.snapshotId);
  if (snapshot && ref.type === "tag") return { snapshot, schema: schemaOf(metadata, snapshot), named: true };
  return { snapshot, schema: metadata.currentSchema, named: true, branch: name };
}

function atVersion(metadata: IcebergMetadata, id: string | undefined, schemaId: string | undefined): ResolvedPoint {
  const snapshot = id === undefined ? undefined : snapshotById(metadata, id);
  const schema =
    snapshot && schemaId === undefined
      ? schemaOf(metadata, snapshot)
      : metadata.schemas.find((each) => each.id === Number(schemaId));
  if (!schema)
    throw notFound(`Schema ${clip(schemaId ?? "")} does not exist or has expired.`, oldestSnapshot(metadata));
  return { snapshot, schema, named: true };
}

function snapshotById(metadata: IcebergMetadata, id: string): IcebergSnapshot {
  const snapshot = metadata.snapshots.get(id);
  if (!snapshot) throw notFound(`Snapshot ${clip(id)} does not exist or has expired.`, oldestSnapshot(metadata));
  return snapshot;
}

function atTime(metadata: IcebergMetadata, ms: number): ResolvedPoint {
  if (Number.isNaN(new Date(ms).getTime())) throw new LakehouseError("INVALID_ARGUMENT", "That time is out of range.");
  if (!metadata.currentSnapshot && ms >= metadata.lastUpdatedMs) return { schema: metadata.currentSchema, named: true };
  const log = completeLog(metadata);
  const index = log.findLastIndex((entry) => entry.timestampMs <= ms);
  const [entry, next] = [log[index], log[index + 1]];
  const snapshot = entry && metadata.snapshots.get(entry.snapshotId);
  const successor = next && metadata.snapshots.get(next.snapshotId);
  if (snapshot && (ms === entry.timestampMs || !successor || !expiredBetween(metadata, snapshot, successor))) {
    return { snapshot, schema: schemaOf(metadata, snapshot), named: true };
  }

  const remains = (each: LogEntry) => metadata.snapshots.has(each.snapshotId);
  const [oldest, following] = [log.find(remains), log.slice(index + 1).find(remains)];
  const after = following && following !== oldest ? ` The first after that time is ${describe(following)}.` : "";
  const problem = entry ? `The snapshot of ${iso(ms)} has expired.` : `No snapshot is as old as ${iso(ms)}.`;
  throw notFound(problem + after, oldest ?? oldestSnapshot(metadata));
}

type LogEntry = IcebergMetadata["snapshotLog"][number];

/** The log is optional, so it may not reach the current snapshot. */
function completeLog({ snapshotLog, currentSnapshot }: IcebergMetadata): readonly LogEntry[] {
  const last = snapshotLog.at(-1);
  if (!currentSnapshot || last?.snapshotId === currentSnapshot.id) return snapshotLog;
  const timestampMs = Math.max(currentSnapshot.timestampMs, last?.timestampMs ?? Number.NEGATIVE_INFINITY);
  return [...snapshotLog, { snapshotId: currentSnapshot.id, timestampMs }];
}

/**
 * Some writers drop an expired snapshot from the middle of the log, which makes its predecessor look current for too
 * long. A gap in the chain of parent ids reveals that.
 */
function expiredBetween(metadata: IcebergMetadata, earlier: IcebergSnapshot, later: IcebergSnapshot): boolean {
  const root = ancestors(metadata, later).at(-1);
  return root?.parentId !== undefined && root !== ancestors(metadata, earlier).at(-1);
}

function oldestSnapshot(metadata: IcebergMetadata): LogEntry | undefined {
  const [oldest] = [...metadata.snapshots.values()].sort((a, b) => a.timestampMs - b.timestampMs);
  return oldest && { snapshotId: oldest.id, timestampMs: oldest.timestampMs };
}

const iso = (ms: number) => new Date(ms).toISOString();
const clip = (text: string) => (text.length > 100 ? `${text.slice(0, 100)}…` : text);
const describe = (entry: LogEntry) => `${entry.snapshotId}, from ${iso(entry.timestampMs)}`;

function notFound(problem: string, oldest: LogEntry | undefined): LakehouseError {
  const remains = oldest ? `The oldest snapshot that remains is ${describe(oldest)}.` : "The table has no snapshots.";
  return new LakehouseError("NOT_FOUND", `${problem} ${remains}`);
}

function ambiguous(metadata: IcebergMetadata, text: string, other: string): LakehouseError {
  const ref = metadata.refs.get(text);
  const advice = `For the ${ref?.type}, use its snapshot id, ${ref?.snapshotId}; for a time, add the time of day.`;
  return new LakehouseError("INVALID_ARGUMENT", `"${clip(text)}" is both a ${ref?.type} and ${other}. ${advice}`);
}

function unknownPoint(metadata: IcebergMetadata, kind: "text" | "version", text: string): LakehouseError {
  const suggestion = didYouMean(nearest(text, metadata.refs.keys()));
  if (kind === "text" && !suggestion && /^\s*\d{4}-\d|\sago\s*$/i.test(text)) {
    return new LakehouseError("INVALID_ARGUMENT", `"${clip(text)}" is not a valid time. ${TIME_EXAMPLES}`);
  }
  const problem =
    kind === "text"
      ? `"${clip(text)}" is no branch, tag, snapshot id or time.${suggestion || ` ${TIME_EXAMPLES}`}`
      : `"${clip(text)}" is no branch, tag or snapshot id.${suggestion}`;
  return notFound(problem, oldestSnapshot(metadata));
}
