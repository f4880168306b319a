import { expect, test } from "vitest";
import type { TableDescription } from "../../src/tools/describe/description.js";
import { connect } from "../support/client.js";
import { sampleConfig } from "../support/sample-lake.js";

const server = await connect(["--config", sampleConfig()]);
const describe = (args: Record<string, unknown>, on = server) => on.call<TableDescription>("describe", args);

test("one call gives the columns, the wiki and the cautions, in both forms", async () => {
  const { data, text } = await describe({ table: "orders" });
  expect(data).toMatchObject({
    name: "lake.sales.orders",
    description: expect.any(String),
    snapshot: expect.stringMatching(/^\d+$/),
    row_count: expect.any(Number),
    updated_at: expect.stringMatching(/^2026-07-01/),
    format: "iceberg",
    partitioning: ["month(ordered_at)"],
    contract: null,
    notices: [expect.stringContaining("Cancelled orders")],
  });
  expect(data.wiki[0]).toEqual({ title: "Orders and revenue", markdown: expect.stringContaining("| Revenue |") });
  for (const { name, type } of data.columns) expect(text).toContain(`- ${name} ${type}`);
  for (const part of [data.snapshot, ...data.notices, ...data.wiki.map((page) => page.markdown)]) {
    expect(text).toContain(part);
  }
});

test("as_of gives the columns and the row count of that time", async () => {
  const { data } = await describe({ table: "sales.orders", as_of: "2026-03-05" });
  expect(data.columns.map(({ name }) => name)).toContain("amount");
  expect(data.row_count).toBe(746);
});

test("a misspelt table gets the nearest name", async () => {
  expect((await describe({ table: "sales.ordrs" })).error).toMatch(/^NOT_FOUND: .*sales\.orders/);
});

test("when space is short, wiki pages give way to columns", async () => {
  const small = await connect(["--config", sampleConfig({ limits: { "max-result-size": "2KB" } })]);
  const { data } = await describe({ table: "orders" }, small);
  expect(Buffer.byteLength(JSON.stringify(data))).toBeLessThanOrEqual(2048);
  expect(data.columns).toEqual((await describe({ table: "orders" })).data.columns);
  expect(data.notices).toContainEqual(expect.stringContaining("get-wiki"));
});
