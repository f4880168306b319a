import { execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { millis, timed } from "./measure.mjs";
import { here } from "./setup.mjs";

const [RECORDS, BATCH] = [1_000_000, 10_000];
const ORDERS = "lake.sales.orders";
const read = { tables: [ORDERS], columns: ["id", "status", "total"].map((name) => `${ORDERS}.${name}`), rows: 1 };

/** Half are raw SQL, and no two of those have the same text. */
function call(n) {
  const sql = `SELECT channel, ${n % 4 ? "avg" : "max"}(total) FROM sales.orders WHERE status = 'shipped' AND id > ${n} GROUP BY 1`;
  if (n % 2 === 0) return { tool: "run-sql", arguments: { sql }, ...read };
  if (n % 1000 === 1) return { tool: "feedback", arguments: { kind: "missing", text: `Refunds, note ${n}` } };
  if (n % 10 === 3) return { tool: "search", arguments: { query: `churn ${n % 500}` }, found: 0 };
  if (n % 10 === 5)
    return {
      tool: "run-sql",
      arguments: { sql: `FROM t${n}` },
      outcome: "NOT_FOUND",
      error: `There is no table t${n}.`,
    };
  return { tool: "query-metrics", arguments: { metrics: ["revenue"], by: ["time:month"] }, ...read };
}

function record(n) {
  const who = {
    version: 1,
    time: new Date(1.78e12 + n * 1000),
    principal: `user${n % 199}`,
    roles: ["analyst"],
    client: "bench",
  };
  const rest = {
    tables: [],
    columns: [],
    snapshots: [`${ORDERS}@9206646896351884332`],
    policies: [],
    outcome: "ok",
    error: null,
  };
  return `${JSON.stringify({ ...who, ...rest, rows: null, bytes: 81_920, duration_ms: 20, ...call(n) })}\n`;
}

export async function usage() {
  const folder = mkdtempSync(join(tmpdir(), "usage-"));
  try {
    const [log, config] = [join(folder, "audit.jsonl"), join(folder, "lakehouse.yaml")];
    for (let start = 0; start < RECORDS; start += BATCH) {
      appendFileSync(log, Array.from({ length: BATCH }, (_, n) => record(start + n)).join(""));
    }
    const catalogs = { lake: { type: "folder", warehouse: here("../demo/warehouse") } };
    const paths = { "semantic-models": here("../semantic-models"), audit: { path: log }, cache: { path: "./cache" } };
    writeFileSync(config, JSON.stringify({ catalogs, ...paths }));
    const run = (...args) =>
      timed(() =>
        JSON.parse(
          execFileSync(process.execPath, [here("../dist/cli/main.js"), "--config", config, "usage", "--json", ...args]),
        ),
      );

    const report = await run();
    const query = await run("--sql", `SELECT count(*) FROM audit WHERE list_contains(columns, '${ORDERS}.total')`);
    const { records, sql_without_metric: drafts } = report.value;
    if (records !== RECORDS || drafts.length !== 2 || query.value.rows[0][0] !== 799_000)
      throw new Error("usage miscounts.");
    const size = `a million records, ${(statSync(log).size / 1e6).toFixed(0)} MB`;
    return [
      [`usage, over ${size}`, "", millis(report.ms)],
      ["usage --sql, over the same", "", millis(query.ms)],
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}
