import { createHash } from "node:crypto";
import { identify } from "../access/identity.js";
import { grantsHeld, policiesBinding } from "../access/rules.js";
import type { Call, Caller } from "../caller.js";
import type { Catalog } from "../catalog/catalog.js";
import { type Config, hasSharedIdentity } from "../config/config.js";
import type { AccessRules } from "../config/rule-edits.js";
import type { Engine, Exporter } from "../engine/engine.js";
import { ResultCache } from "../engine/result-cache.js";
import { aboutTable } from "../errors.js";
import { type ContractGate, OPEN_GATE, type TableAtPoint, tableAtPoint } from "../session/contract-gate.js";
import type { CoverageTracker } from "../session/coverage-tracker.js";
import { Directory } from "../session/directory.js";
import { emptyTrail } from "../session/governed-table.js";
import { KeptListings } from "../session/listings.js";
import { Names } from "../session/names.js";
import { Permissions } from "../session/permissions.js";
import { versionWhen, type When } from "../session/versions.js";
import type { Analyzer } from "../sql/analyzer.js";
import { NO_ROW } from "../table/filter.js";
import type { Clock } from "../table/instant.js";
import type { TableName } from "../table/names.js";
import type { Cluster, MetricsTable, PruningStep, QueryContext } from "./context.js";
import { FairQueue, Lease } from "./fair-queue.js";
import type { BuilderParts } from "./rollups/builder.js";
import { openRollups, type Rollups, type Thresholds } from "./rollups/service.js";
import { contextOf, Session, type SessionParts } from "./session.js";
import { TableDigests } from "./table-digests.js";

/** A contract's one row of numbers never reaches a caller, so the limits on results are not for it. */
const CONTRACT_SCAN_LIMITS = { maxRows: 100, maxResultBytes: 10_000_000 };

/** What contracts may use during one call. It sees past the access rules, so none of it may reach a tool. */
export interface ContractContext {
  /** The caller's own, with a trail apart and no gate. */
  readonly session: Session;
  /** The same table versions with no access rules and no gate, for looking up names. */
  readonly unguarded: Session;
  readonly analyzer: Analyzer;
  readonly clock: Clock;
  /** Neither access rules nor a catalog's grants keep anything from any caller. */
  readonly isOpen: boolean;
  tableAt(table: TableName, when: When): Promise<TableAtPoint>;
  /** The names that the table had before a rename, or has through a link, as far as any rule covered them. */
  otherNames(table: TableName): Promise<readonly (readonly string[])[]>;
  /**
   * Unguarded too, and still under the caller's identity at the catalog, but free to outlive the call. Its queries wait in
   * a queue of their own, where `table` decides their line.
   */
  detached(signal: AbortSignal, table: TableName): Session;
}

export interface LakeParts {
  readonly config: Pick<Config, "access" | "secret" | "limits" | "timeZone" | "cache" | "catalogs">;
  readonly catalogs: readonly Catalog[];
  readonly engine: Engine & Exporter & Analyzer;
  readonly cluster?: Cluster;
  /** An engine of their own to build rollups with. Without it there are none. */
  readonly backgroundEngine?: BuilderParts["openEngine"];
  readonly rollupThresholds?: Thresholds;
  readonly withoutSteps?: readonly PruningStep[];
  /** Without it, rules go by name alone. */
  readonly coverage?: CoverageTracker;
}

/** The only way to the lake's tables. It keeps none of a caller's rights from one call to the next. */
export class Lake {
  readonly queue: FairQueue;
  readonly results: ResultCache;
  readonly rollups?: Rollups;
  readonly listings: KeptListings;
  readonly digests = new TableDigests();
  /** For the scans of contracts, which outlive calls and so must not use up their slots. */
  private readonly contractQueue: FairQueue;

  constructor(private readonly parts: LakeParts) {
    this.results = new ResultCache(parts.config.cache.resultBytes);
    this.listings = new KeptListings(parts.config.catalogs);
    this.queue = new FairQueue(parts.config.limits.concurrency);
    // With two slots at least, one slow table never keeps another from being checked.
    this.contractQueue = new FairQueue(Math.max(2, parts.config.limits.concurrency), false);
    const { backgroundEngine: openEngine, config, rollupThresholds } = parts;
    const isIdle = () => !this.queue.running && !this.contractQueue.running;
    if (openEngine && config.cache.rollups)
      this.rollups = openRollups(config, { openEngine, isIdle }, rollupThresholds);
  }

  /** With no contracts. `rules` are those in force now, where they can be edited while the server runs. */
  session(call: Call, rules: AccessRules = this.parts.config): Session {
    return new Session(this.sessionParts(call, rules));
  }

