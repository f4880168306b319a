import fc from "fast-check";
import { expect, test } from "vitest";
import { openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { dataset, metricsOf, RETAIL_CALENDAR, RETAIL_DATES, RETAIL_WEEKS } from "./metric-lake.js";

// The oracle below walks a list of days. It shares no code with the compiler.

const DAYS = Array.from({ length: 1200 }, (_, index) => new Date(Date.UTC(2022, 0, 30 + index)));
const text = (day: number) => DAYS[day]?.toISOString().slice(0, 10) ?? "";
const RETAIL_STARTS = [...RETAIL_WEEKS, 0].map((_, at) =>
  RETAIL_WEEKS.slice(0, at).reduce((days, n) => days + 7 * n, 0),
);
const MONTH_STARTS = DAYS.flatMap((date, day) => (date.getUTCDate() === 1 ? day : []));
const WEEKDAYS = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

const scenario = fc.record({
  retail: fc.boolean(),
  fiscalMonth: fc.integer({ min: 1, max: 12 }),
  weekday: fc.integer({ min: 0, max: 6 }),
  /** Each is on, or next to, the first day of a month or retail period. */
  facts: fc.array(
    fc.tuple(fc.integer({ min: 8, max: 32 }), fc.integer({ min: -2, max: 1 }), fc.constantFrom(1, 2, null)),
    {
      minLength: 30,
      maxLength: 40,
    },
  ),
  first: fc.integer({ min: 24, max: 28 }),
  length: fc.integer({ min: 1, max: 5 }),
  grain: fc.constantFrom(undefined, "month", "fiscal_quarter", "fiscal_year", "week"),
  byTag: fc.boolean(),
  toDate: fc.boolean(),
  compare: fc.constantFrom("1 fiscal year", "4 weeks", "previous period"),
});

const lake = openLake(SAMPLE_WAREHOUSE);

test("periods and comparisons over random calendars equal a plain evaluation in memory", {
  timeout: 600_000,
}, async () => {
  const property = fc.asyncProperty(
    scenario,
    async ({ retail, fiscalMonth, weekday, first, length, grain, ...rest }) => {
      const starts = retail ? RETAIL_STARTS : MONTH_STARTS;
      const at = (place: number) => starts[place] ?? 0;
      const opens = (day: number, unit: string) => {
        if (unit === "week") return DAYS[day]?.getUTCDay() === weekday;
        const month = retail ? starts.indexOf(day) : (DAYS[day]?.getUTCMonth() ?? 0) + 13 - fiscalMonth;
        return starts.includes(day) && month % ({ fiscal_quarter: 3, fiscal_year: 12 }[unit] ?? 1) === 0;
      };
      const startOf = (day: number, unit: string): number =>
        day < 0 || opens(day, unit) ? day : startOf(day - 1, unit);
      const facts = rest.facts.map(([place, shift, tag], id) => ({ day: at(place) + shift, tag, amount: id + 1 }));
      const [from, next] = [at(first), at(first + length)];
      // Weeks go back by weeks. A retail range is known to be whole periods only when it is grouped by them.
      const compare =
        grain === "week" || (retail && rest.compare === "previous period" && grain !== "month")
          ? "4 weeks"
          : rest.compare;
      const back = (day: number) =>
        compare === "4 weeks" ? day - 28 : at(starts.indexOf(day) - (compare === "1 fiscal year" ? 12 : length));

      const rowsBy = (unit: string | undefined, byTag: boolean) => {
        const cuts = DAYS.flatMap((_, day) =>
          day === from || day === next || (unit && day > from && day < next && opens(day, unit)) ? day : [],
        );
        return cuts.slice(1).flatMap((end, index) =>
          (byTag ? [1, 2, null] : [undefined]).map((tag) => {
            const start = cuts[index] ?? 0;
            const sum = (since: number, until: number) =>
              facts
                .filter(
                  (fact) => fact.day >= (rest.toDate ? startOf(until - 1, "fiscal_year") : since) && fact.day < until,
                )
                .reduce((total, fact) => total + (byTag && fact.tag !== tag ? 0 : fact.amount), 0);
            const [now, before] = [sum(start, end), sum(back(start), back(end))];
            return [
              ...(unit ? [text(startOf(start, unit))] : []),
              ...(byTag ? [tag] : []),
              now || null,
              before || null,
              now || before ? now - before : null,
            ];
          }),
        );
      };

      // The last fact lies past every range, so that no comparison stops early.
      const rows = [...facts, { day: 1199, tag: 1, amount: 0 }].map(
        ({ day, tag, amount }, id) => `(${id}, DATE '${text(day)}', ${tag}, ${amount})`,
      );
      const model = metricsOf(lake, {
        calendar: {
          ...(retail ? RETAIL_CALENDAR : { fiscal_year_starts: fiscalMonth }),
          week_starts: WEEKDAYS[weekday],
        },
        datasets: [dataset("sales", "id, day, tag, amount", rows.join(), { time: "day" }), RETAIL_DATES],
        metrics: [{ name: "m", expression: "sum(sales.amount)", to_date: rest.toDate ? "fiscal_year" : undefined }],
      });
      const by = [
        ...(grain ? [`time:${retail && grain === "month" ? "fiscal_period" : grain}`] : []),
        ...(rest.byTag ? ["sales.tag"] : []),
      ];
      const actual = await model.query(["m"], {
        by,
        period: `${text(from)} to ${text(next - 1)}`,
        compare,
        totals: true,
      });
      const filled = (some: readonly (readonly unknown[])[]) => some.filter((row) => row.at(-1) !== null);
      expect(filled(actual.rows)).toEqual(filled(rowsBy(grain, rest.byTag)));
      expect(actual.totals).toEqual([...by.map(() => null), ...(rowsBy(undefined, false)[0] ?? [])]);
    },
  );
  await fc.assert(property, {
    seed: 20261229,
    numRuns: 3 * Number(process.env.PROPERTY_RUNS ?? 4),
    endOnFailure: true,
  });
});
