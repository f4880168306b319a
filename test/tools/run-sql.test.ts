import { expect, test } from "vitest";
import { connect } from "../support/client.js";
import { SAMPLE_ANSWERS, sampleConfig } from "../support/sample-lake.js";

const { call } = await connect(["--config", sampleConfig()], { TZ: "Pacific/Chatham" });

test.each(SAMPLE_ANSWERS)("$question", async ({ sql, as_of, rows }) => {
  const { data, error } = await call("run-sql", { sql, as_of });
  expect(error).toBeUndefined();
  expect(data.rows).toEqual(rows);
});

test("a result's snapshots read the same data again", async () => {
  const sql = "SELECT count(*), sum(amount) FROM sales.orders";
  const then = await call("run-sql", { sql, as_of: "2026-03-05" });
  expect((await call("run-sql", { sql, snapshots: then.data.snapshots })).data.rows).toEqual(then.data.rows);
});

test("a dry run has columns and no rows", async () => {
  const { data } = await call("run-sql", { sql: "SELECT id FROM sales.orders", dry_run: true });
  expect(data).toMatchObject({ columns: [{ name: "id" }], rows: [], scan: { engine: "duckdb" } });
});

test("a caution comes with queries on its table, and with no others", async () => {
  expect((await call("run-sql", { sql: "SELECT count(*) FROM inventory" })).text).toContain(
    "\n# units is a stock level",
  );
  expect((await call("run-sql", { sql: "SELECT count(*) FROM products" })).data.notices).toEqual([]);
});

test.each(["orders", "order_items", "payments", "inventory"])(
  "the text of a page of %s is within 1.3 times its rows as CSV",
  async (table) => {
    const { data, text } = await call("run-sql", { sql: `SELECT * FROM ${table}` });
    const csv = [data.columns.map(({ name }) => name), ...data.rows].map((row) => row.join(",")).join("\n");
    expect(data.rows).toHaveLength(100);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(1.3 * Buffer.byteLength(csv));
  },
);
