import type { Json } from "../../engine/engine.js";
import type { AuditTable } from "./audit-table.js";
import type { QueryShape } from "./metric-drafts.js";

const MAX_NOTES = 1000;
const MAX_ENTRIES = 20;
const MAX_SHAPES = 200;

const WHO = "count(*) AS count, list_slice(list_sort(list(DISTINCT principal)), 1, 10) AS principals";
const iso = (time: string) => `strftime(timezone('UTC', ${time}), '%Y-%m-%dT%H:%M:%SZ')`;
const most = (limit = MAX_ENTRIES) => `GROUP BY ALL ORDER BY count DESC, 1, 2 LIMIT ${limit}`;
const ANSWERED = "outcome = 'ok' AND rows IS NOT NULL";

const SECTIONS = {
  feedback: `SELECT ${iso("time")} AS time, principal, arguments->>'kind' AS kind, arguments->>'text' AS text, arguments->>'sql' AS sql
    FROM audit WHERE tool = 'feedback' AND outcome = 'ok' ORDER BY audit.time DESC LIMIT ${MAX_NOTES}`,
  failures: `SELECT tool, outcome, error, ${WHO}, ${iso("max(time)")} AS last, left(arg_max(arguments, time)::VARCHAR, 500) AS example
    FROM audit WHERE outcome NOT IN ('ok', 'CANCELLED') AND tool NOT IN ('check', 'feedback') ${most()}`,
  empty_searches: `SELECT lower(trim(coalesce(arguments->>'query', arguments->>'pattern'))) AS query, tool, ${WHO}
    FROM audit WHERE found = 0 AND query <> '' ${most()}`,
  tables: `SELECT name, ${WHO} FROM (SELECT principal, unnest(tables) AS name FROM audit WHERE ${ANSWERED}) ${most()}`,
  metrics: `SELECT lower(trim(name)) AS name, ${WHO} FROM (
      SELECT principal, unnest(list_concat(arguments->>'$.metrics[*]', [arguments->>'metric', arguments->>'metrics'])) AS name
      FROM audit WHERE outcome = 'ok' AND tool IN ('query-metrics', 'explain-change'))
    WHERE NOT starts_with(name, '[') ${most()}`,
};

/** Queries that differ only in their literals, with a few examples that are likely to differ in each of them. */
const SHAPES = `
  SELECT tables, count(*) AS count, list(DISTINCT principal) AS principals,
    list_distinct([min(sql), max(sql), arg_min(sql, hash(sql)), arg_max(sql, hash(sql))]) AS examples
  FROM (SELECT tables, principal, arguments->>'sql' AS sql FROM audit
    WHERE ${ANSWERED} AND len(tables) > 0 AND contains(arguments, '"sql"') AND NOT contains(arguments, '"dry_run":true'))
  GROUP BY tables, regexp_replace(sql, '''[^'']*''|[^\\w][0-9]+', '', 'g')
  HAVING contains(min(sql), '(') ORDER BY count DESC, min(sql) LIMIT ${MAX_SHAPES}`;

export const UNUSED_FIELDS = [
  "roles",
  "client",
  "columns",
  "masked",
  "snapshots",
  "policies",
  "bytes",
  "duration_ms",
] as const;

export type Entry = Readonly<Record<string, Json>>;

async function entriesOf(audit: AuditTable, sql: string): Promise<Entry[]> {
  const { columns, rows } = await audit.query(sql);
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, index) => [name, row[index] ?? null])));
}

export async function summarise(audit: AuditTable) {
  const section = (name: keyof typeof SECTIONS) => entriesOf(audit, SECTIONS[name]);
  return {
    records: Number((await audit.query("SELECT count(*) FROM audit")).rows[0]?.[0]),
    skipped: audit.skipped,
    feedback: await section("feedback"),
    failures: await section("failures"),
    empty_searches: await section("empty_searches"),
    popular: { tables: await section("tables"), metrics: await section("metrics") },
  };
}

export async function queryShapes(audit: AuditTable): Promise<QueryShape[]> {
  const texts = (list: Json | undefined) => (Array.isArray(list) ? list.map(String) : []);
  return (await entriesOf(audit, SHAPES)).map(({ tables, count, principals, examples }) => ({
    tables: texts(tables),
    count: Number(count),
    principals: texts(principals),
    examples: texts(examples).sort(),
  }));
}
