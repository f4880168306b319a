// A dbt model with a metric of each kind that `model import` takes, and tables for it.

/** Sales at any hour, with empty days, an empty month, NULLs and unknown buyers, across a leap day. */
export const tablesSql = (seed: number): string => `CREATE SCHEMA mf;
  CREATE MACRO pick(i, salt, n) AS (hash(i, salt, ${seed}) % n)::INT;
  CREATE TABLE mf.sales AS FROM (
    SELECT i AS id, TIMESTAMP '2023-01-12' + to_hours(pick(i, 1, 11700)) AS sold, nullif(pick(i, 2, 9), 0) AS buyer_id,
      ['web', 'shop', NULL][1 + pick(i, 3, 3)] AS channel, CASE WHEN pick(i, 4, 8) > 0 THEN pick(i, 5, 100) END AS amount
    FROM range(500) t(i)) WHERE month(sold) <> 8;
  CREATE TABLE mf.budgets AS SELECT i AS id, DATE '2023-01-01' + pick(i, 6, 500) AS planned, pick(i, 7, 9) AS buyer_id,
    pick(i, 8, 900) AS amount FROM range(40) t(i);
  CREATE TABLE mf.customers AS SELECT i AS id, ['north', 'south', NULL][1 + i % 3] AS region,
    DATE '2022-01-10' + 11 * i::INT AS joined FROM range(1, 8) t(i);
  -- One visit a day at most for each buyer, since MetricFlow credits any one of a tie.
  CREATE TABLE mf.visits AS FROM (
    SELECT i AS id, TIMESTAMP '2023-01-05' + to_hours(pick(i, 9, 11700)) AS seen, nullif(pick(i, 10, 9), 0) AS buyer_id,
      ['web', 'shop', NULL][1 + pick(i, 11, 3)] AS channel
    FROM range(600) t(i)) QUALIFY id = min(id) OVER (PARTITION BY buyer_id, seen::DATE);
  CREATE TABLE mf.days AS SELECT range AS ds, time_bucket(INTERVAL 28 DAY, range) AS cycle
    FROM range(TIMESTAMP '2021-01-01', TIMESTAMP '2026-01-01', INTERVAL 1 DAY);
  DROP MACRO pick`;

const SEMANTIC_MODELS = `project_configuration:
  time_spines:
    - node_relation: { schema_name: mf, alias: days }
      primary_column: { name: ds, time_granularity: day }
      custom_granularities: [{ name: cycle }]
---
semantic_model:
  name: visits
  node_relation: { schema_name: mf, alias: visits }
  defaults: { agg_time_dimension: seen }
  entities:
    - { name: visit, type: primary, expr: id }
    - { name: buyer, type: foreign, expr: buyer_id }
  dimensions:
    - { name: seen, type: time, type_params: { time_granularity: day } }
    - { name: channel, type: categorical }
  measures:
    - { name: visit_count, agg: sum, expr: "1" }
    - { name: visitors, agg: count_distinct, expr: buyer_id }
---
semantic_model:
  name: sales
  node_relation: { schema_name: mf, alias: sales }
  defaults: { agg_time_dimension: sold }
  entities:
    - { name: sale, type: primary, expr: id }
    - { name: buyer, type: foreign, expr: buyer_id }
  dimensions:
    - { name: sold, type: time, type_params: { time_granularity: day } }
    - { name: shipped, type: time, expr: sold + INTERVAL 3 DAY, type_params: { time_granularity: week } }
    - { name: channel, type: categorical }
  measures:
    - { name: amount, agg: sum, create_metric: true }
    - { name: sale_count, agg: sum, expr: "1", create_metric: true }
    - { name: priced, agg: count, expr: amount, create_metric: true }
    - { name: buyers, agg: count_distinct, expr: buyer_id, create_metric: true }
    - { name: mean, agg: average, expr: amount, create_metric: true }
    - { name: largest, agg: max, expr: amount, create_metric: true }
    - { name: large, agg: sum_boolean, expr: amount > 50, create_metric: true }
    - { name: middle, agg: median, expr: amount, create_metric: true }
    - { name: p90, agg: percentile, expr: amount, agg_params: { percentile: 0.9, use_discrete_percentile: true }, create_metric: true }
    - { name: sent, agg: sum, expr: amount, agg_time_dimension: shipped, create_metric: true }
    - { name: closing, agg: sum, expr: amount, non_additive_dimension: { name: sold, window_choice: max }, create_metric: true }
    - { name: opening, agg: sum, expr: amount, non_additive_dimension: { name: sold, window_choice: min, window_groupings: [buyer] }, create_metric: true }
---
semantic_model:
  name: budgets
  node_relation: { schema_name: mf, alias: budgets }
  defaults: { agg_time_dimension: planned }
  entities:
    - { name: budget, type: primary, expr: id }
    - { name: buyer, type: foreign, expr: buyer_id }
  dimensions:
    - { name: planned, type: time, type_params: { time_granularity: month } }
  measures:
    - { name: plan, agg: sum, expr: amount, create_metric: true }
---
semantic_model:
  name: customers
  node_relation: { schema_name: mf, alias: customers }
  entities:
    - { name: buyer, type: primary, expr: id }
  dimensions:
    - { name: region, type: categorical }
    - { name: joined, type: time, type_params: { time_granularity: month } }
  measures:
    - { name: customer_count, agg: sum, expr: "1", agg_time_dimension: joined }
`;

const WEB = "{{ Dimension('sale__channel') }} = 'web'";
const NORTH = "{{ Dimension('buyer__region') }} = 'north'";
const FILLED = { name: "amount", fill_nulls_with: 0 };
const DENSE = { ...FILLED, join_to_timespine: true };

