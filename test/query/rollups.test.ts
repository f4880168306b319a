import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { AGGREGATE_FUNCTIONS, AGGREGATE_MACROS, ALLOWED_FUNCTIONS } from "../../src/sql/functions.js";
import { ancestry } from "../../src/table/table.js";
import { column, deletes, equalityDelete, HOME, positionDelete, writeTable } from "../engine/disk-table.js";
import { bareDuckDb, openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { temporaryFolder } from "../support/warehouse.js";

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

const warehouse = temporaryFolder();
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
const question = fc
  .tuple(
    fc.array(measure, { minLength: 1, maxLength: 3 }),
    fc.uniqueArray(group, { maxLength: 2 }),
    condition,
    join,
    fc.boolean(),
  )
  .map(([measures, groups, where, joined, rollUp]) => {
    const by = joined.includes(" d ") ? [...groups, "region"] : groups;
    const list = [...by, ...measures].map((sql, index) => `${sql} AS c${index}`);
    return `SELECT ${list.join(", ")} FROM sales s ${joined} WHERE ${where} GROUP BY ${rollUp && by.length ? "ROLLUP " : ""}(${by.join()})`;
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
  ])("serves %s: %s", async (sql, serves) => {
    const result = await lake.query(asText(sql));
    expect(result.rows).toEqual(await expected(sql));
    expect(result.scan.files_rolled_up).toBe(serves ? 4 : undefined);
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
