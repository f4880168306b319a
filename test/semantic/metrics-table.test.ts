import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { connect } from "../support/client.js";
import { auditRecords, sampleConfig } from "../support/sample-lake.js";
import { writeModels } from "./metric-lake.js";

const table = (args: object) => `metrics('${JSON.stringify(args).replaceAll("'", "''")}')`;
const REVENUE = table({ metrics: ["revenue"] });
const models = writeModels({
  "shop.yaml": readFileSync("semantic-models/shop.yaml"),
  "more.yaml": {
    datasets: [
      { name: "circle", source: `FROM ${table({ metrics: ["circular"] })}` },
      { name: "buyers", source: "SELECT id, email FROM lake.sales.customers" },
    ],
    metrics: [
      { name: "circular", expression: "count(circle.*)" },
      { name: "emails", expression: "count(buyers.email)" },
    ],
    verified_queries: [{ question: "Takings?", sql: `FROM ${REVENUE}` }],
  },
});
const config = sampleConfig({ "semantic-models": models });
const { call } = await connect(["--config", config]);
const rows = async (sql: string, more = {}) => {
  const { data, error } = await call("run-sql", { sql, max_rows: 1000, ...more });
  return error ?? data.rows;
};
const byHand = (more = {}) => rows("SELECT sum(total) FROM sales.orders WHERE status <> 'cancelled'", more);

test.each([
  { metrics: ["revenue", "units_sold"], by: ["time:month"], where: "orders.channel = 'web'" },
  { metrics: ["revenue_growth"], by: ["time:month"] },
  { metrics: ["revenue"], by: ["customers.country"], order_by: ["revenue desc"], max_rows: 3 },
  { metrics: ["revenue"], by: ["orders.channel"], as_of: "2026-03-05" },
  { metrics: ["revenue"], compare_as_of: "2026-05-01" },
])("it has the rows and notices of query-metrics for %j", async (args) => {
  const asked = (await call("query-metrics", args)).data;
  const { data } = await call("run-sql", { sql: `FROM ${table(args)}` });
  expect(data.rows).toEqual(asked.rows);
  expect(data.notices).toEqual(asked.notices.filter((notice) => !notice.startsWith("More rows")));
  expect(await rows(`FROM ${table(args)}`, { snapshots: data.snapshots })).toEqual(asked.rows);
});

test("it has no row limit but its own, and is audited", async () => {
  const ids = { by: ["orders.id"] };
  expect(await rows(`SELECT count(*) FROM ${table(ids)}`)).toEqual(await rows("SELECT count(*) FROM sales.orders"));
  expect(await rows(`SELECT count(*) FROM ${table({ ...ids, limit: 7 })}`)).toEqual([[7]]);
  expect(auditRecords(config).at(-1).tables).toEqual(["lake.sales.orders"]);
});

test("it reads the query's point in history, unless it has its own", async () => {
  const [may, march] = [{ as_of: "2026-05-01" }, { as_of: "2026-04-01" }];
  const both = `FROM ${REVENUE} AS a, ${table({ metrics: ["revenue"], ...march })} AS b`;
  expect(await rows(both, may)).toEqual([[(await byHand(may))[0][0], (await byHand(march))[0][0]]]);
});

test.each([
  `WITH orders AS (SELECT 1 AS total), revenue_totals AS (SELECT 2 AS revenue) FROM ${REVENUE}`,
  `WITH __metrics0 AS (SELECT 2 AS revenue), m AS (FROM ${REVENUE}) FROM m`,
  `WITH RECURSIVE r(n, v) AS (SELECT 0, revenue FROM ${REVENUE} UNION ALL SELECT n + 1, v FROM r WHERE n < 2) SELECT max(v) FROM r`,
  `SELECT (SELECT metrics.revenue FROM ${REVENUE}) FROM (SELECT 1 AS total) AS orders`,
  `SELECT v FROM ${REVENUE} AS m(v) UNION FROM ${REVENUE}`,
  `SELECT sum(m.revenue) FROM ${table({ metrics: ["revenue"], by: ["customers.id"] })} m JOIN sales.customers c ON c.id = m."customers.id"`,
  `SELECT edi + web + sales_rep FROM (PIVOT ${table({ metrics: ["revenue"], by: ["orders.channel"] })} ON "orders.channel" USING sum(revenue))`,
])("revenue is the same in %s", async (sql) => {
  expect(await rows(sql)).toEqual(await byHand());
});

test("DESCRIBE, chart, export and verified queries take it", async () => {
  const sql = `FROM ${table({ metrics: ["revenue"], by: ["time:month"] })}`;
  expect((await rows(`DESCRIBE ${sql}`)).map(([name]) => name)).toEqual(["time:month", "revenue"]);
  expect(await rows(`SELECT count FROM (SUMMARIZE ${sql})`)).toEqual([[6], [6]]);
  expect((await call("chart", { sql, type: "line", x: "time:month", y: "revenue" })).error).toBeUndefined();
  expect((await call("export", { sql, format: "csv" })).data.rows).toBe(6);
  expect((await call("get-wiki", { topic: "Takings?" })).text).toContain("lake.sales.orders");
});

test.each([
  ["FROM metrics('{metrics: 1}')", /^INVALID_ARGUMENT: In metrics\(\): Its argument is not JSON/],
  ["FROM metrics('[]')", /must be a JSON object/],
  ["FROM metrics()", /takes one string/],
  ["FROM metrics('{' || '}')", /takes one string/],
  [`FROM ${REVENUE} WITH ORDINALITY`, /row_number/],
  [`FROM ${table({ metric: ["revenue"] })}`, /no argument "metric". Did you mean "metrics"/],
  [`FROM ${table({ metrics: ["revenu"] })}`, /^NOT_FOUND.*Did you mean "revenue"/],
  [`FROM ${table({ metrics: ["circular"] })}`, /source, a view or a rule cannot use it/],
  [`SELECT\n  nothing FROM ${REVENUE}`, /nothing.*line 2, column 3/],
  [`FROM ${Array(11).fill(REVENUE).join(", ")}`, /^LIMIT_EXCEEDED.*more than 10 times/],
])("%s is refused", async (sql, error) => {
  expect(await rows(sql)).toMatch(error);
});

test("a table's changes are not taken for its rows", async () => {
  const { error } = await call("export", { sql: `FROM sales.orders, ${REVENUE}`, format: "csv", since: "2026-05-01" });
  expect(error).toMatch(/compare_as_of/);
});

test("policies bind it, and a redacted input is refused", async () => {
  const settings = {
    "semantic-models": models,
    access: {
      principals: { ana: { roles: ["analyst"] } },
      grants: [{ role: "analyst", on: "lake", privilege: "read" }],
      policies: [
        { on: "lake.sales.orders", rows: "channel = 'web'" },
        { on: "lake.sales.customers", columns: { email: "redact" } },
      ],
    },
  };
  const ana = await connect(["--config", sampleConfig(settings), "--as", "ana"]);
  expect((await ana.call("run-sql", { sql: `FROM ${REVENUE}` })).data.rows).toEqual(
    await rows("SELECT sum(total) FROM sales.orders WHERE status <> 'cancelled' AND channel = 'web'"),
  );
  expect((await ana.call("run-sql", { sql: `FROM ${table({ metrics: ["emails"] })}` })).error).toMatch(/^DENIED/);
});
