type Cases = Record<string, string>;

const over = (table: string, list: string) => `SELECT id, ${list} FROM ${table}`;
const orders = (list: string) => over("orders", list);
const customers = (list: string) => over("customers", list);

/** Both engines read these, though not always alike. */
const IN_BOTH: Cases = {
  star: "SELECT * FROM orders",
  filter: "SELECT id, status FROM orders WHERE status IN ('open', 'paid') AND qty BETWEEN 1 AND 7 OR shipped IS NULL",
  negation:
    "SELECT id FROM orders WHERE NOT (paid AND price > 10) AND status NOT LIKE 'o%' AND day <> DATE '2024-02-29'",
  inner_join: "SELECT o.id, c.name, o.price FROM orders o JOIN customers c ON c.id = o.customer_id",
  left_join:
    "SELECT c.id, count(o.id) AS n, coalesce(sum(o.price), 0) AS total FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY c.id",
  full_join: "SELECT id, name, qty FROM orders FULL JOIN customers USING (id)",
  comma_join: "SELECT a.id AS a, b.id AS b FROM shop.orders a, prod.shop.orders b WHERE a.day > b.shipped",
  nested_view:
    "SELECT country, sum(total) AS total FROM paid_orders p JOIN customers c ON c.id = p.customer_id GROUP BY 1",
  ctes: "WITH t AS (SELECT customer_id, sum(qty) AS n FROM orders GROUP BY 1), big AS (SELECT * FROM t WHERE n > 1) SELECT name, n FROM big JOIN customers ON id = customer_id",
  semi_joins:
    "SELECT id FROM customers c WHERE id IN (SELECT customer_id FROM orders) AND NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND qty < 0)",
  not_in: "SELECT id FROM customers WHERE id NOT IN (SELECT customer_id FROM orders) OR id = 1",
  scalar_subquery: "SELECT id, (SELECT max(price) FROM orders o WHERE o.customer_id = c.id) AS most FROM customers c",
  unions: "SELECT id AS n FROM orders UNION SELECT qty FROM orders UNION ALL SELECT price FROM orders",
  differences: "SELECT id FROM customers EXCEPT SELECT customer_id FROM orders INTERSECT SELECT id FROM customers",
  distinct_rows: "SELECT DISTINCT customer_id, paid FROM orders",
  first_rows: "SELECT id, qty FROM orders ORDER BY qty, id LIMIT 3",
  lookup: "SELECT id, label FROM orders JOIN (VALUES ('open', 1.5), ('paid', 20)) AS t(code, label) ON code = status",
  branches: orders(
    "CASE WHEN qty > 5 THEN 'many' WHEN qty > 0 THEN 'few' END AS a, CASE status WHEN 'paid' THEN price ELSE 0 END AS b, if(paid, qty, rate) AS c",
  ),
  missing: orders(
    "coalesce(shipped, day) AS a, nullif(status, '') AS b, greatest(qty, customer_id) AS c, least(day, shipped) AS d, status IS DISTINCT FROM 'paid' AS e",
  ),
  whole_numbers: orders("qty / 2 AS a, qty % 3 AS b, -qty * id + 1 AS c, abs(qty) AS d, id / nullif(qty, 0) AS e"),
  decimals: orders(
    "price * qty AS a, price / 3 AS b, price * 1.19 - 0.005 AS c, price / nullif(qty, 0) AS d, price % 4 AS e, 100.0 * qty / 7 AS f",
  ),
  rounding: `${orders("round(price) AS a, round(price, 1) AS b, round(rate, 2) AS c, floor(price) AS d, ceil(rate) AS e, round(qty, -1) AS f")} WHERE id < 9`,
  floats: orders(
    "rate * weight AS a, sqrt(rate) AS b, ln(rate) AS c, power(rate, 2) AS d, rate > 1 AS e, rate = rate AS f, sign(rate) AS g",
  ),
  number_casts: `${orders("CAST(price AS bigint) AS a, CAST(rate AS bigint) AS b, CAST(rate AS decimal(20,2)) AS c, CAST(price AS double) AS d, CAST(paid AS int) AS e")} WHERE id < 9`,
  text_casts: orders(
    "CAST(qty AS varchar(20)) AS a, CAST(price AS varchar(20)) AS b, CAST(day AS varchar(20)) AS c, try_cast(note AS int) AS d, try_cast(note AS double) AS e, try_cast(note AS date) AS f",
  ),
  time_casts: orders(
    "CAST(placed AS date) AS a, CAST(seen AS date) AS b, hour(CAST(day AS timestamp)) AS c, second(CAST(seen AS timestamp)) AS d",
  ),
  totals:
    "SELECT count(*) AS a, count(qty) AS b, count(DISTINCT status) AS c, sum(qty) AS d, min(day) AS e, max(status) AS f, max(rate) AS g, max_by(id, price) AS h FROM orders",
  averages:
    "SELECT customer_id, avg(qty) AS a, avg(price) AS b, avg(rate) AS c, sum(price) / count(*) AS d, avg(price * qty) AS e FROM orders GROUP BY customer_id",
  conditional_totals:
    "SELECT status, count_if(paid) AS a, sum(price) FILTER (WHERE qty > 0) AS b, bool_or(paid) AS c FROM orders GROUP BY status HAVING count(qty) > 0",
  spread: "SELECT customer_id, stddev(qty) AS a, var_pop(qty) AS b FROM orders GROUP BY 1",
  subtotals: "SELECT status, paid, grouping(status) AS g, sum(qty) AS n FROM orders GROUP BY ROLLUP (status, paid)",
  no_rows: "SELECT count(*) AS a, sum(price) AS b, avg(qty) AS c, count_if(paid) AS d FROM orders WHERE id < 0",
  ranks: orders(
    "rank() OVER (ORDER BY qty) AS a, dense_rank() OVER (ORDER BY status DESC) AS b, ntile(4) OVER (ORDER BY id) AS c, percent_rank() OVER (ORDER BY rate) AS d",
  ),
  latest:
    "SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY customer_id ORDER BY shipped DESC) AS n FROM orders) t WHERE n = 1",
  running: orders(
    "sum(price) OVER (ORDER BY day) AS a, avg(price) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS b, count(*) OVER (PARTITION BY status) AS c",
  ),
  neighbours: orders(
    "lag(qty) OVER (ORDER BY id) AS a, lead(price, 2, 0) OVER (ORDER BY id) AS b, last_value(shipped) IGNORE NULLS OVER (ORDER BY id) AS c",
  ),
  letter_case: customers("upper(name) AS a, lower(name) AS b, lower(email) AS c, length(name) AS d"),
  joined_text: customers("concat(name, ' ', country) AS a, name || email AS b, concat_ws('-', country, email) AS c"),
  parts_of_text: customers(
    "substr(name, 2, 3) AS a, substring(name, -3) AS b, substr(name, 0, 2) AS c, split_part(email, '@', 2) AS d, position('a' IN email) AS e",
  ),
  tidy_text: customers(
    "trim(name) AS a, rtrim(name) AS b, lpad(country, 4, '*') AS c, rpad(name, 3, ' ') AS d, replace(tags, ',', '; ') AS e, reverse(name) AS f",
  ),
  patterns: customers(
    String.raw`email LIKE '%\_%' AS a, email LIKE '%!_%' ESCAPE '!' AS b, regexp_like(email, '^[a-z]+@') AS c, regexp_extract(email, '@([a-z]+)', 1) AS d, regexp_replace(tags, '[a-c]', '<$0>') AS e`,
  ),
  date_parts: orders(
    "year(day) AS a, quarter(day) AS b, month(placed) AS c, day(seen) AS d, hour(placed) AS e, extract(week FROM day) AS f, extract(dow FROM day) AS g, second(seen) AS h",
  ),
  periods: orders("date_trunc('month', day) AS a, date_trunc('week', placed) AS b, date_trunc('hour', seen) AS c"),
  intervals: orders(
    "day + INTERVAL '1' MONTH AS a, day - INTERVAL '7' DAY AS b, placed + INTERVAL '36' HOUR AS c, seen - INTERVAL '1' YEAR AS d",
  ),
  time_filter:
    "SELECT id FROM orders WHERE placed >= TIMESTAMP '2024-02-29 00:00:00' AND seen > day AND day < current_date",
  members: over(
    "nests",
    "address.city AS a, address.zip + 1 AS b, element_at(attributes, 'k') AS c, cardinality(tags) AS d, tags, address",
  ),
};

