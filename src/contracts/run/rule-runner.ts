import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { caseless } from "../../access/rules.js";
import { hasCode } from "../../errors.js";
import type { ContractContext } from "../../query/lake.js";
import { entryFor } from "../../session/versions.js";
import type { Analyzer } from "../../sql/analyzer.js";
import { columnDefinitions } from "../../sql/column-types.js";
import { parseQuery } from "../../sql/parse.js";
import { quoteName } from "../../sql/quote.js";
import { readsClock } from "../../sql/row-filter.js";
import { scopedNodes, tableReferences } from "../../sql/scope.js";
import { joinName, type TableName } from "../../table/names.js";
import type { SourceVersion, TableMetadata, TableVersion } from "../../table/table.js";
import type { Rule } from "../contract.js";
import { mayBringRows } from "../health/loads.js";
import type { ContractMatcher } from "../matcher.js";
import { type CheckPlan, planCheck, ROW_COUNT, tableSql } from "../rules/check-plan.js";
import { type CheckResult, resultOf, unreadableBound, violated } from "../rules/result.js";
import { refusesPattern } from "../rules/value-sql.js";
import type { Measurement, Measurements, ScanBudget } from "./measurements.js";

/** A rule that reads the clock is run again after this long. */
const CLOCK_STEP_MS = 5 * 60_000;

/** One version of one table. */
export interface CheckedTable {
  readonly table: TableName;
  readonly metadata: TableMetadata;
  readonly version: TableVersion & { readonly branch?: string };
}

export interface RuleResult<R extends Rule = Rule> extends CheckResult {
  readonly rule: R;
  /** The other tables that the rule reads. Undefined stands for one that was not found. */
  readonly reads?: readonly (TableName | undefined)[];
}

/**
 * Runs rules on one version of a table. Measurements are cached, and verdicts are not. The key is a digest of the SQL
 * and of the versions that it reads, so new data is scanned again, and a changed threshold or mode costs no scan.
 */
export class RuleRunner {
  constructor(
    private readonly measurements: Measurements,
    private readonly context: ContractContext,
    private readonly matcher: ContractMatcher,
  ) {}

  /** One result for each rule, in order. `budgetFor` is called for each scan, with the rules that depend on it. */
  async run<R extends Rule>(
    checked: CheckedTable,
    rules: readonly R[],
    budgetFor: (rules: readonly R[]) => ScanBudget,
  ): Promise<RuleResult<R>[]> {
    const planned = rules.map((rule) => ({ rule, plan: planFor(rule, checked) }));
    const aggregates = planned.flatMap(({ rule, plan }) => (plan.kind === "aggregate" ? { rule, ...plan } : []));
    const scans = new Map<string, { budget: ScanBudget; done: Promise<Measurement> }>();
    const fromScan = async (rule: R, sql: string, group: typeof aggregates) => {
      const list = [...new Set([ROW_COUNT, ...group.map((each) => each.sql).sort()])];
      const start = (budget = budgetFor(group.map((each) => each.rule))) => ({
        budget,
        done: this.measure(list, [checked], budget),
      });
      const scan = scans.get(list.join()) ?? start();
      scans.set(list.join(), scan);
      const measurement = await scan.done;
      // A caller who may not scan can still find what smaller scans have stored.
      const mayRunApart = "unknown" in measurement && (measurement.tooLarge || !scan.budget.mayScan);
      return { result: this.evaluate(rule, measurement, list.indexOf(sql)), mayRunApart };
    };

    const test = async (rule: R, plan: CheckPlan): Promise<Omit<RuleResult, "rule">> => {
      switch (plan.kind) {
        case "no-scan":
          return plan.outcome === "failed"
            ? violated(rule, plan.detail)
            : { outcome: plan.outcome, detail: plan.detail };
        case "commit-time": {
          const commits = (await this.sourcesOf(checked)).flatMap(({ committedMs }) => committedMs ?? []);
          const loadedMs = commits.length ? Math.max(...commits) : await lastLoadMs(checked);
          const result = resultOf(rule, loadedMs?.toString() ?? null, 0, this.context.clock.nowMs);
          const fallsBack = rule.check.kind === "freshness" && rule.check.column;
          return fallsBack
            ? { ...result, detail: `that is no column of times, so the last load counts: ${result.detail}` }
            : result;
        }
        case "aggregate": {
          const shared = await fromScan(rule, plan.sql, aggregates);
          if (!shared.mayRunApart) return shared.result;
          // Statistics stand in for a file only if they settle all that is asked of it, so such rules each run alone.
          const apart = aggregates.filter((each) => (plan.provable ? each.sql === plan.sql : !each.provable));
          return (await fromScan(rule, plan.sql, apart)).result;
        }
        case "reference": {
          const target = await this.matcher.referencedTable(plan.table, checked.table);
          // A table that refers to itself reads no other.
          const sql = ([{ table, version } = checked]: readonly CheckedTable[]) =>
            plan.sql(table, version.schema.fields);
          return this.runQueryRule(rule, sql, checked, [target], budgetFor([rule]));
        }
        case "query": {
          const inputs = await inputsOf(plan.sql, this.context.analyzer, this.context.session.call.signal);
          if ("refused" in inputs) return { outcome: "unknown", detail: `${rule.place}: ${inputs.refused}` };
          const tables = await Promise.all(inputs.tables.map((path) => this.tableFor(path, checked.table)));
          const sql = await this.withBareNamesDefined(plan.sql, inputs.tables, checked.table);
          return this.runQueryRule(rule, () => sql, checked, tables, budgetFor([rule]), inputs.changesWithTime);
        }
      }
    };
    return Promise.all(planned.map(async ({ rule, plan }) => ({ rule, ...(await test(rule, plan)) })));
  }

