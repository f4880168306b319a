import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ALLOWED_FUNCTIONS, ENGINE_FUNCTION } from "../../src/sql/functions.js";
import { bareDuckDb, openLake } from "../support/lake.js";
import { temporaryFolder, unpackWritten } from "../support/warehouse.js";

const lake = openLake(unpackWritten());
const target = join(temporaryFolder(), "written.csv");

describe("a statement that is not one read-only query is refused", () => {
  test.each([
    "INSERT INTO trino.mor VALUES (1, 'a', 1)",
    "DELETE FROM trino.mor",
    "UPDATE trino.mor SET qty = 0",
    "CREATE TABLE t AS SELECT 1",
    "DROP TABLE trino.mor",
    `COPY (SELECT 1) TO '${target}'`,
    `WITH x AS (COPY (SELECT 1) TO '${target}') SELECT 1`,
    "WITH x AS (DELETE FROM trino.mor RETURNING *) FROM x",
    "SELECT (WITH x AS (INSERT INTO trino.mor VALUES (1, 'a', 1) RETURNING id) SELECT max(id) FROM x)",
    "SELECT 1; SELECT 2",
    "/* hello */ SELECT 1; DROP TABLE trino.mor",
    "PIVOT trino.mor ON grp; SET threads = 1",
    "SET threads = 1",
    "SET VARIABLE a = 1",
    "PRAGMA database_list",
    "ATTACH ':memory:' AS other",
    "INSTALL httpfs",
    "LOAD json",
    "CALL pragma_version()",
    "EXPLAIN ANALYZE SELECT 1",
    "SHOW TABLES",
    "SHOW ALL TABLES",
    "SELECT $1",
    "SELECT $name",
  ])("%s", async (sql) => {
    expect(await lake.error(sql)).toMatch(/^NOT_ALLOWED: /);
    expect(existsSync(target)).toBe(false);
  });
});

describe("files, settings and the engine's state are out of reach wherever they are named", () => {
  const sources = [
    `read_text('${target}')`,
    `"read_csv"('${target}')`,
    `system.main.READ_BLOB('${target}')`,
    `'${target}'`,
    "glob('*')",
    "query('SELECT 1')",
    "query_table('__table0')",
    "duckdb_settings()",
    "duckdb_views",
    "sqlite_master",
    "information_schema.tables",
    "pg_catalog.pg_class",
  ];
  const places = [
    "FROM %",
    "WITH c AS (FROM %) SELECT 1",
    "SELECT (SELECT count(*) FROM %)",
    "FROM trino.mor ORDER BY (SELECT 1 FROM %)",
    "FROM trino.mor LIMIT (SELECT count(*) FROM %)",
    "FROM trino.mor, LATERAL (FROM %)",
    "FROM range((SELECT count(*) FROM %))",
    "DESCRIBE FROM %",
    "SUMMARIZE FROM %",
    "PIVOT (FROM %) ON a",
    "SELECT 1 UNION ALL SELECT 1 FROM %",
  ];
  test.each(sources)("%s", async (source) => {
    for (const place of places) expect(await lake.error(place.replace("%", source)), place).toMatch(/^NOT_ALLOWED: /);
  });

  test.each([
    "current_setting('temp_directory')",
    "\"getvariable\"('hash_inner')",
    "'hash_inner'.getvariable()",
    "current_query()",
    "stats(qty)",
    "qty.stats()",
    "pg_get_viewdef(1)",
    "json_serialize_plan('SELECT 1')",
    "list_transform([1], lambda x: getvariable('a'))",
    "sum(qty) FILTER (current_setting('threads') > 0)",
    "sum(qty) OVER (ORDER BY stats(qty))",
    "* REPLACE (stats(qty) AS qty)",
  ])("SELECT %s", async (expression) => {
    expect(await lake.error(`SELECT ${expression} FROM trino.mor`)).toMatch(/^NOT_ALLOWED: /);
  });

  test("a CTE lends its name only where it is in scope", async () => {
    expect(await lake.error("WITH duckdb_views AS (FROM duckdb_views) FROM duckdb_views")).toMatch(/^NOT_ALLOWED/);
    expect(await lake.error("FROM (WITH sqlite_master AS (SELECT 1) SELECT 1), sqlite_master")).toMatch(/^NOT_ALLOWED/);
    expect(await lake.error("WITH a AS (FROM duckdb_views), duckdb_views AS (SELECT 1) FROM a")).toMatch(
      /^NOT_ALLOWED/,
    );
    expect(await lake.rows("WITH duckdb_views AS (SELECT 7) FROM duckdb_views")).toEqual([[7]]);
  });

  test("the names that the rewrite gives cannot be used", async () => {
    expect(await lake.error("FROM trino.mor, __table0")).toMatch(/^NOT_FOUND/);
    expect(await lake.error("FROM trino.mor, __table0_vectors")).toMatch(/^NOT_FOUND/);
    expect(await lake.rows("WITH __table0 AS (SELECT 7) SELECT count(*) FROM trino.mor")).toEqual([[9]]);
  });

  test("forbidden words in text and comments are only text", async () => {
    expect(await lake.rows("-- DROP TABLE x;\nSELECT 'read_text(''a''); DELETE' AS \"insert\";")).toEqual([
      ["read_text('a'); DELETE"],
    ]);
  });
});

test("every function of this DuckDB has been either allowed or refused on purpose", async () => {
  const duckdb = await bareDuckDb();
  const all = await duckdb.runAndReadAll(`SELECT DISTINCT lower(function_name) FROM duckdb_functions()
    WHERE function_type IN ('scalar', 'aggregate', 'macro', 'window') AND function_name NOT LIKE '% %'`);
  const undecided = all
    .getRows()
    .flat()
    .filter((name) => !ALLOWED_FUNCTIONS.has(`${name}`) && !ENGINE_FUNCTION.test(`${name}`));
  expect(undecided).toEqual([]);
});

test("SQL past the stated length or nesting is refused", async () => {
  expect(await lake.error(`SELECT 1 ${" ".repeat(100_000)}`)).toMatch(/^LIMIT_EXCEEDED: .*100000 characters/);
  for (const depth of [300, 20_000]) {
    expect(await lake.error(`SELECT ${"abs(".repeat(depth)}1${")".repeat(depth)}`)).toMatch(/^LIMIT_EXCEEDED/);
    expect(await lake.error(`SELECT 1${" + 1".repeat(depth)}`)).toMatch(/^LIMIT_EXCEEDED: .*nested/);
  }
  expect(await lake.error(`${"FROM (".repeat(5000)}SELECT 1${")".repeat(5000)}`)).toMatch(/^LIMIT_EXCEEDED: .*nested/);
  expect(await lake.rows(`SELECT 0${" + 1".repeat(200)}`)).toEqual([[200]]);
  expect(await lake.rows(`${"FROM (".repeat(60)}SELECT 1${")".repeat(60)}`)).toEqual([[1]]);
});
