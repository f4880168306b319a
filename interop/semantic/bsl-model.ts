// A model for Boring Semantic Layer with each form that `model import` translates, and tables for it.

/** With NULLs, orders of no known customer, customers with no order, and orders with no line. */
export const TABLES = `CREATE SCHEMA shop;
  CREATE MACRO pick(i, salt, n) AS (hash(i, salt) % n)::INT;
  CREATE TABLE shop.orders AS SELECT i AS id, nullif(pick(i, 1, 12), 0) AS buyer_id, 1 + pick(i, 2, 4) AS sent_from,
    1 + pick(i, 3, 4) AS sent_to, TIMESTAMP '2023-12-20' + to_seconds(pick(i, 4, 9000000)) AS placed,
    ['web', ' Shop' || chr(9), 'it''s', NULL][1 + pick(i, 5, 4)] AS channel, pick(i, 6, 3) = 0 AS paid,
    CASE WHEN pick(i, 7, 8) > 0 THEN pick(i, 8, 100) - 20 END AS amount, (pick(i, 9, 999) / 100)::DECIMAL(8, 2) AS fee,
    { browser: ['a', 'b'][1 + pick(i, 10, 2)], hits: pick(i, 11, 9) } AS device, [i, i % 3] AS tags FROM range(200) t(i);
  CREATE TABLE shop.customers AS SELECT i AS id, ['north', 'south', NULL][1 + i % 3] AS region, 10 * i AS credit,
    1 + i % 4 AS city_id FROM range(3, 15) t(i);
  CREATE TABLE shop.cities AS SELECT i AS id, 'city ' || i AS city FROM range(1, 5) t(i);
  CREATE TABLE shop.lines AS SELECT pick(i, 12, 220) AS order_id, 'item ' || pick(i, 13, 4) AS item,
    1 + pick(i, 14, 5) AS quantity FROM range(300) t(i);
  DROP MACRO pick`;

export const DIMENSIONS = [
  "_.channel",
  "_['channel'].strip().lower()",
  "_.channel.upper().reverse().right(2)",
  "_.channel.substr(1, 2) + '-' + _.channel.substr(2)",
  "_.channel.fill_null('none').replace('e', 'E').length()",
  "_.channel.isin(['web', \"it's\"])",
  "_.channel.notin(('web', 'it\\'s'))",
  "_.channel.contains('e') | _.channel.endswith('s') & ~_.paid",
  "_.channel.startswith('w').ifelse('online', None)",
  "_.channel.like('%o%')",
  "_.channel.re_search(r'^\\s')",
  "_.channel.re_extract('(\\w)(\\w)', 2)",
  "_.channel.re_replace('[a-h]', '*')",
  "_.channel == None",
  "_.channel != 'web'",
  "_.channel.identical_to('web')",
  "_.channel.nullif('web').coalesce(_.device.browser)",
  "_.amount // 30",
  "_.amount % 3",
  "-_.amount.sign() ** 2",
  "(_.amount / 40).round()",
  "(_.amount / 397).round(1)",
  "(_.amount / 40).ceil() - (_.amount / 40).floor().abs()",
  "_.amount.between(0, 40)",
  "_.amount.isnull()",
  "_.fee.cast('int').cast('string')",
  "_.device.browser",
  "lambda t: t.amount > 2 * 1_0",
  "_.placed.year() * 100 + _.placed.quarter()",
  "_.placed.week_of_year()",
  "_.placed.hour() + _.placed.minute() + _.placed.second()",
  "_.placed.truncate('W')",
  "_.placed.date()",
  "_.placed.strftime('%Y-%m')",
];

export const MEASURES = [
  "_.count(where=_.paid)",
  "_.amount.count()",
  "_.buyer_id.nunique(where=(_.amount > 10) & _.channel.notnull())",
  "_.amount.sum(where=_.channel == 'web')",
  "(_.amount * _.fee).sum()",
  "_.paid.sum()",
  "_.paid.mean()",
  "(_.amount > 30).mean()",
  "_.amount.mean()",
  "_.amount.min()",
  "_.placed.max()",
  "_.amount.median()",
  "_.amount.quantile(0.9)",
  "_.amount.std()",
  "_.amount.var(how='pop')",
  "(_.amount > 77).any()",
  "(_.amount > -19).all()",
  "_.device.hits.sum()",
  "_.amount.sum() / _.count()",
  "_.amount.max() - _.amount.min()",
  "_.revenue / _.order_count",
  "_.revenue / _.all(_.revenue)",
  "100 * _.amount.sum() / _.all(_.amount.sum())",
  "_.amount.mean() / _.all(_.amount.mean()) * 100",
];

const numbered = (prefix: string, expressions: string[]) =>
  Object.fromEntries(expressions.map((expression, index) => [`${prefix}${index}`, expression]));
const join = (model: string, left_on: string, right_on = "id", type = "one") => ({ model, type, left_on, right_on });
const orderMeasures = { revenue: "_.amount.sum()", order_count: "_.count()" };

export const MODEL = {
  cities: { table: "cities", dimensions: { city: "_.city" } },
  customers: {
    table: "customers",
    dimensions: { region: "_.region" },
    measures: { credit: "_.credit.sum()", count: "_.count()" },
    joins: { cities: join("cities", "city_id") },
  },
  lines: {
    table: "lines",
    dimensions: { item: "_.item" },
    measures: { units: "_.quantity.sum()", count: "_.count()" },
  },
  orders: {
    table: "orders",
    dimensions: {
      ...numbered("d", DIMENSIONS),
      paid: "_.paid",
      twice: "_.amount * 2",
      over_dimension: "_.twice > 50",
      placed: { expr: "_.placed", is_time_dimension: true, smallest_time_grain: "day", derived_dimensions: ["month"] },
    },
    measures: { ...orderMeasures, ...numbered("m", MEASURES), fee: "_.fee.sum()", tag_count: "_.tags.count()" },
    calculated_measures: { net: "_.revenue - _.fee", net_each: "(_.net / _.order_count).round(2)" },
  },
  sales: {
    table: "orders",
    dimensions: { paid: "_.paid" },
    measures: { sold: "_.amount.sum()" },
    joins: {
      origin: join("cities", "sent_from"),
      destination: join("cities", "sent_to"),
      customers: join("customers", "buyer_id"),
      lines: join("lines", "id", "order_id", "many"),
    },
  },
  // The filter reads the dimension, and the measure the column.
  large: {
    table: "orders",
    filter: "(_.amount > 100) & _.channel.isin(['web'])",
    dimensions: { amount: "_.amount * 2", paid: "_.paid" },
    measures: { large_amount: "_.amount.sum()" },
  },
};
