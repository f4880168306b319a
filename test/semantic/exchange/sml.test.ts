import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { importModel } from "../../../src/semantic/exchange/import.js";
import { connect } from "../../support/client.js";
import { sampleConfig } from "../../support/sample-lake.js";
import { ask, folderOf, lake, listed } from "./converting.js";

const object = (object_type: string, unique_name: string, keys: object) => ({ object_type, unique_name, ...keys });
const dataset = (name: string, connection_id: string, keys = {}) =>
  object("dataset", name, { connection_id, table: name, ...keys });
const metric = (name: string, calculation_method: string, dataset: string, column: string, keys = {}) =>
  object("metric", name, { calculation_method, dataset, column, ...keys });
const level = (unique_name: string, dataset: string, key: string, keys = {}) => ({
  unique_name,
  dataset,
  key_columns: [key],
  name_column: key,
  ...keys,
});
const dimension = (name: string, levels: { unique_name: string }[], keys = {}) =>
  object("dimension", name, {
    level_attributes: levels,
    hierarchies: [{ unique_name: name, levels: levels.map(({ unique_name }) => ({ unique_name })) }],
    ...keys,
  });
const link = (dataset: string, column: string, to: object, role_play?: string) => ({
  unique_name: `${dataset} ${column}`,
  from: { dataset, join_columns: [column] },
  to,
  role_play,
});
const DAY = { dimension: "Date", level: "Day" };
const CUSTOMER = [
  level("Segment", "customers", "segment"),
  level("Customer", "customers", "id", { name_column: "name" }),
];
const SIGNED_UP = link("customers", "signed_up_on", DAY, "Signup {0}");

const OBJECTS = [
  object("catalog", "shop", { version: 1.6 }),
  object("connection", "sales", { database: "lake", schema: "sales" }),
  object("connection", "supply", { database: "lake", schema: "supply" }),
  dataset("orders", "sales", {
    columns: [
      { name: "Order Day", sql: 'CAST("ordered_at" AS DATE)' },
      { name: "Lost", sql: "CASE WHEN status = 'cancelled' THEN total END" },
    ],
  }),
  dataset("order_items", "sales"),
  dataset("customers", "sales"),
  dataset("products", "supply"),
  dataset("inventory", "supply", { columns: [{ name: "counted_on", data_type: "date" }] }),
  dataset("dates", "sales", {
    sql: "SELECT range::DATE AS day, year(range) AS year FROM range(DATE '2020-01-01', DATE '2027-01-01', INTERVAL 1 DAY)",
    columns: [{ name: "day", data_type: "date" }],
  }),
  dimension("Date", [level("Year", "dates", "year"), level("Day", "dates", "day", { time_unit: "day" })], {
    type: "time",
  }),
  dimension("Customer", CUSTOMER, { relationships: [SIGNED_UP] }),
  dimension("Product", [level("Product", "products", "id")]),
  dimension("Order Status", [level("Order Status", "orders", "status")], { is_degenerate: true }),
  object("model", "Shop", {
    relationships: [
      link("orders", "Order Day", DAY, "Order {0}"),
      link("orders", "customer_id", { dimension: "Customer", level: "Customer" }),
      link("order_items", "product_id", { dimension: "Product", level: "Product" }),
      link("inventory", "product_id", { dimension: "Product", level: "Product" }),
      link("inventory", "counted_on", DAY, "Count {0}"),
    ],
  }),
  metric("Gross Sales", "sum", "orders", "total", { format: "standard" }),
  metric("Lost Sales", "sum", "orders", "Lost"),
  metric("Buyers", "count distinct", "orders", "customer_id"),
  metric("Units Sold", "sum", "order_items", "quantity"),
];

/** Each of `changes` is added, or replaces its namesake. */
function converted(...changes: ReturnType<typeof object>[]) {
  const files = [...OBJECTS, ...changes].map((each) => [
    `${each.object_type}/${each.unique_name}.yml`,
    stringify(each),
  ]);
  return importModel(folderOf(Object.fromEntries(files)), lake.session());
}
const calculation = (expression: string) => object("metric_calc", "M", { expression });

test("each role of a dimension is a dataset, also behind another dimension", async () => {
  const result = await converted();
  expect(listed(result)).toBe("");
  expect(parse(result.yaml).metrics).toContainEqual({
    name: "gross_sales",
    expression: "sum(orders.total)",
    format: "#,##0.00",
  });
  const by = ["order_dates.day:month", "signup_dates.year", "customers.segment", "orders.order_status"];
  expect(await ask(result.yaml, ["gross_sales", "buyers"], { by })).toEqual(
    await lake.rows(`SELECT date_trunc('month', ordered_at)::DATE, year(signed_up_on), segment, status, sum(total), count(DISTINCT customer_id)
      FROM sales.orders LEFT JOIN sales.customers c ON c.id = customer_id GROUP BY ALL ORDER BY ALL`),
  );
});

