import { describe, expect, test } from "vitest";
import { openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { dataset, metricsOf, relationship } from "./metric-lake.js";

const lake = openLake(SAMPLE_WAREHOUSE);

describe.each(["day", "calendar.date"])("with a calendar, and %s as the time field", (time) => {
  const ledger = metricsOf(lake, {
    datasets: [
      dataset(
        "balances",
        "id, day, amount, branch",
        "(1, DATE '2024-01-30', 1, 'n'), (2, DATE '2024-01-31', 10, 'n'), (3, DATE '2024-02-01', 20, 's')",
        { time },
      ),
      dataset("calendar", "date", "(DATE '2024-01-30'), (DATE '2024-01-31'), (DATE '2024-02-01')"),
    ],
    relationships: [relationship("dated", "balances.day", "calendar.date")],
    metrics: [
      { name: "total", expression: "sum(balances.amount)" },
      { name: "closing", expression: "total", over_time: "last" },
      { name: "running", expression: "total", window: "all" },
    ],
  });

  test.each(["balances.day", "calendar.date"])("%s gives the periods of balances and windows", async (field) => {
    expect(await ledger.rows(["closing", "running"], { by: [`${field}:month`] })).toEqual([
      ["2024-01-01", 10, 11],
      ["2024-02-01", 20, 31],
    ]);
  });

  test.each(["balances.day", "calendar.date"])("%s is a date, so a window needs no grain on it", async (field) => {
    expect(await ledger.rows(["total", "running"], { by: [field], from: "2024-01-31" })).toEqual([
      ["2024-01-31", 10, 11],
      ["2024-02-01", 20, 31],
    ]);
  });

  test.each(["balances.day", "calendar.date"])("a where on %s cannot cut a window short", async (field) => {
    const request = { by: ["time:month"], where: `${field} >= '2024-02-01'` };
    expect(await ledger.error(["running"], request)).toMatch(/Use from and to/);
  });

  test("a balance by another field says that groups with no row on the last date are missing", async () => {
    expect(await ledger.query(["closing"], { by: ["balances.branch"] })).toMatchObject({
      rows: [["s", 20]],
      notices: [expect.stringMatching(/^closing is taken at the last date.*same for all groups/)],
    });
  });

  test("a grain on text is refused by the field's name", async () => {
    expect(await ledger.error(["total"], { by: ["balances.branch:month"] })).toMatch(
      /needs a date or a timestamp, and balances.branch is neither/,
    );
  });
});

describe("a metric that looks back reads only the files of its range", () => {
  const shop = metricsOf(lake, {
    datasets: [{ name: "orders", source: "lake.sales.orders", time: "ordered_at" }],
    metrics: [
      { name: "weekly", expression: "sum(orders.total)", window: "7 days" },
      { name: "buyers", expression: "count(DISTINCT orders.customer_id)", to_date: "month" },
      { name: "previous", expression: "sum(orders.total)", offset: "1 day", over_time: "last" },
    ],
  });

  test.each(["weekly", "buyers", "previous"])("%s", async (metric) => {
    for (const by of [[], ["time:day"], ["time:week", "orders.status"]]) {
      const { scan } = await shop.query([metric], { by, from: "2026-03-20", to: "2026-03-21" });
      expect(scan.files_read).toBeLessThan((scan.files_total ?? 0) / 2);
    }
  });
});