  /** As a query resolves it, except that a bare name is first looked for in the table's own namespace. */
  async tableFor(path: readonly string[], own: TableName): Promise<TableName | undefined> {
    const isOwn = path.length === 1 && caseless(path[0] ?? "") === caseless(own.parts.at(-1) ?? "");
    if (isOwn) return own;
    return path.length === 1 ? this.matcher.referencedTable(path, own) : this.context.unguarded.find(joinName(path));
  }

  /** A query refuses an ambiguous bare name, so a CTE points each at the table in this namespace. */
  private async withBareNamesDefined(
    sql: string,
    paths: readonly (readonly string[])[],
    own: TableName,
  ): Promise<string> {
    const definitions = new Map<string, string>();
    for (const [name = "", ...rest] of paths) {
      const table = rest.length ? undefined : await this.tableFor([name], own);
      if (!table || table.name === own.name || (await this.context.unguarded.find(joinName([name])))) continue;
      definitions.set(caseless(name), `${quoteName(name)} AS NOT MATERIALIZED (FROM ${tableSql(table)})`);
    }
    if (!definitions.size) return sql;
    return `WITH ${[...definitions.values()].join(", ")} FROM (\n${sql.replace(/;[\s;]*(--.*\s*)?$/, "")}\n)`;
  }

  /** Other tables are read whatever their own contracts say, so no verdict waits on another. */
  private async runQueryRule(
    rule: Rule,
    sqlOver: (others: readonly CheckedTable[]) => string,
    checked: CheckedTable,
    tables: readonly (TableName | undefined)[],
    budget: ScanBudget,
    changesWithTime = false,
  ): Promise<Omit<RuleResult, "rule">> {
    const reads = tables.filter((table) => table?.name !== checked.table.name);
    const others = await Promise.all(reads.map((table) => table && this.onSameBranch(checked, table)));
    if (!others.every((other) => other !== undefined)) {
      return { outcome: "unknown", detail: "a table that it reads cannot be found or read", reads };
    }
    const step = changesWithTime ? this.clockStep : undefined;
    const measurement = await this.measure(sqlOver(others), [checked, ...others], budget, step);
    return { ...this.evaluate(rule, measurement, 0), reads };
  }

  /** Another table, on the branch being checked if it has one, so a load of several tables is checked whole. */
  private async onSameBranch(
    { version: { branch = "main" } }: CheckedTable,
    table: TableName,
  ): Promise<CheckedTable | undefined> {
    try {
      const { metadata } = await this.context.unguarded.table(table.name);
      if (!metadata) return undefined;
      const point = metadata.refs.has(branch) ? ({ kind: "version", text: branch } as const) : undefined;
      return { table, metadata, version: await metadata.resolve(point, this.context.clock) };
    } catch (error) {
      if (hasCode(error, "NOT_FOUND", "DENIED", "UNAVAILABLE", "UNSUPPORTED")) return undefined;
      throw error;
    }
  }

