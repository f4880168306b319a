import { expect, test } from "vitest";
import { openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { dataset, metricsOf } from "./metric-lake.js";

const lake = openLake(SAMPLE_WAREHOUSE);
const ROWS = `(1, TIMESTAMP '2026-01-11 10:00', 10), (2, TIMESTAMP '2026-01-20 10:00', 20),
  (3, TIMESTAMP '2026-02-28 10:00', 1), (4, TIMESTAMP '2026-03-01 10:00', 100)`;
const shop = (keys: object, grain?: string) =>
  metricsOf(lake, {
    datasets: [dataset("sales", "id, sold, amount", ROWS, { time: "sold", fields: [{ name: "sold", grain }] })],
    metrics: [{ name: "m", expression: "sum(sales.amount)", ...keys }],
  });
const JANUARY = { by: ["time:month"], from: "2026-01-01", to: "2026-01-31" };

test.each([
  [{ window: "all", period_value: "first" }, 10],
  [{ window: "all", period_value: "first", fill: 0 }, 0],
  [{ window: "all", period_value: "last" }, 30],
  [{ to_date: "year", period_value: "average" }, (9 * 10 + 12 * 30) / 21],
  [{ window: "all", period_value: "average", fill: 0 }, (9 * 10 + 12 * 30) / 31],
  [{ window: "all", period_value: "average", expression: "count(DISTINCT sales.id)" }, (9 + 12 * 2) / 31],
  [{ window: "all", period_value: "average", over_time: "last" }, (9 * 10 + 12 * 20) / 21],
  [{ window: "2 days", period_value: "last" }, null],
  [{ window: "2 days", period_value: "last", conventions: "dbt" }, 20],
  [{ window: "2 days", period_value: "average", conventions: "dbt", fill: 0 }, 15],
  [{ window: "2 days", period_value: "average", conventions: "dbt", fill: 0, every_period: true }, 60 / 31],
])("January of %j is %d", async (keys, value) => {
  expect(await shop(keys).rows(["m"], JANUARY)).toEqual([["2026-01-01", value]]);
});

test("with no grain, the range is the period whose days are averaged", async () => {
  const model = shop({ window: "all", period_value: "average", fill: 0 });
  expect(await model.rows(["m"], { period: "2026-01" })).toEqual([[(9 * 10 + 12 * 30) / 31]]);
  expect(await model.rows(["m"], { from: "2026-02-28" })).toEqual([[(31 + 131) / 2]]);
  expect(await model.error(["m"])).toContain("needs a period");
});

test.each([
  ["first", -1, 10],
  ["last", -1, 10],
  ["average", (20 - 29) / 30, 10],
])("by dbt's rules, days that are empty in every group enter the NULL group's %s", async (pick, unknown, known) => {
  const keys = { window: "1 day", period_value: pick, fill: -1, every_period: true, conventions: "dbt" };
  const model = metricsOf(lake, {
    datasets: [
      dataset("sales", "id, sold, amount", ROWS, {
        time: "sold",
        fields: [{ name: "k", expression: "nullif(id, 2)" }],
      }),
    ],
    metrics: [{ name: "m", expression: "sum(sales.amount)", ...keys }],
  });
  expect(await model.rows(["m"], { ...JANUARY, by: ["time:month", "sales.k"] })).toEqual([
    ["2026-01-01", 1, known],
    ["2026-01-01", null, unknown],
  ]);
});

test("a month to 29 March takes in 28 February only by our own rules", async () => {
  const day = { by: ["time:day"], from: "2026-03-29", to: "2026-03-29" };
  expect(await shop({ window: "1 month" }).rows(["m"], day)).toEqual([["2026-03-29", 101]]);
  expect(await shop({ window: "1 month", conventions: "dbt" }).rows(["m"], day)).toEqual([["2026-03-29", 100]]);
});

test("an average of a formula is refused, since each aggregate is averaged apart", async () => {
  const ratio = shop({ expression: "sum(sales.amount) / count(sales.id)", window: "all", period_value: "average" });
  expect(await ratio.error(["m"], JANUARY)).toContain("one aggregate alone");
});

test("a field's grain holds in where, sets a window's steps, and cannot be split", async () => {
  expect(await shop({}, "day").rows(["m"], { where: "sales.sold <= '2026-01-20'" })).toEqual([[30]]);
  const monthly = shop({ window: "all", period_value: "average" }, "month");
  const quarter = { by: ["time:quarter"], to: "2026-03-31" };
  expect(await monthly.rows(["m"], quarter)).toEqual([["2026-01-01", (30 + 31 + 131) / 3]]);
  expect(await monthly.error(["m"], { by: ["time:day"] })).toContain("kept by month");
});

test("every_period shows a period with no rows, unless a condition on the time leaves it out", async () => {
  const days = { by: ["time:day"], from: "2026-01-10", to: "2026-01-11" };
  const dense = shop({ every_period: true, fill: 0 });
  expect((await dense.rows(["m"], days)).map(([, value]) => value)).toEqual([0, 10]);
  expect(await dense.rows(["m"], { ...days, where: "day(sales.sold) = 11" })).toEqual([["2026-01-11", 10]]);
});

test("by dbt's rules a running total with no grain keeps to the range, and an empty window takes no fill", async () => {
  const range = { from: "2026-01-15", to: "2026-01-31" };
  expect(await shop({ window: "all", conventions: "dbt" }).rows(["m"], range)).toEqual([[20]]);
  const days = { by: ["time:day"], from: "2026-01-10", to: "2026-01-11" };
  const rows = await shop({ window: "1 day", fill: 0, conventions: "dbt" }).rows(["m"], days);
  expect(rows.map(([, value]) => value)).toEqual([null, 10]);
});
