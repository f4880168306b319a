import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { failure, mockCatalog, tableResult } from "../catalog/rest-mock.js";
import { writeModels } from "../semantic/metric-lake.js";
import { connect, writeConfig } from "../support/client.js";
import { temporaryFolder } from "../support/warehouse.js";

const range = (length: number) => Array.from({ length }, (_, index) => index);
const TABLES = 400;

function addTable(warehouse: string, name: string, columns: string[]) {
  const location = join(warehouse, name);
  const metadata = {
    "format-version": 1,
    "table-uuid": randomUUID(),
    location,
    "last-updated-ms": 0,
    "last-column-id": columns.length,
    schema: {
      type: "struct",
      fields: columns.map((name, at) => ({ id: at + 1, name, required: false, type: "long" })),
    },
    "partition-spec": [],
  };
  mkdirSync(join(location, "metadata"), { recursive: true });
  writeFileSync(join(location, "metadata/v1.metadata.json"), JSON.stringify(metadata));
}

/** With `hidden`, it also has a table, columns, joins and a certified metric that would change every ranking. */
async function lake(hidden: boolean) {
  const warehouse = temporaryFolder();
  for (const n of range(TABLES)) {
    const secret = hidden && n < 100 ? ["salary"] : [];
    addTable(warehouse, `open/t${n}`, ["id", "parent", n === 377 ? "salary_band" : "amount", ...secret]);
  }
  if (hidden) addTable(warehouse, "closed/pay", ["id", "salary"]);
  const link = (from: string, column: string, to: string) => ({
    name: `${from}_${to}`,
    from,
    to,
    from_columns: [column],
    to_columns: ["id"],
  });
  const models = writeModels({
    "model.yaml": {
      datasets: [
        ...range(20).map((n) => ({ name: `t${n}`, source: `open.t${n}`, primary_key: ["id"] })),
        ...(hidden ? [{ name: "pay", source: "closed.pay", primary_key: ["id"] }] : []),
      ],
      relationships: [
        ...["t5", "t6"].map((from) => link(from, "parent", "t9")),
        ...(hidden
          ? [link("t2", "parent", "pay"), ...["t3", "t4", "t7"].map((from) => link(from, "salary", "t2"))]
          : []),
      ],
      metrics: [
        ...range(200).map((n) => ({
          name: `m${n}`,
          description: "A sum. ".repeat(20),
          expression: `sum(t${n % 20}.amount)`,
        })),
        { name: "trusted", expression: "sum(t17.amount)", status: "certified" },
        ...(hidden ? [{ name: "payroll", expression: "sum(t1.salary)", status: "certified" }] : []),
      ],
    },
  });
  const access = {
    principals: { ana: { roles: ["analyst"] } },
    grants: [{ role: "analyst", on: "lake.open", privilege: "read" }],
    policies: [{ on: "lake.open", columns: { salary: "hide" }, tags: { secret: "hide" } }],
  };
  const config = writeConfig({ catalogs: { lake: { type: "folder", warehouse } }, "semantic-models": models, access });
  return { warehouse, models, server: await connect(["--config", config, "--as", "ana"]) };
}

const [full, twin] = await Promise.all([lake(true), lake(false)]);

async function call(tool: string, args = {}) {
  const [reply, other] = await Promise.all([full.server.call(tool, args), twin.server.call(tool, args)]);
  expect(reply.data, reply.error).toEqual(other.data);
  return reply.data;
}

test.each([
  ["list-tables", "tables", ["t17", "t9", "t5", "t6", "t0"].map((name) => `lake.open.${name}`), TABLES],
  ["list-metrics", "metrics", ["trusted", "m109", "m129"], 201],
])("%s starts small, with what is certified and most connected for this caller", async (tool, list, first, count) => {
  let page = await call(tool);
  expect(JSON.stringify(page).length).toBeLessThan(8000);
  const names = page[list].map(({ name }) => name);
  expect(names.slice(0, first.length)).toEqual(first);
  while (page.next_cursor) {
    page = await call(tool, { cursor: page.next_cursor });
    names.push(...page[list].map(({ name }) => name));
  }
  expect([names.length, new Set(names).size]).toEqual([count, count]);
});

test("the wiki's index is small too, and says where the rest is", async () => {
  const { markdown } = await call("get-wiki");
  expect(JSON.stringify({ markdown }).length).toBeLessThan(8000);
  expect(markdown).toMatch(/\n- trusted.*\n- m109.*list-metrics and search find the other metrics/s);
});

test("search covers every table's columns, a new table's too, and hidden ones take no place", async () => {
  const ids = async (query: string) => (await call("search", { query })).results.map(({ id }) => id);
  expect(await ids("salary")).toEqual(["column:lake.open.t377.salary_band"]);
  for (const { warehouse } of [full, twin]) addTable(warehouse, "open/zz", ["churn_risk"]);
  expect((await ids("amount chrun_risk"))[0]).toBe("column:lake.open.zz.churn_risk");
});

test("a column takes no place in a search from the moment that a tag hides it", async () => {
  for (const { warehouse } of [full, twin]) {
    for (const n of range(60)) addTable(warehouse, `open/u${n}`, ["id", "bonus"]);
    addTable(warehouse, "open/v", ["id", "bonus_band"]);
  }
  await call("search", { query: "bonus" });
  const fields = [{ name: "bonus", tags: ["secret"] }];
  const datasets = range(60).map((n) => ({ name: `u${n}`, source: `open.u${n}`, fields }));
  for (const { models } of [full, twin]) writeFileSync(join(models, "tags.yaml"), JSON.stringify({ datasets }));
  expect((await call("search", { query: "bonus" })).results).toMatchObject([{ id: "column:lake.open.v.bonus_band" }]);
});

test("a column is no longer found once the catalog stops giving its table to the caller", async () => {
  const tables = "/v1/namespaces/sales/tables";
  const names = range(210).map((n) => `t${n}`);
  const payroll = tableResult();
  payroll.metadata.schemas[0].fields[0].name = "salary";
  const mock = await mockCatalog({
    "/v1/namespaces": { body: { namespaces: [["sales"]] } },
    [tables]: { body: { identifiers: names.map((name) => ({ name })) } },
    ...Object.fromEntries(
      names.map((name) => [`${tables}/${name}`, { body: name === "t99" ? payroll : tableResult() }]),
    ),
  });
  const storage = {
    "s3.endpoint": mock.uri,
    "s3.region": "us-east-1",
    "s3.access-key-id": "k",
    "s3.secret-access-key": "s",
  };
  const lake = { type: "rest", uri: mock.uri, ...storage };
  const server = await connect(["--config", writeConfig({ catalogs: { lake } })]);
  const found = async () => (await server.call("search", { query: "salary" })).data.results.map(({ id }) => id);
  expect(await found()).toEqual(["column:lake.sales.t99.salary"]);
  mock.routes[`${tables}/t99`] = failure(403);
  expect(await found()).toEqual([]);
});
