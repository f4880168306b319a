import { expect, test } from "vitest";
import { parse } from "yaml";
import { importModel } from "../../../src/semantic/exchange/import.js";
import { ask, folderOf, imported, lake, listed } from "./converting.js";

const MODELS = `
semantic_models:
  - name: orders
    model: ref('orders')
    defaults: { agg_time_dimension: ordered_at }
    entities:
      - { name: order, type: primary, expr: id }
      - { name: customer, type: foreign, expr: customer_id }
    dimensions:
      - { name: ordered_at, type: time, type_params: { time_granularity: day } }
      - { name: status, type: categorical }
      - { name: total, type: categorical, expr: "CASE WHEN total > 5000 THEN 'large' ELSE 'small' END" }
    measures:
      - { name: revenue, agg: sum, expr: total, create_metric: true }
      - { name: order_count, agg: sum, expr: 1, create_metric: true }
      - { name: last_day, agg: count, expr: id, create_metric: true, non_additive_dimension: { name: ordered_at, window_choice: max } }
  - name: customers
    model: ref('customers')
    entities: [{ name: customer, type: primary, expr: id }]
    dimensions: [{ name: segment, type: categorical }]
`;
const withMetrics = (...metrics: string[]) =>
  imported({ "models.yml": MODELS, "metrics.yml": `metrics:\n${metrics.map((each) => `  - ${each}\n`).join("")}` });
const filtered = (filter: string) =>
  `{ name: m, type: simple, type_params: { measure: revenue }, filter: "${filter}" }`;

test("a measure reads its column, though a dimension bears the same name", async () => {
  const { yaml } = await imported({ "models.yml": MODELS });
  expect(await ask(yaml, ["revenue", "order_count"])).toEqual(
    await lake.rows("SELECT sum(total), count(*) FROM sales.orders"),
  );
});

test("a filter follows entities", async () => {
  const { yaml } = await withMetrics(filtered("{{ Dimension('customer__segment') }} = 'small'"));
  const sql =
    "SELECT sum(total) FROM sales.orders o JOIN sales.customers c ON c.id = customer_id WHERE segment = 'small'";
  expect(await ask(yaml, ["m"])).toEqual(await lake.rows(sql));
});

test("a semi-additive measure takes the whole last day of a timestamp", async () => {
  const { yaml } = await imported({ "models.yml": MODELS });
  const days =
    "SELECT customer_id, date_trunc('month', ordered_at) AS month, ordered_at::DATE AS day FROM sales.orders";
  const sql = `SELECT month::DATE, count(*) FROM (${days} QUALIFY day = max(day) OVER (PARTITION BY month)) GROUP BY 1 ORDER BY 1`;
  expect(await ask(yaml, ["last_day"], { by: ["time:month"] })).toEqual(await lake.rows(sql));
});

test("an alias that is also a metric's name means its own input", async () => {
  const input = `{ name: revenue, alias: order_count, filter: "{{ Dimension('order__status') }} = 'shipped'" }`;
  const { yaml } = await withMetrics(
    `{ name: m, type: derived, type_params: { expr: revenue - order_count, metrics: [revenue, ${input}] } }`,
  );
  expect(await ask(yaml, ["m"])).toEqual(
    await lake.rows("SELECT sum(total) FROM sales.orders WHERE status <> 'shipped'"),
  );
});

