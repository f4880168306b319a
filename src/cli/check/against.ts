import { isDeepStrictEqual } from "node:util";
import { type Config, MASKS } from "../../config/config.js";
import { loadConfig } from "../../config/load.js";
import { hasCode, LakehouseError } from "../../errors.js";
import type { QueryResult } from "../../query/result.js";
import type { Rights } from "../../session/rights.js";
import { queryMetrics } from "../../tools/query-metrics.js";
import { type LakeFlags, stopSignal } from "../lake.js";
import { print, printable } from "../output.js";
import { counted, explained } from "./finding.js";
import { Operator } from "./operator.js";
import { filterText, granteesOf, rightsByTable } from "./rights.js";
import { differingRows, rowsText } from "./same-rows.js";

/** A metric's value for each day of many years must fit. */
const WHOLE_RESULTS = { maxRows: 100_000, maxResultBytes: 20_000_000 };

type Sides<T> = readonly [before: T, after: T];
type Outcome = (QueryResult & { readonly sql?: string }) | LakehouseError;

interface MetricChange {
  readonly metric: string;
  readonly change: "added" | "removed" | "differs" | "not compared";
  readonly by?: string;
  /** The rows that differ, or an error. */
  readonly before?: readonly (readonly unknown[])[] | string;
  readonly after?: readonly (readonly unknown[])[] | string;
  readonly snapshots?: readonly string[];
}

interface RightsChange {
  readonly principal: string;
  readonly table: string;
  readonly change: "gains" | "loses";
  readonly what: "table" | "rows" | "column" | "filter";
  readonly detail?: string;
}

/** What an edit changes, in numbers and in rights. The exit code is 1 if it changes any. */
export async function checkAgainst({ as, ...source }: LakeFlags, old: string, json?: boolean): Promise<void> {
  process.env.LAKEHOUSE_LOG_LEVEL ??= "error";
  process.exitCode = 1;
  const stop = stopSignal();
  const [before, after] = [loadConfig({ config: old }), loadConfig(source)];
  const open = (config: Config) => {
    const lender = config.access?.principals.has(as ?? "") || config === after ? as : undefined;
    return new Operator({ ...config, limits: { ...config.limits, ...WHOLE_RESULTS } }, lender, stop);
  };
  const sides: Sides<Operator> = [open(before), open(after)];
  try {
    const [metrics, access] = [await metricChanges(sides), await rightsChanges(sides)];
    const count = metrics.filter(({ change }) => change !== "added").length + access.length;
    sides[1].audit("check", { against: old });
    const lines = [
      ...metrics.map(metricLine),
      ...access.map(({ principal, change, what, table, detail }) => {
        const thing = { table: "the table", rows: "the rows of", column: "a column of", filter: "a filter on" }[what];
        return `access  ${principal} ${change} ${thing} ${table}${detail ? `: ${detail}` : ""}`;
      }),
      count ? `\n${counted(count, "difference")} from ${old}.` : `No number and no right differs from ${old}.`,
    ];
    print(printable(json ? JSON.stringify({ ok: !count, metrics, access }) : lines.join("\n")));
    if (!count) process.exitCode = 0;
  } finally {
    await Promise.all(sides.map((operator) => operator.close()));
  }
}

function metricLine({ metric, change, by, before, after }: MetricChange): string {
  const text = (side: MetricChange["before"] = []) => (typeof side === "string" ? side : rowsText(side));
  if (change === "differs")
    return `metric  ${metric}${by ? ` by ${by}` : ""} was ${text(before)}, and is now ${text(after)}`;
  return `metric  ${metric} is ${change}${after ? `. ${text(after)}` : ""}`;
}

async function metricChanges(sides: Sides<Operator>): Promise<MetricChange[]> {
  const namesOf = (operator: Operator) =>
    operator.stepWithoutContracts(
      async ({ model }) => new Map(model.model.metrics.map(({ name }) => [name.toLowerCase(), name])),
    );
  const [before, after] = [await namesOf(sides[0]), await namesOf(sides[1])];
  const changes: MetricChange[] = [];
  for (const [key, metric] of new Map([...before, ...after])) {
    if (before.has(key) && after.has(key)) changes.push(...(await compareMetric(metric, sides)));
    else changes.push({ metric, change: after.has(key) ? "added" : "removed" });
  }
  return changes;
}

