// An agent's follow-up questions about one large table, none of them asked before, once rollups have been built.
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { geometricMean, millis, ratio, requireSame, timed } from "./measure.mjs";
import { HOME, remoteLake } from "./setup.mjs";
import { bare, MAX_ROWS, ours } from "./sides.mjs";

const PAUSE_MS = 300;
const QUIET_MS = 4000;
const MEASURES = { spend: "sum(visits.spent)", visit_count: "count(visits.id)", mean_spend: "avg(visits.spent)" };
const modelOf = (table) => ({
  name: "shop",
  datasets: [
    {
      name: "visits",
      source: `lake.shop.${table}`,
      fields: [{ name: "seen_at", dimension: { is_time: true } }],
    },
  ],
  metrics: Object.entries(MEASURES).map(([name, expression]) => ({ name, expression })),
});

const FIRST = [
  { metrics: ["spend", "visit_count"], by: ["time:month", "visits.region"] },
  { metrics: ["mean_spend"], by: ["visits.site", "visits.device"] },
];
const FOLLOW_UPS = [
  { metrics: ["spend"], by: ["time:quarter"] },
  { metrics: ["spend"], by: ["visits.region"], where: "visits.device = 'device 1'" },
  { metrics: ["visit_count"], by: ["time:month", "visits.device"] },
  { metrics: ["mean_spend"], by: ["time:week"], where: "visits.site = 'site 3'" },
  { metrics: ["spend", "visit_count"], by: ["visits.site"] },
  { metrics: ["spend"], by: ["time:month"], where: "visits.region IN ('region 1', 'region 2')" },
  { metrics: ["spend"], by: ["visits.region"], where: "visits.device = 'device 2'" },
  { metrics: ["mean_spend", "visit_count"], by: ["time:year", "visits.device"] },
  { metrics: ["visit_count"], by: ["time:day"], where: "visits.site = 'site 5' AND visits.device = 'device 0'" },
  { metrics: ["spend"], by: ["time:quarter", "visits.region"] },
];

/** How long files went on appearing in the folder. */
async function untilUnchanged(folder) {
  const start = performance.now();
  let [count, changed] = [0, start];
  while (performance.now() - changed < QUIET_MS) {
    await sleep(PAUSE_MS);
    const now = readdirSync(folder, { recursive: true }).length;
    if (now !== count) [count, changed] = [now, performance.now()];
  }
  return changed - start;
}

/** With `builtAt`, the rollups are those of that earlier snapshot, and only the first follow-up is asked. */
async function followUps(warehouse, table, builtAt) {
  const models = mkdtempSync(join(HOME, "model-"));
  writeFileSync(join(models, "shop.yaml"), JSON.stringify(modelOf(table)));
  const server = await ours(warehouse, { "semantic-models": models, cache: { results: "64MB", rollups: true } });
  const duckdb = await bare(`CREATE VIEW ${table} AS FROM '${warehouse}/shop/${table}/data/*.parquet'`);
  const ask = (request) => server.tool("query-metrics", { ...request, max_rows: MAX_ROWS });
  try {
    for (const request of FIRST) await ask({ ...request, as_of: builtAt });
    const buildMs = await untilUnchanged(join(server.folder, "cache"));
    const times = [];
    for (const request of FOLLOW_UPS) {
      await sleep(PAUSE_MS);
      const mine = await timed(() => ask(request));
      const sql = mine.value.sql.replaceAll("lake.shop.", "");
      await duckdb.query(sql);
      const theirs = await timed(() => duckdb.query(sql));
      requireSame(JSON.stringify(request), mine.value.rows, theirs.value);
      if (builtAt) return `reads ${mine.value.scan.files_read} of ${mine.value.scan.files_total} files`;
      console.error(millis(mine.ms), millis(theirs.ms), JSON.stringify(mine.value.scan));
      times.push([mine.ms, theirs.ms]);
    }
    const [mine, theirs] = [0, 1].map((side) => geometricMean(times.map((pair) => pair[side])));
    return `${ratio(theirs / mine)} faster (${millis(mine)} against ${millis(theirs)}; built in ${millis(buildMs)})`;
  } finally {
    await server.close();
    duckdb.close();
    rmSync(models, { recursive: true });
  }
}

export async function rollups({ only = [1, 2, 3, 4] }) {
  const sizes = [
    ["follow-up metric questions on 12 million rows", "visits"],
    ["the same on 120 million, in as many files", "busier_visits"],
    ["the same on 120 million, in ten times as many files", "more_visits"],
    ["the same after one more file is committed", "grown_visits", "before"],
  ].filter((_, index) => only.includes(index + 1));
  const lines = [];
  for (const [work, ...table] of sizes) lines.push([work, "warm bare DuckDB", await followUps(remoteLake(), ...table)]);
  return lines;
}
