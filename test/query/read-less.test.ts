import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { column, writeTable } from "../engine/disk-table.js";
import { bareDuckDb, errorOf, openLake } from "../support/lake.js";
import { temporaryFolder } from "../support/warehouse.js";
import { EXPECTED_TABLES, FILES, ROWS, writeStepsLake } from "./steps-lake.js";

const SEED = Number(process.env.LAKEHOUSE_TEST_SEED ?? 2026);
const RUNS = 30 * Number(process.env.PROPERTY_RUNS ?? 4);
const STEPS = ["join-keys", "metadata", "limits", "row-groups"] as const;

const warehouse = temporaryFolder();
await writeStepsLake(warehouse);
const settings = { cache: { path: "./cache", results: 0 } };
const lake = openLake(warehouse, settings);
const bare = await bareDuckDb(EXPECTED_TABLES);
const asText = (rows: readonly (readonly unknown[])[]) =>
  rows.map((row) => JSON.stringify(row.map((value) => (value === null ? null : `${value}`.toLowerCase()))));
const expected = async (sql: string) =>
  asText((await bare.runAndReadAll(`SELECT CAST(COLUMNS(*) AS VARCHAR) FROM (${sql})`)).getRows());
const answered = async (of: Pick<typeof lake, "rows">, sql: string) =>
  asText(await of.rows(`SELECT CAST(COLUMNS(*) AS VARCHAR) FROM (${sql})`));

