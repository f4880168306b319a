import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { metricsOf, writeModels } from "./metric-lake.js";

const lake = openLake(SAMPLE_WAREHOUSE);
const SAMPLE_MODEL = fileURLToPath(new URL("../../semantic-models", import.meta.url));
const sample = metricsOf(lake, SAMPLE_MODEL);
const ORDERS = "datasets:\n  - { name: orders, source: lake.sales.orders, primary_key: [id], time: ordered_at }\n";
const from = (files: Record<string, string | Buffer | object>) => metricsOf(lake, writeModels(files));
const ORDER_COUNT = [[2604]];

describe("a model loads", () => {
  const ansi = (expression: string) => ({
    dialects: [
      { dialect: "SNOWFLAKE", expression: "nonsense(" },
      { dialect: "ANSI_SQL", expression },
    ],
  });
  const ossie = {
    name: "shop",
    ai_context: "Orders only.",
    datasets: [
      {
        name: "orders",
        source: "sales.orders",
        fields: [{ name: "key", expression: ansi("id"), dimension: { is_time: false } }],
      },
    ],
    metrics: [
      {
        name: "n",
        expression: ansi("COUNT(orders.key)"),
        ai_context: { synonyms: ["count"], examples: [] },
        custom_extensions: [],
      },
    ],
  };
  const anchored = `${ORDERS}metrics:\n  - &base { name: m, expression: count(*) }\n  - { <<: *base, name: n }\n`;

  test.each([
    ["wrapped in semantic_model", { "a.yaml": { version: "0.1.1", semantic_model: [ossie] } }],
    ["at the root", { "a.yaml": { version: "0.2.0.dev0", ...ossie } }],
    ["with anchors, a BOM and CRLF, as .YML", { "a.YML": `\uFEFF${anchored.replaceAll("\n", "\r\n")}` }],
    [
      "from several files, one of them empty",
      { "a.yaml": ORDERS, "b.yml": "metrics: [{ name: N, expression: count(Orders.ID) }]", "c.yaml": "# soon" },
    ],
  ])("%s", async (_, files) => {
    const model = from(files);
    expect(await model.rows(["n"])).toEqual(ORDER_COUNT);
    expect(await model.view().problems()).toEqual([]);
  });

  test("the sample has no mistake", async () => {
    expect(await sample.view().problems()).toEqual([]);
  });
});

