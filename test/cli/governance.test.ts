import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { differingRows } from "../../src/cli/check/same-rows.js";
import { writeConfig } from "../support/client.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { temporaryFolder } from "../support/warehouse.js";
import { runCli } from "./run-cli.js";

const ORDERS = { name: "orders", source: "lake.sales.orders", time: "ordered_at" };
const REVENUE = { name: "revenue", expression: "sum(orders.total)", filter: "orders.status <> 'cancelled'" };
const COUNT = { name: "order_count", expression: "count(orders.id)" };
const TENANT = { on: "lake", rows: "tenant = principal('tenant')", "if-present": true, except: "admin" };
const ACCESS = {
  principals: { ana: { roles: "analyst", attributes: { tenant: "acme" } }, root: { roles: "admin" } },
  grants: [
    { role: "admin", on: "lake", privilege: "read" },
    { role: "analyst", on: "lake.sales.orders", privilege: "read" },
    { role: "analyst", on: "lake.sales.customers", privilege: "read" },
    { role: "analyst", on: "lake.supply.products", privilege: "describe" },
  ],
  policies: [TENANT, { on: "lake", columns: { ssn: "hide", address: "redact", phone: "last4" }, except: "admin" }],
};

function lake(model: object, access: object = ACCESS): string {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "shop.yaml"), JSON.stringify({ datasets: [ORDERS], metrics: [REVENUE, COUNT], ...model }));
  return writeConfig({
    catalogs: { lake: { type: "folder", warehouse: SAMPLE_WAREHOUSE } },
    "semantic-models": folder,
    access,
  });
}

async function run(config: string, ...args: string[]) {
  const { code, stdout, stderr } = await runCli(dirname(config), [...args, "--json"]);
  return { code, ...JSON.parse(stdout || JSON.stringify({ stderr })) };
}

test("access gives each principal's tables, filters and masks, and the personal columns with no mask", async () => {
  const { principals, unprotected } = await run(lake({}), "access");
  const filters = [`tenant = principal('tenant') (tenant = "acme")`];
  expect(principals[0].tables).toEqual([
    {
      table: "lake.sales.customers",
      privilege: "read",
      filters,
      masks: { ssn: "hide", address: "redact", phone: "last4" },
    },
    { table: "lake.sales.orders", privilege: "read", filters, masks: {} },
    { table: "lake.supply.products", privilege: "describe", filters: [], masks: {} },
  ]);
  expect(principals[1].tables.map(({ filters, masks }) => [filters, masks])).toEqual(Array(6).fill([[], {}]));
  expect(unprotected).toMatchObject([
    { table: "lake.sales.customers", column: "name", by: "name" },
    { table: "lake.sales.customers", column: "email", by: "values", readers: ["ana", "root"] },
  ]);
});

test("check runs tests as any principal and at pinned snapshots, and no caller hears of one", async () => {
  // The figures are those of test/fixtures/sample-answers.json.
  const quarter = { metrics: ["revenue"], from: "2026-01-01", to: "2026-03-31" };
  const tenants = "SELECT DISTINCT tenant FROM sales.orders";
  const passing = [
    { ask: { ...quarter, as_of: "q1-close" }, rows: [[1867537.06]] },
    { ask: { metrics: ["revenue"] }, as: "ana", rows: [["2069509.060"]] },
    { sql: tenants, rows: [["globex"], ["acme"]] },
    { sql: "FROM sales.payments", as: "ana", error: "NOT_FOUND" },
  ];
  const failing = [
    [{ ask: quarter, rows: [[1867537.06]] }, 'expects [1867537.06], but got ["1862321.62"]'],
    [{ sql: `${tenants} ORDER BY 1`, rows: [["globex"], ["acme"]] }, 'but got ["acme"], ["globex"]'],
    [{ sql: "FROM sales.orders", rows: [] }, "but got more"],
    [{ sql: "FROM sales.orders", as: "ana", error: "NOT_FOUND" }, "expects the error NOT_FOUND"],
    [{ sql: "FROM sales.payments", as: "anna", error: "NOT_FOUND" }, "who is not a principal"],
    [{ sql: "FROM nothing", error: "DENIED" }, "expects DENIED, but got NOT_FOUND"],
  ] as const;
  const tests = [...passing, ...failing.map(([each]) => each), { sql: "SELECT 1" }];
  const config = lake({ tests: tests.map((each) => ({ name: "secret", ...each })) });
  const { code, checks } = await run(config, "check");
  expect([code, ...checks.filter(({ status }) => status === "failed").map(({ message }) => message)]).toEqual([
    1,
    ...["must have either rows or error", ...failing.map(([, words]) => words)].map((words) =>
      expect.stringContaining(words),
    ),
  ]);
  expect((await run(config, "--as", "root", "call", "query-metrics", '{"metrics": ["x"]}')).stderr).toMatch(
    /list-metrics to see what there is.\n$/,
  );
});

test.each([
  ["DECIMAL(18,2)", "10.50", 10.5, true],
  ["DECIMAL(18,2)", "10.50", 10.51, false],
  ["DECIMAL(38,0)", "100", 1, false],
  ["BIGINT", "9007199254740993", "9007199254740992", false],
  ["DOUBLE", 0.1 + 0.2, 0.3, true],
  ["DOUBLE", 0, "", false],
  ["VARCHAR", "1.0", 1, false],
  ["VARCHAR", null, "null", false],
])("as %s, %j is %j: %s", (type, actual, expected, isSame) => {
  const { missing } = differingRows({ columns: [{ name: "a", type }], rows: [[actual]] }, [[expected]], false);
  expect(missing.length === 0).toBe(isSame);
});

test("check --against lists the numbers and rights that an edit changes", async () => {
  const old = lake({});
  const reworded = lake({ metrics: [{ ...REVENUE, filter: "NOT orders.status = 'cancelled'" }, COUNT] });
  expect(await run(reworded, "check", "--against", old)).toEqual({ code: 0, ok: true, metrics: [], access: [] });

  const edited = lake(
    {
      datasets: [{ ...ORDERS, fields: [{ name: "due", expression: "ordered_at + INTERVAL 9 DAY" }] }],
      metrics: [
        { ...REVENUE, filter: "orders.status <> 'canceled'" },
        { ...COUNT, time: "orders.due" },
      ],
    },
    {
      principals: { ...ACCESS.principals, ana: { roles: "analyst", attributes: { tenant: "globex" } } },
      grants: ACCESS.grants.with(1, { role: "analyst", on: "lake.supply", privilege: "read" }),
      policies: [TENANT, { on: "lake", columns: { ssn: "last4", address: "redact", phone: "hide" }, except: "admin" }],
    },
  );
  const { code, metrics, access } = await run(edited, "check", "--against", old);
  expect([code, ...metrics]).toMatchObject([
    1,
    { metric: "revenue", change: "differs", before: [["3977998.45"]] },
    { metric: "order_count", change: "differs", by: "time:month" },
  ]);
  expect(
    access.map(({ principal, change, what, table, detail = "" }) =>
      [principal, change, what, table, detail].join(" ").trim(),
    ),
  ).toEqual([
    `ana loses filter lake.sales.customers tenant = principal('tenant') (tenant = "acme")`,
    `ana gains filter lake.sales.customers tenant = principal('tenant') (tenant = "globex")`,
    "ana loses column lake.sales.customers phone goes from last4 to hide",
    "ana gains column lake.sales.customers ssn goes from hide to last4",
    "ana loses table lake.sales.orders",
    "ana gains table lake.supply.inventory read",
    "ana gains rows lake.supply.products",
  ]);
});