test.each([
  [filtered("{{ Metric('revenue', ['shop']) }} > 2"), "no semantic model that both join"],
  [filtered("{{ Dimension('customer__nope') }} = 1"), "cannot be reached from orders"],
  [filtered("{{ Dimension('order__status') }} = '{{ var('s') }}'"), "is not run"],
  [filtered("status = 'x'"), "without {{ Dimension"],
  [filtered("{{ TimeDimension('metric_time', 'fiscal_year') }} > '2026-01-01'"), "custom grain"],
  ["{ name: m, type: conversion }", "conversion metric"],
  ["{ name: m, type: simple, type_params: { measure: revenue }, filtre: x }", 'Did you mean "filter"'],
  ["{ name: m, type: derived, type_params: { expr: m, metrics: [m] } }", "depends on itself"],
  [
    "{ name: m, type: derived, type_params: { expr: revenue, metrics: [{ name: last_day, offset_to_grain: month }] } }",
    "offset_to_grain",
  ],
  [
    `{ name: m, type: cumulative, type_params: { measure: revenue }, filter: "{{ TimeDimension('metric_time') }} > '2026-01-01'" }`,
    "filters on that time",
  ],
])("%s is left out, with what depends on it", async (metric, reason) => {
  const result = await withMetrics(
    metric,
    "{ name: above, type: ratio, type_params: { numerator: m, denominator: revenue } }",
  );
  expect(listed(result)).toContain(reason);
  expect(listed(result)).toContain('metric "above": It depends on "m"');
  expect(result.warnings[0]?.place).toMatch(/metrics\.yml:2$/);
  expect(result.counts.metrics).toBe(3);
});

test("a conversion goes to the latest base event that passes the filter, in dbt 1.12's spec", async () => {
  const { yaml } = await imported({
    "models.yml": `${MODELS}
models:
  - name: payments
    semantic_model: true
    agg_time_dimension: paid_at
    columns:
      - { name: paid_at, granularity: day, dimension: time }
      - { name: tenant, entity: { type: foreign, name: customer } }
    metrics: [{ name: paid, agg: count, expr: "1" }]
metrics:
  - { name: m, type: conversion, entity: customer, base_metric: order_count, conversion_metric: paid, window: 2 days, calculation: conversions }
`.replace("type: foreign, expr: customer_id", "type: foreign, expr: tenant"),
  });
  const rows = await lake.rows(`SELECT date_trunc('month', day)::DATE, count(*) FROM (
    SELECT (SELECT max(ordered_at::DATE) FROM sales.orders o WHERE o.tenant = p.tenant AND status = 'cancelled'
      AND ordered_at < '2026-03-21' AND paid_at::DATE - ordered_at::DATE IN (0, 1)) AS day FROM sales.payments p)
    WHERE day IS NOT NULL GROUP BY 1 ORDER BY 1`);
  expect(rows).toHaveLength(3);
  expect(
    await ask(yaml, ["m"], { by: ["time:month"], where: "orders.status = 'cancelled'", to: "2026-03-20" }),
  ).toEqual(rows);
  await expect(ask(yaml, ["m"], { by: ["payments.tenant"] })).rejects.toThrow(/on a many side/);
});

test("a metric in a filter is over all time, and an entity with no row of its own is an error", async () => {
  const metrics = `metrics: [${filtered("{{ Metric('order_count', ['customer']) }} > 20")}]`;
  const { yaml } = await imported({ "models.yml": MODELS, "metrics.yml": metrics });
  expect(await ask(yaml, ["m"], { from: "2026-06-01" })).toEqual(
    await lake.rows(`SELECT sum(total) FROM (FROM sales.orders QUALIFY count(*) OVER (PARTITION BY customer_id) > 20)
      WHERE ordered_at >= '2026-06-01'`),
  );
  const fewer = yaml.replace("source: sales.customers", "source: FROM sales.customers WHERE id > 1");
  await expect(ask(fewer, ["m"])).rejects.toThrow(/A customer of orders is not in customers/);
});

test("a time spine's custom grains become the calendar, and meta gives labels", async () => {
  const { yaml } = await imported({
    "models.yml": MODELS,
    "more.yml": `
models:
  - name: days
    time_spine: { standard_granularity_column: day, custom_granularities: [{ name: fiscal_year, column_name: fy }] }
    columns: [{ name: day, granularity: day }]
metrics: [{ name: m, type_params: { measure: revenue }, config: { meta: { owner: finance, format: ".2f" } } }]`,
  });
  const { calendar, metrics } = parse(yaml);
  expect(calendar).toEqual({ dataset: "days", date: "day", grains: { fiscal_year: "fy" } });
  expect(metrics[0]).toEqual({
    name: "m",
    expression: "sum(orders.total_column)",
    owner: "finance",
    conventions: "dbt",
  });
});

