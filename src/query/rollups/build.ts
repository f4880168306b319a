import type { Exporter, PlannedQuery, Relation } from "../../engine/engine.js";
import { hasCode } from "../../errors.js";
import { EVERY_ROW } from "../../table/filter.js";
import type { ScanTask } from "../../table/scan-task.js";
import type { TableFiles } from "../../table/table-files.js";
import type { Field } from "../../table/types.js";
import { columnOf, type Definition, digestOf, fieldsOf, holds } from "./definition.js";
import { regroupedSql, rollupRelation, rollupSql } from "./rollup-sql.js";
import { contentOf, type FileRollup, keyMaker, type RollupStore } from "./store.js";

/** The facts of one authorised query, as its caller may see them. */
export interface Facts extends Pick<PlannedQuery, "variables" | "hashSecret"> {
  readonly scope: string;
  readonly relation: Relation;
  /** Every column that the caller may see, and not only those of this query. */
  readonly fields: readonly Field[];
  readonly tasks: readonly ScanTask[];
  /** One question may cause no more to be read than it may read itself. */
  readonly maxBytes: number;
  bytesToRead(relation: Relation, tasks: readonly ScanTask[]): number;
  /** The table's files as the same caller, for work that outlives the call. */
  reopen(signal: AbortSignal): Promise<TableFiles | undefined>;
}

export interface BuildParts {
  readonly store: RollupStore;
  /** Fewer rows than this are quick to read as they are. */
  readonly minRows: number;
  /** A rollup is kept if what it is made from has at least this many times its rows. */
  readonly minReduction: number;
  readonly engine: Exporter;
  readonly signal: AbortSignal;
  /** Settles when the next file may be written. */
  standBack(): Promise<void>;
}

/** A definition, with the rows that it is of and the keys of its files. */
interface Target {
  readonly definition: Definition;
  readonly fields: readonly Field[];
  readonly relation: Relation;
  keyOf(task: ScanTask): Promise<string>;
}

type Outcome = FileRollup | "not-kept" | undefined;

/**
 * Writes one question's rollups, a file at a time. Only the widest is made from the data. The narrower ones, which are
 * quicker to merge, are made from that one.
 */
export class Build {
  private bytesLeft: number;
  /** What is left of the question's part of the cache. */
  private room: number;
  /** The largest first. */
  private readonly tasks: readonly ScanTask[];

  private constructor(
    private readonly facts: Facts,
    private readonly files: TableFiles,
    private readonly parts: BuildParts,
  ) {
    this.bytesLeft = facts.maxBytes;
    this.room = parts.store.maxBytes;
    this.tasks = facts.tasks
      .map((task) => ({ ...task, rowGroups: undefined }))
      .sort((a, b) => b.file.recordCount - a.file.recordCount);
  }

  static async open(facts: Facts, parts: BuildParts): Promise<Build> {
    const files = await facts.reopen(parts.signal);
    if (files?.cacheKey("") !== facts.relation.source.files.cacheKey(""))
      throw new Error("The table has been replaced.");
    return new Build(facts, files, parts);
  }

  /** False when the rollup of the largest file is not worth keeping, and then no other is tried. */
  async run(definition: Definition): Promise<boolean> {
    const wanted = this.targetOf(definition);
    if (!wanted) return false;
    const listed = await this.parts.store.definitions(this.facts.scope);
    const widest = listed.flatMap((each) => (holds(each, definition) && this.targetOf(each)) || []).at(-1) ?? wanted;
    const isWidest = digestOf(widest.definition) === digestOf(definition);
    const isKept = await this.ofEachFile(wanted, async (task) =>
      this.write(wanted, task, isWidest ? undefined : await this.findOrWrite(widest, task)),
    );
    if (isKept) await this.narrow(widest);
    return isKept;
  }

  /** Few questions need every key of a large rollup, so each key that makes it large is left out in turn. */
  private async narrow(wide: Target): Promise<void> {
    const { store, minRows, minReduction } = this.parts;
    const sources = new Map<ScanTask, FileRollup>();
    for (const task of this.tasks) {
      const found = await store.find(await wide.keyOf(task));
      if (typeof found === "object") sources.set(task, found);
    }
    const total = (of: "rows" | "bytes") => [...sources.values()].reduce((sum, source) => sum + source[of], 0);
    if (total("rows") < minRows || total("bytes") > this.room) return;
    for (const dropped of wide.definition.keys) {
      const target = this.targetOf({ ...wide.definition, keys: wide.definition.keys.filter((key) => key !== dropped) });
      if (!target) continue;
      await this.ofEachFile(
        target,
        async (task) => sources.get(task) && this.write(target, task, sources.get(task)),
        (task) => (sources.get(task)?.rows ?? 0) / minReduction,
      );
    }
  }