describe("a query reads only the files that its answer needs", () => {
  test.each([
    ["SELECT count(*) FROM clean", 0],
    ["SELECT count(*), count(n), min(id), max(id), min(day), max(n) FROM clean", 0],
    ["SELECT part, count(*), max(id) FROM clean GROUP BY 1 ORDER BY 1", 0],
    ["SELECT DISTINCT part FROM clean ORDER BY 1", 0],
    ["SELECT count(*) FILTER (id < 0), count(*) FILTER (n IS NULL) FROM clean", 0],
    ["WITH c AS (SELECT id AS k FROM clean) SELECT count(*) FROM (FROM c WHERE k >= 110)", 1],
    // A writer may have rounded bounds of whole milliseconds, so these come from two files' footers.
    ["SELECT min(ts), max(ts) FROM clean", 0],
    ["SELECT max(s) FROM clean", 1],
    ["SELECT max(id) FROM messy", 1],
    ["SELECT id, s FROM clean ORDER BY ts DESC, id LIMIT 3", 1],
    ["SELECT sum(id) FROM (FROM clean WHERE s LIKE '%1' ORDER BY id LIMIT 2 OFFSET 1)", 1],
    ["SELECT count(*), sum(id) FROM (FROM clean LIMIT 5)", 1],
    ["SELECT sum(id) FROM clean WHERE ts > (SELECT max(ts) FROM clean) - INTERVAL 7 HOUR", 1],
    ["WITH m AS (SELECT max(id) AS top FROM clean) SELECT sum(n) FROM clean, m WHERE id > top - 5", 1],
    [
      "WITH a AS (FROM clean WHERE id >= 0), clean AS (SELECT id, n FROM a) SELECT sum(n) FROM clean WHERE id > (SELECT max(clean.id) - 5 FROM clean)",
      1,
    ],
    ["SELECT sum(id) FROM clean JOIN parts USING (part) WHERE upper(label) = 'P3'", 2],
    ["SELECT sum(id) FROM clean WHERE part IN (SELECT part FROM parts WHERE label LIKE '%3')", 2],
    ["SELECT sum(id) FROM clean c WHERE EXISTS (FROM parts p WHERE p.part = c.part AND label = 'p3')", 2],
    [
      "SELECT sum(id * r) FROM (SELECT part, count(*) OVER () AS r FROM parts WHERE label = 'p3') LEFT JOIN clean USING (part)",
      2,
    ],
    [
      "SELECT sum(r) FROM (SELECT part, rank() OVER (ORDER BY id) AS r FROM clean) JOIN parts USING (part) WHERE label = 'p3'",
      9,
    ],
    ["SELECT sum(id) FROM clean JOIN (VALUES (DATE '2026-01-01')) v(d) ON ts::DATE = d", 1],
    [
      "SELECT sum(n) FROM parts LEFT JOIN (SELECT part, sum(n) AS n FROM clean GROUP BY 1) USING (part) WHERE label = 'p3'",
      2,
    ],
  ])("%s reads %i", async (sql, files) => {
    expect(await answered(lake, sql)).toEqual(await expected(sql));
    expect((await lake.query(sql)).scan.files_read).toBe(files);
  });

  test("a peek, a count and the newest rows are answered under a max-scan that a scan passes", async () => {
    const tight = openLake(warehouse, { limits: { "max-scan": "2500B" } });
    expect(await tight.error("SELECT sum(id), max(s || ts) FROM clean")).toMatch(/^LIMIT_EXCEEDED.*max-scan/);
    expect(await tight.rows("SELECT count(*) FROM clean")).toEqual([[FILES * ROWS]]);
    expect(await tight.rows("FROM clean LIMIT 5")).toHaveLength(5);
    expect(await tight.rows("FROM clean WHERE s LIKE '%1'", { maxRows: 2 })).toHaveLength(2);
    expect(await tight.rows("SELECT id FROM clean ORDER BY ts DESC, id DESC LIMIT 1")).toEqual([[FILES * ROWS - 1]]);
  });

  test("a dry run reads no data, and says when the real run may get by", async () => {
    const tight = openLake(warehouse, { limits: { "max-scan": "1500B" } }, () => () => expect.fail("It ran."));
    const dry = (sql: string) => tight.query(sql, { dryRun: true });
    expect((await dry("SELECT count(*) FROM clean")).notices).toEqual([]);
    expect((await dry("FROM clean WHERE s LIKE '%1' LIMIT 1")).notices.join()).toMatch(/max-scan.*may still run/);
  });

  test("a time whose zone was off by seconds is not taken for a later one", async () => {
    const zoned = temporaryFolder();
    const files = [0, 1, 2, 3, 4, 5].map((day) => ({
      rows: `SELECT TIMESTAMPTZ '1850-01-01 00:00:00Z' + to_hours(${24 * day}) AS tz`,
    }));
    await writeTable(zoned, "old", { fields: [column(1, "tz", "timestamptz")], commits: [{ files }] });
    for (const zone of ["America/New_York", "Europe/Amsterdam"]) {
      const local = openLake(zoned, { "time-zone": zone });
      expect(await local.rows("SELECT epoch(max(tz)) - epoch(min(tz)) FROM old")).toEqual([[5 * 86_400]]);
    }
  });

  test.each(["SELECT id FROM messy", "SELECT DISTINCT s FROM messy"])("pages of %s follow one another", async (sql) => {
    const pages = [];
    for (let offset = 0; offset < FILES * ROWS; offset += 45) {
      pages.push(...(await lake.rows(sql, { offset, maxRows: 45 })));
    }
    expect(asText(pages).sort()).toEqual((await expected(sql)).sort());
  });

  test.each([
    "SELECT count(DISTINCT uuid()) FROM clean",
    "SELECT count(*) FROM (SELECT DISTINCT part, uuid() FROM clean)",
  ])("%s draws a value for every row", async (sql) => {
    expect(await lake.rows(sql)).toEqual([[FILES * ROWS]]);
  });

  test("the keys that one query found do not prune another that filters their table differently", async () => {
    const caching = openLake(warehouse);
    for (const part of [1, 6]) {
      const sql = `WITH p AS (SELECT ${part} AS k)
        SELECT sum(m.id) FROM messy m JOIN (FROM clean WHERE s LIKE '%1') c USING (ts), p WHERE c.part = k`;
      expect(await answered(caching, sql)).toEqual(await expected(sql));
    }
  });

  test("a refusal does not tell that a masked column is all NULL in a file", async () => {
    const access = { principals: { ana: {} }, policies: [{ on: "lake.test.clean", columns: { n: "redact" } }] };
    const ana = openLake(warehouse, { access, limits: { "max-scan": "10B" } }).as("ana");
    const errors = [4, 5].map((part) => ana.error(`SELECT count(n) FROM clean WHERE part = ${part}`));
    const [mixed, allNull] = (await Promise.all(errors)).map((error) => error.split(":")[0]);
    expect(allNull).toBe(mixed);
  });
});

const table = fc.constantFrom("clean", "messy", "messy", "(FROM clean UNION ALL BY NAME FROM messy)");
const key = fc.constantFrom("id", "n", "x", "s", "ts", "day", "part");
const condition = fc.constantFrom(
  ...["true", "true", "id >= 50", "id < 100 AND n IS NOT NULL", "n > 3", "x > 0", "x = 'nan'", "s LIKE '%1'", "id < 0"],
  ...["part IN (1, 4)", "id % 7 = 0", "day BETWEEN '2026-01-03' AND '2026-01-08'", "id <> 3 OR n IS NULL"],
);
const order = fc.constantFrom("ASC", "DESC", "ASC NULLS FIRST", "DESC NULLS FIRST");
const side = fc.constantFrom("label = 'p3'", "label > 'p4'", "part IS NULL", "label = 'none'", "part % 2 = 1");
const parts = fc.record({ table, key, condition, order, side, rows: fc.constantFrom(0, 1, 3, 30, 500) });
type Parts = typeof parts extends fc.Arbitrary<infer T> ? T : never;