test("a metric that is left out is not replaced by the measure of its name", async () => {
  expect((await withMetrics("{ name: revenue, type: conversion }")).yaml).not.toContain("name: revenue");
});

test.each([
  ["", "first(total ORDER BY day)"],
  ["period_agg: last", "last(total ORDER BY day)"],
  ["period_agg: average", "avg(total)"],
])("a running total with {%s} is valued by %s of its days", async (keys, pick) => {
  const { yaml, warnings } = await withMetrics(
    `{ name: m, type: cumulative, type_params: { measure: order_count, cumulative_type_params: { ${keys} } } }`,
  );
  const days = `SELECT day, count(*) AS total FROM range(DATE '2026-02-01', DATE '2026-03-01', INTERVAL 1 DAY) t(day)
    JOIN sales.orders ON ordered_at::DATE <= day GROUP BY day`;
  const [[, value]] = await ask(yaml, ["m"], { by: ["time:month"], from: "2026-02-01", to: "2026-02-28" });
  expect([[value]]).toEqual(await lake.rows(`SELECT ${pick} FROM (${days})`));
  expect(value).toBeGreaterThan(0);
  expect(warnings).toEqual([]);
});

test("a time keeps its declared grain in where, and a count of no rows is NULL", async () => {
  const { yaml } = await imported({ "models.yml": MODELS });
  expect(await ask(yaml, ["order_count"], { where: "orders.ordered_at <= '2026-02-10'" })).toEqual(
    await lake.rows("SELECT count(*) FROM sales.orders WHERE ordered_at < '2026-02-11'"),
  );
  expect(await ask(yaml, ["order_count"], { where: "orders.status = 'lost'" })).toEqual([[null]]);
});

const nested = (keys: string) => `
models: [{ name: orders, semantic_model: true, metrics: [{ name: m, agg: percentile, expr: total, ${keys} }] }]`;
const compiled = (params: string) => `
semantic_models: [{ name: orders, node_relation: { alias: orders } }]
metrics:
  - name: m
    type: simple
    type_params: { expr: total, metric_aggregation_params: { semantic_model: orders, agg: percentile, agg_params: { ${params} } } }`;

test.each([
  ["quantile_cont(total::DOUBLE, 0.95)", nested("percentile: 95.0, percentile_type: continuous")],
  ["quantile_disc(total, 0.999)", nested("percentile: 99.9, percentile_type: discrete")],
  ["quantile_cont(total::DOUBLE, 0.95)", compiled("percentile: 95.0, use_approximate_percentile: true")],
  ["quantile_disc(total, 0.9)", compiled("percentile: 0.9, use_discrete_percentile: true")],
])("a percentile of dbt 1.12 is %s", async (sql, text) => {
  const { yaml } = await imported({ "m.yml": text });
  expect(await ask(yaml, ["m"])).toEqual(await lake.rows(`SELECT ${sql} FROM sales.orders`));
});

const SHIPPED = "SELECT sum(total) FROM sales.orders WHERE status = 'shipped'";