  /** Lists the definition if its first file has no more than `mostRows`, and gives up on it otherwise. */
  private async ofEachFile(
    target: Target,
    write: (task: ScanTask) => Promise<Outcome>,
    mostRows = (_: ScanTask) => Number.POSITIVE_INFINITY,
  ): Promise<boolean> {
    const { store } = this.parts;
    const { scope } = this.facts;
    let largest = 0;
    let isListed = (await store.definitions(scope)).some((each) => digestOf(each) === digestOf(target.definition));
    for (const task of this.tasks) {
      const found = await store.find(await target.keyOf(task));
      if (typeof found === "object") this.room -= found.bytes;
      const rollup = found ?? (largest > this.room ? undefined : await write(task));
      if (!rollup) continue;
      if (rollup !== "not-kept") largest = Math.max(largest, rollup.bytes);
      if (isListed) continue;
      if (rollup === "not-kept" || rollup.rows > mostRows(task)) return false;
      await store.addDefinition(scope, target.definition, rollup.rows / task.file.recordCount);
      isListed = true;
    }
    return isListed;
  }

  private async findOrWrite(target: Target, task: ScanTask): Promise<Outcome> {
    return (await this.parts.store.find(await target.keyOf(task))) ?? this.write(target, task);
  }

  /** From the file's `wider` rollup if it has one. Undefined when the question may not read that much more. */
  private async write(target: Target, task: ScanTask, wider?: Outcome): Promise<Outcome> {
    const { definition, fields, relation, keyOf } = target;
    const { store, engine, minReduction, signal } = this.parts;
    const { variables, hashSecret } = this.facts;
    const names = [...definition.keys.map(columnOf), ...definition.measures.map(({ name }) => name)];
    const rollup = typeof wider === "object" && rollupRelation(definition, fields, [wider]);
    const bytes = rollup ? 0 : this.facts.bytesToRead(relation, [task]);
    if (bytes > this.bytesLeft) return undefined;
    this.bytesLeft -= bytes;

    const select = rollup
      ? regroupedSql(definition, fields, relation.standIn)
      : rollupSql(definition, fields, relation.standIn, { stored: true });
    const most = Math.floor(task.file.recordCount / minReduction);
    const statement = { sql: `${select} LIMIT ${most + 1}`, query: {} };
    const relations = [rollup ? { ...relation, tasks: [], rollup } : { ...relation, tasks: [task] }];
    const query = { statement, columns: [], relations, variables, hashSecret };
    const key = await keyOf(task);
    await this.parts.standBack();
    await store.add(key, async (path) => {
      const written = await engine.export(query, { format: "parquet", path, names }, signal).catch((error) => {
        // A measure may fail on a row that no question asks about.
        if (hasCode(error, "QUERY_FAILED", "LIMIT_EXCEEDED") && error.reason !== "worker-stopped") return undefined;
        throw error;
      });
      return written && written.rows <= most ? written.rows : undefined;
    });
    const added = await store.find(key);
    if (typeof added === "object") this.room -= added.bytes;
    return added;
  }

  /** Undefined when a column that it reads is gone, or has changed. */
  private targetOf(definition: Definition): Target | undefined {
    const { facts } = this;
    const fields = fieldsOf(definition, facts.fields);
    if (!fields) return undefined;
    const relation: Relation = {
      ...facts.relation,
      source: { ...facts.relation.source, files: this.files },
      fields: fields.length ? fields : facts.relation.fields,
      columns: new Set(fields.map(({ id }) => id)),
      filter: EVERY_ROW,
      derivedFilter: undefined,
      summary: undefined,
      isolation: "barrier",
    };
    const keyOf = keyMaker(facts.scope, definition, fields, relation);
    return { definition, fields, relation, keyOf: async (task) => keyOf(task, await contentOf(task, relation)) };
  }
}
