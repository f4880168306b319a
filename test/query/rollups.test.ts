import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { abortable } from "../../src/async/abort.js";
import { DuckDbEngine } from "../../src/engine/duckdb/engine.js";
import { AGGREGATE_FUNCTIONS, AGGREGATE_MACROS, ALLOWED_FUNCTIONS } from "../../src/sql/functions.js";
import { ancestry } from "../../src/table/table.js";
import { contract, contractLake, engineRuns } from "../contracts/contract-lake.js";
import { column, deletes, equalityDelete, HOME, positionDelete, writeTable } from "../engine/disk-table.js";
import { relationship } from "../semantic/metric-lake.js";
import { faultyS3, s3Error } from "../storage/faulty-s3.js";
import { bareDuckDb, openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { viewCatalog } from "../support/views.js";
import { temporaryFolder } from "../support/warehouse.js";
import { deltaTable, metaData, protocol, remove, writeVectors } from "../table-formats/delta/table-builder.js";

// At the lowest priority, a build would wait for all of the other test files.
vi.mock("node:os", async (original) => ({ ...(await original<object>()), setPriority() {} }));

const SEED = Number(process.env.LAKEHOUSE_TEST_SEED ?? 2026);
const RUNS = 5 * Number(process.env.PROPERTY_RUNS ?? 4);
/** Its clocks went back over midnight on 2 November 2025. */
const ZONE = "America/Havana";
const ROWS = 600;

const TYPES = {
  id: "long",
  shop: "string",
  units: "long",
  amount: "decimal(9,2)",
  seen: "timestamp",
  paid: "timestamptz",
  weight: "double",
  kind: "int",
};
const ALL = `SELECT i AS id, nullif('s' || i % 4, 's3') AS shop, nullif(i * 7 % 11 - 3, 0) AS units,
  CAST(nullif(i * 37 % 1009, 5) / 7 AS DECIMAL(9, 2)) AS amount, if(i % 50 = 0, NULL, TIMESTAMP '2025-10-30' + to_minutes(i * 4)) AS seen,
  TIMESTAMPTZ '2025-10-30 00:00:00+00' + to_minutes(i * 4) AS paid, i / 3 AS weight, CAST(if(i < ${ROWS}, NULL, i % 2) AS INT) AS kind
  FROM range(${4 * ROWS}) r(i)`;
const file = (n: number, list = "*") => ({
  rows: `SELECT ${list} FROM (${ALL}) WHERE id // ${ROWS} = ${n} ORDER BY id`,
});
const SHOPS = "FROM (VALUES ('s0', 'north'), ('s1', 'north'), ('s1', 'twice'), ('s9', 'south')) v(shop, region)";
/** The rows of each snapshot. */
const AT = [`id < ${3 * ROWS}`, `id < ${3 * ROWS} AND id NOT IN (1, 2, 700)`, "id NOT IN (1, 2, 700)"];

const warehouse = `${temporaryFolder()}/lake`;
await writeTable(warehouse, "sales", {
  fields: Object.entries(TYPES).map(([name, type], index) => column(index + 1, name, type)),
  commits: [
    { files: [file(0, "* EXCLUDE (kind) REPLACE (units::INT AS units)"), file(1), file(2)] },
    deletes(positionDelete(`${HOME}/data/1-0.parquet`, 1, 2), equalityDelete([1], "SELECT 700::BIGINT AS id")),
    { files: [file(3)] },
  ],
});
await writeTable(warehouse, "shops", {
  fields: [column(1, "shop", "string"), column(2, "region", "string")],
  commits: [{ files: [{ rows: SHOPS }] }],
});
const bare = await bareDuckDb(
  `CREATE TABLE everything AS ${ALL}; CREATE TABLE shops AS ${SHOPS}; SET TimeZone = '${ZONE}'`,
);

const THRESHOLDS = { minRows: 100, minFileRows: 100, minReduction: 2 };
function open(settings: object = {}, cache: object = {}) {
  const all = { "time-zone": ZONE, cache: { path: temporaryFolder(), results: 0, ...cache }, ...settings };
  return openLake(warehouse, all, undefined, ["metadata", "limits"], THRESHOLDS);
}
type Lake = ReturnType<typeof open>;

const asText = (sql: string) => `SELECT CAST(COLUMNS(*) AS VARCHAR) FROM (${sql}) ORDER BY ALL`;
const expected = async (sql: string, rows = AT[2], columns = "*") =>
  (
    await bare.runAndReadAll(`WITH sales AS (SELECT ${columns} FROM everything WHERE ${rows}) ${asText(sql)}`)
  ).getRows();

/** Asks until rollups have had their chance, and gives the last answer. */
async function warm(lake: Lake, sql: string, request = {}, caller = lake.as()) {
  let result = await caller.query(sql, request);
  for (let round = 0; round < 2 && result.scan.files_read !== 0; round++) {
    await lake.built();
    result = await caller.query(sql, request);
  }
  return result;
}

const measure = fc.constantFrom(
  ...[
    "count(*)",
    "count(units)",
    "sum(s.units)",
    "sum(amount)",
    "avg(amount)",
    "avg(units)",
    "avg(kind)",
    "min(seen)",
    "max(s.shop)",
  ],
  ...["sum(amount * units)", "count(DISTINCT kind)", "sum(amount) / count(*)", "sum(units) FILTER (kind = 1)"],
  ...["avg(amount) FILTER (seen >= DATE '2025-11-02')", "sum(sum(units)) OVER ()", "count(*) FILTER (amount IS NULL)"],
);
const group = fc.constantFrom(
  "s.shop",
  "kind",
  "seen::DATE",
  "date_trunc('week', seen)",
  "date_trunc('day', paid)",
  "isodow(paid)",
  "paid::TIMESTAMP::DATE",
);
const condition = fc.constantFrom(
  ...["true", "s.shop = 's1'", "s.shop IS NULL", "kind <> 0", "s.shop = 'none'", "seen IS NULL"],
  ...["seen >= DATE '2025-11-01' AND seen < DATE '2025-11-02' + 1", "paid >= DATE '2025-11-02'", "'2025-11-02' > paid"],
);
const join = fc.constantFrom(
  "",
  "",
  "LEFT JOIN shops d ON d.shop = s.shop",
  "JOIN shops d ON d.shop = s.shop AND region <> 'south'",
  "SEMI JOIN shops USING (shop)",
);
/** Each has all of the table's names. Some give them other meanings. */
const source = fc.constantFrom(
  "sales",
  "sales",
  "(FROM sales WHERE kind IS NOT NULL)",
  "(SELECT shop, kind AS units, amount * 2 AS amount, paid::TIMESTAMP AS seen, paid, CAST(sales.units % 2 AS INT) AS kind FROM sales)",
  `(WITH v(a, b, c, d, e, f, g) AS (SELECT id, upper(shop) AS loud, units, amount, seen, paid, kind FROM sales WHERE loud <> 'S0')
    SELECT lower(b) AS shop, c + 1 AS units, d AS amount, e AS seen, CAST(f AS TIMESTAMPTZ) AS paid, g AS kind, a FROM v)`,
  "(SELECT f.*, region AS area FROM sales f LEFT JOIN (SELECT shop AS code, region FROM shops) x ON code = f.shop)",
);
const question = fc
  .tuple(
    fc.array(measure, { minLength: 1, maxLength: 3 }),
    fc.uniqueArray(group, { maxLength: 2 }),
    condition,
    join,
    fc.boolean(),
    source,
  )
  .map(([measures, groups, where, joined, rollUp, from]) => {
    const by = joined.includes(" d ") ? [...groups, "region"] : groups;
    const list = [...by, ...measures].map((sql, index) => `${sql} AS c${index}`);
    return `SELECT ${list.join(", ")} FROM ${from} s ${joined} WHERE ${where} GROUP BY ${rollUp && by.length ? "ROLLUP " : ""}(${by.join()})`;
  });

describe("rollups give the rows that another engine does", { timeout: 240_000 }, () => {
  test("across appends, deletes, changed columns and time travel", async () => {
    const lake = open();
    let rolledUp = 0;
    for (const [index, sql] of fc.sample(question, { seed: SEED, numRuns: RUNS }).entries()) {
      await warm(lake, asText(sql), { snapshots: [`sales@${(index % 3) + 1}`] });
      // Other snapshots share some of the files, and so merge rollups with rows.
      for (const [at, rows] of AT.entries()) {
        const result = await lake.query(asText(sql), { snapshots: [`sales@${at + 1}`] });
        expect(result.rows, `${sql} at ${at + 1}`).toEqual(await expected(sql, rows));
        if (result.scan.files_rolled_up) rolledUp++;
      }
    }
    expect(rolledUp).toBeGreaterThan(1.5 * RUNS);
  });

  test("under policies, whoever has asked before", async () => {
    const access = {
      principals: {
        one: { attributes: { shop: "s1" } },
        two: { attributes: { shop: "s2" } },
        masked: {},
        all: { roles: ["all"] },
      },
      policies: [
        { on: "lake.test.sales", rows: "shop = principal('shop')", except: ["all"] },
        { on: "lake.test.sales", columns: { units: "redact" }, except: ["all"] },
      ],
    };
    let merged = 0;
    const lake = open({ access });
    const { run } = lake.engine;
    lake.engine.run = (query, ...rest) => {
      if (query.relations.some(({ rollup, rowCondition }) => rollup && rowCondition)) merged++;
      return run.call(lake.engine, query, ...rest);
    };
    for (const sql of fc.sample(question, { seed: SEED + 1, numRuns: RUNS / 4 })) {
      await warm(lake, asText(sql), {}, lake.as("all"));
      for (const [who, shop] of [
        ["one", "s1"],
        ["two", "s2"],
      ]) {
        const visible = await expected(sql, `${AT[2]} AND shop = '${shop}'`, "* REPLACE (NULL::BIGINT AS units)");
        expect((await warm(lake, asText(sql), {}, lake.as(who))).rows, `${sql} for ${who}`).toEqual(visible);
      }
    }
    expect(merged).toBeGreaterThan(0);
  });

  test("on a lake whose files were rewritten", async () => {
    const [on, off] = [true, false].map((rollups) =>
      openLake(SAMPLE_WAREHOUSE, { cache: { path: "./cache", results: 0, rollups } }, undefined, undefined, {
        minRows: 1,
        minFileRows: 1,
        minReduction: 1,
      }),
    );
    const sql = "SELECT tenant, status, count(*), avg(customer_id) FROM sales.orders GROUP BY ALL ORDER BY ALL";
    const { metadata } = await off.session().table("sales.orders");
    for (const {
      snapshot: { id: asOf },
    } of await ancestry(metadata, metadata.currentSnapshot)) {
      const [merged, scanned] = [await warm(on, sql, { asOf }), await warm(off, sql, { asOf })];
      expect([merged.columns, merged.rows]).toEqual([scanned.columns, scanned.rows]);
      expect(merged.scan, asOf).toMatchObject({ files_read: 0, files_rolled_up: scanned.scan.files_read });
    }
  });
});

describe("a rollup", { timeout: 60_000 }, () => {
  const WIDE = "SELECT seen::DATE AS day, shop, kind, sum(amount) AS total, count(*) AS n FROM sales GROUP BY ALL";
  const path = temporaryFolder();
  const lake = open({}, { path });

  test("is built when a question comes back, and after a commit only the new file is read", async () => {
    await lake.query(WIDE, { asOf: "2" });
    await lake.built();
    expect((await lake.query(WIDE, { asOf: "2" })).scan).toMatchObject({ files_read: 3 });
    await lake.built();
    expect((await lake.query(WIDE, { asOf: "2" })).scan).toMatchObject({ files_read: 0, files_rolled_up: 3, bytes: 0 });
    expect((await lake.query(WIDE)).scan).toMatchObject({ files_read: 1, files_rolled_up: 3 });
    await lake.built();
  });

  test.each([
    ["SELECT month(seen) AS m, sum(amount) AS a FROM sales WHERE shop = 's2' GROUP BY 1", true],
    ["SELECT region, count(*) AS n FROM shops JOIN sales USING (shop) GROUP BY 1", true],
    ["SELECT sum(amount) AS amount FROM sales GROUP BY shop ORDER BY amount LIMIT 2", true],
    ["SELECT count(*) AS n FROM sales WHERE seen <= DATE '2025-11-01'", false],
    ["SELECT count(*) AS n FROM sales WHERE seen >= TIMESTAMP '2025-11-01 12:00'", false],
    ["SELECT count(*) AS n FROM sales WHERE seen < DATE '2025-11-01' + INTERVAL '3 hours'", false],
    ["SELECT hour(seen) AS h, count(*) AS n FROM sales GROUP BY 1", false],
    ["SELECT region, count(*) AS n FROM shops LEFT JOIN sales USING (shop) GROUP BY 1", false],
    ["SELECT count(region) AS n FROM sales JOIN shops USING (shop)", false],
    ["SELECT median(kind) AS a, wavg(kind, kind) AS b FROM sales", false],
    ["SELECT shop, (SELECT sum(s.kind)) AS n FROM sales s GROUP BY 1", false],
    ["SELECT count(*) AS n, sum(COLUMNS('kind')) FROM sales", false],
    ["SELECT t FROM (SELECT sum(amount) FROM sales) t", false],
    ["SELECT shop, count(*) OVER () AS n FROM sales", false],
    ["SELECT sum(n) AS n FROM (SELECT amount AS n, id, weight, hour(seen) AS h FROM sales)", true],
    ["SELECT max(v.day) AS d FROM (SELECT seen AS t FROM sales) u, LATERAL (SELECT u.t::DATE AS day) v", true],
    ["SELECT count(*) AS n FROM sales WHERE EXISTS (SELECT * FROM sales o WHERE id = 5 AND o.shop = sales.shop)", true],
    ["SELECT count(*) AS n FROM sales WHERE EXISTS (FROM shops WHERE id = length(region))", false],
    ["SELECT count(*) AS n FROM (SELECT hour(seen) AS h, h AS again FROM sales) WHERE again = 3", false],
    ["SELECT count(*) AS n FROM (SELECT unnest([1, 2]) AS two, shop FROM sales)", false],
    ["SELECT count(*) AS n FROM (SELECT DISTINCT shop FROM sales)", false],
    ["SELECT count(*) AS n FROM (SELECT shop FROM sales LIMIT 7)", false],
    ["SELECT max(r) AS r FROM (SELECT row_number() OVER () AS r FROM sales)", false],
    ["SELECT count(DISTINCT v) AS n FROM (SELECT shop, id FROM sales) v", false],
    ["SELECT sum(b) AS n FROM (SELECT kind AS b, id FROM sales) v(a, b)", false],
    ["SELECT sum(amount) AS a, sum(amount.amount) AS b FROM sales amount WHERE amount.kind = 1", true],
    ["SELECT shop, sum(amount) / (SELECT count(region) FROM shops) AS a FROM sales GROUP BY 1", true],
    ["SELECT region, (SELECT sum(amount) FROM sales WHERE shop = d.shop) AS a FROM shops d", true],
    ["SELECT shop, count(*) IN (SELECT 599 FROM shops HAVING count(*) = 4) AS a FROM sales GROUP BY 1", true],
    ["SELECT shop, (SELECT sum(kind) FROM shops LIMIT 1) AS n FROM sales GROUP BY 1", false],
    ["SELECT json_keys(to_json(t))[1] LIKE '%amount%' AS a FROM (SELECT (SELECT sum(amount) FROM sales)) t", false],
  ])("serves %s: %s", async (sql, serves) => {
    const result = await lake.query(asText(sql));
    expect(result.rows).toEqual(await expected(sql));
    expect(result.scan.files_rolled_up).toBe(serves ? 4 : undefined);
  });

  test("gives narrower ones, which read no data and are merged in its place", async () => {
    const narrowing = open({}, { path: temporaryFolder() });
    const { run, export: write } = narrowing.engine;
    const [read, merged] = [[], []];
    narrowing.engine.export = (query, ...rest) => {
      read.push(...query.relations.flatMap(({ tasks }) => tasks.map(({ file }) => file.path)));
      return write.call(narrowing.engine, query, ...rest);
    };
    narrowing.engine.run = (query, ...rest) => {
      merged.push(query.relations.flatMap(({ rollup }) => rollup?.files ?? []));
      return run.call(narrowing.engine, query, ...rest);
    };
    const totals = "sum(amount) AS a, count(kind) AS b, min(seen) AS c, max(amount) AS d, avg(units) AS e";
    const by = (keys: string) => `SELECT ${keys}, ${totals} FROM sales GROUP BY ALL`;
    await warm(narrowing, by("paid::DATE AS day, shop, units"), { asOf: "2" });
    await narrowing.built();
    // After a commit, a narrow question fills the wide rollup too.
    await warm(narrowing, by("shop"));
    await narrowing.built();

    for (const keys of [
      "paid::DATE AS day, shop, units",
      "paid::DATE AS day, shop",
      "shop, units",
      "paid::DATE AS day, units",
    ]) {
      const { rows, scan } = await narrowing.query(asText(by(keys)));
      expect([rows, scan.files_read], keys).toEqual([await expected(by(keys)), 0]);
    }
    const rowsMerged = async (files: string[]) =>
      (
        await bare.runAndReadAll(
          `SELECT count(*)::INT FROM read_parquet(${JSON.stringify(files).replaceAll('"', "'")})`,
        )
      ).getRows();
    const [wide, byDayAndShop] = merged.slice(-4);
    // Four shops and eleven values of units in each of four files, on two or three days.
    expect((await rowsMerged(wide))[0][0]).toBeGreaterThan(4 * 11 * 4);
    expect((await rowsMerged(byDayAndShop))[0][0]).toBeLessThanOrEqual(4 * 4 * 4);
    expect(read.toSorted()).toEqual([...new Set(read)].sort());
    expect(read).toHaveLength(4);
  });

  test("that is too wide for some files gives way to a narrower one", async () => {
    const rows = (from: number, count: number, buyers: number) => ({
      rows: `SELECT i % ${buyers} AS buyer, i AS units FROM range(${from}, ${from + count}) r(i)`,
    });
    await writeTable(warehouse, "orders", {
      fields: [column(1, "buyer", "long"), column(2, "units", "long")],
      commits: [{ files: [rows(0, 600, 10), rows(600, 400, 400)] }],
    });
    const orders = open();
    const byBuyer = await warm(orders, "SELECT buyer, sum(units) FROM orders GROUP BY 1");
    expect(byBuyer.scan).toMatchObject({ files_read: 1, files_rolled_up: 1 });
    const total = await warm(orders, "SELECT sum(units)::INT FROM orders");
    expect([total.rows, total.scan.files_read]).toEqual([[[(999 * 1000) / 2]], 0]);
  });

  test("brings a question under max-scan", async () => {
    const limited = open({ limits: { "max-scan": "1KB" } }, { path });
    expect(await limited.rows(asText(WIDE))).toEqual(await expected(WIDE));
    expect(await limited.error("SELECT sum(units) FROM sales")).toMatch(/^LIMIT_EXCEEDED/);
  });

  test("that is damaged is built again", async () => {
    const kept = `${path}/parquet-v1/kept`;
    for (const name of readdirSync(kept)) {
      const bytes = readFileSync(`${kept}/${name}`);
      if (bytes.toString("latin1", 0, 4) === "PAR1") writeFileSync(`${kept}/${name}`, bytes.fill(7, 40, 44));
    }
    const result = await lake.query(asText(WIDE));
    expect([result.rows, result.scan.files_read]).toEqual([await expected(WIDE), 4]);
    expect((await warm(lake, WIDE)).scan).toMatchObject({ files_read: 0 });
  });

  test.each([
    "max(if(seen < DATE '2025-11-01', 'a', 'B') COLLATE nocase)",
    "max(CAST(struct_pack(kind) AS VARCHAR))",
    "max(alias(kind))",
  ])("keeps the collations and names that %s depends on", async (value) => {
    const sql = `SELECT ${value} AS v FROM sales`;
    const { rows, scan } = await warm(lake, sql);
    expect([rows, scan.files_read]).toEqual([await expected(sql), 0]);
  });

  test.each([
    "SELECT amount.sum() AS total FROM sales",
    "SELECT s.amount.max() AS most FROM sales s",
    "SELECT (SELECT count(*) FILTER (d.region = 'north') FROM sales LIMIT 1) AS n FROM shops d",
    "SELECT (SELECT count(*) FROM (SELECT max(d.region) AS m FROM sales)) AS n FROM shops d GROUP BY region",
    "SELECT count(*) AS n FROM (SELECT seen AS t FROM sales WHERE hour(alias.t) = 3) WHERE t IS NOT NULL",
    "SELECT sum(date_part(part, seen)) AS n FROM (SELECT lower('DAY') AS part, seen FROM sales)",
    "SELECT typeof(max(one + kind::TINYINT)) AS t FROM (SELECT 1 AS one, kind FROM sales)",
    "SELECT struct_pack(sum(amount)) AS totals FROM sales",
    "SELECT sum(amount) + 1 AS total, alias(total + 1) FROM sales",
  ])("leaves the answer to %s as it is", async (sql) => {
    expect((await warm(lake, asText(sql))).rows).toEqual(await expected(sql));
  });

  test.each([
    "SELECT shop, sum(one) AS n, avg(one) AS mean FROM (SELECT 1 AS one, shop FROM sales) GROUP BY 1",
    "SELECT {total: sum(amount)} AS totals FROM sales",
    "SELECT shop, avg(amount::DECIMAL(38, 18)) AS a, avg((units * -0.0001)::DECIMAL(4, 4)) AS b FROM sales GROUP BY 1",
  ])("comes to serve %s", async (sql) => {
    const { rows, scan } = await warm(lake, asText(sql));
    expect([rows, scan.files_read]).toEqual([await expected(sql), 0]);
  });

  const NAMED_FROM_PARTS = `from_json('{"current' || '_date": "2025-11-01 12:00"}', '{"current' || '_date": "TIMESTAMP"}')`;
  test.each([
    ["sales WHERE seen >= current_date - INTERVAL 100 YEAR", true],
    ["sales WHERE seen < date_trunc('month', current_date + 36500)", true],
    ["sales WHERE seen >= date_trunc('month', DATE '2025-11-20') + INTERVAL 1 DAY", true],
    ["sales WHERE seen >= date_trunc('hour', TIMESTAMP '2025-11-01 12:30')", false],
    [`sales, (SELECT TIMESTAMP '2025-11-01 12:00' AS "current_date") WHERE seen >= current_date`, false],
    [`sales WHERE [seen >= "current_date" FOR "current_date" IN [TIMESTAMP '2025-11-01 12:00']][1]`, false],
    [`sales, (SELECT unnest(${NAMED_FROM_PARTS})) WHERE seen >= current_date`, false],
    [
      `(WITH v AS (SELECT x.* FROM (SELECT ${NAMED_FROM_PARTS} AS x)) SELECT shop FROM sales, v WHERE seen >= current_date)`,
      false,
    ],
  ])("by day serves a count of %s: %s", async (rows, serves) => {
    const sql = `SELECT count(*)::VARCHAR AS n FROM ${rows}`;
    await warm(lake, WIDE);
    const result = await lake.query(sql);
    expect([result.rows, result.scan.files_read === 0]).toEqual([await expected(sql), serves]);
  });

  test("keeps no query waiting while it is built", async () => {
    const busy = open({ limits: { concurrency: 1 } });
    // It ends only when the lake closes.
    const build = vi
      .spyOn(busy.engine, "export")
      .mockImplementation((_, __, signal) => abortable(new Promise(() => {}), signal));
    for (const _ of [1, 2]) await busy.query(WIDE);
    await vi.waitFor(() => expect(build).toHaveBeenCalled(), { timeout: 30_000 });
    expect(await busy.rows(asText(WIDE))).toEqual(await expected(WIDE));
  });

  test("serves queries that find it at the same moment", async () => {
    const limited = open({ limits: { "max-scan": "1KB" } }, { path });
    const answers = await Promise.all([1, 2, 3].map(() => limited.rows(asText(WIDE))));
    expect(answers).toEqual(Array(3).fill(await expected(WIDE)));
  });

  test("is not shared by callers whose attributes differ only in type", async () => {
    const principals = { text: { attributes: { code: "1" } }, number: { attributes: { code: 1 } } };
    const policies = [{ on: "lake.test.sales", rows: "'0' || kind = principal('code')" }];
    const guarded = open({ access: { principals, policies } });
    const sql = "SELECT count(units) AS n FROM sales";
    expect((await warm(guarded, asText(sql), {}, guarded.as("number"))).rows).toEqual(
      await expected(sql, `${AT[2]} AND kind = 1`),
    );
    expect(await guarded.as("text").rows(sql)).toEqual([[0]]);
  });

  test.each([
    ["would not be much smaller than its data", "SELECT count(DISTINCT id) FROM sales"],
    ["cannot be merged exactly", "SELECT round(sum(weight)) FROM sales"],
    [
      "fails on a row that the question leaves out",
      "SELECT sum(if(kind = 0, error('no'), 1)::INT) FROM sales WHERE kind = 1",
    ],
  ])("is not used where it %s", async (_, sql) => {
    const { rows, scan } = await warm(lake, sql.replace("SELECT ", "SELECT '' || "));
    expect(rows).toEqual(await expected(sql));
    expect(scan.files_read).toBeGreaterThanOrEqual(3);
  });
});

describe("rollups serve", { timeout: 120_000 }, async () => {
  const RAW = "SELECT shop, kind, amount, seen FROM sales";
  const BY_SHOP = "SELECT shop, sum(amount) AS total, count(*) AS n FROM visits GROUP BY 1";
  const visits = deltaTable(warehouse, "visits");
  const parts = [];
  for (const n of [0, 1, 2, 3]) {
    // Not in order, so that the files are large beside their rollups.
    const rows = `SELECT CAST(hash(i) % 100000 AS BIGINT) AS amount FROM range(${n * 20_000}, ${(n + 1) * 20_000}) r(i)`;
    parts.push(await visits.file(rows, { partitionValues: { shop: `s${n % 2}` } }));
  }
  const vectors = writeVectors(visits.folder, [0, 1], [0, 2]);
  const [first, second] = vectors.map((deletionVector) => ({ add: { ...parts[0].add, deletionVector } }));
  const columns = metaData(
    [
      ["shop", "string"],
      ["amount", "long"],
    ],
    { partitionColumns: ["shop"] },
  );
  const moved = { add: { ...parts[1].add, partitionValues: { shop: "s7" } } };
  visits
    .commit(protocol("deletionVectors"), columns, ...parts)
    .commit(remove(parts[0]), first)
    .commit(remove(first), second)
    .commit(moved);
  const visited = async (deleted: string, secondShop = "s1") => {
    const rows = `SELECT if(i // 20000 = 1, '${secondShop}', 's' || i // 20000 % 2) AS shop, hash(i) % 100000 AS amount
      FROM range(80000) r(i) WHERE i NOT IN (${deleted})`;
    return (await bare.runAndReadAll(`WITH visits AS (${rows}) ${asText(BY_SHOP)}`)).getRows();
  };
  const s3 = await faultyS3(dirname(warehouse));
  const remote = {
    catalogs: { lake: { type: "folder", warehouse: `s3://lake/${basename(warehouse)}`, ...s3.properties } },
  };
  const fetched = () => s3.requests.splice(0).filter(({ method, url }) => method === "GET" && url.includes(".parquet"));

  test("a Delta table in a store, as its vectors and partition values change", async () => {
    const lake = open(remote);
    const versions = [visited("-1"), visited("0, 1"), visited("0, 2"), visited("0, 2", "s7")];
    for (const [version, rows] of versions.entries()) {
      const before = await lake.query(asText(BY_SHOP), { asOf: `${version}` });
      expect([before.rows, before.scan.files_read]).toEqual([await rows, version ? 1 : 4]);
      const after = await warm(lake, asText(BY_SHOP), { asOf: `${version}` });
      expect([after.rows, after.scan.files_rolled_up]).toEqual([await rows, 4]);
    }
    s3.fault = (request, response) =>
      request.url.includes(".parquet") && s3Error(403, "AccessDenied")(request, response);
    expect(await lake.error(asText(BY_SHOP))).toMatch(/^(DENIED|UNAVAILABLE)/);
    s3.fault = undefined;
  });

  test("a question that passes max-scan, over more data than the cache holds", async () => {
    const { size } = parts[0].add;
    const path = temporaryFolder();
    const lake = open(
      { ...remote, limits: { "max-scan": `${Math.round(1.5 * size)}B` } },
      { path, "max-size": `${Math.round(1.2 * size)}B` },
    );
    const outcomes = [];
    for (let tries = 0; tries < 4; tries++) {
      outcomes.push(await lake.error(BY_SHOP));
      await lake.built();
    }
    expect(outcomes.map((each) => /^LIMIT_EXCEEDED.*Rollups already/.test(each))).toEqual([false, false, true, true]);
    expect(await lake.rows(asText(BY_SHOP))).toEqual(await visited("0, 2", "s7"));
    await lake.built();
    expect(bytesIn(path)).toBeLessThanOrEqual(1.2 * size);
  });

  test("a question that ran out of time", async () => {
    const lake = open(remote);
    const deadline = new AbortController();
    s3.fault = ({ url }) =>
      url.includes(".parquet") && !deadline.signal.aborted && deadline.abort(new Error("Too late."));
    await expect(lake.as(undefined, deadline.signal).query(BY_SHOP)).rejects.toThrow("Too late.");
    await lake.built();
    s3.fault = undefined;
    fetched();
    const { rows, scan } = await lake.query(asText(BY_SHOP));
    expect([rows, scan.files_read, fetched()]).toEqual([await visited("0, 2", "s7"), 0, []]);
  });

  test("no more files than half of the cache holds", async () => {
    const path = temporaryFolder();
    const lake = open({}, { path, "max-size": "12KB" });
    const sql = "SELECT seen::DATE AS day, shop, units, sum(amount) AS total FROM sales GROUP BY ALL";
    const { rows, scan } = await warm(lake, asText(sql));
    await lake.built();
    expect(rows).toEqual(await expected(sql));
    expect([1, 2, 3]).toContain(scan.files_rolled_up);
    expect(bytesIn(path)).toBeLessThanOrEqual(12_000);
  });

  test("Spark's views of views", async () => {
    const pub = viewCatalog({
      "v.raw": ["shop string; kind int; amount decimal(9,2); seen timestamp", RAW],
      "v.twice": [
        "shop string; twice decimal(12,2); at timestamp",
        "SELECT shop, amount * 2, seen FROM pub.v.raw WHERE kind = 1",
      ],
    });
    const lake = open({ catalogs: { lake: { type: "folder", warehouse }, pub } });
    const over = (view: string) =>
      `SELECT date_trunc('week', "at") AS week, shop, avg(twice) AS mean FROM ${view} GROUP BY ALL`;
    const { rows, scan } = await warm(lake, asText(over("pub.v.twice")));
    const plain = `(SELECT shop, amount * 2 AS twice, seen AS "at" FROM sales WHERE kind = 1)`;
    expect([rows, scan.files_read]).toEqual([await expected(over(plain)), 0]);
  });

  describe("each tool", async () => {
    const folder = contractLake({ limits: { "default-rows": 1000 } });
    const load = (n: number) => ({
      files: [
        {
          rows: `SELECT i AS id, i % 5 AS shop, if(i % 1000 = 0, NULL, CAST(i % 97 * if(i % 5 = 2 AND i % 61 > 29, 0.25, 0.5) AS DECIMAL(9, 2))) AS amount,
        TIMESTAMP '2026-04-01' + to_days(i % 61) + to_seconds(i % 8000) AS sold FROM range(${n * 100_000}, ${(n + 1) * 100_000}) r(i)`,
        },
      ],
    });
    const fields = Object.entries({ id: "long", shop: "long", amount: "decimal(9,2)", sold: "timestamp" });
    await writeTable(folder.warehouse, "payments", {
      fields: fields.map(([name, type], index) => column(index + 1, name, type)),
      commits: [load(0), load(1), load(2)],
    });
    await writeTable(folder.warehouse, "shops", {
      fields: [column(1, "id", "long"), column(2, "region", "string")],
      commits: [{ files: [{ rows: "SELECT i AS id, 'r' || i % 3 AS region FROM range(5) r(i)" }] }],
    });
    folder.write("models/shop.yaml", {
      datasets: [
        {
          name: "payments",
          source: "lake.test.payments",
          time: "sold",
          fields: [{ name: "gross", expression: "amount * 1.2" }],
        },
        {
          name: "shops",
          source: "lake.test.shops",
          primary_key: ["id"],
          fields: [{ name: "area", expression: "upper(region)" }],
        },
      ],
      relationships: [relationship("paid_at", "payments.shop", "shops.id")],
      metrics: Object.entries({ takings: "sum(payments.gross)", paid: "count(payments.id)" }).map(
        ([name, expression]) => ({ name, expression }),
      ),
    });
    const [on, off] = [true, false].map((rollups) =>
      folder.start({ cache: { path: `./${rollups}`, results: 0, rollups } }),
    );
    const mergedRuns = () =>
      engineRuns.mock.calls.map(([{ relations }]) => relations.find(({ rollup }) => rollup)).filter(Boolean);
    const request = { metrics: ["takings", "paid"], by: ["time:month", "shops.area"] };

    test.each([
      ["query-metrics", { ...request, period: "2026-05", compare: "previous_period" }],
      ["run-sql", { sql: `FROM metrics('${JSON.stringify(request)}') WHERE paid > 0 ORDER BY ALL` }],
      ["explain-change", { metric: "takings", period: "2026-05", by: ["shops.area", "payments.shop"] }],
    ])("%s of %j, with formulas and a dimension", async (tool, args) => {
      const scanned = await off.call(tool, args);
      const merged = await vi.waitFor(
        async () => {
          engineRuns.mockClear();
          const text = await on.call(tool, args);
          const facts = engineRuns.mock.calls.flatMap(([{ relations }]) =>
            relations.filter(({ table }) => table.endsWith("payments")),
          );
          expect(facts.flatMap(({ tasks }) => tasks).length, text).toBe(0);
          return text;
        },
        { timeout: 50_000, interval: 500 },
      );
      const withoutCost = (text: string) => text.replace(/^.*files.*$/m, "");
      expect(withoutCost(merged)).toEqual(withoutCost(scanned));
    });

    test("a contract's counts", async () => {
      await on.close();
      const quality = [{ metric: "invalidValues", arguments: { validValues: [0, 1, 2, 4] }, mustBe: 0 }];
      folder.agree(contract("warn", { properties: [{ name: "shop", quality }] }));
      const server = folder.start({ cache: { path: "./contract", results: 0 } });
      // The builder closes its engine when it has nothing left to build.
      const closed = vi.spyOn(DuckDbEngine.prototype, "close");
      for (const snapshot of ["1", "2"]) await server.status("test.payments", snapshot);
      await vi.waitFor(() => expect(closed).toHaveBeenCalled(), { timeout: 50_000 });
      engineRuns.mockClear();
      expect(JSON.stringify(await server.status())).toMatch(/60,?000/);
      expect(mergedRuns().map(({ rollup, tasks }) => [rollup.files.length, tasks.length])).toEqual([[2, 1]]);
    });
  });
});

/** Links to one file count once. */
function bytesIn(folder: string): number {
  const files = readdirSync(folder, { recursive: true }).map((name) => statSync(`${folder}/${name}`));
  const sizes = new Map(files.filter((file) => file.isFile()).map(({ ino, size }) => [ino, size]));
  return [...sizes.values()].reduce((total, size) => total + size, 0);
}

test("every allowed function that aggregates is known to", async () => {
  const functions = await bare.runAndReadAll(
    "SELECT function_name, function_type, macro_definition FROM duckdb_functions()",
  );
  const calls = new RegExp(`(?<![\\w'])"?(${[...AGGREGATE_FUNCTIONS, ...AGGREGATE_MACROS].join("|")})"?\\(`);
  const aggregating = functions
    .getRows()
    .filter(
      ([name, type, body]) =>
        ALLOWED_FUNCTIONS.has(name) && (type === "aggregate" || (calls.test(body ?? "") && !/SELECT/.test(body))),
    )
    .map(([name]) => name);
  expect(aggregating.filter((name) => !AGGREGATE_FUNCTIONS.has(name) && !AGGREGATE_MACROS.has(name))).toEqual([]);
});
