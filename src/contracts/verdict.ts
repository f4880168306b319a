import type { TableAtPoint } from "../session/contract-gate.js";
import { readableAs } from "../table/schema-evolution.js";
import { ancestry, type Commit, isCurrent, type Snapshot, type TableVersion } from "../table/table.js";
import type { Rule, TableContract } from "./contract.js";
import type { OnFailure } from "./contract-view.js";
import type { CheckResult } from "./rules/result.js";
import type { ScanBudget } from "./run/measurements.js";
import { type CheckedTable, planFor, type RuleResult, type RuleRunner } from "./run/rule-runner.js";

/** How many commits back a passing snapshot is looked for. */
export const MAX_COMMITS_BACK = 50;
/** Tighter limits for a search of the history that only finds out when a failure began. */
const FAILING_SINCE_LIMITS = { commits: 10, ms: 3000 };

const STRICTNESS: readonly OnFailure[] = ["block", "pin", "warn"];

interface EnforcedRule extends Rule {
  readonly onFailure: OnFailure;
}

/** What a table's contracts say of one requested version, before it is put into words for a caller. */
export interface Verdict {
  readonly contracts: readonly TableContract[];
  readonly results: readonly RuleResult<EnforcedRule>[];
  readonly action: "serve" | "hold-back" | "refuse";
  /** The version asked for, unless the table is held back. */
  readonly version: TableVersion;
  readonly history?: FailureHistory;
}

interface FailureHistory {
  readonly passing?: TableVersion;
  /** The oldest of the unbroken run of failing commits. Absent when the rows pass and only a schema change fails. */
  readonly since?: Snapshot;
  /** Why no passing version was found: the history ran out, or the search reached its limit. */
  readonly ended?: "history" | "bound";
  /** Some earlier commit could not be checked. */
  readonly gaps: boolean;
}

export function strictest(modes: readonly OnFailure[]): OnFailure {
  return STRICTNESS.find((mode) => modes.includes(mode)) ?? "warn";
}

export const isFailed = ({ outcome }: CheckResult): boolean => outcome === "failed";

/** A rule that could not be checked is treated as failing, unless it only warns. */
export const isUnmet = ({ outcome, rule }: RuleResult): boolean =>
  outcome === "failed" || (outcome === "unknown" && !rule.warnOnly);

/** Runs a table's rules and applies `onFailure`. `graceMs` limits the wait for scans that can only warn. */
export async function reachVerdict(
  requested: TableAtPoint,
  contracts: readonly TableContract[],
  runner: RuleRunner,
  { deadline, graceMs }: Omit<ScanBudget, "mayScan">,
): Promise<Verdict> {
  const { version, metadata } = requested;
  if (contracts.some(({ failsClosed }) => failsClosed)) return { contracts, results: [], action: "refuse", version };

  const rules = contracts.flatMap(({ rules, onFailure }) =>
    rules.map((rule): EnforcedRule => ({ ...rule, onFailure })),
  );
  // Freshness does not apply to a snapshot that the caller chose from the past.
  const isPast = version.named && !version.branch && (metadata.view !== undefined || !isCurrent(metadata, version));
  const graceFor = (scanned: readonly EnforcedRule[]) =>
    scanned.every(({ onFailure, warnOnly }) => onFailure === "warn" || warnOnly) ? graceMs : undefined;
  const budgetFor = (scanned: readonly EnforcedRule[]) => ({ deadline, graceMs: graceFor(scanned), mayScan: true });
  const results = (await runner.run(requested, rules, budgetFor)).map(
    (result): RuleResult<EnforcedRule> =>
      isPast && result.rule.check.kind === "freshness"
        ? { rule: result.rule, outcome: "not-run", detail: "freshness is not asked of an earlier snapshot" }
        : result,
  );
  const unmet = results.filter(isUnmet);
  if (!unmet.length) return { contracts, results, action: "serve", version };

  const mode = strictest(unmet.map(({ rule }) => rule.onFailure));
  const pins = mode === "pin" && !version.named;
  const failed = unmet.some(({ outcome, rule }) => outcome === "failed" && (!pins || rule.onFailure === "pin"));
  const search = {
    // Passing every rule gives the same SQL as when each commit was current, so cached measurements are reused.
    rules,
    mustPass: ({ onFailure }: EnforcedRule) => !pins || onFailure !== "warn",
    commits: pins ? MAX_COMMITS_BACK : FAILING_SINCE_LIMITS.commits,
    deadline: pins ? deadline : Math.min(deadline, performance.now() + FAILING_SINCE_LIMITS.ms),
    graceFor: pins ? graceFor : () => FAILING_SINCE_LIMITS.ms,
    scansPastGaps: pins,
    // If this snapshot could not be checked, scanning older ones would fail the same way.
    mayScan: failed,
  };
  const history = failed || pins ? await searchHistory(requested, runner, search) : undefined;
  if (!pins) return { contracts, results, action: mode === "block" ? "refuse" : "serve", version, history };
  return {
    contracts,
    results,
    action: history?.passing ? "hold-back" : "refuse",
    version: history?.passing ?? version,
    history,
  };
}

