import { LakehouseError } from "../../errors.js";
import type { Filter } from "../../table/filter.js";
import { type Clock, parseInstant, TIME_EXAMPLES } from "../../table/instant.js";
import type { ScanPlan } from "../../table/scan-task.js";
import {
  type Commit,
  type Point,
  type ResolvedPoint,
  type Snapshot,
  type Table,
  type TableVersion,
  VERSION_TEXT,
} from "../../table/table.js";
import { addedNullCounts, countsByReplay, versionAtTime } from "./history.js";
import { type CommitSummary, DeltaLog, definitionIndex } from "./log/delta-log.js";
import type { DeltaFolder } from "./log/listing.js";
import { rowsIn, rowsMarkedIn } from "./log/replay.js";
import { allowsMapping, firstInCommitTimestamp, requireSupported } from "./protocol.js";
import { partitionFields } from "./scan/partitions.js";
import { planTasks } from "./scan/plan.js";
import { schemasOf } from "./schemas.js";

/** History is read in batches that double from this size. Only the first has the table's totals. */
const FIRST_BATCH = 32;

/** A Delta table. Its snapshots are its versions, and it has no branches or tags. */
export class DeltaTable implements Table {
  readonly format;
  readonly identities: Table["identities"];
  readonly comment;
  readonly lastUpdatedMs;
  readonly currentSchema;
  readonly currentSnapshot;
  readonly refs = new Map();
  readonly partitioning;
  readonly metadataColumns = [];
  readonly readable = true;
  readonly #firstRecordedTime: number;
  readonly #fingerprints = new Map<string, string>();

  /** Undefined when the folder has no log. */
  static async open(folder: DeltaFolder, signal: AbortSignal): Promise<DeltaTable | undefined> {
    const log = await DeltaLog.open(folder, signal);
    const [last] = (await log?.summaries([log.latest])) ?? [];
    return log && last && new DeltaTable(log, last, signal);
  }

  private constructor(
    private readonly log: DeltaLog,
    last: CommitSummary,
    private readonly signal: AbortSignal,
  ) {
    requireSupported(log.definitions.at(-1) ?? log.definitions[0]);
    const { definition, schema } = this.#at(log.latest);
    const { metadata, protocol } = definition;
    const location = `location:${log.folder.root}`;
    this.format = { name: "delta", version: protocol.minReaderVersion } as const;
    this.identities =
      metadata.id && /[^0-]/.test(metadata.id) ? [`uuid:${metadata.id.toLowerCase()}`, location] : [location];
    this.comment = metadata.description || undefined;
    this.currentSchema = schema;
    this.partitioning = partitionFields(metadata, schema).map(({ id }) => ({ sourceId: id, transform: "identity" }));
    this.#firstRecordedTime = firstInCommitTimestamp(definition);
    this.currentSnapshot = this.#snapshot(log.latest, last);
    this.lastUpdatedMs = this.currentSnapshot.timestampMs;
  }

  get schemas() {
    return [...new Set(schemasOf(this.log.definitions).schemas)].flatMap((each) =>
      each instanceof LakehouseError ? [] : each,
    );
  }

  get mayHaveLostNames(): boolean {
    const { definitions, isWhole } = this.log;
    if (!isWhole || schemasOf(definitions).mayHaveLostNames) return true;
    return definitions.some((each) => each.followsGap && allowsMapping(each));
  }

  readAllSchemas(): Promise<void> {
    return this.log.readBackTo();
  }

  async resolve(point: Point | undefined, clock: Clock): Promise<ResolvedPoint> {
    const current = { snapshot: this.currentSnapshot, schema: this.currentSchema };
    if (!point) return { ...current, named: false };
    if (point.kind === "time") return this.#atTime(point.ms);
    if (point.text === "main") return { ...current, named: true, branch: "main" };
    const [, version, schemaAt] = VERSION_TEXT.exec(point.text.trim()) ?? [];
    if (version && (point.kind === "text" || !schemaAt)) return this.#atVersion(Number(version), schemaAt);
    const ms = point.kind === "text" ? parseInstant(point.text, clock, "end") : undefined;
    if (ms !== undefined) return this.#atTime(ms);
    const isBadTime = point.kind === "text" && /^\s*\d{4}-\d|\sago\s*$/i.test(point.text);
    throw new LakehouseError(
      isBadTime ? "INVALID_ARGUMENT" : "NOT_FOUND",
      `"${point.text.slice(0, 100)}" is no version number or valid time, and a Delta table has no branches or tags. ${TIME_EXAMPLES}`,
    );
  }

