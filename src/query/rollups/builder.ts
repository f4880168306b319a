import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { Exporter, PlannedQuery, Relation } from "../../engine/engine.js";
import { hasCode } from "../../errors.js";
import { log } from "../../log.js";
import type { Analyzer } from "../../sql/analyzer.js";
import { EVERY_ROW } from "../../table/filter.js";
import type { ScanTask } from "../../table/scan-task.js";
import type { TableFiles } from "../../table/table-files.js";
import type { Field } from "../../table/types.js";
import { columnOf, type Definition, define, digestOf, fieldsOf, type Need, rollupSql, unionOf } from "./definition.js";
import { contentOf, keyMaker, type RollupStore } from "./store.js";

const MAX_WAITING_JOBS = 32;
const JOB_MS = 10 * 60_000;
/** How long a build stands back for callers' queries before each file. A server that is never idle must still build. */
const MAX_DEFERRAL_MS = 1000;
const IDLE_POLL_MS = 20;
/** How many of the latest questions about the same facts a new rollup tries to cover. */
const REMEMBERED_NEEDS = 8;
const RETRY_AFTER_MS = 10 * 60_000;

export interface BuilderParts {
  readonly store: RollupStore;
  /** Its workers must yield the processor to all others. It is closed whenever nothing is left to build. */
  openEngine(): Exporter & Analyzer & { close(): Promise<void> };
  isIdle(): boolean;
  /** A rollup is kept if its data file has at least this many times its rows. */
  readonly minReduction: number;
}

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

type Engine = ReturnType<BuilderParts["openEngine"]>;

/** Builds rollups in the background, one file at a time. No caller waits for it, or is told of its failures. */
export class RollupBuilder {
  private readonly jobs = new Map<string, (engine: Engine, signal: AbortSignal) => Promise<void>>();
  private readonly needs = new LRUCache<string, readonly Need[]>({ max: 1000 });
  private readonly failed = new LRUCache<string, true>({ max: 10_000, ttl: RETRY_AFTER_MS });
  private readonly closing = new AbortController();
  private running?: Promise<void>;

  constructor(private readonly parts: BuilderParts) {}

  /** For a question that no rollup covers. The first about some facts builds nothing, unless it `isUrgent`. */
  note(facts: Facts, need: Need, isUrgent: boolean): void {
    const earlier = this.needs.get(facts.scope) ?? [];
    this.needs.set(facts.scope, [{ keys: need.keys, measures: need.measures }, ...earlier].slice(0, REMEMBERED_NEEDS));
    if (!earlier.length && !isUrgent) return;
    const nameOf = ({ keys, measures }: Need) =>
      digestOf([
        facts.scope,
        keys.map(({ field, byDay }) => [field.id, byDay]).sort(),
        measures.map(({ name }) => name).sort(),
      ]);
    this.enqueue(nameOf(need), async (engine, signal) => {
      // The widest that is still small serves the most questions to come.
      const others = (this.needs.get(facts.scope) ?? []).filter((each) => !this.failed.has(nameOf(each)));
      const latest = others.filter((each) => nameOf(each) !== nameOf(need)).slice(0, 1);
      for (const wanted of [unionOf([need, ...others]), unionOf([need, ...latest]), need]) {
        if (this.failed.has(nameOf(wanted))) continue;
        const definition = await define(wanted, engine, signal);
        if (definition && (await this.build(facts, definition, engine, signal))) return;
        this.failed.set(nameOf(wanted), true);
      }
    });
  }

  /** For files that a rollup lacks, and for a narrower rollup than those there are. */
  extend(facts: Facts, definition: Definition): void {
    this.enqueue(digestOf([facts.scope, definition]), async (engine, signal) => {
      await this.build(facts, definition, engine, signal);
    });
  }

  /** Settles when nothing is left to build. */
  async settled(): Promise<void> {
    await this.running;
  }

  close(): Promise<void> {
    this.jobs.clear();
    this.closing.abort();
    return this.settled();
  }

