import { describe, expect, test } from "vitest";
import { Calendar } from "../../src/semantic/metrics/resolve/calendar.js";
import { resolveDates } from "../../src/semantic/metrics/time/date-range.js";
import { combineModels, readModel } from "../../src/semantic/model/read-model.js";
import { errorOf, openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { dataset, metricsOf, RETAIL_CALENDAR, RETAIL_DATES } from "./metric-lake.js";

const lake = openLake(SAMPLE_WAREHOUSE);
/** One sale a day, so each count is a number of days. */
const sales = {
  name: "sales",
  source: "SELECT DATE '2022-01-01' + CAST(n AS INTEGER) AS day FROM range(1277) AS t(n)",
  time: "day",
};
const days = { name: "days", expression: "count(sales.day)" };
const FEBRUARY = { fiscal_year_starts: 2, week_starts: "sunday" };
const modelWith = (calendar?: object, more: object = {}) =>
  metricsOf(lake, {
    calendar,
    datasets: [sales, RETAIL_DATES],
    metrics: [days, { name: "m", expression: "days", ...more }],
  });

/** Thursday 29 February 2024 in Auckland, and still the 28th in UTC. */
const clock = { nowMs: Date.parse("2024-02-28T20:00Z"), timeZone: "Pacific/Auckland" };
async function dates(calendar: object | undefined, request: object) {
  const work = resolveDates(request, new Calendar(modelWith(calendar).view().resolver, {}), clock);
  const error = await errorOf(work);
  if (error !== "no error") return error;
  const { from, to } = (await work).comparison ?? (await work);
  return `${from} ${to}`;
}

describe("a period", () => {
  test.each([
    ["2026", "2026-01-01 2026-12-31"],
    ["2026-Q2", "2026-04-01 2026-06-30"],
    ["q4 2025", "2025-10-01 2025-12-31"],
    ["2026-H2", "2026-07-01 2026-12-31"],
    ["2024-02", "2024-02-01 2024-02-29"],
    ["Sept 2025", "2025-09-01 2025-09-30"],
    ["2026-05-10", "2026-05-10 2026-05-10"],
    ["2025-11 to 2026-Q1", "2025-11-01 2026-03-31"],
    ["since 2024-02", "2024-02-01 2024-02-29"],
    ["FY2026", "2026-02-01 2027-01-31"],
    ["FY2026-Q4", "2026-11-01 2027-01-31"],
    ["Q1 FY26", "2026-02-01 2026-04-30"],
    ["today", "2024-02-29 2024-02-29"],
    ["Yesterday", "2024-02-28 2024-02-28"],
    ["last 7 days", "2024-02-22 2024-02-28"],
    ["last week", "2024-02-18 2024-02-24"],
    ["last month", "2024-01-01 2024-01-31"],
    ["the last three months", "2023-11-01 2024-01-31"],
    ["2 quarters ago", "2023-07-01 2023-09-30"],
    ["this fiscal year", "2024-02-01 2025-01-31"],
    ["last fiscal quarter", "2023-11-01 2024-01-31"],
    ["year-to-date", "2024-01-01 2024-02-29"],
    ["FYTD", "2024-02-01 2024-02-29"],
    ["Q2", "Write 2024-Q2 or 2023-Q2 or FY2024-Q2 or FY2023-Q2."],
    ["last May", "Write 2024-05 or 2023-05."],
    ["03/04/2026", "Write 2026-03-04 or 2026-04-03."],
    ["2026-W01", "Write 2025-12-29 to 2026-01-04 or 2025-12-28 to 2026-01-03."],
    ["2026-02-30", "is no period"],
    ["2026-13", "is no period"],
    ["FY2026-Q5", "FY2026 has no Q5"],
    ["last 3 fortnights", "The grains are"],
    ["last 999999 years", "outside the years"],
  ])("%s: %s", async (period, expected) => expect(await dates(FEBRUARY, { period })).toContain(expected));

  test.each([
    [{ fiscal_year_starts: "October", fiscal_year_named_by: "end" }, "FY2026", "2025-10-01 2026-09-30"],
    [{ fiscal_year_starts: 1, fiscal_year_named_by: "end" }, "FY2026", "2026-01-01 2026-12-31"],
    [undefined, "2020-W53", "2020-12-28 2021-01-03"],
    [undefined, "FY2026", "The model has no fiscal calendar"],
    // The National Retail Federation's calendar, where 2023 has 53 weeks.
    [RETAIL_CALENDAR, "FY2023", "2023-01-29 2024-02-03"],
    [RETAIL_CALENDAR, "FY2023-P12", "2023-12-31 2024-02-03"],
    [RETAIL_CALENDAR, "last fiscal quarter", "2023-10-29 2024-02-03"],
    [RETAIL_CALENDAR, "FY2030", "It has FY2022 to FY2024"],
  ])("with the calendar %j, %s: %s", async (calendar, period, expected) =>
    expect(await dates(calendar, { period })).toContain(expected),
  );
});

test.each([
  [FEBRUARY, { period: "2024-03", compare: "previous period" }, "2024-02-01 2024-02-29"],
  [FEBRUARY, { period: "2025-02", compare: "1 year" }, "2024-02-01 2024-02-29"],
  [FEBRUARY, { period: "year to date", compare: "previous period" }, "2023-01-01 2023-02-28"],
  [FEBRUARY, { period: "2026-04-30", compare: "1 month" }, "2026-03-30 2026-03-30"],
  [FEBRUARY, { from: "2026-03-01", to: "2026-03-10", compare: "previous period" }, "2026-02-19 2026-02-28"],
  [FEBRUARY, { from: "2026-03-01", to: "2026-04-30", compare: "previous period" }, "2026-01-01 2026-02-28"],
  [FEBRUARY, { period: "2026-03", compare: "4 weeks" }, "2026-02-01 2026-03-03"],
  [FEBRUARY, { compare: "previous period" }, "needs a period"],
  [FEBRUARY, { period: "2026", compare: "2025" }, "compare takes a span"],
  [FEBRUARY, { period: "2026", from: "2026-01-01" }, "not both"],
  [RETAIL_CALENDAR, { period: "FY2024", compare: "1 year" }, "2023-01-29 2024-02-03"],
  [RETAIL_CALENDAR, { period: "FY2023-Q4", compare: "previous period" }, "2023-07-30 2023-10-28"],
  [RETAIL_CALENDAR, { period: "FY2023-Q1 to FY2023-Q2", compare: "1 year" }, "2022-01-30 2022-07-30"],
  [RETAIL_CALENDAR, { period: "FY2023-Q3 to FY2023-Q4", compare: "previous period" }, "2023-01-29 2023-07-29"],
  [RETAIL_CALENDAR, { period: "since FY2024", compare: "1 year" }, "2023-01-29 2023-02-23"],
  [RETAIL_CALENDAR, { from: "2024-01-28", to: "2024-02-03", compare: "1 fiscal year" }, "has no days to match"],
])("with %j, %j is compared with %s", async (calendar, request, expected) =>
  expect(await dates(calendar, request)).toContain(expected),
);

// biome-ignore format: a table
test.each([
  [FEBRUARY, {}, { by: ["time:fiscal_quarter"], period: "2024-H1" }, [["2023-11-01", 31], ["2024-02-01", 90], ["2024-05-01", 61]]],
  [FEBRUARY, {}, { by: ["time:week"], from: "2024-03-01", to: "2024-03-10" }, [["2024-02-25", 2], ["2024-03-03", 7], ["2024-03-10", 1]]],
  [FEBRUARY, {}, { by: ["time:day_of_week"], from: "2024-03-03", to: "2024-03-04", compare: "2 days" }, [[1, 1, 0, 1], [5, 0, 1, -1], [6, 0, 1, -1], [7, 1, 0, 1]]],
  [FEBRUARY, {}, { by: ["time:day", "time:day_of_week"], period: "2024-03-04", compare: "1 year" }, [["2024-03-04", 1, 1, 1, 0]]],
  [FEBRUARY, {}, { by: ["sales.day:day_of_month"], period: "2024-Q1", having: "m < 3" }, [[30, 2], [31, 2]]],
  [FEBRUARY, { to_date: "fiscal_year" }, { by: ["time:month"], period: "2024-Q1" }, [["2024-01-01", 365], ["2024-02-01", 29], ["2024-03-01", 60]]],
  [FEBRUARY, { to_date: "week" }, { period: "2024-03-04" }, [[2]]],
  // The data ends on 30 June 2025.
  [FEBRUARY, {}, { period: "2025", compare: "1 year" }, [[181, 182, -1]]],
  [FEBRUARY, { window: "2 months" }, { period: "2025", compare: "1 year" }, [[61, 61, 0]]],
  [FEBRUARY, { offset: "1 month" }, { period: "2025-03", compare: "1 year" }, [[28, 29, -1]]],
  [RETAIL_CALENDAR, {}, { by: ["time:fiscal_year"] }, [["2022-01-30", 364], ["2023-01-29", 371], ["2024-02-04", 364], [null, 178]]],
  [RETAIL_CALENDAR, {}, { by: ["time:fiscal_period"], period: "FY2024-Q4", compare: "1 year" }, [["2024-11-03", 28, 28, 0], ["2024-12-01", 35, 35, 0], ["2025-01-05", 28, 35, -7]]],
  [RETAIL_CALENDAR, { offset: "1 fiscal_year" }, { by: ["time:week"], from: "2024-01-21", to: "2024-02-10" }, [["2024-01-21", 7], ["2024-01-28", 0], ["2024-02-04", 7]]],
  [RETAIL_CALENDAR, { offset: "1 fiscal_year" }, { period: "FY2024" }, [[371]]],
  [RETAIL_CALENDAR, { window: "2 fiscal periods" }, { by: ["time:fiscal_period", "time:fiscal_year"], period: "FY2022-Q1" }, [["2022-01-30", "2022-01-30", 28], ["2022-02-27", "2022-01-30", 63], ["2022-04-03", "2022-01-30", 63]]],
  [RETAIL_CALENDAR, { to_date: "fiscal_year" }, { by: ["time:day"], from: "2024-02-03", to: "2024-02-04" }, [["2024-02-03", 371], ["2024-02-04", 1]]],
  [RETAIL_CALENDAR, { to_date: "fiscal_period", period_value: "average" }, { by: ["time:fiscal_period"], period: "FY2023-P1" }, [["2023-01-29", 14.5]]],
])("with %j, a count of days with %j for %j", async (calendar, metric, request, rows) =>
  expect(await modelWith(calendar, metric).rows(["m"], request)).toEqual(rows),
);

test("a result says which dates and which zone it means", async () => {
  const { notices } = await modelWith().verbatim(["days"], {
    by: ["time:month"],
    period: "2024-Q1",
    compare: "previous period",
  });
  expect(notices).toEqual([
    'The period "2024-Q1" is 2024-01-01 to 2024-03-31, in UTC.',
    "It is compared with 1 quarter before: 2023-10-01 to 2023-12-31.",
    "Times are grouped in the time zone UTC.",
  ]);
});

test("a look back to before a calendar table says where the table starts", async () => {
  const model = modelWith(RETAIL_CALENDAR, { offset: "1 fiscal_year" });
  expect((await model.query(["m"], { period: "2022-03" })).notices.join()).toContain("from 2022-01-30 to 2025-02-01");
});

test.each([
  [{}, { compare: "1 year" }, "compare looks back in time, so it needs a period"],
  [{}, { period: "2024", compare: "1 year", where: "sales.day > '2024-03-01'" }, "would cut off"],
  [{}, { period: "2024", compare: "1 year", compareAsOf: "main" }, "not both"],
  [{ expression: "share(days)" }, { by: ["time:month"], compare: "1 year" }, "Give period or from, or take the share"],
  [{ offset: "1 month" }, { by: ["time:month_of_year"] }, "cannot be grouped by"],
  [{ window: "all" }, { by: ["time:month", "time:fiscal_period"] }, "can lie in two"],
])("%j for %j is refused", async (metric, request, message) =>
  expect(await modelWith(RETAIL_CALENDAR, metric).error(["m"], request)).toContain(message),
);

test.each([
  ["(DATE '2024-01-01', 1), (DATE '2024-01-03', 2)", "does not for 2024-01-02"],
  ["(DATE '2024-01-01', 1), (DATE '2024-01-01', 2)", "does not for 2024-01-01"],
])("a calendar table of %s is refused", async (rows, message) => {
  const calendar = { dataset: "dates", date: "day", grains: { term: "term" } };
  const model = metricsOf(lake, { calendar, datasets: [sales, dataset("dates", "day, term", rows)], metrics: [days] });
  expect(await model.error(["days"], { by: ["time:term"] })).toContain(message);
});

test("the quarters of a year whose start the calendar table lacks are not counted from its first row", async () => {
  const late = { ...RETAIL_DATES, source: `FROM (${RETAIL_DATES.source}) WHERE quarter >= 2` };
  const model = metricsOf(lake, { calendar: RETAIL_CALENDAR, datasets: [sales, late], metrics: [days] });
  expect(await model.error(["days"], { period: "FY2022-Q1" })).toContain("starts within FY2022");
  expect(await model.rows(["days"], { period: "FY2023-Q1" })).toEqual([[13 * 7]]);
});

test("a calendar with a mistake refuses weeks, and never falls back to Monday", async () => {
  const model = modelWith({ week_start: "sunday" });
  expect(await model.error(["days"], { by: ["time:week"] })).toContain('Did you mean "week_starts"?');
  expect(await model.rows(["days"], { by: ["time:year"], period: "2024" })).toEqual([["2024-01-01", 366]]);
});

test("a unit needs its calendar, which another file may hold, and two calendars must agree", () => {
  const problems = (...files: object[]) =>
    combineModels(files.map((file, index) => readModel(JSON.stringify(file), `${index}.yaml`))).problems;
  const metrics = [{ ...days, to_date: "fiscal_year" }];
  expect(problems({ metrics })).toEqual([expect.stringContaining('counts in "fiscal_year", which is no unit')]);
  expect(problems({ metrics }, { calendar: FEBRUARY }, { calendar: FEBRUARY })).toEqual([]);
  expect(problems({ calendar: FEBRUARY }, { calendar: RETAIL_CALENDAR })).toEqual([
    "1.yaml:1: another calendar is already defined at 0.yaml:1.",
  ]);
});