  async *history(from: Snapshot = this.currentSnapshot): AsyncGenerator<Commit> {
    const { log } = this;
    for (let [newest, size] = [Number(from.id), FIRST_BATCH]; newest >= 0; size *= 2) {
      const versions = (await log.readable(Math.max(0, newest - size)))
        .filter((version) => version <= newest)
        .slice(-size);
      const [oldest] = versions;
      if (oldest === undefined) return;
      const commits = await log.summaries(versions);
      await log.readBackTo(oldest);
      const replayed = size === FIRST_BATCH ? await countsByReplay(log, versions, this.fingerprint(from)) : undefined;
      for (const [index, commit] of [...commits.entries()].reverse()) {
        const version = versions[index] ?? oldest;
        const counts = replayed?.get(version) ?? commit.counts;
        const snapshot = this.#snapshot(version, commit);
        yield { snapshot, schema: this.#at(version).schema, counts, continuesParent: () => false };
      }
      newest = oldest - 1;
    }
  }

  fingerprint(snapshot: Snapshot | undefined): string {
    return JSON.stringify([...this.identities, snapshot && this.#fingerprints.get(snapshot.id)]);
  }

  async statistics({ snapshot }: TableVersion) {
    const files = snapshot ? await this.#filesOf(snapshot) : [];
    const rows = rowsIn(files);
    return rows === undefined ? {} : { rowCount: rows - rowsMarkedIn(files) };
  }

  addedNullCounts({ id }: Snapshot) {
    return addedNullCounts(this.log, Number(id), this.#at(Number(id)).schema);
  }

  async planScan(version: TableVersion, filter: Filter, signal: AbortSignal, byStatistics = filter): Promise<ScanPlan> {
    const { folder } = this.log;
    const { snapshot, schema: read } = version;
    if (!snapshot) return { source: { files: folder.files }, tasks: [], filesTotal: 0 };
    const files = await this.#filesOf(snapshot);
    const { definition, schema: own } = this.#at(Number(snapshot.id));
    return {
      source: { files: folder.files, contentKey: folder.files.cacheKey(this.fingerprint(snapshot)) },
      tasks: await planTasks({ folder, files, metadata: definition.metadata, own, read }, filter, byStatistics, signal),
      filesTotal: files.length,
    };
  }

  #filesOf({ id }: Snapshot) {
    requireSupported(this.#at(Number(id)).definition);
    return this.log.files(Number(id));
  }

  async #atVersion(version: number, schemaAt?: string): Promise<ResolvedPoint> {
    const { log } = this;
    const [commit] = (await log.readable(version)).includes(version) ? await log.summaries([version]) : [];
    if (!commit) throw await this.#notFound(`Version ${version} does not exist or has expired.`);
    await log.readBackTo(version);
    const { schema } = schemaAt === undefined ? this.#at(version) : await this.#atVersion(Number(schemaAt));
    return { snapshot: this.#snapshot(version, commit), schema, named: true };
  }

  async #atTime(ms: number): Promise<ResolvedPoint> {
    if (Number.isNaN(new Date(ms).getTime()))
      throw new LakehouseError("INVALID_ARGUMENT", "That time is out of range.");
    const versions = await this.log.readable();
    const version = await versionAtTime(this.log, versions, this.#firstRecordedTime, ms, this.signal);
    const time = new Date(ms).toISOString();
    if (version === undefined) throw await this.#notFound(`No version is as old as ${time}.`);
    const found = await this.#atVersion(version);
    // The next version is gone, and may have been committed by then.
    if (version === this.log.latest || versions.includes(version + 1) || found.snapshot?.timestampMs === ms)
      return found;
    throw await this.#notFound(`The version of ${time} has expired.`);
  }

  async #notFound(problem: string): Promise<LakehouseError> {
    const [oldest = 0] = await this.log.readable();
    const [commit] = await this.log.summaries([oldest]);
    const time = new Date(commit ? this.#timeOf(oldest, commit) : 0).toISOString();
    const remaining = `The oldest version that remains is ${oldest}, from ${time}, and the newest is ${this.log.latest}.`;
    return new LakehouseError("NOT_FOUND", `${problem} ${remaining}`);
  }

  /** For a version that the log has been read back to. */
  #at(version: number) {
    const { definitions } = this.log;
    const index = definitionIndex(definitions, version);
    const [definition, schema] = [definitions[index], schemasOf(definitions).schemas[index]];
    if (!definition || !schema) throw new TypeError(`version ${version} has not been read`);
    if (schema instanceof LakehouseError) throw schema;
    return { definition, schema };
  }

  #timeOf(version: number, { inCommitTimestamp, modifiedMs }: CommitSummary): number {
    return version >= this.#firstRecordedTime ? (inCommitTimestamp ?? modifiedMs) : modifiedMs;
  }

  #snapshot(version: number, commit: CommitSummary): Snapshot {
    const [id, timestampMs] = [String(version), this.#timeOf(version, commit)];
    this.#fingerprints.set(id, `${id}:${timestampMs}:${commit.checksum}`);
    const parentId = version > 0 ? String(version - 1) : undefined;
    return { id, parentId, timestampMs, schemaId: this.#at(version).schema.id, operation: commit.operation };
  }
}
