import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { answerOf } from "../../src/tools/app/ui/answer.js";
import { formatted, sortedBy } from "../../src/tools/app/ui/cells.js";
import { VIEW_KEY } from "../../src/tools/app/view.js";
import { ACCESS, tenantConfig } from "../server/http/tenants.js";
import { SHOWS_APPS } from "../support/client.js";
import { startHttpServer } from "../support/http-server.js";
import { temporaryFolder } from "../support/warehouse.js";

test.each([
  ["#,##0.00", "123456789012345678901.005", "123,456,789,012,345,678,901.01"],
  ["#,##0", -1234.5, "-1,235"],
  ["0.0%", 0.0725, "7.3%"],
  ["0.00%", 1e-7, "0.00%"],
  ['0.0"%"', 7.25, "7.3%"],
  ["$#,##0.00", -5, "-$5.00"],
  ["[$€-407] #,##0.0#", 1200.5, "€ 1,200.5"],
  ["#,##0_);(#,##0)", -1200, "(1,200)"],
  ["0;[Red]0", -3, "-3"],
  ['0.0;-0.0;"none"', 0, "none"],
  ['#,##0.0,,"M"', 1250000, "1.3M"],
  ["000", 7, "007"],
  ["0.00", "nan", "nan"],
  ["0.00", null, "NULL"],
  ...["0.00E+00", "# ?/?", "[>100]0;0.0", "yyyy", "General", "usd", ";;"].map((format) => [
    format,
    1234.567,
    "1234.567",
  ]),
])("the format %s shows %s as %s", (format, value, text) => {
  expect(formatted(value, { name: "v", type: "DOUBLE", format })).toBe(text);
});

test.each([
  ["HUGEINT", ["-9007199254740993", "-9007199254740992", -2, 10, "9007199254740992", "9007199254740993"]],
  [
    "DECIMAL(38,20)",
    ["-0.10000000000000000002", "-0.10000000000000000001", "9.99999999999999999999", "10.00000000000000000000"],
  ],
  ["DOUBLE", ["-inf", -1e21, 1e-7, 2, "inf", "nan"]],
  ["DATE", ["-infinity", "0100-01-01 (BC)", "0044-03-15 (BC)", "0001-01-01", "9999-12-31", "10000-01-01", "infinity"]],
  ["TIMESTAMP WITH TIME ZONE", ["2025-10-26 02:30:00+02", "2025-10-26 02:10:00.25+01", "2025-10-26 02:10:00.5+01"]],
  ["INTERVAL", ["-1 day", "00:00:00.25", "00:00:00.5", "2 days", "100:00:00", "1 month", "1 year"]],
  ["VARCHAR", ["", "a", "B", "item 2", "item 10"]],
])("%s sorts by value, with NULL last", (type, values) => {
  const rows = [null, ...values.toReversed()].map((value) => [value]);
  const sorted = (descending: boolean) => sortedBy(rows, 0, { name: "v", type }, descending).flat();
  expect(sorted(false)).toEqual([...values, null]);
  expect(sortedBy(rows.toReversed(), 0, { name: "v", type }, true).flat()).toEqual([...values.toReversed(), null]);
});

test("a change in a percentage is shown in points", () => {
  const columns = ["rate", "rate_before", "rate_change"].map((name) => ({ name, type: "DOUBLE", format: "0%" }));
  const compared = answerOf({ columns, rows: [[0.12, 0.1, 0.02]] }, {});
  expect(compared.columns.map((column, at) => formatted(compared.rows[0][at], column))).toEqual([
    "12%",
    "10%",
    "2% pts",
  ]);
  const { headline } = answerOf({ before: 0.1, after: 0.12, change: 0.02, format: "0%", drivers: [] }, {});
  expect(headline.map(([column, value]) => formatted(value, column))).toEqual(["10%", "12%", "2% pts"]);
});

describe("the server", async () => {
  const folder = temporaryFolder();
  const model = {
    datasets: [
      { name: "orders", source: "lake.sales.orders" },
      { name: "products", source: "lake.supply.products" },
    ],
    metrics: [
      { name: "revenue", expression: "sum(orders.total)", unit: "EUR" },
      { name: "doubled", expression: "2 * revenue" },
      // Its name stands in the expression of `revenue`, and Ana may not see its table.
      { name: "sum", expression: "count(products.id)" },
    ],
  };
  writeFileSync(join(folder, "model.yaml"), JSON.stringify(model));
  const server = await startHttpServer(tenantConfig({}, { access: ACCESS, "semantic-models": folder }));
  const plain = (await server.connect("key-of-ana")).client;

  test("gives one small page that loads nothing", async () => {
    const { tools } = await plain.listTools();
    const uris = new Set(tools.flatMap((tool) => tool._meta?.ui.resourceUri ?? []));
    expect(uris.size).toBe(1);
    const [page] = (await plain.readResource({ uri: [...uris][0] })).contents;
    expect(page.text.length).toBeLessThan(60_000);
    expect(page.text).toContain("default-src 'none'");
    expect(page.text).not.toMatch(/innerHTML|insertAdjacentHTML|\beval\(|\bfetch\(/);
  });

  test.each([
    ["2025", {}],
    ["2026", { versionNegotiation: { mode: "auto" } }],
  ])("adds visible definitions for a %s client that shows apps, and for no other", async (_, options) => {
    const { client } = await server.connect("key-of-ana", { ...SHOWS_APPS, ...options });
    const call = { name: "run-sql", arguments: { sql: `FROM metrics('{"metrics": ["doubled"]}')` } };
    const [shown, told] = [await client.callTool(call), await plain.callTool(call)];
    expect(shown._meta[VIEW_KEY].definitions).toEqual([
      { name: "doubled", facts: [["Expression", "2 * revenue"]] },
      {
        name: "revenue",
        facts: [
          ["Unit", "EUR"],
          ["Expression", "sum(orders.total)"],
        ],
      },
    ]);
    expect(told).toEqual({ content: shown.content, structuredContent: shown.structuredContent });
  });
});