/** Each has one right answer, whichever rows a LIMIT keeps and however ties fall. */
const SHAPES: readonly ((p: Parts, from: string) => string)[] = [
  (p, from) => `SELECT count(*), count(${p.key}), min(${p.key}), max(${p.key}) FROM ${from}`,
  (p, from) => `SELECT min(${p.key}), max(id) FROM ${from}`,
  (p, from) =>
    `SELECT part, count(*) FILTER (id > 70), max(${p.key}) FILTER (n IS NULL) FROM ${from} GROUP BY ROLLUP (1)`,
  (p, from) => `SELECT count(*) FROM (FROM ${from} LIMIT ${p.rows} OFFSET 2)`,
  (p, from) => `SELECT count(*) FROM (SELECT DISTINCT ${p.key} FROM ${from} LIMIT ${p.rows})`,
  (p, from) => `SELECT count(*) FROM (FROM ${from} JOIN parts USING (part) WHERE ${p.side} LIMIT ${p.rows})`,
  (p, from) => `SELECT ${p.key} FROM ${from} ORDER BY 1 ${p.order} LIMIT ${p.rows} OFFSET 1`,
  (p, from) => `SELECT id, s FROM ${from} ORDER BY ${p.key} ${p.order}, id, s LIMIT ${p.rows}`,
  (p, from) =>
    `SELECT id FROM ${from} ANTI JOIN (FROM parts WHERE ${p.side}) USING (part) ORDER BY id ${p.order} LIMIT 3`,
  (p, from) => `SELECT sum(id) FROM ${from} WHERE ${p.key} >= (SELECT max(${p.key}) FROM messy WHERE id < 120)`,
  (p, from) =>
    `SELECT sum(id) FROM ${from} WHERE ${p.key} = (SELECT ${p.key} FROM clean ORDER BY 1 ${p.order} LIMIT 1)`,
  (p, from) =>
    `SELECT sum(id) FROM ${from} WHERE part ${p.rows % 2 ? "NOT" : ""} IN (SELECT part FROM parts WHERE ${p.side})`,
  (p, from) =>
    `SELECT sum(id) FROM ${from} t WHERE ${p.rows % 2 ? "NOT" : ""} EXISTS (FROM parts WHERE part = t.part AND ${p.side})`,
  (p, from) =>
    `SELECT count(*), sum(id) FROM (FROM parts WHERE ${p.side}) p ${["LEFT", "RIGHT", "FULL"][p.rows % 3]} JOIN ${from} t ON t.n IS NOT DISTINCT FROM p.part`,
  (p, from) =>
    `WITH c AS (FROM ${from}) SELECT (SELECT sum(id) FROM c JOIN parts USING (part) WHERE ${p.side}), (SELECT count(*) FROM c)`,
  (p, from) =>
    `SELECT sum(r) FROM (SELECT part, rank() OVER (ORDER BY id) AS r FROM ${from}) JOIN parts USING (part) WHERE ${p.side}`,
];
const queries = fc
  .sample(parts, { seed: SEED, numRuns: RUNS })
  .map((p, index) => SHAPES[index % SHAPES.length](p, `(FROM ${p.table} WHERE ${p.condition})`));

describe("generated queries give the rows of bare DuckDB", { timeout: 600_000 }, () => {
  const alone = STEPS.map((step) =>
    openLake(
      warehouse,
      settings,
      undefined,
      STEPS.filter((other) => other !== step),
    ),
  );
  const none = openLake(warehouse, settings, undefined, [...STEPS]);

  test("with every step, with one alone and with none", async () => {
    let saved = 0;
    for (const [index, sql] of queries.entries()) {
      const right = (await expected(sql)).sort();
      const other = [...alone, none][index % (alone.length + 1)];
      for (const of of [lake, other]) expect((await answered(of, sql)).sort(), sql).toEqual(right);
      if (other !== none) continue;
      const [less, all] = await Promise.all([lake.query(sql), none.query(sql, { dryRun: true })]);
      if (Number(less.scan.files_read) < Number(all.scan.files_read)) saved++;
    }
    expect(saved).toBeGreaterThan(queries.length / 25);
  });

  test("under a row filter", async () => {
    const policies = ["clean", "messy"].map((name) => ({
      on: `lake.test.${name}`,
      rows: name === "clean" ? "part <> 2" : "id % 3 <> 1",
    }));
    const ana = openLake(warehouse, { ...settings, access: { principals: { ana: {} }, policies } }).as("ana");
    const views = "WITH clean AS (FROM main.clean WHERE part <> 2), messy AS (FROM main.messy WHERE id % 3 <> 1)";
    for (const sql of queries.slice(0, RUNS / 2)) {
      const rows = await answered(ana, sql).catch(async (error) => [await errorOf(Promise.reject(error))]);
      expect(rows.sort(), sql).toEqual((await expected(`${views} FROM (${sql})`)).sort());
    }
  });
});
