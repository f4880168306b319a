import { expect, test } from "vitest";
import { openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { dataset, metricsOf, relationship } from "./metric-lake.js";

const shop = metricsOf(openLake(SAMPLE_WAREHOUSE), {
  datasets: [
    dataset(
      "customers",
      "id, region, joined",
      "(1, 'EU', DATE '2020-01-01'), (2, 'EU', DATE '2020-01-01'), (3, 'US', DATE '2026-02-01'), (4, NULL, DATE '2020-01-01'), (5, 'US', DATE '2020-01-01')",
      {
        time: "joined",
        fields: [
          {
            name: "tier",
            expression: "CASE WHEN per(customers, revenue, all_time) >= 300 THEN 'big' ELSE 'small' END",
          },
          { name: "circular", expression: "per(customers, circle)" },
        ],
      },
    ),
    dataset(
      "orders",
      "id, customer, day, total",
      `(1, 1, DATE '2026-01-10', 100), (2, 1, DATE '2026-02-10', 200), (3, 2, DATE '2026-02-10', 100),
       (4, 3, DATE '2026-01-31', 400), (5, 4, DATE '2026-02-28', 150), (6, 99, DATE '2026-02-28', 50)`,
      { time: "day" },
    ),
    dataset("lines", "id, order_id, kind", "(1, 1, 'a'), (2, 1, 'a'), (3, 1, 'b'), (4, 2, 'a'), (5, 4, 'b')", {
      time: "orders.day",
      primary_key: [],
    }),
  ],
  relationships: [
    relationship("buyer", "orders.customer", "customers.id"),
    relationship("part", "lines.order_id", "orders.id"),
  ],
  metrics: [
    { name: "revenue", expression: "sum(orders.total)" },
    { name: "order_count", expression: "count(orders.id)" },
    { name: "line_count", expression: "count(lines.id)" },
    { name: "customer_count", expression: "count(customers.id)" },
    { name: "running", expression: "revenue", window: "all" },
    { name: "repeat_revenue", expression: "revenue", filter: "per(customers, order_count) > 1" },
    { name: "regional", expression: "share(revenue, customers.region)" },
    { name: "circle", expression: "sum(customers.circular)" },
  ],
});
const [REGION, ID] = ["customers.region", "customers.id"];
const FEBRUARY = { period: "2026-02" };
const COMPARED = { ...FEBRUARY, compare: "previous period" };

// biome-ignore format: a table
test.each([
  [["aov = revenue / order_count", "twice = aov * 2"], { where: "region = 'US'" }, [[400, 800]]],
  [["large = count(orders.*) FILTER (orders.total >= 200)", "none = revenue / (large - 2)"], {}, [[2, null]]],
  [["share(revenue)"], { by: [REGION] }, [["EU", 0.4], ["US", 0.4], [null, 0.2]]],
  // An order is in both kinds, and counts once in the whole.
  [["s = share(revenue)"], { by: ["lines.kind"] }, [["a", 0.3], ["b", 0.5], [null, 0.3]]],
  [["regional"], { by: [REGION, ID], having: "regional < 1" }, [["EU", 1, 0.75], ["EU", 2, 0.25], ["US", 5, null], [null, 4, 0.75], [null, null, 0.25]]],
  [["revenue"], { by: [ID], having: "share(revenue) > 0.25", orderBy: ["revenue desc"], maxRows: 1 }, [[3, 400]]],
  [["s = share(running, time:month)"], { by: ["time:month", REGION], having: "region = 'US' AND s > 0" }, [["2026-01-01", "US", 0.8], ["2026-02-01", "US", 0.4]]],
  [["s = share(revenue)"], { by: [REGION], ...COMPARED, where: "region IS NOT NULL" }, [["EU", 1, 0.2, 0.8], ["US", null, 0.8, -0.8]]],
  [["revenue"], { by: [REGION, ID], having: "rank() OVER (PARTITION BY customers.region ORDER BY revenue DESC) <= 1" }, [["EU", 1, 300], ["US", 3, 400], [null, 4, 150]]],
  // A rank is among the groups that have facts.
  [["revenue"], { by: [REGION, ID], having: "region = 'US' AND rank() OVER (PARTITION BY region ORDER BY revenue DESC) <= 3" }, [["US", 3, 400]]],
  [["order_count"], { by: [ID], having: "order_count = 0 AND row_number() OVER (ORDER BY order_count) = 1" }, [[5, 0]]],
  [["revenue", "repeat_revenue"], { where: "per(customers, order_count) > 0" }, [[950, 300]]],
  [["repeat_revenue"], FEBRUARY, [[null]]],
  [["customer_count"], { by: ["per(customers, order_count)"] }, [[0, 1], [1, 3], [2, 1]]],
  [["revenue"], { by: ["customers.tier"], ...FEBRUARY }, [["big", 200], ["small", 250], [null, 50]]],
  [["mean = avg(per(customers, order_count))"], COMPARED, [[0.6, 0.4, 0.6 - 0.4]]],
  [["mean = avg(per(orders, line_count))"], { by: ["time:month"] }, [["2026-01-01", 2], ["2026-02-01", 0.25]]],
  [["most = max(per(customers, aov))", "aov = revenue / order_count"], { where: "region = 'EU'" }, [[150, 400 / 3]]],
  [["total = sum(per(customers, revenue))"], { by: ["lines.kind"], where: "lines.kind IS NOT NULL" }, [["a", 300], ["b", 700]]],
  [[], { by: [ID], where: "per(customers, order_count) = 0", ...FEBRUARY }, [[3], [5]]],
])("%j for %j", async (metrics, request, rows) => expect(await shop.rows(metrics, request)).toEqual(rows));

test("a notice says when a range chooses the customers that an all-time value is taken for", async () => {
  const { rows, notices } = await shop.query(["typical = avg(per(customers, revenue, all_time))"], FEBRUARY);
  expect(rows).toEqual([[400]]);
  expect(notices.join()).toContain("over all time, but typical over the range of dates, by customers.joined");
});

test("totals come from the facts that pass where, whatever having and the limit keep", async () => {
  const request = { by: ["lines.kind"], where: "orders.id <> 3", having: "revenue > 250", maxRows: 1, totals: true };
  const { rows, totals, notices } = await shop.query(
    ["revenue", "aov = revenue / order_count", "share(revenue)"],
    request,
  );
  expect({ rows, totals }).toEqual({ rows: [["a", 300, 150, 1 / 3]], totals: [null, 900, 180, 1] });
  expect(notices[0]).toContain("not an agreed definition");
  const compared = await shop.query(["revenue", "running"], { by: [REGION], ...COMPARED, totals: true });
  expect(compared.totals).toEqual([null, 500, 500, 0, 1000, 500, 500]);
});

test.each([
  [["revenue = sum(orders.total)"], {}, 'already defines "revenue"'],
  [["x = revenu * 2"], {}, 'Did you mean "revenue"'],
  [["x = sum(orders.totl)"], {}, 'In "x": There is no field "orders.totl"'],
  [["x = y", "y = x"], {}, "depends on itself"],
  [["x = max(getenv('HOME'))"], {}, "NOT_ALLOWED"],
  [["x = (SELECT 1) + revenue"], {}, "subquery"],
  [["x = per(customers, revenue)"], {}, "such as sum(per(customers, revenue))"],
  [["x = avg(per(customers, sum(orders.total)))"], {}, "per takes a dataset and a metric's name"],
  [["x = avg(per(customers, revenu))"], {}, 'no field "per(customers, revenu)"'],
  [["x = avg(per(lines, revenue))"], {}, "per needs a primary_key"],
  [["x = avg(per(customers, revenue))"], { by: ["time:month"] }, "has no time field"],
  [["circle"], {}, "depends on itself through per"],
  [["x = share(regional)"], {}, "A share cannot hold another"],
  [["regional"], { by: [ID] }, "within customers.region, so add that to by"],
  [["share(running)"], { by: ["time:month"] }, "share(…, time)"],
  [["revenue"], { where: "share(revenue) > 0.1" }, "Use having"],
  [["revenue"], { by: ["time:month"], compare: "1 month", totals: true }, "Give period or from"],
])("%j for %j is refused", async (metrics, request, message) =>
  expect(await shop.error(metrics, request)).toContain(message),
);
