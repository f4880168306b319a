import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { WorkerPool } from "../../src/engine/duckdb/pool.js";
import { openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { temporaryFolder } from "../support/warehouse.js";

const asked = vi.spyOn(WorkerPool.prototype, "ask");
const runs = () => asked.mock.calls.filter(([operation]) => operation === "run").length;
const access = {
  principals: {
    acme: { roles: ["reader"], attributes: { tenant: "acme" } },
    globex: { roles: ["reader"], attributes: { tenant: "globex" } },
    trusted: { roles: ["reader", "trusted"], attributes: { tenant: "acme" } },
    guest: { roles: ["guest"], attributes: { tenant: "acme" } },
  },
  grants: [
    { role: "reader", on: "lake", privilege: "read" },
    { role: "guest", on: "lake", privilege: "describe" },
  ],
  policies: [
    { on: "lake.sales", rows: "tenant = principal('tenant')" },
    { on: "lake.sales.customers", columns: { email: "redact" }, except: ["trusted"] },
  ],
};
const lake = openLake(SAMPLE_WAREHOUSE, { access });
const SQL = "SELECT min(tenant), count(email) > 0 FROM sales.customers";

test("a repeated query asks nothing of the engine", async () => {
  const first = await lake.as("acme").query(SQL);
  asked.mockClear();
  expect(await lake.as("acme").query(SQL)).toEqual(first);
  expect(asked).not.toHaveBeenCalled();
});

test("a result goes only to callers who are authorised under the same policy", async () => {
  expect(await lake.as("trusted").rows(SQL)).toEqual([["acme", true]]);
  expect(await lake.as("acme").rows(SQL)).toEqual([["acme", false]]);
  expect(await lake.as("globex").rows(SQL)).toEqual([["globex", false]]);
  expect(await lake.as("guest").error(SQL)).toMatch(/^DENIED/);
});

test("each snapshot, range of changes and page has a result of its own", async () => {
  const requests = [
    {},
    { asOf: "q1-close" },
    { changes: { table: "sales.orders", since: "q1-close" } },
    { changes: { table: "sales.orders", since: "2026-05-15" } },
    { offset: 1 },
  ];
  const answers = [];
  for (const request of requests)
    answers.push(await lake.as("acme").rows("SELECT count(*) FROM sales.orders", request));
  expect(new Set(answers.map(String)).size).toBe(requests.length);
});

test("a table that is replaced under the same name is read afresh", async () => {
  const warehouse = temporaryFolder();
  const own = openLake(warehouse);
  const answers = [];
  for (const source of ["sales/customers", "supply/products"]) {
    cpSync(join(SAMPLE_WAREHOUSE, source), join(warehouse, "a/t"), { recursive: true });
    answers.push(await own.rows("SELECT count(*) FROM a.t"));
    rmSync(join(warehouse, "a"), { recursive: true });
  }
  expect(answers[0]).not.toEqual(answers[1]);
});

test.each([
  "SELECT random()",
  "SELECT uuid()",
  "SELECT now()",
  "SELECT current_date",
  "SELECT count(*) FROM (FROM sales.orders USING SAMPLE 50 PERCENT)",
])("%s runs every time", async (sql) => {
  await lake.as("acme").query(sql);
  asked.mockClear();
  await lake.as("acme").query(sql);
  expect(runs()).toBe(1);
});

test("cache.results: 0 turns it off", async () => {
  const uncached = openLake(SAMPLE_WAREHOUSE, { cache: { path: "./cache", results: 0 } });
  asked.mockClear();
  for (const _ of [1, 2]) await uncached.query(SQL);
  expect(runs()).toBe(2);
});
