import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { column, deletes, HOME, positionDelete, writeTable } from "../engine/disk-table.js";
import { openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { temporaryFolder } from "../support/warehouse.js";

// The sample orders run from January to June, in one file a month.
const sample = openLake(SAMPLE_WAREHOUSE);
test.each([
  ["year(ordered_at) = 2026 AND month(ordered_at) = 3", 1],
  ["extract(year FROM ordered_at) IN (2024, 2025)", 0],
  ["year(ordered_at) BETWEEN 2025 AND 2026 AND quarter(ordered_at) = 2", 3],
  ["ordered_at >= '2026-02-01' AND ordered_at < '2027-01-01' AND month(ordered_at) IN (1, 2, 5)", 2],
  ["strftime(ordered_at, '%Y-%m') = '2026-03'", 1],
  ["ordered_at::DATE IN ('2026-03-02', '2026-04-30')", 2],
  ["date_trunc('week', ordered_at)::DATE = '2026-03-09'", 1],
  ["(ordered_at AT TIME ZONE 'Asia/Tokyo')::DATE = '2026-03-15'", 1],
  ["month(ordered_at) = 3", 6],
  ["year(ordered_at) = 2026 AND month(ordered_at) = 3 OR month(ordered_at) = 4", 6],
])("%s reads %i files", async (condition, files) => {
  expect((await sample.query(`FROM orders WHERE ${condition}`, { dryRun: true })).scan.files_read).toBe(files);
});

// With a deleted row, what is derived from a condition is tested on each row, so one that is too tight loses some.
const warehouse = temporaryFolder();
const rows = `SELECT t::DATE AS d, t, timezone('UTC', t) AS z, make_timestamp_ns(epoch_ns(t) + 999) AS n
  FROM range(TIMESTAMP '2023-12-20', TIMESTAMP '2025-01-12', INTERVAL 2 HOUR) h(hour), range(2) r(less),
    LATERAL (SELECT hour - to_microseconds(less) AS t)`;
await writeTable(warehouse, "times", {
  fields: ["date", "timestamp", "timestamptz", "timestamp_ns"].map((type, i) => column(i + 1, "dtzn"[i] ?? "", type)),
  commits: [{ files: [{ rows, path: "data/a.parquet" }] }, deletes(positionDelete(`${HOME}/data/a.parquet`, 0))],
});

const one = fc.constantFrom;
const step = fc.oneof(
  one("DATE", "TIMESTAMP", "TIMESTAMPTZ").map((type) => (x: string) => `CAST(${x} AS ${type})`),
  one("hour", "day", "week", "month", "quarter", "year").map((unit) => (x: string) => `date_trunc('${unit}', ${x})`),
  one("UTC", "Pacific/Kiritimati", "Pacific/Pago_Pago").chain((zone) =>
    one(
      (x: string) => `timezone('${zone}', ${x})::TIMESTAMPTZ`,
      (x: string) => `timezone('${zone}', ${x}::TIMESTAMP)`,
    ),
  ),
);
const time = fc
  .tuple(one("d", "t", "z", "n"), fc.array(step, { maxLength: 2 }))
  .map(([name, steps]) => steps.reduce((sql, each) => each(sql), name));
const day = one("2024-01-01", "2024-02-29", "2024-03-01", "2024-03-11", "2024-10-01", "2024-11-03", "2025-01-01");
const op = one("=", "=", "<", "<=", ">", ">=");
const year = one(2023, 2024, 2025);
const condition = fc.oneof(
  fc.tuple(time, op, day).map(([x, o, d]) => `${x} ${o} '${d}'`),
  fc.tuple(time, day, day).map(([x, a, b]) => `${x} IN ('${a}', '${b}')`),
  fc.tuple(time, op, year).map(([x, o, y]) => `year(${x}) ${o} ${y}`),
  fc
    .tuple(time, year, one("month", "quarter"), one(1, 3, 4, 12))
    .map(([x, y, part, n]) => `year(${x}) = ${y} AND ${part}(${x}) = ${n}`),
  fc
    .tuple(time, one(1, 12))
    .map(
      ([x, n]) =>
        `${["d", "t", "z"].map((c) => `${c} BETWEEN '2024-01-01' AND '2024-12-31' AND `).join("")}month(${x}) = ${n}`,
    ),
  fc
    .tuple(time, one("%Y", "%Y-%m", "%Y%m", "%Y-%m-%d", "%Y%m%d"), day)
    .map(([x, format, d]) => `strftime(${x}, '${format}') = strftime(DATE '${d}', '${format}')`),
);

describe.each(["UTC", "America/Los_Angeles", "Pacific/Kiritimati"])("in %s", (zone) => {
  const lake = openLake(warehouse, { "time-zone": zone });
  const runs = Number(process.env.PROPERTY_RUNS ?? 3);

  test("a condition on a time that is worked out from a column loses no row", { timeout: 30_000 * runs }, async () => {
    const property = fc.asyncProperty(fc.array(condition, { minLength: 16, maxLength: 16 }), async (conditions) => {
      const counts = async (count: (sql: string) => string, from = "") => {
        const [row = []] = await lake.rows(`SELECT ${conditions.map((sql, i) => `${count(sql)} AS c${i}`)} ${from}`);
        return conditions.map((sql, i) => [sql, row[i]]);
      };
      // An aggregate's FILTER is not pushed down.
      const expected = await counts((sql) => `count(*) FILTER (${sql})`, "FROM times");
      expect(await counts((sql) => `(SELECT count(*) FROM times WHERE ${sql})`)).toEqual(expected);
    });
    await fc.assert(property, { seed: 20261226, numRuns: runs, endOnFailure: true });
  });
});