/** A change of time field or window leaves the total as it was, so a metric is also compared period by period. */
async function compareMetric(metric: string, [old, now]: Sides<Operator>): Promise<MetricChange[]> {
  const lakeOf = ({ config }: Operator) => [config.catalogs, config.timeZone];
  for (const by of [undefined, "time:month", "time:day"]) {
    const ask = (operator: Operator, more: { dry_run?: true; snapshots?: readonly string[] }) =>
      operator
        .stepWithoutContracts(async (context): Promise<Outcome> => {
          const snapshots = [];
          for (const entry of more.snapshots ?? []) {
            if (await context.session.find(entry.slice(0, entry.lastIndexOf("@")))) snapshots.push(entry);
          }
          const args = { metrics: [metric], by: by && [by], max_rows: WHOLE_RESULTS.maxRows, ...more, snapshots };
          // It is what query-metrics answers with.
          return (await queryMetrics.answer(args, context)).data as QueryResult;
        })
        .catch((error: unknown) => {
          if (error instanceof LakehouseError && !operator.stop.aborted) return error;
          throw error;
        });
    const [a, b] = [await ask(old, { dry_run: true }), await ask(now, { dry_run: true })];
    // It has no such grain on either side, or is broken on both, which `check` reports.
    if (hasCode(a, "INVALID_ARGUMENT", "NOT_FOUND") && hasCode(b, "INVALID_ARGUMENT", "NOT_FOUND")) continue;
    const isSameSql = !(a instanceof LakehouseError) && !(b instanceof LakehouseError) && a.sql && a.sql === b.sql;
    if (isSameSql && isDeepStrictEqual(lakeOf(old), lakeOf(now))) continue;

    const after = await ask(now, {});
    const snapshots = after instanceof LakehouseError ? [] : after.snapshots;
    const before = await ask(old, { snapshots });
    const shown = (side: Outcome) => (side instanceof LakehouseError ? `${side.code}: ${explained(side)}` : side.rows);
    if (before instanceof LakehouseError || after instanceof LakehouseError) {
      const change = before instanceof LakehouseError && after instanceof LakehouseError ? "not compared" : "differs";
      return [{ metric, change, by, before: shown(before), after: shown(after) }];
    }
    const { unexpected, missing } = differingRows(after, before.rows, false);
    if (unexpected.length || missing.length)
      return [{ metric, change: "differs", by, before: missing, after: unexpected, snapshots }];
  }
  return [];
}

async function rightsChanges([old, now]: Sides<Operator>): Promise<RightsChange[]> {
  if (!old.config.access && !now.config.access && isDeepStrictEqual(old.config.catalogs, now.config.catalogs))
    return [];
  await Promise.all([old.tags(), now.tags()]);
  const changes: RightsChange[] = [];
  for (const grantee of granteesOf(old.config, now.config)) {
    const [before, after] = [await rightsByTable(old, grantee), await rightsByTable(now, grantee)];
    for (const table of [...new Set([...before.keys(), ...after.keys()])].sort()) {
      const differences = compareRights(before.get(table), after.get(table));
      changes.push(...differences.map((each) => ({ principal: grantee.name, table, ...each })));
    }
  }
  return changes;
}

type Difference = Pick<RightsChange, "change" | "what" | "detail">;

function compareRights(...sides: Sides<Rights | LakehouseError | undefined>): Difference[] {
  const [before, after] = sides.map((each) => (each instanceof LakehouseError ? undefined : each));
  if (!before && after) {
    const terms = [
      after.privilege,
      ...after.filters.map(filterText),
      ...[...after.masks].map((mask) => mask.join(": ")),
    ];
    return [{ change: "gains", what: "table", detail: terms.join("; ") }];
  }
  if (!before || !after)
    return before ? [{ change: "loses", what: "table", detail: sides[1] && explained(sides[1]) }] : [];

  const differences: Difference[] = [];
  if (before.privilege !== after.privilege)
    differences.push({ change: after.privilege === "read" ? "gains" : "loses", what: "rows" });
  const only = (a: Rights, b: Rights) =>
    a.filters.filter(
      (one) =>
        !b.filters.some(({ sql, attributes }) => sql === one.sql && isDeepStrictEqual(attributes, one.attributes)),
    );
  for (const filter of only(before, after))
    differences.push({ change: "loses", what: "filter", detail: filterText(filter) });
  for (const filter of only(after, before))
    differences.push({ change: "gains", what: "filter", detail: filterText(filter) });
  for (const column of new Set([...before.masks.keys(), ...after.masks.keys()])) {
    const [was, is] = [maskOn(column, before), maskOn(column, after)];
    if (was === is) continue;
    const change = (is ? MASKS.indexOf(is) : -1) < (was ? MASKS.indexOf(was) : -1) ? "gains" : "loses";
    differences.push({
      change,
      what: "column",
      detail: `${column} goes from ${was ?? "no mask"} to ${is ?? "no mask"}`,
    });
  }
  return differences;
}

/** Its own, or that of a struct around it. */
const maskOn = (column: string, { masks }: Rights) =>
  [...masks].find(([name]) => name === column || column.startsWith(`${name}.`))?.[1];