test("a manifest names its own schema, and its nulls mean not set", async () => {
  const filter = { where_filters: [{ where_sql_template: "{{ Dimension('order__status') }} = 'shipped'" }] };
  const measure = { name: "revenue", filter, alias: null, join_to_timespine: false, fill_nulls_with: null };
  const manifest = {
    semantic_models: [
      {
        name: "orders",
        node_relation: { alias: "orders", schema_name: "sales", database: "warehouse" },
        defaults: { agg_time_dimension: "ordered_at" },
        entities: [{ name: "order", type: "primary", expr: "id", role: null }],
        dimensions: [
          { name: "status", type: "categorical", type_params: null, expr: null },
          { name: "ordered_at", type: "time", type_params: { time_granularity: "day", validity_params: null } },
        ],
        measures: [{ name: "revenue", agg: "sum", expr: "total", agg_params: null, config: { meta: {} } }],
      },
    ],
    metrics: [
      {
        name: "m",
        description: "",
        type: "simple",
        filter: null,
        type_params: { measure, metrics: [], input_measures: [measure], window: null },
      },
      {
        name: "w",
        type: "cumulative",
        type_params: { measure, cumulative_type_params: { window: { count: 7, granularity: "day" } } },
      },
    ],
  };
  const { yaml } = await importModel(folderOf({ "semantic_manifest.json": JSON.stringify(manifest) }), lake.session());
  expect(yaml).toContain("source: sales.orders");
  expect(yaml).toContain("window: 7 days");
  expect(await ask(yaml, ["m"])).toEqual(await lake.rows(SHIPPED));
});

test("the spec that nests metrics under models imports", async () => {
  const result = await imported({
    "orders.yml": `
models:
  - name: plain
  - name: orders
    semantic_model: { enabled: true }
    agg_time_dimension: day
    columns:
      - { name: id, entity: { type: primary, name: order } }
      - { name: ordered_at, granularity: day, dimension: { type: time, name: day } }
      - { name: status, dimension: categorical }
    metrics:
      - { name: shipped, type: simple, agg: sum, expr: total, filter: "{{ Dimension('order__status') }} = 'shipped'" }
metrics:
  - { name: so_far, type: cumulative, input_metric: shipped, period_agg: last }
  - { name: same, type: derived, expr: s, input_metrics: [{ name: shipped, alias: s }] }`,
  });
  expect(listed(result)).toBe("");
  for (const name of ["shipped", "so_far", "same"])
    expect(await ask(result.yaml, [name])).toEqual(await lake.rows(SHIPPED));
});

test("a dated dimension gets no join that would ignore its dates", async () => {
  const dated = MODELS.replace("name: customer, type: primary", "name: customer, type: natural");
  const result = await imported({ "models.yml": dated });
  expect(result.counts.relationships).toBe(0);
  expect(listed(result)).toContain("validity dates");
});

test("a syntax error in a later document gives its line in the file", async () => {
  const text = "---\nmetric:\n  name: a\n---\nmetric:\n\tname: b\n";
  await expect(imported({ "m.yaml": text })).rejects.toThrow(/m\.yaml:6: YAML is indented with spaces/);
});

const SALES = "semantic_models: [{ name: s, model: \"ref('sales')\" }]";

test.each([
  [{}, "source: sales"],
  [{ "p.yml": "models: [{ name: sales, config: { alias: orders, schema: mart } }]" }, "source: mart.orders"],
  [
    {
      "p.yml": "models: [{ name: sales, config: { alias: x } }]",
      "sales.sql": "{{ config(tags=['a'],\n alias='orders') }}",
    },
    "source: orders",
  ],
  [
    { "sales.sql": "{{ config(materialized='table') }} {# config(alias='x') #} SELECT 1 WHERE alias = 'y'" },
    "source: sales",
  ],
  [{ "sales.sql": "{{ config(alias=var('name')) }}" }, "alias of its model is computed"],
  [{ "sales.sql": "{{ config(alias='a' ~ 'b') }}" }, "alias of its model is computed"],
  [{ "p.yml": "models: [{ name: sales, versions: [{ v: 2 }] }]" }, "has versions"],
  [{ "dbt_project.yml": "models:\n  shop:\n    sales:\n      +alias: orders" }, "its own rule"],
  [{ "macros/m.sql": "{% macro generate_alias_name(name, node) %}" }, "its own rule"],
])("a ref beside %j gives %s", async (files, outcome) => {
  const file = `${folderOf({ "dbt_project.yml": "name: shop", "models/s.yml": SALES, ...files })}/models/s.yml`;
  expect(await importModel(file, lake.session()).then(({ yaml }) => yaml, String)).toContain(outcome);
});
