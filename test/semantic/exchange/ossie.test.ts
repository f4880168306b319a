import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { exportOssie } from "../../../src/semantic/exchange/ossie/export-ossie.js";
import { ask, listed, viewOf } from "./converting.js";

const model = (metrics: string[], relationship = "") => `
datasets:
  - { name: orders, source: sales.orders, primary_key: [id], time: ordered_at }
  - { name: customers, source: sales.customers, primary_key: [id] }
  - { name: payments, source: sales.payments }
relationships:
  - { name: buyer, from: orders, to: customers, from_columns: [customer_id], to_columns: [id] }
  ${relationship}
metrics: [${metrics.join(", ")}]`;

test("the sample model loads again and gives the same numbers", async () => {
  const shop = readFileSync(new URL("../../../semantic-models/shop.yaml", import.meta.url), "utf8");
  const result = await exportOssie(viewOf(shop));
  const again = viewOf(result.yaml);
  const names = again.model.metrics.map(({ name }) => name);
  expect(await again.problems()).toEqual([]);
  expect(await ask(result.yaml, names, { by: ["customers.country"] })).toEqual(
    await ask(shop, names, { by: ["customers.country"] }),
  );
  expect(await ask(result.yaml, ["revenue"], { by: ["time:month"] })).toEqual(
    await ask(shop, ["revenue"], { by: ["time:month"] }),
  );
  expect(listed(result)).toMatch(/revenue_growth": Ossie has no offsets.*windows.*semi-additive.*verified/s);
});

test("filters fold into aggregates that have their own, and rows are counted in standard SQL", async () => {
  const source = model([
    `{ name: a, expression: "count(orders.*) FILTER (orders.total > 900 OR orders.channel = 'web')", filter: "customers.segment LIKE 's%'" }`,
    "{ name: b, expression: count(payments.*) }",
    `{ name: c, expression: a / count(orders.id), filter: "orders.status != ' / '" }`,
  ]);
  const result = await exportOssie(viewOf(source));
  expect(listed(result)).toBe("");
  expect(result.yaml).not.toMatch(/\.\*|~~|"nullif"/);
  expect(await ask(result.yaml, ["a", "b", "c"])).toEqual(await ask(source, ["a", "b", "c"]));
});

test.each([
  "{ fiscal_year_starts: 2, fiscal_year_named_by: end, week_starts: sunday }",
  "{ dataset: orders, date: ordered_at, grains: { season: status } }",
])("labels, tags and the calendar %s come back", async (calendar) => {
  const source = model([
    `{ name: a, expression: sum(orders.total), unit: EUR, format: "#,##0", owner: finance, status: draft }`,
    "{ name: b, expression: a, every_period: true }",
    "{ name: c, expression: a, window: all, period_value: first }",
  ]).replace("source: sales.customers", "$&, fields: [{ name: email, tags: [pii] }]");
  const view = viewOf(`${source}\ncalendar: ${calendar}`);
  const result = await exportOssie(view);
  const again = viewOf(result.yaml).model;
  expect(again.problems).toEqual([]);
  expect({ ...again.calendar, place: "" }).toEqual({ ...view.model.calendar, place: "" });
  expect(again.metrics).toMatchObject([
    { unit: "EUR", format: "#,##0", owner: "finance", status: "draft" },
    { unit: "EUR", status: undefined },
  ]);
  expect(again.datasets[1].fields.find(({ name }) => name === "email").tags).toEqual(["pii"]);
  expect(listed(result)).toMatch(/"c": Ossie has no windows.*calendar.*every_period of "b"/s);
  expect(viewOf(result.yaml.replace('["pii"]}', '["pii"')).model.problems).toEqual([
    expect.stringContaining("LAKEHOUSE_MCP"),
  ]);
});

const second = (keys: string) =>
  `- { name: other, from: orders, to: customers, from_columns: [id], to_columns: [id]${keys} }`;

test.each([
  ["count(customers.id), filter: orders.total > 5", "", "several rows for each fact"],
  ["sum(orders.total), time: customers.signed_up_on", "", "time field of its own"],
  [`sum(orders.total), filter: "other.segment = 'small'"`, second(""), "cannot choose"],
  [`sum(orders.total), filter: "other.segment = 'small'"`, second(", condition: orders.total > 5"), "cannot hold"],
])("%s is left out, since it would read differently", async (metric, relationship, reason) => {
  const result = await exportOssie(viewOf(model([`{ name: m, expression: ${metric} }`], relationship)));
  expect(result.counts.metrics).toBe(0);
  expect(listed(result)).toContain(reason);
});

test("a function that only DuckDB has is kept and named, and a broken metric is listed", async () => {
  const result = await exportOssie(
    viewOf(model(["{ name: m, expression: median(orders.total) }", "{ name: x, expression: sum(orders.nope) }"])),
  );
  expect(listed(result)).toMatch(/"m": It keeps DuckDB's median.*"x": It has a mistake/s);
});
