import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { bareDuckDb, openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE as warehouse } from "../support/sample-lake.js";

const lake = openLake(warehouse, { limits: { "max-result-size": "5MB" } });
let duckdb: Awaited<ReturnType<typeof bareDuckDb>>;

// These tables were only ever appended to, so their Parquet files are their rows.
beforeAll(async () => {
  const load = (name: string) =>
    `CREATE TABLE lake.${name} AS FROM read_parquet('${join(warehouse, ...name.split("."))}/data/**/*.parquet', hive_partitioning = false)`;
  duckdb = await bareDuckDb(`ATTACH ':memory:' AS lake; CREATE SCHEMA lake.sales; CREATE SCHEMA lake.supply;
    ${load("sales.payments")}; ${load("supply.products")}; SET search_path = 'lake.sales,lake.supply'`);
});

describe("ordinary analytics SQL gives what bare DuckDB gives", () => {
  test.each([
    "SELECT method, count(*), sum(amount) FROM sales.payments GROUP BY ALL ORDER BY ALL",
    "FROM Payments SELECT ID, Amount ORDER BY 2 DESC NULLS LAST, 1 LIMIT 5 OFFSET 2",
    "SELECT lake.sales.payments.id, sales.payments.amount, payments.method FROM payments ORDER BY ALL LIMIT 3",
    "SELECT p.a, b FROM sales.payments AS p(a, b) WHERE a < 4 ORDER BY ALL",
    "WITH payments AS (FROM sales.payments WHERE amount > 5000) SELECT count(*) FROM payments",
    "WITH p AS (FROM payments) SELECT count(*) FROM p a JOIN p b USING (id) WHERE a.method = 'card' AND b.amount > 900",
    "WITH p AS MATERIALIZED (FROM payments) SELECT (SELECT count(*) FROM p WHERE id < 9) AS a, (SELECT count(*) FROM p WHERE method = 'card') AS b",
    "WITH a AS (WITH a AS (SELECT 1 AS n) SELECT n + 1 AS n FROM a) FROM a",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5) SELECT i, (SELECT count(*) FROM payments WHERE id % 5 = n.i) AS c FROM n ORDER BY i",
    "WITH RECURSIVE t(k, v) USING KEY (k) AS (SELECT 1, 1 UNION ALL SELECT t.k, r.v + 1 FROM t, recurring.t r WHERE t.v < 4) FROM t",
    "SELECT id, sum(amount) OVER w, lag(id) OVER w FROM payments WHERE id < 9 WINDOW w AS (ORDER BY id, amount ROWS 2 PRECEDING) ORDER BY ALL",
    "SELECT method, max(amount) FROM payments GROUP BY method, id QUALIFY rank() OVER (PARTITION BY method ORDER BY max(amount) DESC) = 1 ORDER BY ALL",
    "SELECT unnest(string_split(method, '_')) AS word FROM payments WHERE id < 9 ORDER BY ALL",
    "SELECT id, u.n FROM payments, unnest([1, 2]) AS u(n) WHERE id < 3 ORDER BY ALL",
    "FROM generate_series(DATE '2026-01-01', DATE '2026-03-01', INTERVAL 1 MONTH)",
    "PIVOT payments ON method IN ('card', 'check') USING sum(amount) GROUP BY tenant ORDER BY tenant",
    "PIVOT payments ON method USING sum(amount) GROUP BY tenant ORDER BY tenant",
    "PIVOT (SELECT tenant, method, 'é' AS e FROM payments) ON tenant, method IN ('card') USING count(*)",
    "WITH p AS (SELECT tenant, month(paid_at) AS m, amount FROM payments) PIVOT p ON m USING max(amount) ORDER BY 1",
    "FROM (PIVOT payments ON tenant || '-' || method USING count(*) GROUP BY tenant) ORDER BY 1",
    "PIVOT payments ON method IN (SELECT DISTINCT method FROM payments ORDER BY 1 DESC) USING count(*) GROUP BY tenant ORDER BY 1",
    "PIVOT payments ON method IN (SELECT method FROM payments GROUP BY 1 ORDER BY count(*) LIMIT 2), tenant USING count(*) GROUP BY order_id ORDER BY 1 LIMIT 9",
    "SELECT tenant AS user, count(*) FROM payments WHERE user = 'acme' GROUP BY user HAVING user > 'a' ORDER BY user",
    "SELECT -2 ** 2, (-2) ** 2, 2 - (3 - 4), (NOT true) IS NULL, E'a\\nb', [1, 2, 3, 4][1:4:2], 3 > ALL ([1, 2])",
    "SELECT count(*) FROM products a, products b RIGHT JOIN products c ON c.id = b.id + 1",
    "SELECT sum(id) OVER (ORDER BY id // 3 RANGE UNBOUNDED PRECEDING EXCLUDE GROUP) AS s FROM products ORDER BY 1",
    "FROM (SELECT tenant, method FROM payments) PIVOT (count(*) FOR method IN ('card', 'check')) ORDER BY 1",
    "UNPIVOT (SELECT id, method, tenant FROM payments WHERE id < 3) ON method, tenant ORDER BY ALL",
    "SELECT id FROM payments WHERE id < 9 EXCEPT SELECT id FROM payments WHERE id < 4 INTERSECT SELECT 2 ORDER BY 1",
    "SELECT 1 AS a UNION ALL BY NAME SELECT count(*) AS b FROM products ORDER BY ALL",
    "SELECT tenant, method, grouping(method), count(*) FROM payments GROUP BY ROLLUP (tenant, method) ORDER BY ALL",
    "SELECT DISTINCT ON (tenant) tenant, id FROM payments ORDER BY tenant, id",
    "SELECT * EXCLUDE (paid_at) REPLACE (id * 2 AS id) FROM payments ORDER BY ALL LIMIT 2",
    "SELECT min(COLUMNS('id$')) FROM payments",
    "SELECT p FROM payments p ORDER BY id, amount LIMIT 1",
    "SELECT count(*) FROM payments a ASOF JOIN payments b ON a.tenant = b.tenant AND a.paid_at > b.paid_at",
    "SELECT count(*) FROM payments p WHERE NOT EXISTS (FROM products s WHERE s.id = p.id AND s.id > 3)",
    "SELECT count(*), count(s.id) FROM payments p FULL JOIN products s ON s.id = p.id AND s.id > 3 WHERE p.id < 9 OR p.id IS NULL",
    "SELECT (SELECT max(id) FROM products) AS most, 1 IN (SELECT id FROM payments) AS found",
    "DESCRIBE sales.payments",
    "DESCRIBE SELECT id + 1.5 AS x FROM payments",
    "SELECT column_name, min, max, count, null_percentage FROM (SUMMARIZE payments)",
    `SELECT j->>'$.a', json_extract(j, '$.b[1]'), json_keys(j)[1] FROM (SELECT '{"a": "x", "b": [1, 2]}'::JSON AS j)`,
    `SELECT key, value FROM json_each('{"a": 1}')`,
    "SELECT date_trunc('month', paid_at), strftime(min(paid_at), '%d %b'), median(amount) FROM payments WHERE year(paid_at) = 2026 GROUP BY 1 ORDER BY 1",
    "SELECT count(*) FROM payments WHERE paid_at::DATE BETWEEN '2026-03-01' AND '2026-03-31' AND method LIKE 'ba%'",
    "SELECT count(*) FROM payments WHERE paid_at < now() + INTERVAL 100 YEAR AND current_date > DATE '2000-01-01'",
    "SELECT extract(dow FROM paid_at), paid_at AT TIME ZONE 'Asia/Tokyo', TRY(method::INT), nullif(id, 1), if(id > 1, 'a', 'b') FROM payments ORDER BY id, amount LIMIT 2",
    "SELECT method.upper().replace('_', ' ') AS m, [x * 2 FOR x IN [id]][1] AS n, substring(method FROM 2 FOR 3) AS s, trim(BOTH 'c' FROM method) AS t FROM payments ORDER BY ALL LIMIT 2",
    "SELECT string_agg(DISTINCT method, ', ' ORDER BY method), percentile_cont(0.5) WITHIN GROUP (ORDER BY id), count(*) FILTER (amount IS NULL) FROM payments",
    "SELECT count(*) FROM payments WHERE method COLLATE NOCASE = 'CARD' OR method ILIKE 'CH%' OR method SIMILAR TO 'x.*'",
    "SELECT count(*) FROM (FROM payments USING SAMPLE 10 ROWS)",
    "VALUES (1, 'a'), (2, NULL)",
    "SELECT 1 AS a, 2 AS a",
    // Each reaches a column that it does not name, or would bind to something else without it.
    "SELECT max(#2), max(amount) FROM payments",
    "SELECT max(b), max(amount) FROM payments AS p(a, b)",
    "SELECT count(*) FROM payments NATURAL JOIN (SELECT 'card' AS method)",
    "SELECT count(*), max(amount) FROM payments a JOIN (SELECT 'card' AS method) b USING (method)",
    "SELECT max(typeof(payments)), max(id) FROM payments",
    "SELECT max(length(P.to_json())), max(id) FROM payments p",
    "SELECT max(p['method']), max(id) FROM payments p",
    "SELECT max(typeof(j)) FROM (products a JOIN products b USING (id)) j",
    "SELECT max(y), max(amount) FROM (payments a JOIN products b ON a.id = b.id) j(x, y)",
    "SELECT max(METHOD.upper()) AS m FROM (SELECT 'outer' AS method) o, LATERAL (SELECT max(method.lower()) AS l FROM payments) WHERE l <> 'outer'",
    "SELECT count(DISTINCT (COLUMNS('^me'))), max(id) FROM payments",
    "SELECT count(*) FROM payments PIVOT (count(id) FOR method IN ('card'))",
    "SELECT count(*) FROM (SELECT DISTINCT p.* FROM payments p WHERE tenant = 'acme')",
  ])("%s", async (sql) => {
    const ours = await lake.query(sql);
    const theirs = await duckdb.runAndReadAll(sql);
    expect(ours.columns.map(({ name }) => name)).toEqual(theirs.columnNames());
    const asText = (value: unknown): unknown =>
      value !== null && typeof value === "object"
        ? Object.values(value).map(asText)
        : value === null
          ? null
          : `${value}`;
    expect(asText(ours.rows)).toEqual(asText(theirs.getRowsJson()));
  });
});