/** What a view commonly holds. Each must be answered. */
export const ORDINARY: Record<"spark" | "trino", Cases> = {
  spark: {
    ...IN_BOTH,
    days: orders(
      "date_add(day, 30) AS a, datediff(shipped, day) AS b, add_months(day, 1) AS c, months_between(shipped, day) AS d, last_day(day) AS e, trunc(day, 'MM') AS f, timestampdiff(MONTH, day, shipped) AS g",
    ),
    formats: orders(
      "date_format(placed, 'yyyy-MM-dd HH:mm') AS a, date_format(day, 'EEE d MMM yy') AS b, to_date(CAST(day AS string), 'yyyy-MM-dd') AS c, from_utc_timestamp(placed, 'Asia/Kolkata') AS d, unix_timestamp(seen) AS e",
    ),
    own_text: customers(
      "left(name, 2) AS a, right(name, 2) AS b, nvl(country, 'none') AS c, md5(email) AS d, split(tags, ',')[0] AS e, initcap(email) AS f, email ILIKE '%EXAMPLE%' AS g",
    ),
    exploded: "SELECT id, tag FROM nests LATERAL VIEW OUTER explode(tags) t AS tag",
    own_clauses:
      "SELECT status, sum(qty) AS n, median(qty) AS m FROM orders o LEFT SEMI JOIN customers c ON c.id = o.customer_id GROUP BY ALL",
  },
  trino: {
    ...IN_BOTH,
    days: orders(
      "date_add('month', 1, day) AS a, date_diff('month', day, shipped) AS b, date_diff('day', placed, seen) AS c, last_day_of_month(day) AS d, day_of_week(day) AS e, date_diff('year', day, shipped) AS f",
    ),
    formats: orders(
      "date_format(placed, '%Y-%m-%d %H:%i') AS a, format_datetime(seen, 'yyyy-MM-dd HH:mm:ss.SSS') AS b, date(date_parse(CAST(day AS varchar), '%Y-%m-%d')) AS c, hour(placed AT TIME ZONE 'Asia/Kolkata') AS d",
    ),
    own_text: customers(
      "strpos(email, '@') AS a, starts_with(email, 'a') AS b, split(tags, ',')[1] AS c, CAST(name AS varchar(3)) AS d, contains(split(tags, ','), 'b') AS e",
    ),
    exploded: "SELECT id, tag FROM nests CROSS JOIN UNNEST(tags) AS t(tag)",
    own_clauses:
      "SELECT customer_id, listagg(status, ',') WITHIN GROUP (ORDER BY id) AS a FROM orders GROUP BY 1 ORDER BY 1 FETCH FIRST 4 ROWS ONLY",
  },
};

