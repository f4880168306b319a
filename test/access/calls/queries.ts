import fc from "fast-check";
import { secretColumn, table } from "./words.js";

// Queries that join or group fix their order, which docs/security.md lists as observable.

const ofOrders = {
  table: fc.constantFrom("orders", "sales.orders AT (VERSION => 'main')", "orders", "sold", "eastern"),
  value: fc.constantFrom(
    ...["id", "tenant", "region", "total", "amount", "placed_on", "code", "code::INT", "t", "to_json(t)"],
    ...["id::TINYINT", "chr(id::INT)", "sqrt(total)", "ln(id)", "100 // (id - 7)", "100 // (id - 100)"],
    ...["error('always')", "error(code)", "region::INT"],
    "CASE WHEN tenant <> 'acme' THEN error(code) END",
  ),
  condition: fc.constantFrom(
    ...["true", "id < 7", "id > 7", "id = 100", "id < 0", "tenant <> 'acme'", "tenant = 'initech'", "total > 5000"],
    ...["region = 'north'", "region = 'east'", "code LIKE 'secret%'", "code::INT > 3", "placed_on < DATE '2026-01-01'"],
    "sqrt(total) > 9 OR tenant::INT IS NULL AND tenant <> 'acme' AND false",
  ),
};

const ofCustomers = {
  table: fc.constantFrom("customers", "crm.customers AT (VERSION => 'close')", "buyers"),
  value: fc.constantFrom(
    ...["id", "name", "email", "phone", "phone::INT", "address", "address.street::INT", "t", "to_json(t)", "typeof(t)"],
    ...["#3", "1 // (length(email) - 64)", "struct_keys(address)", "alias(phone)"],
    ...["card", "card::TINYINT", "error(card)", "row_number() OVER (ORDER BY card, id)"],
  ),
  condition: fc.constantFrom(
    ...["true", "id > 2", "phone IS NULL", "phone = '1'", "phone > 's'", "phone::INT > 0", "email = 'c1@example.com'"],
    ...["address.street IS NOT NULL", "address.street = '3'", "address.city = 'Oslo'"],
    ...["card = '0001'", "card = '10001'", "card::BIGINT > 100000", "card > '5'"],
  ),
};

const SHAPES: readonly ((from: string, value: string) => string)[] = [
  (from, value) => `SELECT ${value} FROM ${from}`,
  (from) => `FROM ${from}`,
  (from, value) => `SELECT count(*), count(DISTINCT ${value}), min(${value}), max(${value}) FROM ${from}`,
  (from, value) => `SELECT ${value} AS v, count(*) FROM ${from} GROUP BY ALL ORDER BY ALL`,
  (from, value) => `SELECT id, lag(${value}) OVER (ORDER BY id) FROM ${from} ORDER BY id DESC LIMIT 3`,
  (from) => `SELECT min(COLUMNS(*)), count(COLUMNS(*)) FROM ${from}`,
  (from) => `SELECT * EXCLUDE (avg, std) FROM (SUMMARIZE FROM ${from})`,
  // Whether the error is reached tells whether pruning left any file.
  (from) => `SELECT count(*) FROM (FROM ${from}) q JOIN (SELECT error('reached') AS e FROM range(2)) ON e = q.id`,
  (from, value) => `DESCRIBE SELECT *, ${value} FROM ${from}`,
  (from, value) => `PIVOT (SELECT id % 2 AS k, ${value} AS v FROM ${from}) ON v GROUP BY k ORDER BY k`,
  (from, value) =>
    `SELECT label, v FROM regions r FULL JOIN (SELECT id, ${value} AS v FROM ${from}) q USING (id) ORDER BY ALL`,
  (from, value) =>
    `WITH q AS (SELECT id, ${value} AS v FROM ${from}) SELECT count(*), max(v) FROM q JOIN orders o ON o.customer_id = q.id`,
];

function over(parts: Record<"table" | "value" | "condition", fc.Arbitrary<string>>): fc.Arbitrary<string> {
  const value = fc.oneof({ arbitrary: parts.value, weight: 6 }, secretColumn);
  return fc
    .tuple(fc.constantFrom(...SHAPES), parts.table, value, parts.condition)
    .map(([shape, source, selected, condition]) =>
      shape(`${source.replace(/^\S+/, "$& AS t")} WHERE ${condition}`, selected),
    );
}

export const ordersQuery = over(ofOrders);
export const customersQuery = over(ofCustomers);

/** Valid, failing on values, misspelt, and reaching for what ana may not see. */
export const query = fc.oneof(
  { arbitrary: ordersQuery, weight: 4 },
  { arbitrary: customersQuery, weight: 3 },
  fc.tuple(fc.constantFrom("FROM", "DESCRIBE", "SELECT count(*) FROM"), table).map((words) => words.join(" ")),
);
