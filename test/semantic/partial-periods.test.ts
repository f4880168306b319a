import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { metricsOf } from "./metric-lake.js";

const lake = openLake(SAMPLE_WAREHOUSE);
const daily = (name: string, last: string, columns = "1 AS n", first = "2025-01-01") => ({
  name,
  source: `SELECT d::DATE AS day, ${columns} FROM generate_series(DATE '${first}', DATE '${last}', INTERVAL 1 DAY) s(d)`,
  time: "day",
});
const says = (text: RegExp) => [expect.stringMatching(text)];

test("with no to, windows and offsets equal a count in memory up to the newest day", { timeout: 120_000 }, async () => {
  const DAY = 86_400_000;
  const iso = (time: number) => new Date(time).toISOString().slice(0, 10);
  const START = Date.UTC(2025, 0, 1);
  const startOf = (time: number, grain: string) => {
    const date = new Date(time);
    const months = { month: 1, quarter: 3, year: 12 }[grain];
    if (months) return Date.UTC(date.getUTCFullYear(), date.getUTCMonth() - (date.getUTCMonth() % months));
    return grain === "week" ? time - ((date.getUTCDay() + 6) % 7) * DAY : time;
  };
  const scenario = fc.record({
    length: fc.integer({ min: 40, max: 500 }),
    back: fc.option(fc.integer({ min: 0, max: 39 })),
    grain: fc.constantFrom("day", "week", "month", "quarter", "year", ""),
  });
  const property = fc.asyncProperty(scenario, async ({ length, back, grain }) => {
    const newest = START + length * DAY;
    const from = back === null && grain ? undefined : newest - (back ?? 9) * DAY;
    // Each day's amount is its number, so a sum that is a day off differs.
    const sum = (first: number, last: number) => {
      const [low, high] = [Math.max(0, (first - START) / DAY), (last - START) / DAY];
      return high < low ? null : ((low + high) * (high - low + 1)) / 2;
    };
    const periods = new Map<number, [number, number]>();
    for (let day = from ?? START; day <= newest; day += DAY) {
      const period = grain ? startOf(day, grain) : 0;
      periods.set(period, [periods.get(period)?.[0] ?? (from ? day : period), day]);
    }
    const expected = [...periods].map(([period, [first, last]]) => {
      const [total, earlier] = [sum(first, last), sum(first - 28 * DAY, last - 28 * DAY)];
      const rest = [
        sum(last - 9 * DAY, last),
        sum(startOf(last, "month"), last),
        sum(last - 37 * DAY, last - 28 * DAY),
      ];
      return [...(grain ? [iso(period)] : []), earlier, earlier === null ? null : Number(total) - earlier, ...rest];
    });
    const { rows, notices } = await metricsOf(lake, {
      datasets: [daily("s", iso(newest), "d::DATE - DATE '2025-01-01' AS n")],
      metrics: [
        { name: "total", expression: "sum(s.n)" },
        { name: "earlier", expression: "total", offset: "4 weeks" },
        { name: "gain", expression: "total - earlier" },
        { name: "rolling", expression: "total", window: "10 days" },
        { name: "mtd", expression: "total", to_date: "month" },
        { name: "both", expression: "rolling", offset: "4 weeks" },
      ],
    }).query(["earlier", "gain", "rolling", "mtd", "both"], {
      by: grain ? [`time:${grain}`] : [],
      from: from ? iso(from) : undefined,
    });
    expect(rows).toEqual(expected);
    expect(notices).toContainEqual(expect.stringContaining(`ends on ${iso(newest)}. With no to`));
  });
  await fc.assert(property, {
    seed: 20260531,
    numRuns: 3 * Number(process.env.PROPERTY_RUNS ?? 4),
    endOnFailure: true,
  });
});

