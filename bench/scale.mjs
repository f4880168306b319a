import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { coldPlan } from "./many-files.mjs";
import { geometricMean, millis, ratio, requireSame, timed } from "./measure.mjs";
import { eventsLake, tpchLake } from "./setup.mjs";
import { ours, peakMemory } from "./sides.mjs";
import { QUERIES } from "./tpch.mjs";

/** No partition or manifest can be skipped, so every file's entry is read. */
const BY_STATISTICS = "SELECT count(*) FROM logs.events WHERE id = 123456";
const LARGE_JOIN = `SELECT count(*), max(l_comment || o_comment) FROM tpch.lineitem JOIN tpch.orders ON l_orderkey = o_orderkey`;

/** Each piece of work at ten times the size, once. */
export async function scale() {
  const rows = [];
  const grew = (work, against, large, small) =>
    rows.push([work, against, `${ratio(large / small)} (${millis(large)} against ${millis(small)})`]);

  const means = [];
  for (const warehouse of [tpchLake(1), tpchLake(10)]) {
    const server = await ours(warehouse);
    await server.query("FROM tpch.nation");
    const times = [];
    for (const sql of QUERIES) times.push((await timed(() => server.query(sql))).ms);
    means.push(geometricMean(times));
    await server.close();
  }
  grew("TPC-H sf10 within 2 GB", "sf1", means[1], means[0]);
  rows.push(await spilling());

  const [small, large] = [eventsLake(10_000, 500), eventsLake(100_000, 5000)];
  grew(
    "planning by statistics, 100,000 files, cold",
    "10,000 files",
    (await coldPlan(large, BY_STATISTICS)).ms,
    (await coldPlan(small, BY_STATISTICS)).ms,
  );

  const listings = [];
  for (const warehouse of [small, large]) {
    const server = await ours(warehouse);
    await server.query("SELECT 1");
    listings.push((await timed(() => server.tool("list-tables", {}))).ms);
    await server.close();
  }
  grew("listing 5,000 tables", "500 tables", listings[1], listings[0]);

  const server = await ours(large);
  await Promise.all([server.query("FROM many.table_0"), server.query("FROM many.table_1")]);
  let planning = true;
  const plan = server.tool("run-sql", { sql: "SELECT sum(amount) FROM logs.events", dry_run: true }).finally(() => {
    planning = false;
  });
  const waits = [];
  while (planning) waits.push((await timed(() => server.query("FROM many.table_0"))).ms);
  await plan;
  rows.push([
    "a small query while 100,000 files are planned",
    "",
    `${waits.length} answered, the slowest in ${millis(Math.max(...waits))}`,
  ]);
  // Metadata alone would answer a count or a maximum.
  const whole = await timed(() => server.query("SELECT sum(id) FROM logs.events"));
  requireSame("every file", whole.value, [[(10_000_000 * 9_999_999) / 2]]);
  const peak = peakMemory(server.pid);
  rows.push([
    "main process, reading all 100,000 files",
    "",
    `${peak.toFixed(0)} MB; the query took ${millis(whole.ms)}`,
  ]);
  await server.close();
  return rows;
}

async function spilling() {
  const server = await ours(tpchLake(10), { limits: { memory: "500MB" } });
  const spilled = () =>
    readdirSync(join(server.folder, "cache/spill"), { recursive: true }).filter((name) => name.includes("/")).length;
  await server.query("SELECT 1");
  let [running, most] = [true, 0];
  const joined = timed(() => server.query(LARGE_JOIN)).finally(() => {
    running = false;
  });
  for (; running; await sleep(100)) most = Math.max(most, spilled());
  const { value, ms } = await joined;
  requireSame("large join", [[value[0][0]]], await server.query("SELECT count(*) FROM tpch.lineitem"));
  const left = spilled();
  await server.close();
  return ["a join of sf10 with `memory: 500MB`", "", `${millis(ms)}; ${most} spill files, ${left} left`];
}
