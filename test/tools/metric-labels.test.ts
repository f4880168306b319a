import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { dataset, writeModels } from "../semantic/metric-lake.js";
import { connect } from "../support/client.js";
import { sampleConfig } from "../support/sample-lake.js";

const money = { unit: "EUR", format: "#,##0.00" };
const models = writeModels({
  "model.yaml": {
    datasets: [dataset("sales", "id, total", "(1, 1000.125), (2, 3)"), { name: "orders", source: "sales.orders" }],
    metrics: [
      { name: "a_old_takings", expression: "sum(sales.total)", status: "deprecated", owner: "finance" },
      { name: "big_takings", expression: "takings", filter: "sales.total > 5" },
      { name: "takings", expression: "sum(sales.total)", ...money, owner: "finance", status: "certified" },
      { name: "web", expression: "100 * avg((orders.channel = 'web')::INT)", unit: "%", status: "draft" },
    ],
  },
});
const { call } = await connect(["--config", sampleConfig({ "semantic-models": models })]);

test("a model as small as the sample's is listed whole at the first call", async () => {
  const { data } = await (await connect(["--config", sampleConfig()])).call("list-metrics");
  const { metrics } = parse(readFileSync("semantic-models/shop.yaml", "utf8"));
  expect(data.metrics.map(({ name }) => name).sort()).toEqual(metrics.map(({ name }) => name).sort());
});

test("lists give a metric's labels, with certified ones first and deprecated ones last", async () => {
  const { data, text } = await call("list-metrics");
  expect(data.metrics).toMatchObject([
    { name: "takings", ...money, owner: "finance", status: "certified" },
    { name: "big_takings", ...money },
    { name: "web", status: "draft" },
    { name: "a_old_takings", status: "deprecated" },
  ]);
  expect(text).toContain("a_old_takings (deprecated; owner: finance)");
  expect((await call("get-wiki")).text).toMatch(/- takings: \[certified\][\s\S]*- a_old_takings: \[deprecated\]/);
  expect((await call("fetch", { id: "metric:takings" })).text).toMatch(/certified.*finance.*EUR.*#,##0\.00/s);
  const { results } = (await call("search", { query: "takings" })).data;
  expect(results.at(-1).title).toBe("Metric: a_old_takings (deprecated)");
});

test("a result has units and exact values, and its text has the SQL only in a dry run", async () => {
  const { data, text } = await call("query-metrics", { metrics: ["takings"] });
  expect(data).toMatchObject({ columns: [money], rows: [["1003.125"]], sql: expect.any(String), notices: [] });
  expect(text).toContain("# units: takings in EUR");
  expect(text).not.toContain("SELECT");
  expect((await call("query-metrics", { metrics: ["takings"], dry_run: true })).text).toContain("SELECT");
});

test("a percentage changes by percentage points", async () => {
  const { data } = await call("query-metrics", { metrics: ["web"], compare_as_of: "2026-05-01" });
  expect(data.columns.map(({ unit }) => unit)).toEqual(["%", "%", "percentage points"]);
  expect(data.notices).toContainEqual(expect.stringContaining("web is a draft"));
});

test.each([
  [{ metrics: ["A_old_takings"] }, 1],
  [{ metrics: ["takings"], having: "a_old_takings > 0" }, 1],
  [{ metrics: ["takings"], where: "'a_old_takings' <> ''" }, 0],
])("%j says %i times that a metric is deprecated", async (args, count) => {
  const { notices } = (await call("query-metrics", args)).data;
  expect(notices.filter((notice) => /a_old_takings is deprecated.*finance/.test(notice))).toHaveLength(count);
});
