import { join } from "node:path";
import type { Config } from "../config/config.js";
import { log } from "../log.js";
import type { ContractContext } from "../query/lake.js";
import type { ContractGate, GateDecision, TableAtPoint } from "../session/contract-gate.js";
import type { When } from "../session/versions.js";
import type { TableName } from "../table/names.js";
import { formatVersion, type TableVersion } from "../table/table.js";
import type { WatchedFolder } from "../text-files/watched-folder.js";
import { AlertLedger, Alerts } from "./alerts/alerts.js";
import type { ContractFile, TableContract } from "./contract.js";
import { contractFolder, contractTargets } from "./contract-folder.js";
import type { ContractStatus, ContractView, KeyVerdict } from "./contract-view.js";
import { ContractMatcher } from "./matcher.js";
import { problemsIn } from "./problems.js";
import { keyVerdict, ownDuplicates } from "./run/keys.js";
import { MeasurementStore } from "./run/measurement-store.js";
import { Measurements } from "./run/measurements.js";
import { type CheckedTable, RuleRunner } from "./run/rule-runner.js";
import { ruleList, statusForCaller, UNREADABLE_CONTRACT } from "./status.js";
import { reachVerdict, type Verdict } from "./verdict.js";

/** A scan may run this many times longer than a call, so that a table too large for one call is checked in the end. */
const SCAN_TIMEOUTS = 10;
const MIN_SCAN_MS = 60_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The lake's contracts and their cached measurements, for the life of the process. */
export class Contracts {
  private readonly folder: WatchedFolder<ContractFile>;
  private readonly shared: SharedState;

  constructor({ contracts, catalogs, cache, limits, alerts }: Config) {
    const scanMs = Math.min(Math.max(limits.timeoutMs * SCAN_TIMEOUTS, MIN_SCAN_MS), LONGEST_TIMER_MS);
    this.folder = contractFolder(contracts);
    this.shared = {
      catalogs: catalogs.map(({ name }) => name),
      timeoutMs: limits.timeoutMs,
      measurements: new Measurements(new MeasurementStore(join(cache.path, "verdicts-v1")), scanMs),
      alerts: alerts && new Alerts(alerts.webhook, new AlertLedger(join(cache.path, "alerts-v1"))),
    };
  }

  forCall(context: ContractContext): CallContracts {
    return new CallContracts(this.folder.current(), this.shared, context);
  }

  targets(): { on: readonly string[] }[] {
    return contractTargets(this.folder.current());
  }

  async close(): Promise<void> {
    this.shared.measurements.close();
    await this.shared.alerts?.close();
  }
}

/** How long a query waits for a scan whose result can only be a warning. */
const WARN_GRACE_MS = 5000;

/** What all calls share. */
interface SharedState {
  readonly catalogs: readonly string[];
  readonly timeoutMs: number;
  readonly measurements: Measurements;
  readonly alerts?: Alerts;
}

/** The contracts during one call. Each version of a table gets one verdict, so every part of an answer agrees. */
class CallContracts implements ContractGate, ContractView {
  private readonly verdicts = new Map<string, Promise<Verdict | undefined>>();
  private readonly contracts: readonly TableContract[];
  private readonly matcher: ContractMatcher;
  private readonly runner: RuleRunner;
  private readonly startedAt = performance.now();

  constructor(
    private readonly files: readonly ContractFile[],
    private readonly shared: SharedState,
    private readonly context: ContractContext,
  ) {
    this.contracts = files.flatMap(({ contracts }) => contracts);
    this.matcher = new ContractMatcher(shared.catalogs, this.contracts, context);
    this.runner = new RuleRunner(shared.measurements, context, this.matcher);
  }

  async decide(requested: TableAtPoint): Promise<GateDecision> {
    const unreadable = this.files.some(({ problem, contracts }) => problem && !contracts.length)
      ? [UNREADABLE_CONTRACT]
      : [];
    const verdict = await this.verdictOn(requested, this.startedAt);
    if (!verdict) return { action: "serve", version: requested.version, notices: unreadable };
    const { notices } = await statusForCaller(requested, verdict, this.context.session, this.context.clock.nowMs);
    return { action: verdict.action, version: verdict.version, notices: [...notices, ...unreadable] };
  }