  private enqueue(name: string, job: (engine: Engine, signal: AbortSignal) => Promise<void>): void {
    if (this.closing.signal.aborted || this.failed.has(name) || this.jobs.size >= MAX_WAITING_JOBS) return;
    this.jobs.set(name, job);
    this.running ??= this.drain();
  }

  private async drain(): Promise<void> {
    do {
      const engine = this.parts.openEngine();
      for (const [name, job] of this.jobs) {
        this.jobs.delete(name);
        const signal = AbortSignal.any([this.closing.signal, AbortSignal.timeout(JOB_MS)]);
        await this.standBack();
        await job(engine, signal)
          .then(() => this.parts.store.releaseEvicted())
          .catch((err) => log().debug({ err }, "A rollup was not built"));
      }
      await engine.close();
    } while (this.jobs.size);
    this.running = undefined;
  }

  private async standBack(): Promise<void> {
    const until = performance.now() + MAX_DEFERRAL_MS;
    do await sleep(this.parts.isIdle() ? 0 : IDLE_POLL_MS);
    while (!this.parts.isIdle() && performance.now() < until && !this.closing.signal.aborted);
  }

  /** False when the rollup of the largest file is not worth keeping, and then no other is tried. */
  private async build(facts: Facts, definition: Definition, engine: Engine, signal: AbortSignal): Promise<boolean> {
    const { store, minReduction } = this.parts;
    const { scope, variables, hashSecret } = facts;
    const fields = fieldsOf(definition, facts.fields);
    const files = fields && (await facts.reopen(signal));
    if (!fields) return false;
    if (files?.cacheKey("") !== facts.relation.source.files.cacheKey(""))
      throw new Error("The table has been replaced.");
    const whole: Relation = {
      ...facts.relation,
      source: { ...facts.relation.source, files },
      fields: fields.length ? fields : facts.relation.fields,
      columns: new Set(fields.map(({ id }) => id)),
      filter: EVERY_ROW,
      derivedFilter: undefined,
      summary: undefined,
      isolation: "barrier",
    };
    const keyOf = keyMaker(scope, definition, fields, whole);
    const select = rollupSql(definition, fields, whole.standIn, { stored: true });
    const names = [...definition.keys.map(columnOf), ...definition.measures.map(({ name }) => name)];

    async function write(task: ScanTask, path: string): Promise<number | undefined> {
      const most = Math.floor(task.file.recordCount / minReduction);
      const statement = { sql: `${select} LIMIT ${most + 1}`, query: {} };
      const query = { statement, columns: [], relations: [{ ...whole, tasks: [task] }], variables, hashSecret };
      const written = await engine.export(query, { format: "parquet", path, names }, signal).catch((error) => {
        // A measure may fail on a row that no question asks about.
        if (hasCode(error, "QUERY_FAILED", "LIMIT_EXCEEDED") && error.reason !== "worker-stopped") return undefined;
        throw error;
      });
      return written && written.rows <= most ? written.rows : undefined;
    }

    let [bytesLeft, room, largest] = [facts.maxBytes, store.maxBytes, 0];
    let isListed = (await store.definitions(scope)).some((each) => digestOf(each) === digestOf(definition));
    for (const each of facts.tasks.toSorted((a, b) => b.file.recordCount - a.file.recordCount)) {
      const task = { ...each, rowGroups: undefined };
      const key = keyOf(task, await contentOf(task, whole));
      const found = await store.find(key);
      const bytes = found ? 0 : facts.bytesToRead(whole, [task]);
      if (bytes > bytesLeft || (!found && largest > room)) continue;
      bytesLeft -= bytes;
      if (!found) await this.standBack();
      const rollup = found ?? (await store.add(key, (path) => write(task, path)));
      if (rollup !== "not-kept") [room, largest] = [room - rollup.bytes, Math.max(largest, rollup.bytes)];
      if (isListed) continue;
      if (rollup === "not-kept") return false;
      await store.addDefinition(scope, definition);
      isListed = true;
    }
    return isListed;
  }
}