interface HistorySearch {
  readonly rules: readonly EnforcedRule[];
  mustPass(rule: EnforcedRule): boolean;
  readonly commits: number;
  readonly deadline: number;
  graceFor(scanned: readonly EnforcedRule[]): number | undefined;
  /** Scan on past a commit that could not be checked. Only the search for a version to pin to gains by that. */
  readonly scansPastGaps: boolean;
  readonly mayScan: boolean;
}

/** Goes back through the commits to the newest that passes, noting where the failures began. */
async function searchHistory(start: CheckedTable, runner: RuleRunner, search: HistorySearch): Promise<FailureHistory> {
  const commits = await ancestry(start.metadata, start.version.snapshot, search.commits + 2);
  let since: Snapshot | undefined;
  let gaps = false;

  for (const [index, commit] of commits.slice(0, search.commits + 1).entries()) {
    const child = commits[index - 1];
    if (child && isPartOfLaterWrite(commit, child)) continue;
    for (const version of versionsAt(start, commit)) {
      const checked = { ...start, version: { ...version, branch: start.version.branch } };
      if (search.rules.some((rule) => search.mustPass(rule) && failsBySchema(rule, checked))) continue;
      const mayScan: boolean = search.mayScan && performance.now() < search.deadline && (search.scansPastGaps || !gaps);
      const results = await runner.run(
        checked,
        search.rules,
        (scanned): ScanBudget => ({ deadline: search.deadline, graceMs: search.graceFor(scanned), mayScan }),
      );
      const unmet = results.filter((result) => search.mustPass(result.rule) && isUnmet(result));
      if (!unmet.length) return { passing: version, since, gaps };
      gaps ||= unmet.every(({ outcome }) => outcome === "unknown");
    }
    if (!gaps) since = commit.snapshot;
  }
  return { since, gaps, ended: commits.length > search.commits + 1 ? "bound" : "history" };
}

/** The commit under each schema that can read it, the requested one first so that today's queries still fit. */
function versionsAt({ version }: CheckedTable, { snapshot, schema: own }: Commit): TableVersion[] {
  const asked =
    snapshot.id !== version.snapshot?.id && readableAs(own.fields, version.schema.fields) ? [version.schema] : [];
  return [...asked, ...(own.id === version.schema.id ? [] : [own])].map((schema) => ({ snapshot, schema }));
}

function failsBySchema(rule: Rule, checked: CheckedTable): boolean {
  const plan = planFor(rule, checked);
  return !rule.warnOnly && plan.kind === "no-scan" && plan.outcome === "failed";
}

/** One write may take several snapshots, as an overwrite or an upsert does. All but the last hold only a part of it. */
function isPartOfLaterWrite({ snapshot, counts }: Commit, child: Commit): boolean {
  return (snapshot.operation === "delete" && counts.totalRows === 0) || child.continuesParent();
}
