// What the server does for Iceberg tables, on Delta ones.
import { cpSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { runCli } from "../../cli/run-cli.js";
import { AMOUNT_REQUIRED, contract, contractLake, GOOD } from "../../contracts/contract-lake.js";
import { faultyS3 } from "../../storage/faulty-s3.js";
import { openLake } from "../../support/lake.js";
import { fixtureFolder, temporaryFolder, unpackCorpus } from "../../support/warehouse.js";
import { add, deltaTable, metaData, protocol, remove } from "./table-builder.js";

const lake = contractLake();
const { warehouse } = lake;
await lake.load([GOOD], undefined, "iceberg");

// Version N adds the ids from 100 N, each with an amount of 1. In version 7 half of the amounts are NULL.
const payments = deltaTable(warehouse, "payments").commit(
  protocol(),
  metaData(
    [
      ["id", "long"],
      ["tenant", "string"],
      ["amount", "integer"],
    ],
    { partitionColumns: ["tenant"] },
  ),
);
const loads = [];
for (let version = 1; version <= 7; version++) {
  const rows = `SELECT i AS id, if(i >= 750, NULL, 1) AS amount FROM range(${100 * version}, ${100 * version + 100}) r(i)`;
  loads.push(await payments.file(rows, { partitionValues: { tenant: version % 2 ? "acme" : "globex" } }));
  payments.commit(loads.at(-1));
}
const TOTAL = "SELECT sum(amount)::INT FROM test.payments";

const MAPPING = protocol("columnMapping");
const renamed = metaData([
  ["id", "integer", "col-1"],
  ["contact", "string", "col-2"],
  ["email", "string", "col-3"],
]);
const cleaned = deltaTable(warehouse, "cleaned");
const person = await cleaned.file(`SELECT 1 AS "col-1", 'a@x' AS "col-2"`, { stats: null });
cleaned
  .commit(
    MAPPING,
    metaData([
      ["id", "integer", "col-1"],
      ["email", "string", "col-2"],
    ]),
    person,
  )
  .commit(renamed);
await cleaned.checkpoint([MAPPING, renamed, person]);
cleaned.forget(0);

renameSync(join(unpackCorpus(fixtureFolder("delta-written"), []), "spark"), join(warehouse, "spark"));
const under = (...policies: object[]) => ({
  access: { principals: { ana: { attributes: { tenant: "globex" } } }, policies },
});
const server = lake.start();

test("it is described, and joins an Iceberg table", async () => {
  expect(await server.call("describe", { table: "payments" })).toMatch(
    /Format: delta\nSnapshot: 7\n.*\nRows: 700\nPartitioned by: tenant/,
  );
  const { rows } = await server.query(
    "SELECT i.id, count(*) FROM payments JOIN test.iceberg i USING (tenant) GROUP BY 1 ORDER BY 1",
  );
  expect(rows).toEqual([
    [1, 400],
    [2, 300],
  ]);
});

test("a result is replayed from its snapshots after a later commit, and the change is there to see", async () => {
  const table = deltaTable(warehouse, "replayed");
  const [first, second] = [await table.file("SELECT 1 AS id"), await table.file("SELECT 2 AS id, 5 AS n")];
  table.commit(protocol(), metaData([["id", "integer"]]), first);
  const { snapshots } = await server.query("FROM replayed");
  table.commit(
    metaData([
      ["id", "integer"],
      ["n", "integer"],
    ]),
    remove(first),
    second,
  );
  expect((await server.query("FROM replayed", { snapshots })).rows).toEqual([[1]]);
  expect(await server.query("FROM replayed", { snapshots: ["test.replayed@0/1"] })).toMatchObject({
    rows: [[1, null]],
    snapshots: ["lake.test.replayed@0/1"],
  });
  const sql = "FROM replayed ORDER BY id";
  expect(await server.call("time-travel", { table: "replayed", since: "0", sql })).toMatch(/delete,1,.*\ninsert,2,5/);
});

test("check-health sees the jump in NULLs, and a contract holds metrics back to the version before it", async () => {
  lake.agree(contract("pin", AMOUNT_REQUIRED));
  lake.write("models/shop.yaml", {
    datasets: [{ name: "payments", source: "test.payments" }],
    metrics: [{ name: "cash", expression: "sum(payments.amount)" }],
  });
  const pinned = lake.start();
  expect(await pinned.call("query-metrics", { metrics: ["cash"] })).toMatch(/^cash\n600\n.*held back to snapshot 6/s);
  expect(await pinned.call("check-health", { table: "payments" })).toContain("amount is NULL in 50% of the last load");
});

test("init drafts a model that passes check, which names a table whose log has forgotten its renames", async () => {
  const folder = temporaryFolder();
  for (const table of [payments, cleaned])
    cpSync(table.folder, table.folder.replace(warehouse, join(folder, "w")), { recursive: true });
  expect((await runCli(folder, ["init", "--warehouse", "w"])).stdout).toMatch(/2 (datasets|tables)/);
  const config = join(folder, "lakehouse.yaml");
  writeFileSync(
    config,
    `${readFileSync(config, "utf8")}\naccess: { policies: [{ on: lake.test, columns: { email: hide } }] }`,
  );
  const failures = (await runCli(folder, ["check"])).stdout.split("\n").filter((line) => line.startsWith("FAIL"));
  expect(failures).toEqual([
    expect.stringMatching(/every name that its columns have had, so lake.test.cleaned is closed/),
  ]);
});

describe("under policies", () => {
  const policies = [
    { on: "lake.test.payments", rows: "tenant = principal('tenant')" },
    { on: "lake", columns: { email: "redact", "home.zip": "hide" } },
  ];
  const ana = openLake(warehouse, under(...policies)).as("ana");

  test("a row filter holds", async () => {
    expect(await ana.rows(TOTAL)).toEqual([[300]]);
  });

  test("if-present binds a table that has or had the column, at every version", async () => {
    const bound = openLake(warehouse, under({ on: "lake", rows: "email = 'nobody'", "if-present": true })).as("ana");
    const past = deltaTable(warehouse, "past");
    const columns = (name: string) =>
      metaData([
        ["id", "integer", "col-1"],
        [name, "string", "col-2"],
      ]);
    const file = await past.file(`SELECT 1 AS "col-1", 'a@x' AS "col-2"`, { stats: null });
    past.commit(MAPPING, columns("Email"), file);
    expect([await bound.rows("FROM past"), await bound.rows(TOTAL)]).toEqual([[], [[650]]]);
    await past.commit(columns("contact")).checkpoint([MAPPING, columns("contact"), file]);
    for (const from of ["past", "past AT (VERSION => 0)", "cleaned"])
      expect(await bound.error(`FROM ${from}`)).toMatch(/^DENIED/);
  });

  test("a mask holds at every version, through renames, REPLACE, RESTORE and changes of mapping mode", async () => {
    const newest = Number((await ana.query("FROM spark.people")).snapshots[0].split("@")[1]);
    expect(newest).toBeGreaterThan(10);
    for (let version = 1; version <= newest; version++) {
      const rows = await ana.rows("FROM spark.people", { asOf: `${version}` });
      expect(JSON.stringify(rows), `version ${version}`).toMatch(/^[^@]*Oslo[^@]*$/);
    }
    expect(await ana.rows("SELECT id, reach, home FROM spark.people WHERE id = 3")).toEqual([
      [3, null, { city: "Lima" }],
    ]);
  });

  test("a mask holds through a RESTORE to before mapping was turned on, and back", async () => {
    const table = deltaTable(warehouse, "restored");
    const [plain, mapped] = [metaData([["email", "string"]]), metaData([["contact", "string", "email"]])];
    table.commit(MAPPING, plain, await table.file("SELECT 'a@x' AS email"));
    table
      .commit(metaData([["email", "string", "email"]]))
      .commit(mapped)
      .commit(plain);
    const byNewName = openLake(warehouse, under({ on: "lake", columns: { contact: "redact" } })).as("ana");
    expect(await byNewName.rows("SELECT email FROM restored")).toEqual([[null]]);
    table.commit(mapped);
    expect(await ana.rows("SELECT contact FROM restored")).toEqual([[null]]);
  });

  test("a past schema that cannot be read refuses only its own version, unless it may hide a rename", async () => {
    const plain = metaData([["email", "string"]]);
    const unreadable = metaData([["wait", "interval day"]]);
    const table = deltaTable(warehouse, "mended");
    table.commit(protocol(), unreadable).commit(plain, await table.file("SELECT 'a@x' AS email"));
    expect(await server.error("FROM mended AT (VERSION => 0)")).toMatch(/^UNSUPPORTED.*interval day/);
    expect([(await server.query("FROM mended")).rows, await ana.rows("FROM mended")]).toEqual([[["a@x"]], [[null]]]);
    table.commit(MAPPING, unreadable).commit(plain);
    expect(await ana.error("FROM mended")).toMatch(/^DENIED.*as they once were/);
  });

  // Each version has one column: its name, and with mapping, its physical name. A repeat is a RESTORE.
  test.each([
    [
      "both_ways",
      "email:col-1 contact:col-1 contact:col-2 reach:col-2 contact:col-1 reach:col-2",
      /^DENIED.*once were/,
    ],
    ["unmapped", "email:col-1 contact:col-1 contact other contact", /^DENIED.*once were/],
    ["no_new_name", "email:col-1 email:col-2 other:col-3 email:col-1", /^no error/],
    ["added_again", "email other email email:email contact:email", /^no error/],
  ])("a table is closed only if a RESTORE parts a column from a past name: %s", async (name, versions, outcome) => {
    const table = deltaTable(warehouse, name);
    for (const [column, physicalName] of versions.split(" ").map((each) => each.split(":")))
      table.commit(MAPPING, metaData([[column, "string", physicalName]]));
    expect(await ana.error(`FROM ${name}`)).toMatch(outcome);
  });

  test("a table whose log has forgotten a rename is closed, until the operator vouches for today's names", async () => {
    expect(await ana.error("FROM cleaned")).toMatch(/^DENIED.*as they once were/);
    const vouched = under(policies[1], { on: "lake.test.cleaned", "current-names": true });
    expect(await openLake(warehouse, vouched).as("ana").rows("FROM cleaned")).toEqual([[1, "a@x", null]]);
  });
});

test("in a bucket, a count, a peek and the newest rows fetch only the files that they need", async () => {
  const s3 = await faultyS3(warehouse);
  const remote = openLake("", { catalogs: { lake: { type: "folder", warehouse: "s3://lake", ...s3.properties } } });
  for (const [sql, rows, files] of [
    ["SELECT count(*), count(amount), max(id) FROM test.payments", [[700, 650, 799]], 0],
    ["SELECT amount FROM test.payments LIMIT 1", [[1]], 1],
    ["SELECT id FROM test.payments ORDER BY id DESC LIMIT 1", [[799]], 1],
    ["SELECT sum(id)::INT FROM test.payments WHERE id BETWEEN 310 AND 311", [[621]], 1],
  ]) {
    s3.requests.length = 0;
    expect(await remote.rows(sql)).toEqual(rows);
    expect(new Set(s3.requests.flatMap(({ url }) => /[\w-]+\.parquet/.exec(url) ?? [])).size, sql).toBe(files);
  }
});

test("max-scan counts the columns that are read, though the log has only the sizes of files", async () => {
  const table = deltaTable(warehouse, "wide");
  const file = await table.file("SELECT i % 2 AS id, md5(i::TEXT) AS note FROM range(20000) r(i)");
  table.commit(
    protocol(),
    metaData([
      ["id", "long"],
      ["note", "string"],
    ]),
    file,
  );
  const limited = openLake(warehouse, { limits: { "max-scan": "100KB" } });
  expect(await limited.rows("SELECT sum(id)::INT FROM wide")).toEqual([[10_000]]);
  expect(await limited.error("SELECT count(DISTINCT note) FROM wide")).toMatch(/^LIMIT_EXCEEDED/);
});

const inline = { storageType: "i", pathOrInlineDv: "^Bg9^0rr91", sizeInBytes: 8, cardinality: 1 };
const neighbour = join(payments.folder, loads[0].add.path);

test.each([
  ["above", { path: `../payments/${loads[0].add.path}` }, /^DENIED.*outside the table/],
  ["encoded", { path: `%2e%2e%2Fpayments/${loads[0].add.path}` }, /^DENIED.*outside the table/],
  ["absolute", { path: `file://${neighbour}` }, /^DENIED.*outside the table/],
  ["far_vector", { deletionVector: { ...inline, storageType: "p", pathOrInlineDv: neighbour } }, /^DENIED.*outside/],
  ["short_vector", { deletionVector: inline }, /^UNAVAILABLE.*deletion vector is damaged/],
])("the table %s is refused", async (name, action, error) => {
  const table = deltaTable(warehouse, name);
  const { add: file } = await table.file("SELECT 1 AS id");
  table.commit(protocol(), metaData([["id", "long"]]), add(file.path, { ...file, ...action }));
  expect(await server.error(`FROM test.${name}`)).toMatch(error);
});