const each = (table: string, expressions: readonly string[]) =>
  expressions.map((value) => over(table, `${value} AS v`));

const TRICKY_IN_BOTH = [
  ...each("orders", [
    "CAST(price AS decimal)",
    "round(rate, 1)",
    "greatest(rate, weight)",
    "qty IN (1, NULL)",
    "qty IN (SELECT customer_id FROM orders)",
    "try_cast(note AS boolean)",
    "try_cast(note AS decimal(5,1))",
    "weight * qty",
  ]),
  "SELECT status, count(*) AS n FROM orders WHERE id < 0 GROUP BY ROLLUP (status)",
  "SELECT id FROM orders ORDER BY rate DESC NULLS FIRST LIMIT 2",
];

/** Where engines tend to differ. Each gives the engine's rows or is refused. */
export const TRICKY: Record<"spark" | "trino", readonly string[]> = {
  spark: [
    ...TRICKY_IN_BOTH,
    ...each("orders", [
      "hash(status)",
      "CAST(rate AS string)",
      "CAST(placed AS string)",
      "CAST(day - shipped AS int)",
      "months_between(placed, seen)",
      "qty DIV 2",
      "day = '2024-02-29'",
    ]),
    ...each("customers", [
      "initcap(name)",
      "split(tags, '')",
      "regexp_replace(name, 'x*', '-')",
      "substring(name, -20, 15)",
    ]),
  ],
  trino: [
    ...TRICKY_IN_BOTH,
    ...each("orders", [
      "CAST(rate AS varchar)",
      "CAST(seen AS varchar)",
      "rate / qty",
      "CAST(CAST(seen AS timestamp(0)) AS timestamp(6))",
      "date_diff('second', placed, seen)",
      "try(id / qty)",
      "avg(weight) OVER (PARTITION BY customer_id)",
    ]),
    ...each("customers", [
      "length(CAST(country AS char(3)))",
      "json_extract_scalar('[[1]]', '$[0]')",
      "regexp_replace(name, '\\s+', ' ')",
      "substr(name, -20, 15)",
    ]),
  ],
};

const LOCAL_TIMES_IN_BOTH = [
  orders(
    "CAST(placed AS date) AS a, hour(placed) AS b, day(date_trunc('month', placed)) AS c, placed > day AS d, hour(seen) AS e",
  ),
  orders("hour(placed + INTERVAL '100' DAY) AS a, hour(placed + INTERVAL '3' MONTH) AS b"),
  "SELECT id FROM orders WHERE placed >= TIMESTAMP '2024-02-28 20:00:00' AND placed < DATE '2024-12-30'",
];

/** Each must be answered in a session that is not in UTC. */
export const LOCAL_TIMES: Record<"spark" | "trino", readonly string[]> = {
  spark: [
    ...LOCAL_TIMES_IN_BOTH,
    orders(
      "date_format(placed, 'yyyy-MM-dd HH:mm') AS a, unix_timestamp(day) AS b, datediff(placed, day) AS c, timestampdiff(HOUR, placed, shipped) AS d",
    ),
  ],
  trino: [
    ...LOCAL_TIMES_IN_BOTH,
    orders(
      "date_format(placed, '%Y-%m-%d %H:%i') AS a, hour(date_add('day', 100, placed)) AS b, hour(placed AT TIME ZONE 'Europe/Oslo') AS c",
    ),
  ],
};