test("a metric does not reach a dimension through another fact", async () => {
  const { yaml } = await converted();
  await expect(ask(yaml, ["units_sold"], { by: ["count_dates.year"] })).rejects.toThrow(/No relationship leads/);
});

test("the last non-empty value is found in each group", async () => {
  const { yaml } = await converted(
    metric("Last Lost", "sum", "orders", "Lost", {
      semi_additive: { position: "last", relationships: ["orders Order Day"] },
    }),
  );
  const rows = await lake.rows(`SELECT channel, sum(total) FROM (FROM sales.orders WHERE status = 'cancelled'
    QUALIFY ordered_at::DATE = max(ordered_at::DATE) OVER (PARTITION BY channel)) GROUP BY 1 ORDER BY 1`);
  expect(await ask(yaml, ["last_lost"], { by: ["orders.channel"] })).toEqual(rows);
});

const LOST = "sum(total) FILTER (status = 'cancelled')";
test.each([
  ["[Measures].[Gross Sales] - [Measures].[Lost Sales] -- net", `sum(total) - coalesce(${LOST}, 0)`],
  ["Measures.[Lost Sales] + 2 * [measures].[Lost Sales]", `3 * ${LOST}`],
  ["IIF([Measures].[Lost Sales] = 0, -1, DIVIDE(4, 2))", `CASE WHEN ${LOST} IS NULL THEN -1 ELSE 2 END::DOUBLE`],
  [
    "CASE WHEN NOT ISEMPTY([Measures].[Lost Sales]) AND 1 < 2 THEN [Measures].[Buyers] END",
    `CASE WHEN ${LOST} > 0 THEN count(DISTINCT customer_id) END`,
  ],
])("the calculation %s treats an empty value as MDX does", async (mdx, sql) => {
  const { yaml } = await converted(calculation(mdx));
  const rows = await lake.rows(`SELECT status, ${sql} FROM sales.orders GROUP BY 1 ORDER BY 1`);
  expect(await ask(yaml, ["m"], { by: ["orders.status"] })).toEqual(rows);
});

test.each([
  [calculation("([Measures].[Buyers], [Date].[Date].CurrentMember.PrevMember)"), /^metric "M": .* at \[Date\]/],
  [calculation("[Measures].[Nothing] * 2"), /^metric "M": It depends on "Nothing"/],
  [metric("M", "percentile", "orders", "total"), /^metric "M": An estimated percentile/],
  [metric("M", "sum", "orders", "total", { filter: "x" }), /^metric "M": .*filter/],
  [
    metric("M", "sum", "inventory", "units", { semi_additive: { position: "last_child" } }),
    /^metric "M": Its position/,
  ],
  [
    metric("M", "sum", "inventory", "units", {
      semi_additive: { position: "last", relationships: ["inventory product_id"] },
    }),
    /^metric "M": It must be semi-additive over one time dimension/,
  ],
  [
    dimension("Product", [level("Product", "products", "id")], {
      hierarchies: [{ default_member: { expression: "x" } }],
    }),
    /^metric "Units Sold": A default member of Product/,
  ],
  [object("model", "Other", { perspectives: [{ unique_name: "No PII" }] }), /^perspective "No PII": Everyone sees/],
])("%j is listed", async (change, reason) => {
  expect(listed(await converted(change))).toMatch(reason);
});

const secured = (column: string, keys = {}) => [
  dataset("payments", "sales"),
  object("row_security", "Own", { dataset: "payments", filter_key_column: "Key", id_type: "user", scope: "fact" }),
  dimension("Customer", CUSTOMER, {
    relationships: [{ ...link("customers", column, { row_security: "Own" }), ...keys }],
  }),
];

test("row security filters the tables that hold its key, for pasted policies", async () => {
  const result = await converted(...secured("id"));
  expect(listed(result)).toMatch(/^row security "Own": Give each caller the attribute key/);
  const access = { principals: { ana: { attributes: { key: [1, 2] } } }, ...parse(result.policies ?? "") };
  const server = await connect(["--config", sampleConfig({ access }), "--as", "ana"]);
  const counts = (...tables: string[]) => `SELECT ${tables.map((table) => `(SELECT count(*) FROM sales.${table})`)}`;
  expect((await server.call("run-sql", { sql: counts("customers", "orders", "payments") })).data.rows).toEqual(
    await lake.rows(counts("customers WHERE id < 3", "orders WHERE customer_id < 3", "payments WHERE false")),
  );
});

test("row security closes a table that only a join would filter, though its relationship has a mistake", async () => {
  const result = await converted(...secured("segment", { unknown: 1 }));
  expect(parse(result.policies ?? "").policies).toEqual([
    { on: "lake.sales.customers", rows: "list_contains(principal('key'), segment)" },
    { on: "lake.sales.orders", rows: "false" },
    { on: "lake.sales.payments", rows: "false" },
  ]);
  expect(listed(result)).toContain("no rows are given of lake.sales.orders");
});