describe("a flat business whose data ends on 10 May", () => {
  const flat = metricsOf(lake, {
    datasets: [
      daily("sales", "2026-05-10", "1 AS n, CASE WHEN d < '2026-03-01' THEN 'old' ELSE 'new' END AS shop"),
      daily("ledger", "2026-12-31", "1 AS n, d <= '2026-04-30' AS is_actual"),
    ],
    metrics: [
      { name: "revenue", expression: "sum(sales.n)" },
      { name: "last_year", expression: "revenue", offset: "1 year" },
      { name: "growth", expression: "revenue / last_year - 1" },
      { name: "week", expression: "count(DISTINCT sales.day)", window: "7 days" },
      { name: "plan", expression: "sum(ledger.n)" },
      { name: "actual_before", expression: "plan", filter: "ledger.is_actual", offset: "1 year" },
      { name: "orders", expression: "count(sales.*)" },
      { name: "orders_before", expression: "orders", offset: "1 year" },
      { name: "gain", expression: "orders - orders_before", fill: 0 },
      { name: "week_before", expression: "week", offset: "1 year" },
      { name: "dbt_before", expression: "revenue", offset: "1 year", conventions: "dbt" },
      { name: "gap", expression: "plan - revenue" },
    ],
  });
  const year = { by: ["time:year"], from: "2026-01-01" };

  test.each([[["time:year"]], [["time:quarter"]], [["time:month"]], [["time:week"]], [[]]])(
    "has not grown by %j",
    async (by) => {
      const { rows, notices } = await flat.query(["growth"], { by, from: "2026-01-01" });
      expect(new Set(rows.map((row) => row.at(-1)))).toEqual(new Set([0]));
      expect(notices).toEqual(says(/growth ends on 2026-05-10.*like for like/));
    },
  );

  test.each([
    [["growth"], year, [["2026-01-01", 0]]],
    [["growth"], { from: "2026-01-01" }, [[0]]],
    [["revenue", "last_year"], year, [["2026-01-01", 130, 130]]],
    [["week", "week_before"], year, [["2026-01-01", 7, 7]]],
    [["gain"], { from: "2026-06-01" }, [[null]]],
    [["last_year", "plan"], year, [["2026-01-01", 365, 365]]],
    [["revenue", "dbt_before"], year, [["2026-01-01", 130, 365]]],
    [["week"], {}, [[0]]],
  ])("with a to past the data, only a comparison stops with it: %j %j", async (metrics, range, rows) => {
    const request = { ...range, to: "2026-12-31" };
    expect(await flat.query(metrics, request)).toMatchObject({
      rows,
      notices: expect.arrayContaining(says(/ends on 2026-05-10, and the range runs past/)),
    });
    expect(await lake.rows((await flat.query(metrics, { ...request, dryRun: true })).sql)).toEqual(rows);
  });

  test.each([["2026-06-30"], [undefined]])("a period after the data is not compared, up to %s", async (to) => {
    const request = { by: ["time:month"], from: "2026-05-01", to };
    expect((await flat.rows(["gain", "orders_before", "plan"], request)).slice(0, 2)).toEqual([
      ["2026-05-01", 0, 10, 31],
      ["2026-06-01", null, null, 30],
    ]);
  });

  test.each([false, true])("quiet days before to are no end of the data, in a dry run: %s", async (dryRun) => {
    const quiet = daily("sales", "2026-05-10");
    const { sql } = await metricsOf(lake, {
      datasets: [{ ...quiet, source: `${quiet.source} WHERE d NOT BETWEEN '2026-03-21' AND '2026-04-20'` }],
      metrics: [
        { name: "before", expression: "sum(sales.n)", offset: "1 year" },
        { name: "gain", expression: "sum(sales.n) - before" },
      ],
    }).query(["gain"], { from: "2026-03-01", to: "2026-03-31", dryRun });
    expect(await lake.rows(sql)).toEqual([[20 - 31]]);
  });

  test.each([
    ["2026-05-31", 5],
    ["2026-12-31", 4],
  ])("rows that come once a month have stopped only when one is missing, up to %s", async (to, before) => {
    // On the 20th of each month of 2025, then on the 5th.
    const { source, ...sales } = daily("sales", "2026-05-10");
    const monthly = metricsOf(lake, {
      datasets: [{ ...sales, source: `${source} WHERE day(d) = CASE year(d) WHEN 2025 THEN 20 ELSE 5 END` }],
      metrics: [
        { name: "total", expression: "sum(sales.n)" },
        { name: "before", expression: "total", offset: "1 year" },
      ],
    });
    expect(await monthly.rows(["total", "before"], { from: "2026-01-01", to })).toEqual([[5, before]]);
  });

  test("a window needs no range", async () => {
    expect(await flat.rows(["week"])).toEqual([[7]]);
    expect(await flat.error(["last_year"])).toMatch(/needs a period/);
  });

  test("each metric ends with its own data, which its filter picks", async () => {
    expect(await flat.query(["last_year", "plan", "actual_before"], year)).toMatchObject({
      rows: [["2026-01-01", 130, 365, 120]],
      notices: expect.arrayContaining([
        ...says(/last_year ends on 2026-05-10/),
        ...says(/actual_before ends on 2026-04-30/),
      ]),
    });
  });

  test("a shop that has closed shows its fall", async () => {
    const request = { ...year, where: "sales.shop = 'old'" };
    expect(await flat.rows(["revenue", "last_year"], request)).toEqual([["2026-01-01", 59, 130]]);
  });

  test("a range that starts after the data has no periods", async () => {
    expect(await flat.query(["last_year"], { by: ["time:month"], from: "2026-05-20" })).toMatchObject({
      rows: [],
      notices: says(/2026-05-10/),
    });
  });

  test("a dry run reads nothing, and its SQL gives the same rows", async () => {
    const { sql, notices } = await flat.query(["last_year"], { ...year, dryRun: true });
    expect(notices).toEqual(says(/newest day/));
    expect(await lake.rows(sql)).toEqual([["2026-01-01", 130]]);
  });

  test.each([
    ["revenue", { to: "2026-05-11" }, true],
    ["revenue", { to: "2026-05-10" }, false],
    ["revenue", { from: "2027-01-01", to: "2027-01-31" }, true],
    ["revenue", { from: "2026-01-01" }, true],
    ["revenue", { by: ["time:month"] }, true],
    ["revenue", { by: ["sales.day:year"] }, true],
    ["revenue", { by: ["time:week"] }, false],
    ["revenue", { by: ["time:day"] }, false],
    ["revenue", { where: "year(sales.day) = 2026" }, true],
    ["revenue", { by: ["time:month"], where: "year(sales.day) = 2025" }, false],
    ["revenue", { by: ["sales.shop"] }, false],
    ["last_year", { ...year, to: "2026-12-31" }, true],
    ["gap", { by: ["time:day"], to: "2026-06-30" }, true],
  ])("%s with %j says where the data ends: %s", async (metric, request, told) => {
    expect((await flat.query([metric], request)).notices).toEqual(
      told ? says(/ends on 2026-05-10, and the range runs past/) : [],
    );
  });
});

