import { describe, expect, test } from "vitest";
import { findDrivers } from "../../src/tools/explain-change/search.js";
import { dataset, relationship, writeModels } from "../semantic/metric-lake.js";
import { connect } from "../support/client.js";
import { sampleConfig } from "../support/sample-lake.js";
import { cubeOf, generate, KINDS } from "./planted-causes.js";

const RUNS = Number(process.env.PROPERTY_RUNS ?? 3);
const driversOf = (cube) => findDrivers(cube, () => undefined);

describe("the search", () => {
  test.each(KINDS)(
    "finds the cause planted in %s, and none where there is none",
    { timeout: 600_000 },
    async (kind) => {
      let [missed, invented] = [0, 0];
      for (let seed = 1000; seed < 1000 + RUNS; seed++) {
        const { cube, cause } = generate(kind, seed, true);
        if (JSON.stringify((await driversOf(cube))[0]) !== JSON.stringify(cause)) missed++;
        if ((await driversOf(generate(kind, seed, false).cube)).length) invented++;
      }
      expect(Math.max(missed, invented)).toBeLessThanOrEqual(Math.ceil(RUNS / 20));
    },
  );

  test.each([
    ["restated", 5019],
    ["restated", 5052],
  ] as const)("takes a few odd rows of %s data %d for no cause", async (kind, seed) => {
    expect(await driversOf(generate(kind, seed, false).cube)).toEqual([]);
  });

  // Each cell of 3 × 4 × 2 has one row. The first value of the first field is by far the largest.
  test.each<[string, (a: number, b: number, c: number) => number, string[]]>([
    ["even growth", () => 1.2, []],
    ["a small segment against growth", (a, b) => (a === 3 && b === 2 ? 0.5 : 1.2), ["0=3 1=2"]],
    ["one value, however unevenly", (a, b) => (a === 2 ? 1 - b / 5 : 1), ["0=2"]],
    ["three fields", (a, b, c) => (a === 2 && b === 1 && c === 2 ? 3 : 1), ["0=2 1=1 2=2"]],
    ["movements that cancel", (a) => [1, 1.5, 0.5][a - 1], ["0=2", "0=3"]],
    ["the half that moved", (_, __, c) => (c === 2 ? 0.5 : 1), ["2=2"]],
    ["two halves that cancel", (_, __, c) => (c === 2 ? 0.5 : 1.5), ["2=1", "2=2"]],
    ["a segment that vanishes", (_, b) => Number(b !== 4), ["1=4"]],
    ["two causes", (a, b) => (a === 2 && b === 1 ? 0.1 : b === 3 ? 0.9 : 1), ["0=2 1=1", "1=3"]],
  ])("names %s", async (_, factor, expected) => {
    const cells = [1, 2, 3].flatMap((a) => [1, 2, 3, 4].flatMap((b) => [1, 2].map((c) => [a, b, c])));
    const facts = cells.map((codes) => {
      const before = codes[0] === 1 ? 1000 : 100;
      return { codes, amounts: [[before], [before * factor(...codes)].filter(Boolean)] };
    });
    const named = (await driversOf(cubeOf(facts, "sum"))).map((segment) =>
      segment.map((pair) => pair.join("=")).join(" "),
    );
    expect(named.toSorted()).toEqual(expected);
  });
});

