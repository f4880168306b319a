import { describe, expect, test } from "vitest";
import { column, writeTable } from "../engine/disk-table.js";
import { openLake } from "../support/lake.js";
import { unpackWritten } from "../support/warehouse.js";

const warehouse = unpackWritten();
const lake = openLake(warehouse, { limits: { "default-rows": 5, "max-rows": 20, "max-result-size": "4KB" } });

describe("values are exact", () => {
  test.each([
    ["9007199254740991", 9007199254740991, "BIGINT"],
    ["9007199254740992", "9007199254740992", "BIGINT"],
    ["-9007199254740993", "-9007199254740993", "BIGINT"],
    ["sum(1)", 1, "HUGEINT"],
    ["1.50", "1.50", "DECIMAL(3,2)"],
    ["0.1::FLOAT", 0.1, "FLOAT"],
    ["0.1::DOUBLE + 0.2::DOUBLE", 0.30000000000000004, "DOUBLE"],
    ["'nan'::DOUBLE", "nan", "DOUBLE"],
    ["'-inf'::FLOAT", "-inf", "FLOAT"],
    ["TIMESTAMPTZ '2026-03-01 12:00:00.000001+02'", "2026-03-01 10:00:00.000001+00", "TIMESTAMP WITH TIME ZONE"],
    ["INTERVAL 36 HOUR", "36:00:00", "INTERVAL"],
    ["'\\x00\\xFFa'::BLOB", "\\x00\\xFFa", "BLOB"],
    ["'a' || chr(0) || '😀'", "a\0😀", "VARCHAR"],
    ["[1, NULL]::INT[2]", [1, null], "INTEGER[2]"],
    ["MAP {1: [true]}", [[1, [true]]], "MAP(INTEGER, BOOLEAN[])"],
    [
      "{'__proto__': 1, 'a b': NULL::INT}",
      JSON.parse('{"__proto__": 1, "a b": null}'),
      'STRUCT(__proto__ INTEGER, "a b" INTEGER)',
    ],
    ["(1, 'a')", { 1: 1, 2: "a" }, "TUPLE(INTEGER, VARCHAR)"],
    ["NULL::STRUCT(a INT)", null, "STRUCT(a INTEGER)"],
    [`'{"a": 1}'::JSON`, '{"a": 1}', "JSON"],
  ])("%s", async (expression, value, type) => {
    const { rows, columns } = await lake.query(`SELECT ${expression}`);
    expect([rows[0]?.[0], columns[0]?.type]).toEqual([value, type]);
  });

  test("zoned times show in the configured zone, and filters read in it", async () => {
    const tokyo = openLake(warehouse, { "time-zone": "Asia/Tokyo" });
    expect(await tokyo.rows("SELECT TIMESTAMPTZ '2026-03-01 20:00:00+00' AS t, t::DATE")).toEqual([
      ["2026-03-02 05:00:00+09", "2026-03-02"],
    ]);
    const instants = "SELECT epoch_us(COLUMNS(c -> c LIKE 'ts%')) FROM trino.all_types ORDER BY ALL".replace(
      "c ->",
      "lambda c:",
    );
    expect(await tokyo.rows(instants)).toEqual(await lake.rows(instants));
  });
});

describe("a result is bounded, and says by what", () => {
  test("by the default, the argument or the ceiling on rows", async () => {
    const sql = "/* a comment */ WITH r AS (FROM range(100)) FROM r ORDER BY 1 DESC";
    const cut = async (maxRows?: number) => {
      const { rows, truncated, notices } = await lake.query(sql, { maxRows });
      return [rows.length, rows[0], truncated, notices.join()];
    };
    expect(await cut()).toEqual([5, [99], true, expect.stringContaining("the default max_rows")]);
    expect(await cut(7)).toEqual([7, [99], true, expect.stringContaining("max_rows cut the result at 7")]);
    expect(await cut(50)).toEqual([20, [99], true, expect.stringContaining("limits.max-rows")]);
  });

  test("a result that just fits is not called cut", async () => {
    expect(await lake.query("FROM range(20)")).toMatchObject({ truncated: false, notices: [] });
  });

  test("by bytes, keeping whole rows", async () => {
    const result = await lake.query("SELECT repeat('é', 250) FROM range(20)");
    expect(Buffer.byteLength(JSON.stringify(result))).toBeLessThanOrEqual(4000);
    expect(new Set(result.rows.flat())).toEqual(new Set(["é".repeat(250)]));
    expect(result).toMatchObject({
      truncated: true,
      notices: [expect.stringContaining("limits.max-result-size (4KB)")],
    });
  });

  test("an oversized cell is cut, and its neighbours stay whole", async () => {
    const result = await lake.query(
      "SELECT i, repeat('😀', (i % 2) * 3000000 + 1) AS big, range((i % 2) * 100000) AS many FROM range(3) t(i)",
    );
    expect(result.rows).toEqual([
      [0, "😀", []],
      [1, expect.stringMatching(/^😀+…$/u), expect.stringMatching(/^\[0,1,2,.*…$/)],
      [2, "😀", []],
    ]);
    expect(result).toMatchObject({ truncated: true, notices: [expect.stringContaining("in big, many")] });
  });
});

test("the extremes of a float column come from its rows, not from statistics that cannot rule out NaN", async () => {
  await writeTable(warehouse, "plain", {
    fields: [column(1, "d", "double")],
    commits: [{ files: [{ rows: "SELECT unnest([1.5, 2.5])::DOUBLE AS d" }] }],
  });
  expect(await lake.rows("SELECT min(d), max(d) FROM test.plain")).toEqual([[1.5, 2.5]]);
});
