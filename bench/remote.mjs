// An agent's everyday questions, from an empty cache, on a lake in object storage.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { geometricMean, median, millis, ratio, requireSame, timed } from "./measure.mjs";
import { remoteLake } from "./setup.mjs";
import { bare, icebergExtension, ours } from "./sides.mjs";
import { slowStore } from "./slow-store.mjs";

const DELAY_MS = 20;
/** Lets a side finish starting, as it would while an agent writes its first query. */
const SETTLE_MS = 500;
const TABLES = ["visits", "calendar", "orders", "taps", "more_visits"];
const PEEK = "five rows";
const QUESTIONS = {
  [PEEK]: "SELECT * FROM shop.visits LIMIT 5",
  "a count": "SELECT count(*) FROM shop.visits",
  "the first and last time": "SELECT min(seen_at), max(seen_at) FROM shop.visits",
  "the ten newest rows": "SELECT * FROM shop.visits ORDER BY seen_at DESC LIMIT 10",
  "one row by id": "SELECT * FROM shop.visits WHERE id = 7654321",
  "one day": `SELECT region, sum(spent) FROM shop.visits
    WHERE seen_at >= '2026-03-10' AND seen_at < '2026-03-11' GROUP BY region ORDER BY region`,
  "the last week that has data": `SELECT count(*), sum(spent) FROM shop.visits
    WHERE seen_at > (SELECT max(seen_at) FROM shop.visits) - INTERVAL 7 DAY`,
  "a fiscal period, through a calendar":
    "SELECT sum(total) FROM shop.orders JOIN shop.calendar USING (day_key) WHERE period = 'FY26-03'",
  "2,000 small files": "SELECT button, count(*) FROM shop.taps GROUP BY button ORDER BY button",
};

/** They should fetch no more from a table with ten times the files. */
const AT_TEN_TIMES = [PEEK, "a count", "the ten newest rows"];

/** Any five rows answer a peek, and each side writes a time in its own way. */
const comparable = (name, rows) =>
  rows.map((row) =>
    name === PEEK ? [row.length] : row.map((cell) => (/^\d{4}-\d\d-\d\d/.test(cell) ? Date.parse(`${cell}Z`) : cell)),
  );

const cost = ({ ms, dataBytes, requests }) => `${millis(ms)}, ${(dataBytes / 1e6).toFixed(1)} MB, ${requests} requests`;

export async function remote({ runs, only, peers }) {
  const warehouse = remoteLake();
  const store = await slowStore(join(warehouse, ".."), DELAY_MS);
  const url = "s3://bench/remote";
  const views = TABLES.map((name) => `CREATE VIEW shop.${name} AS FROM '${warehouse}/shop/${name}/data/*.parquet'`);
  const local = await bare(["CREATE SCHEMA shop", ...views].join(";"));

  const keys = { "s3.access-key-id": "bench", "s3.secret-access-key": "bench", "s3.region": "us-east-1" };
  const lake = { type: "folder", warehouse: url, "s3.endpoint": `http://${store.address}`, ...keys };
  const scanOf = (_, name) => `iceberg_scan('${url}/shop/${name}', allow_moved_paths = true)`;
  const sides = {
    ours: { start: () => ours(url, { catalogs: { lake } }), spell: (sql) => sql },
    ...(peers && {
      theirs: { start: () => icebergExtension(store.address), spell: (sql) => sql.replace(/shop\.(\w+)/g, scanOf) },
    }),
  };

  async function cold({ start, spell }, sql) {
    const side = await start();
    await side.query("SELECT 1");
    await sleep(SETTLE_MS);
    return store.counted(() => timed(() => side.query(spell(sql)))).finally(side.close);
  }

  const rows = [];
  const ratios = [];
  for (const [name, sql] of Object.entries(QUESTIONS).filter((_, index) => only?.includes(index + 1) ?? true)) {
    const expected = comparable(name, await local.query(sql));
    const results = { ours: [], theirs: [] };
    for (let run = 0; run < runs; run++) {
      for (const [label, side] of Object.entries(sides)) {
        const result = await cold(side, sql);
        requireSame(`${name}, ${label}`, comparable(name, result.value), expected);
        results[label].push(result);
      }
    }
    const [mine, theirs] = Object.values(results).map((all) => ({ ...all[0], ms: median(all.map(({ ms }) => ms)) }));
    if (peers) ratios.push(mine.ms / theirs.ms);
    rows.push(
      peers
        ? [name, `the extension: ${cost(theirs)}`, `${ratio(ratios.at(-1))} (${cost(mine)})`]
        : [name, "", cost(mine)],
    );
    if (!AT_TEN_TIMES.includes(name)) continue;
    const onMore = sql.replace("shop.visits", "shop.more_visits");
    const more = await cold(sides.ours, onMore);
    requireSame(`${name}, ten times`, comparable(name, more.value), comparable(name, await local.query(onMore)));
    rows.push(["the same on ten times the files", "", cost(more)]);
  }
  local.close();
  store.close();
  const overall = `${ratio(geometricMean(ratios))}; worst ${ratio(Math.max(...ratios))}`;
  return peers ? [["these questions on a remote lake, cold", "DuckDB's iceberg extension", overall], ...rows] : rows;
}
