import { expect, test } from "vitest";
import { operatorCanFail } from "../../src/engine/duckdb/plan/fallible.js";
import { descendants } from "../../src/sql/tree.js";
import { bareDuckDb } from "../support/lake.js";

const EXTREMES = {
  TINYINT: "-128, 127",
  INTEGER: "-2147483648, 2147483647",
  BIGINT: "-9223372036854775808, 9223372036854775807",
  HUGEINT: `${2n ** 127n - 1n}`,
  "DECIMAL(4,2)": "-99.99, 99.99",
  "DECIMAL(18,0)": "9".repeat(18),
  "DECIMAL(19,0)": "9".repeat(19),
  "DECIMAL(38,0)": "9".repeat(38),
  "DECIMAL(38,37)": "9.9",
  FLOAT: "3.4e38, nan, inf",
  DOUBLE: "1.7e308, -1.7e308, nan, inf",
  VARCHAR: "\\, %\\, İß😀, ",
  DATE: "infinity, 5881580-07-10, 5877642-06-25 (BC)",
};
const EXPRESSIONS = [
  ...Object.keys(EXTREMES).map((type) => `CAST(a AS ${type})`),
  ...["+", "-", "*", "/", "LIKE", "NOT LIKE", "<"].map((operator) => `a ${operator} b`),
  ...["sum", "avg", "min", "max", "count", "lower", "upper", "length", "year", "quarter", "month", "day"].map(
    (name) => `${name}(a)`,
  ),
  ...["prefix", "suffix", "contains", "starts_with", "coalesce"].map((name) => `${name}(a, b)`),
  ...["a LIKE '%x_\\'", "a NOT LIKE 'x%y%'", "a * 1e308", "a * 9.9", "a + 1", "substring(a, length(b) << 40)"],
  ...["1, 2", "-2147483647, 2147483647", "2147483647, -2147483647", "1, 9999999999"].map(
    (range) => `substring(a, ${range})`,
  ),
];

test("nothing that counts as unable to fail does fail, on the extreme values of its type", async () => {
  const duckdb = await bareDuckDb();
  await duckdb.run("SET disabled_optimizers = 'statistics_propagation'");
  const [wrong, safe] = [[] as string[], [] as string[]];
  for (const [type, values] of Object.entries(EXTREMES)) {
    await duckdb.run(`CREATE OR REPLACE TABLE t AS WITH v AS (SELECT CAST(unnest(['0001-01-01'[1:if('${type}' = 'DATE', 10, 1)]] ||
      string_split('${values}', ', ')) AS ${type}) AS x) SELECT a.x AS a, b.x AS b FROM v a, v b`);
    for (const expression of EXPRESSIONS) {
      const sql = `SELECT ${expression} FROM t`;
      const plan = JSON.parse(
        String(
          (
            await duckdb.runAndReadAll("SELECT json_serialize_plan($1::VARCHAR, optimize := true)", [sql])
          ).getRows()[0][0],
        ),
      );
      if (plan.error || descendants(plan).some((node) => /^LOGICAL_/.test(`${node.type}`) && operatorCanFail(node)))
        continue;
      safe.push(`${expression} of ${type}`);
      await duckdb.run(sql).catch(() => wrong.push(`${expression} of ${type}`));
    }
  }
  expect(wrong).toEqual([]);
  expect(safe).toEqual(
    expect.arrayContaining([
      "sum(a) of BIGINT",
      "a * b of DOUBLE",
      "CAST(a AS DECIMAL(38,0)) of BIGINT",
      "a NOT LIKE 'x%y%' of VARCHAR",
      "a * 1e308 of DOUBLE",
      "substring(a, 1, 2) of VARCHAR",
    ]),
  );
});
