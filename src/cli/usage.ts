import { existsSync } from "node:fs";
import type { Config } from "../config/config.js";
import { loadConfig } from "../config/load.js";
import { withoutFormula } from "../engine/duckdb/worker/export/portable-types.js";
import { parseInstant } from "../table/instant.js";
import { csvText } from "../tools/output/text.js";
import { alignedTable } from "./aligned-table.js";
import { counted } from "./check/finding.js";
import { Operator } from "./check/operator.js";
import { type LakeFlags, stopSignal } from "./lake.js";
import { print, printable, quoted } from "./output.js";
import { type AuditTable, openAuditTable } from "./usage/audit-table.js";
import { type MissingMetric, missingMetrics } from "./usage/metric-drafts.js";
import { type Entry, queryShapes, summarise, UNUSED_FIELDS } from "./usage/report.js";

export interface UsageOptions {
  readonly since?: string;
  readonly sql?: string;
  readonly json?: boolean;
}

/** All that it prints was written by callers, so it is made printable even for a pipe, which often ends in a pager. */
export async function usage(
  { as, ...source }: LakeFlags,
  given: readonly string[],
  { since, sql, json }: UsageOptions,
): Promise<void> {
  process.env.LAKEHOUSE_LOG_LEVEL ??= "error";
  const config = loadConfig(source);
  const { timeZone, audit: log } = config;
  const sinceMs = since === undefined ? undefined : parseInstant(since, { nowMs: Date.now(), timeZone }, "start");
  if (since !== undefined && sinceMs === undefined) {
    throw new Error(
      `--since takes an ISO date or time, "yesterday" or the like of "7 days ago", not ${quoted(since)}.`,
    );
  }
  if (!given.length && /^\/(dev|proc)\//.test(log.path)) {
    throw new Error(
      `audit.path is ${log.path}, which cannot be read back. Name the files that its lines were saved in.`,
    );
  }
  const missing = given.find((file) => !existsSync(file));
  if (missing !== undefined) throw new Error(`There is no file ${missing}.`);
  const audit = await openAuditTable(given.length ? given : [log.path].filter(existsSync), {
    timeZone,
    sinceMs,
    unused: sql === undefined ? UNUSED_FIELDS : [],
  });
  try {
    if (sql === undefined) {
      const report = { ...(await summarise(audit)), sql_without_metric: await drafts(audit, config, as) };
      return print(printable(json ? JSON.stringify(report) : reportText(report)));
    }
    const result = await audit.query(sql);
    const plain = () =>
      process.stdout.isTTY
        ? alignedTable(result)
        : csvText(
            result.columns.map(({ name }) => name),
            result.rows.map((row) => row.map((value) => (typeof value === "string" ? withoutFormula(value) : value))),
          );
    print(printable(json ? JSON.stringify({ ...result, skipped: audit.skipped }) : plain()));
    if (result.truncated) print("The result is too large, and was cut.", process.stderr);
    if (audit.skipped && !json) print(`${skippedText(audit.skipped)}.`, process.stderr);
  } finally {
    audit.close();
  }
}

async function drafts(audit: AuditTable, config: Config, as: string | undefined): Promise<MissingMetric[]> {
  const shapes = await queryShapes(audit);
  if (!shapes.length) return [];
  const operator = new Operator(config, as, stopSignal());
  return operator.stepWithoutContracts((context) => missingMetrics(shapes, context)).finally(() => operator.close());
}

const skippedText = (count: number) => `${counted(count, "line")} skipped as torn or unknown`;

function reportText(report: Awaited<ReturnType<typeof summarise>> & { sql_without_metric: MissingMetric[] }): string {
  const times = ({ count }: Entry | MissingMetric) => `${String(count).padStart(6)}×  `;
  const section = <T>(title: string, entries: readonly T[], lines: (entry: T) => string) =>
    entries.length ? [`\n${title}`, ...entries.map(lines)] : [`\n${title}: none`];
  const popular = (entry: Entry) => `${times(entry)}${quoted(entry.name)}`;
  return [
    `${counted(report.records, "record")}${report.skipped ? `; ${skippedText(report.skipped)}` : ""}`,
    ...section(
      "Feedback",
      report.feedback,
      ({ time, principal, kind, text, sql }) =>
        `  ${time}  ${quoted(kind)} from ${quoted(principal)}: ${quoted(text)}${sql ? `\n      sql: ${quoted(sql)}` : ""}`,
    ),
    ...section(
      "Failures",
      report.failures,
      (each) => `${times(each)}${quoted(each.tool)} ${quoted(each.outcome)}: ${quoted(each.error ?? each.example)}`,
    ),
    ...section("Searches that found nothing", report.empty_searches, (each) => `${times(each)}${quoted(each.query)}`),
    ...section("Most used tables", report.popular.tables, popular),
    ...section("Most used metrics", report.popular.metrics, popular),
    ...section(
      "SQL without a metric, each with a draft to save as a file among the models",
      report.sql_without_metric,
      (each) => `${times(each)}${quoted(each.sql)}\n\n${each.draft ?? "It does not compile as a metric.\n"}`,
    ),
  ].join("\n");
}