describe("the tool", async () => {
  // In April each of 3 countries and 2 channels has 100 sales, of 10.10 by partners and 30.30 on the web, to 10 buyers.
  const sales = `SELECT *, month(day) AS month, 'r' || id AS receipt FROM (
    SELECT row_number() OVER (ORDER BY m, country, channel, n) AS id, make_date(2026, m, 1 + n::INT % 28) AS day, country, channel,
      CASE channel WHEN 'web' THEN 30.30 ELSE 10.10 END * CASE WHEN m = 6 AND country IS NULL THEN 2 ELSE 1 END AS amount,
      coalesce(country, '') || n // 10 AS buyer
    FROM range(3, 7) AS months(m), (VALUES ('DE'), ('FR'), (NULL)) AS c(country), (VALUES ('web'), ('partner')) AS h(channel), range(100) AS r(n)
    WHERE NOT (m >= 5 AND country IS NOT DISTINCT FROM 'DE' AND channel = 'partner' AND n >= 20))`;
  const wide = `SELECT DATE '2026-04-30' + side::INT AS day, n % 301 AS shop, n % 307 AS product, n % 2 = 0 AS odd,
    CASE WHEN side = 1 AND n % 301 = 77 THEN 1 ELSE 10 END AS amount FROM range(50000) AS r(n), range(2) AS s(side)`;
  const metrics = {
    takings: "sum(sales.amount)",
    ticket: "avg(sales.amount)",
    net: "(takings - 2 * count(sales.*)) / 10",
    web_percent: "round(100 * count(sales.*) FILTER (sales.channel = 'web') / count(sales.*), 1)",
    buyers: "count(DISTINCT sales.buyer)",
    per_buyer: "takings / buyers",
    largest: "max(sales.amount)",
    squared: "takings * takings",
    wide_takings: "sum(wide.amount)",
    ordered: "sum(orders.total)",
    hundreds: "round(takings, -2)",
    whole_ticket: "CAST(ticket AS DECIMAL(9, 0))",
    doubled_ticket: "2 * whole_ticket",
    outstanding: "takings - due_takings",
    early_part: "early_takings / takings",
  };
  const model = {
    datasets: [
      {
        name: "sales",
        source: sales,
        primary_key: ["id"],
        time: "day",
        fields: [{ name: "due", expression: "day + INTERVAL 1 MONTH" }],
      },
      { name: "wide", source: wide, time: "day" },
      { name: "orders", source: "lake.sales.orders" },
      dataset("tags", "id, channel, tag", "(1, 'web', 'direct'), (2, 'partner', 'resold'), (3, 'partner', 'offline')"),
    ],
    relationships: [relationship("tagged", "tags.channel", "sales.channel")],
    metrics: [
      ...Object.entries(metrics).map(([name, expression]) => ({ name, expression })),
      { name: "due_takings", expression: "takings", time: "sales.due" },
      { name: "early_takings", expression: "takings", filter: "sales.month < 6 OR sales.day < '2026-06-05'" },
    ],
    calendar: { fiscal_year_starts: 2 },
  };
  const { call } = await connect([
    "--config",
    sampleConfig({ "semantic-models": writeModels({ "model.yaml": model }) }),
  ]);
  const explain = async (metric: string, more: object = {}) => {
    const { data, error } = await call("explain-change", { metric, period: "2026-05", ...more });
    return error ?? data;
  };
  const segment = { "sales.country": "DE", "sales.channel": "partner" };
  const by = Object.keys(segment);

  test("gives a sum's exact figures, and passes over ids and fields that only tell the period", async () => {
    const { data, text } = await call("explain-change", { metric: "takings", period: "2026-05" });
    expect(data).toMatchObject({ before: 12120, after: 11312, change: -808, rest: { change: 0 } });
    expect(data.drivers).toEqual([{ segment, before: 1010, after: 202, change: -808 }]);
    expect(data.notices).toContainEqual("Not searched, unless named in by: sales.receipt, sales.month.");
    expect(text).toContain("sales.channel = 'partner' AND sales.country = 'DE',1010,202,-808");
  });

  test("says when nothing stands out, or one side is empty", async () => {
    const even = await explain("takings", { period: "2026-04", by });
    expect([even.drivers, even.notices[0]]).toEqual([[], expect.stringContaining("spread evenly")]);
    const first = await explain("ticket", { period: "2026-03", by });
    expect(first).toMatchObject({ before: null, after: 20.2, change: null, drivers: [] });
  });

  test("weighs the parts of a derived metric, and rounds as it does", async () => {
    expect((await explain("net", { by })).drivers).toEqual([{ segment, before: 81, after: 16.2, change: -64.8 }]);
    const { drivers } = await explain("web_percent");
    expect(drivers).toMatchObject([{ segment: { "sales.country": "DE" }, before: 50, after: 83.3, change: 33.3 }]);
  });

  test.each([
    ["rounds to hundreds", "hundreds", {}, 12100, 11300],
    ["rounds as a cast does", "whole_ticket", {}, 20, 22],
    ["keeps apart the same sum along two times", "outstanding", {}, 0, 11312 - 12120],
    [
      "stops all parts on the same day",
      "early_part",
      { period: "2026-06" },
      1,
      expect.closeTo((16 * 151.5 + 40.4) / 15352, 9),
    ],
    ["gives no figure past the end of the data", "takings", { period: "2026-07" }, null, null],
    ["takes a fiscal period", "takings", { period: "FY2026-P4" }, 12120, 11312],
  ])("%s", async (_, metric, more, before, after) => {
    expect(await explain(metric, { by, ...more })).toMatchObject({ before, after });
  });

  test("tells mix from rate, and names NULL", async () => {
    const [mixed] = (await explain("ticket", { by })).drivers;
    expect(mixed).toMatchObject({ segment, before: 10.1, after: 10.1, change: 0, rate: 0 });
    expect(mixed.mix).toBeCloseTo(11312 / 520 - 20.2, 9);
    const [dearer] = (await explain("ticket", { by, period: "2026-06" })).drivers;
    expect(dearer).toMatchObject({ segment: { "sales.country": null }, before: 20.2, after: 40.4, mix: 0 });
    expect(dearer.rate).toBeCloseTo(4040 / 520, 9);
  });

  test("counts distinct values afresh for each segment", async () => {
    const result = await explain("buyers", { by });
    expect(result).toMatchObject({ before: 30, after: 30, drivers: [{ segment, before: 10, after: 2 }] });
    expect(result.notices).toContainEqual(expect.stringContaining("does not add up"));
    const { drivers } = await explain("per_buyer", { by: ["sales.country"] });
    expect(drivers).toMatchObject([{ segment: { "sales.country": "DE" }, before: 404, after: 323.2 }]);
  });

  test("counts a fact once that a join puts in several segments", async () => {
    expect(await explain("takings", { by: ["tags.tag"] })).toMatchObject({ before: 12120, after: 11312 });
  });

  test("finds one value among more combinations than leave the engine", async () => {
    const result = await explain("wide_takings", { period: "2026-05-01" });
    expect(result).toMatchObject({
      before: 500_000,
      drivers: [{ segment: { "wide.shop": 77 }, before: 1660, after: 166 }],
    });
    expect(result.notices).toContainEqual(expect.stringContaining("only the values that moved most"));
  });

  test("compares two snapshots", async () => {
    const [sql, as_of] = ["SELECT sum(total)::DOUBLE FROM orders", "2026-05-01"];
    const [[[before]], [[after]]] = [
      (await call("run-sql", { sql, as_of })).data.rows,
      (await call("run-sql", { sql })).data.rows,
    ];
    const result = await explain("ordered", { period: undefined, compare_as_of: as_of, by: ["orders.channel"] });
    expect(result).toMatchObject({
      before,
      after,
      snapshots: [expect.any(String)],
      snapshots_before: [expect.any(String)],
    });
  });

  test.each([
    ["largest", {}, /max\(\) does not add up/],
    ["squared", {}, /neither a sum/],
    ["doubled_ticket", {}, /neither a sum/],
    ["per_buyer", { by }, /lies in several segments/],
    ["takings", { period: undefined }, /Give period/],
    ["takings", { compare: "1 year", compare_as_of: "yesterday" }, /not both/],
    ["takings", { by: ["sales.contry"] }, /Did you mean "sales.country"/],
    ["ordered", {}, /ordered has no time field/],
  ])("refuses %s with %j", async (metric, more, error) => {
    expect(await explain(metric, more)).toMatch(error);
  });
});