  private async measure(
    sql: string | readonly string[],
    checkedTables: readonly [CheckedTable, ...CheckedTable[]],
    budget: ScanBudget,
    step?: number,
  ): Promise<Measurement> {
    const sources = (await Promise.all(checkedTables.map((each) => this.sourcesOf(each)))).flat();
    const period = step ?? (sources.some((each) => each.readsClock) ? this.clockStep : undefined);
    const identities = [...checkedTables.map(cacheIdentity), ...sources.map(({ fingerprint }) => fingerprint)];
    const inputs = [sql, identities, this.context.clock.timeZone, period];
    const key = createHash("sha256").update(JSON.stringify(inputs)).digest("hex");
    const own = checkedTables.map(({ table, version }) => ({ name: table.name, entry: entryFor(table, version) }));
    // A query reads each table at one version, and the checked table's own wins.
    const snapshots = [...new Map([...sources, ...own].map(({ name, entry }) => [name, entry])).values()].flatMap(
      (entry) => entry ?? [],
    );
    return this.measurements.of(key, { table: checkedTables[0].table, sql, snapshots }, this.context, budget);
  }

  private get clockStep(): number {
    return Math.floor(this.context.clock.nowMs / CLOCK_STEP_MS);
  }

  /** A view's rows change with its tables. One that cannot be read has none, and its scan then says why. */
  private async sourcesOf({ table, metadata, version }: CheckedTable): Promise<readonly SourceVersion[]> {
    if (!metadata.view || version.sources) return version.sources ?? [];
    try {
      return await (await this.context.unguarded.table(table.name)).sources();
    } catch (error) {
      if (hasCode(error, "NOT_FOUND", "DENIED", "UNSUPPORTED", "INVALID_SQL", "LIMIT_EXCEEDED")) return [];
      throw error;
    }
  }

  private evaluate(rule: Rule, measurement: Measurement, index: number): CheckResult {
    if ("unknown" in measurement) return { outcome: "unknown", detail: measurement.unknown };
    const value = measurement.values[index] ?? null;
    if (typeof value === "object" && value) {
      if (rule.check.kind === "values" && rule.check.test.kind === "bound") return unreadableBound(rule, value.error);
      if (!refusesPattern(rule.check, value.error)) return violated(rule, value.error);
      return { outcome: "not-run", detail: "its pattern is beyond RE2, which the engine uses" };
    }
    return resultOf(rule, value, Number(measurement.values[0]), this.context.clock.nowMs);
  }
}

export function planFor(rule: Rule, { table, metadata, version }: CheckedTable): CheckPlan {
  return planCheck(rule, table, version.schema.fields, metadata.currentSchema.fields);
}

function cacheIdentity({ table, metadata, version: { snapshot, schema } }: CheckedTable): unknown[] {
  return [table.name, metadata.fingerprint(snapshot), schema.id, columnDefinitions(schema.fields)];
}

/** When rows were last added. If no remaining commit added any, the time of the oldest. */
async function lastLoadMs({ metadata, version }: CheckedTable): Promise<number | undefined> {
  let last = version.snapshot;
  if (!last) return undefined;
  for await (const { snapshot } of metadata.history(last)) {
    last = snapshot;
    if (mayBringRows(snapshot)) break;
  }
  return last.timestampMs;
}

/** What a SQL rule's answer depends on, or why the rule may not run at all. */
type RuleInputs =
  { readonly tables: readonly (readonly string[])[]; readonly changesWithTime: boolean } | { readonly refused: string };

const inputsBySql = new LRUCache<string, RuleInputs>({ max: 2000 });

export async function inputsOf(sql: string, analyzer: Analyzer, signal: AbortSignal): Promise<RuleInputs> {
  const inputs = inputsBySql.get(sql) ?? (await parseInputs(sql, analyzer, signal));
  inputsBySql.set(sql, inputs);
  return inputs;
}

async function parseInputs(sql: string, analyzer: Analyzer, signal: AbortSignal): Promise<RuleInputs> {
  try {
    const { query } = await parseQuery(sql, analyzer, signal);
    const references = tableReferences(scopedNodes(query));
    // AT may name a branch, which moves.
    const changesWithTime = readsClock(query) || references.some(({ at }) => at);
    return { tables: references.map(({ path }) => path), changesWithTime };
  } catch (error) {
    if (!hasCode(error, "INVALID_SQL", "NOT_ALLOWED", "LIMIT_EXCEEDED")) throw error;
    return { refused: `${error.code}: ${error.message.replace(/\.$/, "")}` };
  }
}
