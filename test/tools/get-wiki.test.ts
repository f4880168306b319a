import { describe, expect, test } from "vitest";
import { type Connection, connect } from "../support/client.js";
import { sampleConfig, writeWiki } from "../support/sample-lake.js";

const read = (server: Connection, topic?: string) => server.call<{ markdown: string }>("get-wiki", { topic });

describe("the sample wiki", async () => {
  const server = await connect(["--config", sampleConfig()]);

  test("with no topic, gives the overview and an index", async () => {
    const { data, text } = await read(server);
    expect(text).toBe(data.markdown);
    expect(text).toMatch(/^# Overview\n[\s\S]*\n- Orders and revenue \(revenue, /);
  });

  test.each(["Orders and revenue", "orders.md", "AOV", "average_order_value", "lake.sales.orders", "orders"])(
    "finds the orders page by %j",
    async (topic) => {
      expect((await read(server, topic)).text).toMatch(/^# Orders and revenue\n[\s\S]*Caution: Cancelled/);
    },
  );

  test("suggests the nearest topic", async () => {
    expect((await read(server, "revenu")).error).toMatch(/^NOT_FOUND: .*Did you mean "revenue"/);
  });

  test("a topic that is no valid name is simply not found", async () => {
    expect((await read(server, 'what is a "net" sale...')).error).toMatch(/^NOT_FOUND/);
  });
});

test("with no wiki, it points to the other tools and gives a table's comments", async () => {
  const server = await connect(["--config", sampleConfig({ "semantic-models": undefined })]);
  expect((await read(server)).text).toContain("list-tables");
  expect((await read(server, "orders")).text).toMatch(/^# lake\.sales\.orders\n[\s\S]*- total DECIMAL.*: Order value/);
});

test("a long page is cut to max-result-size, and says so", async () => {
  const models = writeWiki({ "long.md": '😀 "\n'.repeat(5000) });
  const config = sampleConfig({ "semantic-models": models, limits: { "max-result-size": "2KB" } });
  const server = await connect(["--config", config]);
  const { data } = await read(server, "long");
  expect(Buffer.byteLength(JSON.stringify(data))).toBeLessThanOrEqual(2048);
  expect(data.markdown).toMatch(/max-result-size/);
});

describe("who sees a page", async () => {
  const open = { "orders.md": "---\ntables: sales.orders\ncaution: Mind the gap.\n---\nOrders." };
  const hidden = {
    "layoffs.md": "---\nroles: [hr, board]\ntables: sales.orders\nsynonyms: cuts\ncaution: Secret one.\n---\nSecret.",
    "stock.md": "---\ntables: [sales.orders, supply.inventory]\ncaution: Secret two.\n---\nSecret.",
    "index.md": "---\nroles: board\n---\nSecret.",
  };
  const access = {
    principals: { ana: { roles: ["analyst"] }, bo: { roles: ["board"] } },
    grants: [
      { role: "analyst", on: "lake.sales", privilege: "read" },
      { role: "board", on: "lake", privilege: "read" },
    ],
  };
  const start = (pages: Record<string, string>, principal: string) =>
    connect(["--config", sampleConfig({ access, "semantic-models": writeWiki(pages) }), "--as", principal]);
  const [ana, anaWithoutThem, bo] = await Promise.all([
    start({ ...open, ...hidden }, "ana"),
    start(open, "ana"),
    start({ ...open, ...hidden }, "bo"),
  ]);
  const count = { sql: "SELECT count(*) FROM sales.orders" };

  test.each([
    ["get-wiki", {}],
    ["get-wiki", { topic: "layoffs" }],
    ["get-wiki", { topic: "layofs" }],
    ["get-wiki", { topic: "stock" }],
    ["get-wiki", { topic: "orders" }],
    ["list-tables", { pattern: "cuts" }],
    ["describe", { table: "orders" }],
    ["run-sql", count],
  ])("%s %j answers as if hidden pages did not exist", async (tool, args) => {
    expect(await ana.call(tool, args)).toEqual(await anaWithoutThem.call(tool, args));
  });

  test("a caution goes to those who may see its page", async () => {
    expect((await ana.call("run-sql", count)).data.notices).toEqual(["Mind the gap."]);
    expect((await bo.call("run-sql", count)).data.notices).toEqual(["Secret one.", "Mind the gap.", "Secret two."]);
    expect((await read(bo, "cuts")).text).toContain("Secret.");
  });
});
