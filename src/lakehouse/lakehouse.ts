import { type AuditEntry, appendAudit } from "../access/audit.js";
import type { Call } from "../caller.js";
import type { Config, Limits } from "../config/config.js";
import { LiveConfig } from "../config/live-config.js";
import type { ContractView } from "../contracts/contract-view.js";
import { LakehouseError } from "../errors.js";
import type { ExportFolder, Exports } from "../exports/export-folder.js";
import { log } from "../log.js";
import type { Cluster, MetricsTable } from "../query/context.js";
import type { Session } from "../query/session.js";
import type { ModelView } from "../semantic/model-view.js";
import type { Wiki } from "../semantic/wiki.js";
import type { TagFolders } from "./tag-folders.js";

/** Everything that one call may use, each part already narrowed to what its caller may see. */
export interface CallContext {
  readonly session: Session;
  readonly wiki: Wiki;
  readonly model: ModelView;
  readonly contracts: ContractView;
  readonly exports: Exports;
  readonly limits: Limits;
  readonly timeZone: string;
}

export interface Lakehouse {
  /** With the access rules as they stand now. */
  readonly config: Config;
  /**
   * Prefer `runCall`, which adds the deadline and the audit record.
   * DENIED when the access rules need a named caller and this one has no name.
   */
  enter(call: Call): Promise<CallContext>;
  /** UNAVAILABLE when the record cannot be written. */
  audit(entry: AuditEntry): void;
  /** Every caller's exports. */
  exports(): Promise<ExportFolder>;
  /** Counts over all callers' queries. */
  activity(): Promise<{ readonly running: number; readonly waiting: number; readonly resultHits: number }>;
  /** Loads the heavy parts and the model, and starts an engine worker, so that the first query need not wait for them. */
  warm(): void;
  close(): Promise<void>;
}

/** Loads nothing and touches no file or network until it is first used, so a server can answer its client at once. */
export function openLakehouse(config: Config): Lakehouse {
  let parts: ReturnType<typeof assemble> | undefined;
  let closed = false;
  const live = new LiveConfig(config);

  async function ready() {
    if (!closed) parts ??= assemble(config, live);
    const assembled = await parts;
    if (closed || !assembled) throw new LakehouseError("UNAVAILABLE", "The server is stopping. Try again shortly.");
    return assembled;
  }

  return {
    get config() {
      return live.current;
    },
    enter: async (call) => (await ready()).enter(call),
    audit: (entry) => appendAudit(config.audit.path, entry),
    exports: async () => (await ready()).exportFolder,
    async activity() {
      const { queue, results } = (await ready()).lake;
      return { running: queue.running, waiting: queue.waiting, resultHits: results.hits };
    },
    warm() {
      ready()
        .then(async ({ engine, catalogs, modelFolder, coverage, currentRules }) => {
          engine.warm();
          modelFolder.current();
          await Promise.all(catalogs.map((catalog) => catalog.warm?.()));
          const { access } = await currentRules(new AbortController().signal);
          return coverage?.scanLocalFolders(access?.policies);
        })
        .catch((err) => {
          if (!closed) log().error({ err }, "The engine could not be started");
        });
    },
    async close() {
      closed = true;
      live.close();
      const assembled = await parts?.catch(() => undefined);
      assembled?.exportFolder.close();
      assembled?.coverage?.close();
      assembled?.lake.listings.close();
      assembled?.lake.digests.close();
      await Promise.all([
        assembled?.contracts.close(),
        assembled?.lake.rollups?.close(),
        assembled?.engine.close(),
        assembled?.closeTags(),
      ]);
    },
  };
}

async function assemble(config: Config, live: LiveConfig) {
  const [
    { openCatalogs },
    { DuckDbEngine },
    { Lake },
    { WikiFolder },
    { Wiki },
    { ModelFolder },
    { ModelView },
    { Contracts },
    { ExportFolder },
    { CoverageStore },
    { CoverageTracker },
  ] = await Promise.all([
    import("../catalog/open.js"),
    import("../engine/duckdb/engine.js"),
    import("../query/lake.js"),
    import("../semantic/wiki-folder.js"),
    import("../semantic/wiki.js"),
    import("../semantic/model/model-folder.js"),
    import("../semantic/model-view.js"),
    import("../contracts/contracts.js"),
    import("../exports/export-folder.js"),
    import("../access/coverage-store.js"),
    import("../session/coverage-tracker.js"),
  ]);
  const engine = new DuckDbEngine(config);
  const catalogs = openCatalogs(config);
  const contracts = new Contracts(config);
  const coverage =
    config.coverage &&
    new CoverageTracker(new CoverageStore(config.coverage.path), catalogs, config, () => contracts.targets());
  const lake = new Lake({
    config,
    catalogs,
    coverage,
    engine,
    backgroundEngine: () => new DuckDbEngine(config, { inBackground: true }),
    cluster: await clusterOf(config),
  });
  const modelFolder = new ModelFolder(config.semanticModels);
  const wikiFolder = new WikiFolder(config.semanticModels);
  const exportFolder = new ExportFolder(config);
  await exportFolder.startSweeping();

  let tagFolders: Promise<TagFolders> | undefined;

  /** Tags are read, and their folders watched, only once a policy masks by one. */
  async function currentRules(signal: AbortSignal): Promise<Config> {
    const rules = live.current;
    if (!rules.access?.policies.some(({ tags }) => tags)) return rules;
    tagFolders ??= import("./tag-folders.js").then(({ TagFolders }) => new TagFolders(config));
    const tags = await (await tagFolders).current({ analyze: (work) => work(engine, signal) }, signal);
    return { ...rules, access: { ...rules.access, tags } };
  }

  async function enter(call: Call): Promise<CallContext> {
    const rules = await currentRules(call.signal);
    const metrics: MetricsTable = async (json, when) => {
      const { metricsTable } = await import("../semantic/metrics-table.js");
      return metricsTable(json, when, session, model, (...key) => gate.duplicatesOf(...key));
    };
    const { session, gate } = lake.gated(call, rules, (context) => contracts.forCall(context), metrics);
    const model = new ModelView(modelFolder.current(), session);
    await coverage?.forCall(session.call, rules.access?.policies)?.refresh();
    return {
      session,
      wiki: new Wiki(wikiFolder.pages(), session),
      model,
      contracts: gate,
      exports: { folder: exportFolder, locator: () => async (file) => ({ path: file.path }) },
      limits: config.limits,
      timeZone: config.timeZone,
    };
  }
  const closeTags = async () => (await tagFolders)?.close();
  return { engine, catalogs, contracts, coverage, lake, modelFolder, exportFolder, currentRules, enter, closeTags };
}

async function clusterOf({ trino, catalogs, timeZone }: Config): Promise<Cluster | undefined> {
  if (!trino) return undefined;
  const { TrinoEngine } = await import("../engine/trino/engine.js");
  return { aboveBytes: trino.aboveBytes, catalogs, engineFor: (call) => new TrinoEngine(trino, timeZone, call) };
}