describe("a mistake gets its file and line, and disables only what depends on it", () => {
  test.each([
    ["{ name: bad, expression: goood * 2 }", /sales.yaml:5: metric "bad" uses "goood".* Did you mean "good"\?/],
    ["{ name: bad, expression: sum(orders.totl) }", /sales.yaml:5: .*Did you mean "orders.total"\?/],
    ["{ name: bad, expression: good, filtr: x }", /sales.yaml:5: .*Did you mean "filter"\?/],
    ["{ name: bad, expression: good, window: 3 moons }", /sales.yaml:5: .*"moons", which is no unit/],
    ["{ name: bad, expression: sum(( }", /sales.yaml:5: .*syntax error/],
    ["{ name: bad, expression: orders.total }", /sales.yaml:5: .*inside an aggregate/],
    ["{ name: bad, expression: avg(sum(orders.total)) }", /sales.yaml:5: .*cannot hold another/],
    ["{ name: bad, expression: \"max(getvariable('a'))\" }", /sales.yaml:5: .*not available/],
    ["{ name: bad, expression: worse }", /sales.yaml:\d: .*depends on itself/],
    [
      "{ name: bad, expression: good }\n  - { name: BAD, expression: good * 2 }",
      /sales.yaml:6: .*already defined at sales.yaml:5/,
    ],
  ])("%s", async (entry, expected) => {
    const model = from({
      "sales.yaml": `${ORDERS}metrics:\n  - { name: good, expression: count(orders.id) }\n  - ${entry}\n  - { name: worse, expression: bad + 1 }\n`,
    });
    expect(await model.error(["bad"])).toMatch(expected);
    expect(await model.error(["worse"])).toMatch(/^INVALID_ARGUMENT: sales.yaml/);
    expect((await model.view().metrics()).map(({ metric }) => metric.name)).toEqual(["good"]);
    expect(await model.rows(["good"])).toEqual(ORDER_COUNT);
  });

  test("a cycle among fields, or a chain that doubles at each step, is a quick error", async () => {
    const doubling = Array.from({ length: 40 }, (_, n) => ({ name: `f${n + 1}`, expression: `f${n} + f${n}` }));
    const fields = [
      { name: "a", expression: "b + 1" },
      { name: "b", expression: "a + 1" },
      { name: "f0", expression: "id" },
      ...doubling,
    ];
    const metrics = [
      { name: "loop", expression: "sum(o.a)" },
      { name: "huge", expression: "sum(o.f40)" },
      { name: "f0", expression: "count(o.id)" },
      ...doubling,
    ];
    const model = from({ "a.yaml": { datasets: [{ name: "o", source: "sales.orders", fields }], metrics } });
    expect(await model.error(["loop"])).toMatch(/depends on itself: a → b → a/);
    expect(await model.error(["huge"])).toMatch(/too large/);
    expect(await model.error(["f40"])).toMatch(/more than 200 aggregates/);
  });

  test("an edit applies to the next call, and a file that is no longer YAML gives no stale number", async () => {
    const folder = writeModels({ "a.yaml": `${ORDERS}metrics: [{ name: n, expression: count(*) }]` });
    const model = metricsOf(lake, folder);
    expect(await model.rows(["n"])).toEqual(ORDER_COUNT);
    writeModels({ "a.yaml": `${ORDERS}metrics: [{ name: n, expression: count(*) * 2 }]` }, folder);
    expect(await model.rows(["n"])).toEqual([[5208]]);
    writeModels({ "a.yaml": `${ORDERS}metrics: [{ name: n,` }, folder);
    expect(await model.error(["n"])).toMatch(/^INVALID_ARGUMENT: a.yaml:3: /);
    expect(await model.view().problems()).toEqual([expect.stringMatching(/^a.yaml:3: /)]);
    writeModels({ "a.yaml": `${ORDERS}metrics: [{ name: n, expression: count(*) }]` }, folder);
    expect(await model.rows(["n"])).toEqual(ORDER_COUNT);
  });
});

describe("a request", () => {
  const NET = "FROM sales.orders WHERE status <> 'cancelled'";

  test("is filtered, ordered and pruned, and its SQL runs as it is", async () => {
    const request = {
      by: ["orders.channel"],
      from: "2026-03-01",
      to: "2026-03-31",
      having: "order_count > 100",
      orderBy: ["revenue DESC"],
    };
    const result = await sample.query(["revenue"], request);
    const expected = `SELECT channel, sum(total) ${NET} AND month(ordered_at) = 3 GROUP BY 1 HAVING count(*) > 100 ORDER BY 2 DESC`;
    expect(result.rows).toEqual(await lake.rows(expected));
    expect(result).toMatchObject({
      columns: [{ name: "orders.channel" }, { name: "revenue" }],
      scan: { files_read: 1 },
    });
    expect(await lake.rows(result.sql)).toEqual(result.rows);
  });

  test("compares two points in history, across a renamed column", async () => {
    const [[now], [before]] = [
      (await lake.rows(`SELECT sum(total) ${NET}`))[0] ?? [],
      (await lake.rows(`SELECT sum(amount) ${NET}`, { asOf: "2026-03-05" }))[0] ?? [],
    ];
    const result = await sample.query(["revenue"], { compareAsOf: "2026-03-05" });
    expect(result.columns.map(({ name }) => name)).toEqual(["revenue", "revenue_before", "revenue_change"]);
    expect(result.rows).toEqual([[now, before, (Number(now) - Number(before)).toFixed(2)]]);
    expect(await sample.rows(["revenue"], { snapshots: result.snapshots_before })).toEqual([[before]]);
    expect(await sample.rows(["revenue"], { snapshots: result.snapshots, asOf: "2026-03-05" })).toEqual([[now]]);
  });

  test.each([
    [["revenu"], {}, /^NOT_FOUND: .*Did you mean "revenue"/],
    [["revenue"], { by: ["orders.chanel"] }, /^INVALID_ARGUMENT: .*"orders.channel"/],
    [["revenue"], { by: ["time:fortnight"] }, /^INVALID_ARGUMENT: .*no grain/],
    [["revenue"], { from: "2026-02-30" }, /^INVALID_ARGUMENT: from must be a date/],
    [["revenue"], { orderBy: ["1; DROP TABLE x"] }, /^INVALID_ARGUMENT: order_by/],
    [["revenue"], { where: "true) UNION SELECT (1" }, /^INVALID_SQL: It must be one expression/],
    [["revenue"], { where: "sum(orders.total) > 1" }, /^INVALID_ARGUMENT: .*having/],
    [["revenue"], { having: "orders.status = 'x'" }, /^INVALID_ARGUMENT: .*where/],
    [["revenue", "stock"], { by: ["tenant"] }, /^INVALID_ARGUMENT: .*Name its dataset/],
    [[], {}, /^INVALID_ARGUMENT/],
  ])("for %j with %j is refused", async (metrics, request, expected) => {
    expect(await sample.error(metrics, request)).toMatch(expected);
  });
});

