import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { Exporter } from "../../engine/engine.js";
import { log } from "../../log.js";
import type { Analyzer } from "../../sql/analyzer.js";
import { Build, type BuildParts, type Facts } from "./build.js";
import { type Definition, define, digestOf, type Need, unionOf } from "./definition.js";

const MAX_WAITING_JOBS = 32;
const JOB_MS = 10 * 60_000;
/** How long a build stands back for callers' queries before each file. A server that is never idle must still build. */
const MAX_DEFERRAL_MS = 1000;
const IDLE_POLL_MS = 20;
/** How many of the latest questions about the same facts a new rollup tries to cover. */
const REMEMBERED_NEEDS = 8;
const RETRY_AFTER_MS = 10 * 60_000;

export interface BuilderParts extends Pick<BuildParts, "store" | "minRows" | "minReduction"> {
  /** Its workers must yield the processor to all others. It is closed whenever nothing is left to build. */
  openEngine(): Exporter & Analyzer & { close(): Promise<void> };
  isIdle(): boolean;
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
    const name = digestOf([facts.scope, definition]);
    this.enqueue(name, async (engine, signal) => {
      if (!(await this.build(facts, definition, engine, signal))) this.failed.set(name, true);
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

  private async build(facts: Facts, definition: Definition, engine: Engine, signal: AbortSignal): Promise<boolean> {
    const build = await Build.open(facts, { ...this.parts, engine, signal, standBack: () => this.standBack() });
    return build.run(definition);
  }
}