  async versionFor(requested: TableAtPoint): Promise<TableVersion> {
    const contracts = requested.version.named ? [] : await this.matcher.contractsOn(requested.table);
    if (!contracts.some(({ onFailure }) => onFailure === "pin")) return requested.version;
    return (await this.verdictOn(requested, this.startedAt))?.version ?? requested.version;
  }

  async statusOf(table: TableName, when: When = {}, branch?: string): Promise<ContractStatus | undefined> {
    if (!(await this.matcher.contractsOn(table)).length) return undefined;
    const asked = await this.context.tableAt(table, when);
    const requested = branch === undefined ? asked : { ...asked, version: { ...asked.version, branch } };
    const verdict = await this.verdictOn(requested, performance.now(), this.shared.timeoutMs / 2);
    return verdict && statusForCaller(requested, verdict, this.context.session, this.context.clock.nowMs);
  }

  async tables({ whole = true } = {}): Promise<TableName[]> {
    if (!this.contracts.length) return [];
    const { tables } = await this.context.session.tables({ whole });
    const naming = await Promise.all(tables.map((table) => this.matcher.contractsNaming(table.parts)));
    return tables.filter((_, index) => naming[index]?.length);
  }

  async follows(table: TableName): Promise<boolean> {
    return (await this.matcher.contractsOn(table)).length > (await this.matcher.contractsNaming(table.parts)).length;
  }

  problems(): Promise<string[]> {
    return problemsIn(this.files, this.context, this.matcher, this.runner);
  }

  async reportProblems(): Promise<string[]> {
    const problems = await this.problems();
    for (const problem of problems) log().warn(`A data contract needs mending. ${problem}`);
    if (!problems.length || !this.context.isOpen) return [];
    return [`Data contracts need mending: ${ruleList(problems.map((rule) => ({ rule: rule.replace(/\.$/, "") })))}.`];
  }

  async verifyKey(table: TableName, columns: readonly string[], when: When = {}): Promise<KeyVerdict | undefined> {
    const requested = await this.context.tableAt(table, when);
    if (requested.restricted) return undefined;
    return keyVerdict(await this.served(requested), columns, this.runner, this.deadlineFrom(performance.now()));
  }

  async duplicatesOf(table: TableName, columns: readonly string[], when: When = {}): Promise<number | undefined> {
    const requested = await this.context.tableAt(table, when);
    const checked = await this.served(requested);
    const deadline = this.deadlineFrom(this.startedAt);
    // A metric is right without the verdict too, since its SQL then allows for a repeated key.
    const { outcome, duplicates } = await keyVerdict(checked, columns, this.runner, deadline, WARN_GRACE_MS);
    // What holds of all rows holds of the caller's own, so only a broken key costs a restricted caller a scan.
    if (requested.restricted && duplicates !== 0) return ownDuplicates(checked, columns, this.context.session);
    return outcome === "unknown" ? undefined : (duplicates ?? 0);
  }

  private async served(requested: TableAtPoint): Promise<CheckedTable> {
    return { ...requested, version: await this.versionFor(requested) };
  }

  /** Half of the time limit, which leaves the other half for the caller's own query. */
  private deadlineFrom(start: number): number {
    return start + this.shared.timeoutMs / 2;
  }

  private async verdictOn(
    requested: TableAtPoint,
    start: number,
    graceMs = Math.min(WARN_GRACE_MS, this.shared.timeoutMs / 2),
  ): Promise<Verdict | undefined> {
    if (!this.contracts.length) return undefined;
    const { table, version } = requested;
    const key = JSON.stringify([table.name, formatVersion(version), version.named, version.branch, version.sources]);
    const verdict = this.verdicts.get(key) ?? this.newVerdict(requested, this.deadlineFrom(start), graceMs);
    this.verdicts.set(key, verdict);
    return verdict;
  }

  private async newVerdict(requested: TableAtPoint, deadline: number, graceMs: number): Promise<Verdict | undefined> {
    const contracts = await this.matcher.contractsOn(requested.table);
    if (!contracts.length) return undefined;
    const verdict = await reachVerdict(requested, contracts, this.runner, { deadline, graceMs });
    if (!requested.version.named) this.shared.alerts?.observe(requested, verdict, this.context.clock.nowMs);
    return verdict;
  }
}