describe("under access rules", () => {
  const access = {
    principals: { ana: { roles: ["analyst"] } },
    grants: [{ role: "analyst", on: "lake.sales", privilege: "read" }],
    policies: [
      { on: "lake.sales", rows: "tenant = 'acme'" },
      { on: "lake.sales.payments", columns: { amount: "redact" } },
      { on: "lake.sales.order_items", columns: { unit_price: "hide" } },
      { on: "lake.sales.customers", columns: { email: "hash", "address.city": "redact" } },
    ],
  };
  const ana = openLake(SAMPLE_WAREHOUSE, { secret: "a secret that only these tests use", access }).as("ana");
  const model = metricsOf(ana, SAMPLE_MODEL);

  test("a metric covers only the caller's rows, and its SQL shows no policy", async () => {
    const result = await model.query(["revenue"], { by: ["customers.country"] });
    expect(result.rows).toEqual(
      await sample.rows(["revenue"], { by: ["customers.country"], where: "orders.tenant = 'acme'" }),
    );
    expect(result.sql).not.toContain("acme");
  });

  test("a metric over a hidden table or column is the same as none", async () => {
    for (const name of ["stock", "product_revenue", "gross_margin"]) {
      expect(await model.error([name])).toMatch(
        new RegExp(`^NOT_FOUND: There is no metric "${name}"\\. (Use|Did you mean "revenue"\\?$)`),
      );
    }
    expect(await model.error(["revenue"], { by: ["products.category"] })).toBe(
      (await model.error(["revenue"], { by: ["nothings.category"] })).replace("nothings", "products"),
    );
    expect(await model.error(["revenue"], { by: ["order_items.amount"] })).not.toMatch(/unit_price|yaml/);
  });

  test("a metric that needs a redacted field is denied, even inside a query", async () => {
    expect(await model.error(["cash_collected"])).toMatch(/^DENIED: .*payments.amount/);
    expect(await model.error(["revenue"], { by: ["customers.city"] })).toMatch(/^DENIED/);
    const datasets = [
      { name: "p", source: "SELECT id, amount * 2 AS twice FROM sales.payments" },
      { name: "c", source: "sales.customers" },
    ];
    const metrics = Object.entries({
      paid: "sum(p.twice)",
      n: "count(p.id)",
      mails: "count(DISTINCT c.email)",
      first: "min(c.email)",
    });
    const own = metricsOf(ana, { datasets, metrics: metrics.map(([name, expression]) => ({ name, expression })) });
    expect([await own.error(["paid"]), await own.error(["first"])]).toEqual([
      expect.stringMatching(/^DENIED/),
      expect.stringMatching(/^DENIED/),
    ]);
    expect(await own.error(["n", "mails"])).toBe("no error");
  });
});