test("the newest day is that of the configured time zone, and hours end with the data", async () => {
  const source =
    "SELECT t, 1 AS n FROM generate_series(TIMESTAMPTZ '2026-04-01 00:00+09', TIMESTAMPTZ '2026-05-10 16:00+00', INTERVAL 1 HOUR) s(t)";
  const tokyo = metricsOf(openLake(SAMPLE_WAREHOUSE, { "time-zone": "Asia/Tokyo" }), {
    datasets: [{ name: "s", source, time: "t" }],
    metrics: [{ name: "before", expression: "sum(s.n)", offset: "1 month" }],
  });
  expect(await tokyo.query(["before"], { from: "2026-05-01" })).toMatchObject({
    rows: [[11 * 24]],
    notices: says(/2026-05-11/),
  });
  expect(await tokyo.rows(["before"], { by: ["time:hour"], from: "2026-05-11" })).toHaveLength(2);
});

test("the hour that daylight saving skips is compared apart from the next one", async () => {
  const source =
    "SELECT t, 24 - hour(t) AS n FROM generate_series(TIMESTAMPTZ '2024-03-01', TIMESTAMPTZ '2024-03-12', INTERVAL 1 HOUR) s(t)";
  const newYork = metricsOf(openLake(SAMPLE_WAREHOUSE, { "time-zone": "America/New_York" }), {
    datasets: [{ name: "s", source, time: "t" }],
    metrics: [{ name: "hours_left", expression: "sum(s.n)" }],
  });
  const rows = await newYork.rows(["hours_left"], { by: ["time:hour"], period: "2024-03-10", compare: "1 week" });
  expect(rows.slice(2, 4)).toEqual([
    ["2024-03-10 02:00:00", null, 22, -22],
    ["2024-03-10 03:00:00", 21, 21, 0],
  ]);
});

