import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Document } from "../../src/tools/fetch/document.js";
import type { SearchResults } from "../../src/tools/search/search.js";
import { connect } from "../support/client.js";
import { auditRecords, sampleConfig } from "../support/sample-lake.js";
import { temporaryFolder } from "../support/warehouse.js";

const config = sampleConfig();
const server = await connect(["--config", config]);
const search = (query: string, on = server) => on.call<SearchResults>("search", { query });

test.each([
  ["revenue", "Metric: revenue (certified)"],
  ["turnovr", "Metric: revenue (certified)"],
  ["AOV", "Metric: average_order"],
  ["clients", "lake.sales.customers"],
  ["orderItems", "lake.sales.order_items"],
  ["tier", "lake.sales.customers.segment"],
  ["social security", "lake.sales.customers.ssn"],
  ["who are our best customers?", "Verified query: Who are our ten best customers?"],
])("%j finds %j first", async (query, title) => {
  expect((await search(query)).data.results[0]?.title).toBe(title);
});

test("searching records no table in the audit log", () => {
  expect(auditRecords(config).flatMap(({ tables }) => tables)).toEqual([]);
});

test("every kind of result can be fetched by id or url, and both tools give their JSON as text", async () => {
  const found = await search("owed orders status revenue");
  expect(JSON.parse(found.text)).toEqual(found.data);
  const results = [...found.data.results, ...(await search("status")).data.results];
  expect(new Set(results.map(({ id }) => id.split(":")[0])).size).toBe(5);
  for (const { id, url, snippet } of results) {
    const { data, text } = await server.call<Document>("fetch", { id });
    expect(data).toMatchObject({ id, url, title: expect.any(String), text: expect.stringMatching(/\w/) });
    expect(JSON.parse(text)).toEqual(data);
    expect((await server.call("fetch", { id: url })).data).toEqual(data);
    expect(snippet).not.toBe("");
  }
});

test.each(["", "*?(", "zzzzqqqq"])("%j finds nothing", async (query) => {
  expect((await search(query)).data).toEqual({ results: [] });
});

test.each(["orders", "wiki:../shop", "metric:nope", "query:0", "column:orders.nope", "lakehouse://table/%"])(
  "the id %j is not found",
  async (id) => {
    expect((await server.call("fetch", { id })).error).toMatch(/^NOT_FOUND/);
  },
);

test("among thousands of tables, one is found by name", async () => {
  const warehouse = temporaryFolder();
  for (const name of [...Array.from({ length: 2500 }, (_, index) => `t${index}`), "zebra_sightings"]) {
    mkdirSync(join(warehouse, "ns", name, "metadata"), { recursive: true });
    writeFileSync(join(warehouse, "ns", name, "metadata/v1.metadata.json"), "{");
  }
  const { data } = await search("zebras", await connect(["--warehouse", warehouse]));
  expect(data).toMatchObject({
    results: [{ id: "table:lake.ns.zebra_sightings" }],
  });
}, 60_000);
