import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { ask, imported, lake, listed } from "./converting.js";

// interop/semantic/bsl.test.ts checks each translation against the library itself.

const withOrders = (orders: object) =>
  imported({
    "shop.yml": stringify({
      profile: "warehouse",
      customers: { table: "customers", dimensions: { segment: "_.segment" }, measures: { count: "_.count()" } },
      orders: { table: "orders", dimensions: { status: "_.status" }, measures: { count: "_.count()" }, ...orders },
    }),
  });

test("a filtered model with a join, a calculated measure and labels", async () => {
  const result = await withOrders({
    filter: "_.status != 'cancelled'",
    measures: {
      total: { expr: "_.total.sum()", metadata: { unit: "EUR", format: "currency_eur", status: "Certified" } },
      count: "_.count()",
    },
    calculated_measures: { mean: { expr: "_.total / _.count", metadata: { format: "#,##0.00", owner: "finance" } } },
    joins: { buyer: { model: "customers", left_on: "customer_id", right_on: "id" } },
  });
  expect(listed(result)).toBe("");
  expect(parse(result.yaml).metrics.slice(1)).toEqual([
    { name: "total", expression: "sum(orders.total)", unit: "EUR", status: "certified" },
    { name: "orders_count", expression: "count(orders.*)" },
    { name: "mean", expression: "total / orders_count", format: "#,##0.00", owner: "finance" },
  ]);
  expect(await ask(result.yaml, ["total", "orders_count"], { by: ["buyer.segment"] })).toEqual(
    await lake.rows(`SELECT segment, sum(total), count(*) FROM sales.orders LEFT JOIN sales.customers c ON c.id = customer_id
      WHERE status <> 'cancelled' GROUP BY 1 ORDER BY 1`),
  );
});

test.each([
  ["_.total.cumsum()", /cumsum\(\), as it is called here, is not translated/],
  ["_.total.sum(order_by=_.id)", /sum\(\), as it is called/],
  ["_.total.sum().sum()", /aggregate sum\(\) where a value of each row/],
  ["_.count(where=(_.id & 4) > 0)", /bitwise/],
  ["_.count(where=1 < _.id < 5)", /cannot be translated at </],
  ["_.count(where=_.a and _.b)", /cannot be translated at and/],
  ["_.count(where=_.status == '\\x41')", /cannot be translated at '/],
  ["__import__('os').getpid()", /cannot be translated at __import__/],
  ["_.total.sum(", /ends too soon/],
  [`${"(".repeat(5000)}1`, /over 1000 parts/],
  ["_.count() - _.all(_.count())", /all\(\), as it is called here/],
  ["_.m + 1", /depends on itself/],
  ["_.missing * 2", /depends on "missing"/],
  [{ expr: "_.count()", where: "_.paid" }, /where/],
])("the measure %.40s is listed", async (m, reason) => {
  const result = await withOrders({ measures: { m } });
  expect(listed(result)).toMatch(reason);
  expect(result.counts.metrics).toBe(1);
});

test.each([
  [{ filter: "_.total.rank() < 5" }, /^model "orders": Ibis's rank/],
  [{ filters: "_.total > 5" }, /^model "orders": .*filters/],
  [{ joins: { customers: { model: "customers", type: "cross" } } }, /^join "customers"/],
  [{ joins: { customers: { model: "customers", how: "inner", left_on: "a", right_on: "b" } } }, /^join "customers"/],
  [
    {
      dimensions: { state: "_.status.fill_null('new')" },
      joins: { o: { model: "orders", left_on: "a", right_on: "id" } },
    },
    /^dimension "orders.state": A row that joins no row/,
  ],
])("%j is listed", async (orders, reason) => {
  expect(listed(await withOrders(orders))).toMatch(reason);
});