const simple = (measure: string | object, filter?: string) => ({ type: "simple", type_params: { measure }, filter });
const cumulative = (measure: string | object, cumulative_type_params: object, filter?: string) => ({
  type: "cumulative",
  type_params: { measure, cumulative_type_params },
  filter,
});
const ratio = (numerator: object, name: string) => ({
  type: "ratio",
  type_params: { numerator, denominator: { name } },
});
const derived = (expr: string, ...inputs: object[]) => {
  const named = expr.match(/\b(?!earlier)[a-z_]+/g)?.map((name) => ({ name })) ?? [];
  return { type: "derived", type_params: { expr, metrics: [...named, ...inputs] } };
};
const offset = (name: string, offset_window: string, expr = "earlier") =>
  derived(expr, { name, alias: "earlier", offset_window });

const startOf = (name: string, offset_to_grain: string, expr = "earlier") =>
  derived(expr, { name, alias: "earlier", offset_to_grain });
const conversion = (params: object, filter?: string) => ({
  type: "conversion",
  type_params: {
    conversion_type_params: {
      base_measure: "visit_count",
      conversion_measure: "sale_count",
      entity: "buyer",
      ...params,
    },
  },
  filter,
});

const DECLARED = {
  web: simple("amount", WEB),
  north_count: simple("sale_count", NORTH),
  early: simple("amount", "{{ TimeDimension('metric_time', 'day') }} <= '2024-02-10'"),
  web_closing: simple("closing", WEB),
  filled: simple(FILLED, WEB),
  filled_count: simple({ name: "priced", fill_nulls_with: -1 }, WEB),
  dense: simple(DENSE),
  total: cumulative("amount", {}),
  total_last: cumulative("amount", { period_agg: "last" }, WEB),
  total_mean: cumulative("buyers", { period_agg: "average" }),
  week_first: cumulative("amount", { window: "7 days" }),
  days_last: cumulative("sale_count", { window: "3 days", period_agg: "last" }),
  days_mean: cumulative(FILLED, { window: "2 days", period_agg: "average" }),
  dense_first: cumulative(DENSE, { window: "2 days" }),
  dense_mean: cumulative(DENSE, { window: "3 days", period_agg: "average" }),
  month_last: cumulative("amount", { window: "1 month", period_agg: "last" }),
  quarter_first: cumulative("mean", { window: "1 quarter" }),
  mtd: cumulative("amount", { grain_to_date: "month" }),
  ytd: cumulative("priced", { grain_to_date: "year", period_agg: "average" }),
  plan_mean: cumulative("plan", { window: "2 months", period_agg: "average" }),
  sent_first: cumulative("sent", { window: "1 month" }),
  share: ratio({ name: "web" }, "amount"),
  north_share: ratio({ name: "priced", filter: NORTH }, "buyers"),
  elsewhere: derived("sale_count - north_count"),
  rest: derived("amount - filled"),
  gap: derived("amount - plan"),
  twice: derived("2 * week_first - mtd"),
  days_ago: offset("amount", "5 days"),
  month_ago: offset("amount", "1 month"),
  year_change: offset("sale_count", "1 year", "sale_count - earlier"),
  filled_change: offset("filled", "1 month", "filled - earlier"),
  dense_change: offset("dense", "1 week", "dense - earlier"),
  buyers_ago: offset("buyers", "1 quarter"),
  closing_ago: offset("closing", "1 month"),
  plan_ago: offset("plan", "1 month"),
  window_ago: offset("month_last", "1 month"),
  mtd_ago: offset("mtd", "1 week"),
  share_ago: offset("share", "1 month"),
  nested_ago: offset("month_ago", "1 quarter"),
  rest_ago: offset("rest", "14 days"),
  twice_ago: offset("twice", "1 month"),
  mondays: simple("amount", "{{ TimeDimension('sale__sold', date_part_name='dow') }} = 1"),
  rare_buyers: simple("customer_count", "{{ Metric('north_count', group_by=['buyer']) }} < 60"),
  big_buyers: simple("customer_count", "{{ Metric('share', ['sale__buyer']) }} > 0.33"),
  month_start: startOf("amount", "month"),
  since_monday: startOf("sale_count", "week", "sale_count - earlier"),
  year_start: startOf("plan", "year"),
  rest_at_start: startOf("elsewhere", "quarter"),
  converted: conversion({}),
  converted_week: conversion({ window: "7 days" }, "{{ Dimension('visit__channel') }} = 'web'"),
  converted_buyers: conversion({ base_measure: "visitors", conversion_measure: "buyers", window: "1 month" }),
  converted_alike: conversion({
    window: "20 days",
    constant_properties: [{ base_property: "channel", conversion_property: "channel" }],
  }),
  converted_count: conversion({
    window: "3 days",
    calculation: "conversions",
    conversion_measure: { name: "sale_count", fill_nulls_with: 0 },
  }),
  converted_north: conversion({ window: "2 weeks", base_measure: { name: "visit_count", filter: NORTH } }),
};

export const METRICS = [
  ...(SEMANTIC_MODELS.match(/(?<=- \{ name: )\w+(?=.*create_metric)/g) ?? []),
  ...Object.keys(DECLARED),
];

/** In MetricFlow's own format, with one object in each document. */
export const MODEL = [
  SEMANTIC_MODELS,
  ...Object.entries(DECLARED).map(([name, metric]) => `metric: ${JSON.stringify({ name, ...metric })}\n`),
].join("---\n");