  /** A session whose every table passes a gate. Only `openGate` is handed the way past the access rules. */
  gated<G extends ContractGate>(
    call: Call,
    rules: AccessRules,
    openGate: (context: ContractContext) => G,
    metrics?: MetricsTable,
  ): { session: Session; gate: G } {
    const parts = this.sessionParts(call, rules);
    const names = new Names(parts.directory, parts.permissions);
    const gate = openGate(this.contractContext(parts, names, rules));
    return { session: new Session({ ...parts, gate, metrics }, names), gate };
  }

  private sessionParts(asked: Call, rules: AccessRules): SessionParts {
    const { access, secret } = rules;
    const { config, catalogs, engine, cluster, withoutSteps } = this.parts;
    const call = { ...asked, caller: identify(access, asked.caller) };
    const directory = new Directory(catalogs, call, { kept: this.listings, timeoutMs: config.limits.timeoutMs });
    const claimant = { name: call.caller.principal ?? "", shares: call.caller.verified === true };
    return {
      call,
      secret,
      engine,
      cluster,
      withoutSteps,
      directory,
      results: this.results,
      rollups: this.rollups,
      async reopen(path, signal) {
        const table = await new Directory(catalogs, { caller: call.caller, signal, progress() {} }).load(path);
        return table && (await table.planScan({ schema: table.currentSchema }, NO_ROW, signal)).source.files;
      },
      permissions: new Permissions(access, call.caller, directory),
      coverage: this.parts.coverage?.forCall(call, access?.policies),
      clock: { nowMs: Date.now(), timeZone: config.timeZone },
      limits: config.limits,
      lease: () => new Lease(this.queue, claimant, call.signal),
      gate: OPEN_GATE,
      detached: (signal) => this.session({ caller: asked.caller, signal, progress() {} }, rules),
      digests: (request) => this.digests.of({ ...request, audience: this.audienceOf(call.caller, rules) }),
    };
  }

  /** The same for callers who are shown the same tables and columns. A view is shown only to those with its filter's attributes. */
  private audienceOf(caller: Caller, { access }: AccessRules): string {
    const own = this.parts.config.catalogs.every(hasSharedIdentity) ? [] : [caller.principal, caller.credentials];
    const policies = policiesBinding(access, caller);
    const tags = policies.some((policy) => policy.tags) && access?.tags;
    const attributes = policies.some(({ rows }) => rows) && Object.keys(caller.attributes).sort();
    const terms = JSON.stringify([own, grantsHeld(access, caller), policies, tags, attributes]);
    return createHash("sha256").update(terms).digest("base64");
  }

  /** Its sessions are made when they are first used, which most calls never do. */
  private contractContext(parts: SessionParts, names: Names, rules: AccessRules): ContractContext {
    const { call, directory, coverage } = parts;
    const withoutRules = (signal: AbortSignal, lease: () => Lease, shared?: Directory): Session => {
      const own = { caller: call.caller, signal, progress() {} };
      const lookups = shared ?? new Directory(this.parts.catalogs, own);
      const permissions = new Permissions(undefined, call.caller, lookups);
      return new Session(
        {
          ...parts,
          call: own,
          secret: undefined,
          directory: lookups,
          permissions,
          coverage: undefined,
          limits: { ...parts.limits, ...CONTRACT_SCAN_LIMITS },
          lease,
        },
        new Names(lookups, permissions, true),
      );
    };
    const made: { session?: Session; unguarded?: Session; context?: QueryContext } = {};
    const context = () => (made.context ??= contextOf(parts, names, emptyTrail()));
    return {
      get session() {
        made.session ??= new Session(parts, names);
        return made.session;
      },
      get unguarded() {
        made.unguarded ??= withoutRules(call.signal, parts.lease, directory);
        return made.unguarded;
      },
      get analyzer() {
        return context().analyzer;
      },
      clock: parts.clock,
      isOpen: !rules.access && this.parts.config.catalogs.every(hasSharedIdentity),
      async tableAt(name, when) {
        const table = await context().table(name.parts);
        return tableAtPoint(table, await versionWhen(table, when, context()));
      },
      otherNames: (table) =>
        aboutTable(table.name, async () => {
          const loaded = coverage && (await directory.load(table.parts));
          return loaded ? coverage.otherNames(table.parts, loaded) : [];
        }),
      detached: (signal, table) => {
        // Neither one slow table nor one caller's walk through a table's history holds up other verdicts.
        const claimant = { name: JSON.stringify([call.caller.principal, table.name]), shares: true };
        return withoutRules(signal, () => new Lease(this.contractQueue, claimant, signal));
      },
    };
  }
}