test("a column named after a subquery shows the caller's own table names", async () => {
  const { columns } = await lake.query("WITH c AS (SELECT 1) SELECT (SELECT max(id) FROM supply.products), (FROM c)");
  expect(columns.map(({ name }) => name)).toEqual(["(SELECT max(id) FROM supply.products)", "(SELECT * FROM c)"]);
});

describe("an error says what to repair", () => {
  test.each([
    ["SELECT 'é',\n  amont FROM payments", /^INVALID_SQL: .*"amont".* at line 2, column 3\. Did you mean "amount"\?/],
    ["WITH c AS (FROM payments) SELECT zzz FROM c", /^INVALID_SQL: .*line 1, column 34.*has id, tenant, order_id/],
    ["FROM sales.paymnts", /^NOT_FOUND: .*Did you mean "lake.sales.payments"/],
    ["SELECT id FROM payments WHERE", /^INVALID_SQL: syntax error/],
    ["SELECT id,\nFROM payments GRUOP BY 1", /^INVALID_SQL: syntax error .* at line 2, column \d+/],
    ["FROM payments FOR VERSION AS OF 1", /^INVALID_SQL: .*AT \(VERSION => 123\)/],
    ["FROM payments TIMESTAMP AS OF '2026-01-01'", /^INVALID_SQL: .*AT \(TIMESTAMP =>/],
    ["SELECT date_trnc('day', paid_at) FROM payments", /^INVALID_SQL: .*column 8\. Did you mean "date_trunc"/],
    ["SELECT id, count(*) FROM payments", /^INVALID_SQL: .*GROUP BY.*column 8/],
    ["SELECT method::INT FROM payments", /^QUERY_FAILED: Could not convert string/],
    ["SELECT error('stop') FROM payments", /^QUERY_FAILED: stop$/],
    ["SELECT count(*) FROM payments WHERE user = 'ana'", /^INVALID_SQL: Referenced column "user" not found.*has id/],
    ["SELECT current_user", /^INVALID_SQL: Referenced column "current_user" not found/],
    ["SELECT strptime('corrupt' || method, '%Y') FROM payments", /^QUERY_FAILED: Could not parse string "corrupt/],
    ["SELECT error('no space left on shelf')", /^QUERY_FAILED: no space left on shelf$/],
    ["SELECT (SELECT id FROM payments)", /^QUERY_FAILED: More than one row.*single row\.$/],
    ["SELECT 1 // (id - id) FROM payments", /^QUERY_FAILED: Division by zero\. .*nullif/],
    ["-- nothing", /^INVALID_SQL: The SQL holds no query/],
  ])("%s", async (sql, expected) => {
    const error = await lake.error(sql);
    expect(error).toMatch(expected);
    expect(error).not.toMatch(/__table|__with|__field|read_parquet|LINE \d|warehouse/);
  });
});
