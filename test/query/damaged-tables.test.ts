import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openLake } from "../support/lake.js";
import { unpackWritten } from "../support/warehouse.js";

const DAMAGE = {
  truncated: (path: string) => writeFileSync(path, readFileSync(path).subarray(0, readFileSync(path).length >> 1)),
  empty: (path: string) => writeFileSync(path, ""),
  missing: (path: string) => rmSync(path),
  scrambled: (path: string) => writeFileSync(path, readFileSync(path).fill(0xff, 4, 60)),
};

describe.each(Object.entries(DAMAGE))("a %s file fails its table by name and leaves the others usable", (_, damage) => {
  const warehouse = unpackWritten();
  const lake = openLake(warehouse);
  test.each([
    ["metadata", "part_year", /metadata\.json$/],
    ["manifest list", "part_month", /snap-.*\.avro$/],
    ["manifest", "part_day", /-m\d+\.avro$/],
    ["data", "part_hour", /\.parquet$/],
  ])("%s", async (_kind, table, files) => {
    const folder = join(warehouse, "trino", table);
    for (const name of readdirSync(folder, { recursive: true, encoding: "utf8" }))
      if (files.test(name)) damage(join(folder, name));
    const error = await lake.error(`FROM trino.${table}`);
    expect(error).toMatch(new RegExp(`^UNAVAILABLE: lake.trino.${table}: `));
    expect(error).not.toContain(warehouse);
    expect(await lake.rows("SELECT count(*) FROM mor")).toEqual([[9]]);
  });
});

test("what would be read wrongly is refused by name", async () => {
  const lake = openLake(unpackWritten());
  expect(await lake.error("FROM trino.orc_format")).toMatch(/^UNSUPPORTED: lake.trino.orc_format: .*ORC/);
  expect(await lake.error("FROM trino.avro_format")).toMatch(/^UNSUPPORTED: .*Avro/i);
  expect(await lake.error("FROM trino.a_view")).toMatch(/^UNSUPPORTED: .*view/);
});
