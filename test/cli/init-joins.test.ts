import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { column, writeTable } from "../engine/disk-table.js";
import { temporaryFolder } from "../support/warehouse.js";
import { runCli } from "./run-cli.js";

const [warehouse, folder] = [temporaryFolder(), temporaryFolder()];

/** Each column is an expression of `n`, which counts from 0. */
const TABLES = {
  // Customers, and a copy of them.
  t1: [437, { long: ["n + 1"], string: ["'person' || n || '@example.com'"] }],
  t1_bak: [437, { long: ["n + 1"], string: ["'person' || n || '@example.com'"] }],
  // Their orders, three of them orphans, with two small integers that every id range contains.
  t2: [3000, { long: ["n + 1", "if(n < 3, 99999, n * 5 % 437 + 1)", "n % 7 + 1", "n % 300 + 1"] }],
  // Offers, keyed by a pair of which one in four exists, and the sales of those.
  t3: [900, { long: ["n // 15", "(n // 15 + n % 15 * 4) % 60"] }],
  t4: [2000, { long: ["n % 900 // 15", "(n % 900 // 15 + n % 15 * 4) % 60"], string: ["md5((n % 7)::VARCHAR)"] }],
  // A lookup that only dbt's test ties to the first small integer.
  t5: [7, { long: ["n + 1"] }],
};

const MANIFEST = {
  nodes: {
    "model.p.orders": {
      resource_type: "model",
      schema: "TEST",
      name: "orders",
      alias: "t2",
      description: "One row for each order",
      columns: { C2: { name: "C2", description: "The weekday" } },
      depends_on: { nodes: ["model.p.ephemeral"] },
    },
    "model.p.ephemeral": {
      resource_type: "model",
      schema: "test",
      name: "e",
      depends_on: { nodes: ["source.p.raw.days"] },
    },
    "test.p.weekday": {
      resource_type: "test",
      attached_node: "model.p.orders",
      test_metadata: { name: "relationships", kwargs: { column_name: "c2", field: "c0" } },
      depends_on: { nodes: ["source.p.raw.days", "model.p.orders"] },
    },
  },
  sources: { "source.p.raw.days": { resource_type: "source", schema: "test", name: "days", identifier: "t5" } },
};

let stdout = "";
const modelPath = (table: string) => join(folder, `semantic-models/lake.test.${table}.yaml`);
const read = (path: string) => readFileSync(path, "utf8");

beforeAll(async () => {
  for (const [name, [count, types]] of Object.entries(TABLES)) {
    const columns = Object.entries(types).flatMap(([type, all]) => all.map((sql) => ({ type, sql })));
    await writeTable(warehouse, name, {
      fields: columns.map(({ type }, at) => column(at + 1, `c${at}`, type)),
      commits: [
        { files: [{ rows: `SELECT ${columns.map(({ sql }, at) => `${sql} AS c${at}`)} FROM range(${count}) r(n)` }] },
      ],
      metadata: { "table-uuid": crypto.randomUUID() },
    });
  }
  const manifest = join(temporaryFolder(), "manifest.json");
  writeFileSync(manifest, JSON.stringify(MANIFEST));
  const run = await runCli(folder, ["init", "--warehouse", warehouse, "--dbt-manifest", manifest]);
  expect(run.code, run.stderr).toBe(0);
  stdout = run.stdout;
}, 120_000);

test("joins are found in the data, and ranges that only contain each other are none", () => {
  const joins = ["t1", "t2", "t3", "t4", "t5"]
    .flatMap((table) => parse(read(modelPath(table))).relationships ?? [])
    .map(({ from, to, from_columns, to_columns }) => `${from}(${from_columns}) > ${to}(${to_columns})`);
  expect(joins).toEqual(["t2(c1) > t1(c0)", "t2(c2) > t5(c0)", "t4(c0,c1) > t3(c0,c1)"]);
  expect(stdout).toContain("3 of 3000 rows have no match");
});

test("dbt's descriptions and lineage are drafted, and no other page", () => {
  expect(parse(read(modelPath("t2"))).datasets[0]).toMatchObject({
    description: "One row for each order",
    fields: [{ name: "c2", description: "The weekday" }],
  });
  const wiki = join(folder, "semantic-models/wiki");
  expect(readdirSync(wiki, { recursive: true })).toEqual(["lineage", "lineage/lake.test.t2.md"]);
  expect(read(join(wiki, "lineage/lake.test.t2.md"))).toContain("tables: [lake.test.t2, lake.test.t5]");
});

test("a personal column gets a policy, in a copy too, and none of its values is written", () => {
  expect(parse(read(join(folder, "policies.draft.yaml"))).access.policies).toMatchObject([
    { on: "lake.test.t1", columns: { c1: "hash" } },
    { on: "lake.test.t1_bak", columns: { c1: "hash" } },
  ]);
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(stdout + files.map(({ parentPath, name }) => read(join(parentPath, name)))).not.toContain("example.com");
});

test("check reports a join that the model leaves out", { timeout: 60_000 }, async () => {
  writeFileSync(modelPath("t2"), "datasets: [{ name: t2, source: test.t2 }]");
  const { code, stdout } = await runCli(folder, ["check"]);
  expect(stdout.match(/\S+ looks like an undeclared join to \S+/g)).toEqual([
    "lake.test.t2.c1 looks like an undeclared join to lake.test.t1.c0.",
  ]);
  expect(code).toBe(0);
});
