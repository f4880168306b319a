import { expect, test } from "vitest";
import { openLake } from "../support/lake.js";
import { unpack } from "../support/warehouse.js";

const warehouse = unpack("spark-written");
const lake = openLake(warehouse);
const under = (rule: object) =>
  openLake(warehouse, { access: { policies: [{ on: "lake.spark.deletion_vectors", ...rule }] } }).as("ana");

test.each([
  "SELECT a._row_id FROM deletion_vectors a NATURAL JOIN deletion_vectors b",
  "SELECT _row_id, COLUMNS('id') FROM deletion_vectors",
  "SELECT _row_id, t FROM deletion_vectors t",
  "SELECT _row_id, #3 FROM deletion_vectors, (SELECT 1)",
  "PIVOT deletion_vectors ON id IN (1) USING max(_row_id)",
])("naming a lineage column never changes what all columns means: %s", async (sql) => {
  expect(await lake.error(sql)).toMatch(/^UNSUPPORTED: .*_row_id.*subquery/);
});

test("a subquery that selects a lineage column makes it an ordinary one", async () => {
  const { columns } = await lake.query("SELECT COLUMNS('id') FROM (SELECT *, _row_id FROM deletion_vectors) LIMIT 0");
  expect(columns.map(({ name }) => name)).toEqual(["id", "_row_id"]);
});

test("a row filter withholds row ids, whose gaps would count hidden rows", async () => {
  expect(await under({ rows: "id < 5" }).error("SELECT _row_id FROM deletion_vectors")).toMatch(/^INVALID_SQL/);
});

test("a mask withholds when a row last changed, which may be when its masked value did", async () => {
  const ana = under({ columns: { n: "redact" } });
  expect(await ana.error("SELECT _row_id FROM deletion_vectors LIMIT 1")).toBe("no error");
  expect(await ana.error("SELECT _last_updated_sequence_number FROM deletion_vectors")).toMatch(/^INVALID_SQL/);
});