describe("in a lake", () => {
  const model = {
    datasets: [{ name: "orders", source: "lake.sales.orders", time: "ordered_at" }],
    metrics: [
      { name: "week", expression: "count(orders.*)", window: "7 days" },
      { name: "gross", expression: "sum(orders.total)" },
      { name: "net", expression: "gross - sum(orders.id) / 4 + count(orders.*)" },
      { name: "mean", expression: "gross / count(orders.*)" },
      { name: "scale", expression: "ln(gross)" },
    ],
  };
  const LAST_WEEK = `SELECT count(*), max(ordered_at::DATE) FROM sales.orders
    WHERE ordered_at::DATE > (SELECT max(ordered_at::DATE) - 7 FROM sales.orders)`;
  const THEN = "2026-03-05";

  test("the newest day is the newest that the caller can see", async () => {
    const access = {
      grants: [{ role: "analyst", on: "lake.sales", privilege: "read" }],
      principals: { ana: { roles: ["analyst"] } },
      policies: [{ on: "lake.sales.orders", rows: "ordered_at < '2026-02-11'" }],
    };
    const ana = openLake(SAMPLE_WAREHOUSE, { access }).as("ana");
    expect(await metricsOf(ana, model).query(["week"])).toMatchObject({
      rows: [[(await ana.rows(LAST_WEEK))[0]?.[0]]],
      notices: expect.arrayContaining(says(/ends on 2026-02-10/)),
    });
  });

  test("each point in history has its own newest day", async () => {
    const [[now, today] = []] = await lake.rows(LAST_WEEK);
    const [[before, then] = []] = await lake.rows(LAST_WEEK, { asOf: THEN });
    expect(then).not.toBe(today);
    expect(await metricsOf(lake, model).rows(["week"], { asOf: THEN })).toEqual([[before]]);
    expect(await metricsOf(lake, model).query(["week"], { compareAsOf: THEN })).toMatchObject({
      rows: [[now, before, Number(now) - Number(before)]],
      notices: [...says(new RegExp(`week ends on ${today}`)), ...says(new RegExp(`week_before ends on ${then}`))],
    });
  });

  test.each([
    [{ compareAsOf: THEN }, 1],
    [{ asOf: THEN, compareAsOf: "main" }, -1],
  ])("a group at one point only changed by all of a derived sum, and by no ratio: %j", async (points, sign) => {
    const [[net] = []] = await lake.rows(
      "SELECT sum(total) - sum(id) / 4 + count(*) FROM sales.orders WHERE ordered_at::DATE = '2026-03-20'",
    );
    const request = { by: ["time:day"], from: "2026-03-20", to: "2026-03-20", ...points };
    const [row = []] = await metricsOf(lake, model).rows(["net", "mean", "scale"], request);
    expect([row[3], row[6], row[9]]).toEqual([expect.closeTo(sign * Number(net)), null, null]);
  });
});
