import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { openCatalogs } from "../../../src/catalog/open.js";
import { configFrom } from "../../../src/config/load.js";
import { EVERY_ROW } from "../../../src/table/filter.js";
import { ancestry } from "../../../src/table/table.js";
import { callBy } from "../../catalog/rest-mock.js";
import { CLOUDS } from "../../storage/faulty-clouds.js";
import { faultyS3 } from "../../storage/faulty-s3.js";
import { errorOf } from "../../support/lake.js";
import { temporaryFolder } from "../../support/warehouse.js";
import { add, deltaTable, HOUR_MS, metaData, protocol, remove, START_MS } from "./table-builder.js";

const warehouse = temporaryFolder();
const catalogOf = (settings: object) =>
  openCatalogs(
    configFrom({ catalogs: { lake: { type: "folder", ...settings } }, cache: { path: "./c" } }, temporaryFolder()),
  )[0];
const local = catalogOf({ warehouse });
const call = callBy();
const clock = { nowMs: START_MS + 100 * HOUR_MS, timeZone: "UTC" };
const CREATE = [protocol(), metaData([["id", "long"]])];

let tables = 0;
const newTable = (folder = warehouse) => deltaTable(folder, `t${tables++}`);
const load = ({ folder }, catalog = local) => catalog.load(["test"], basename(folder), callBy());

async function tasksOf(written, asOf?: string, filter = EVERY_ROW, catalog = local) {
  const table = await load(written, catalog);
  const version = await table.resolve(asOf && { kind: "text", text: asOf }, clock);
  return (await table.planScan(version, filter, call.signal)).tasks;
}
const filesOf = async (...request: Parameters<typeof tasksOf>) =>
  (await tasksOf(...request)).map(({ file }) => basename(file.path)).join(" ");

/** Version N adds the file `N`. */
function counting(commits: number, folder?: string) {
  const table = newTable(folder).commit(...CREATE, add("0"));
  for (let version = 1; version < commits; version++) table.commit(add(`${version}`));
  return table;
}

describe("a version is rebuilt from", () => {
  test("the newest complete checkpoint, whatever _last_checkpoint says", async () => {
    const table = counting(2);
    await table.checkpoint([...CREATE, add("a")], "checkpoint.0000000001.0000000002.parquet");
    await table.checkpoint([add("b")], "checkpoint.0000000002.0000000002.parquet");
    table.commit(add("c"));
    await table.checkpoint(CREATE, "checkpoint.0000000001.0000000002.parquet");
    await table.checkpoint([], "checkpoint.0000000002.0000000003.parquet");
    writeFileSync(join(table.folder, "_delta_log/_last_checkpoint"), '{"version":2,"parts":2}');
    writeFileSync(table.logFile(1, "00000000000000000002.compacted.json"), JSON.stringify(add("compacted")));
    expect([await filesOf(table), await filesOf(table, "0")]).toEqual(["a b c", "0"]);
  });

  test("commits with a byte order mark, Windows line ends and unknown actions", async () => {
    const table = counting(2);
    writeFileSync(table.logFile(1), `\ufeff{"novelty":{}}\r\n\r\n${JSON.stringify(add("a%20b+c%2520"))}\r\n`);
    expect(await filesOf(table)).toBe("0 a b+c%20");
  });

  test("each path's newest vector, in whichever order a commit adds and removes it", async () => {
    const vector = (offset: number) => ({
      storageType: "u",
      pathOrInlineDv: "ab^-aqEH.-t@S}K{vb[*k^",
      offset,
      sizeInBytes: 40,
      cardinality: 1,
    });
    const [first, second] = [1, 50].map((offset) => add("0", { deletionVector: vector(offset) }));
    const table = counting(1)
      .commit(remove(add("0")), first)
      .commit(second, remove(first));
    // The protocol's own example.
    const path = join(table.folder, "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin");
    expect((await tasksOf(table)).map(({ deletes }) => deletes)).toMatchObject([
      [{ path, range: { offset: 50, length: 48 } }],
    ]);
    expect(await filesOf(table.commit(remove(second)))).toBe("");
  });

  test("what is left, when the log is cleaned up past the version that the server first saw", async () => {
    const table = counting(2);
    await load(table);
    await table.commit(add("2")).checkpoint([...CREATE, add("all")]);
    await load(table);
    table.forget(0, 1);
    const cleaned = await load(table);
    await cleaned.readAllSchemas();
    expect([cleaned.mayHaveLostNames, await filesOf(table)]).toEqual([false, "all"]);
  });

  test("the new log, when a table is dropped and made again with as many versions", async () => {
    const table = counting(2);
    expect(await filesOf(table)).toBe("0 1");
    rmSync(table.folder, { recursive: true });
    expect(
      await filesOf(
        deltaTable(warehouse, basename(table.folder))
          .commit(...CREATE)
          .commit(add("new")),
      ),
    ).toBe("new");
  });
});

const variant = (...fields) => metaData([["id", "long"], ...fields]);
const changed = JSON.stringify({
  type: "struct",
  fields: [
    { name: "id", type: "integer", metadata: { "delta.typeChanges": [{ fromType: "long", toType: "integer" }] } },
  ],
});

test.each<[string, (table: ReturnType<typeof newTable>) => unknown, RegExp]>([
  ["a gap", (table) => table.forget(1), /^UNAVAILABLE.*commit of version 1 is missing/],
  ["a lost start", (table) => table.forget(0), /^UNAVAILABLE.*commit of version 0 is missing/],
  ["an empty log", (table) => table.forget(0, 1, 2), /^UNAVAILABLE.*holds no commit/],
  ["a commit cut short", (table) => writeFileSync(table.logFile(2), '{"add":{"pa'), /version 2 is damaged: it is cut/],
  ["an empty commit", (table) => writeFileSync(table.logFile(2), ""), /version 2 is damaged: it is empty/],
  [
    "a checkpoint cut short",
    (table) => writeFileSync(table.logFile(2, "checkpoint.parquet"), "PAR1"),
    /checkpoint of version 2 is damaged/,
  ],
  [
    "a lost sidecar",
    (table) => table.checkpoint([...CREATE, { sidecar: { path: "../x" } }]),
    /one of its files is missing/,
  ],
  ["a newer reader", (table) => table.commit({ protocol: { minReaderVersion: 4 } }), /^UNSUPPORTED.*reader version 4/],
  ["an unknown feature", (table) => table.commit(protocol("timestampNtz", "novelty")), /^UNSUPPORTED.*: novelty\.$/],
  ["a catalog's commits", (table) => table.commit(protocol("catalogManaged")), /catalogManaged. Only its catalog/],
  ["an unknown type", (table) => table.commit(variant(["g", "interval day"])), /^UNSUPPORTED.*type interval day/],
  ["a narrowed type", (table) => table.commit(metaData([], { schemaString: changed })), /from long to integer/],
  [
    "a partition value of another type",
    (table) =>
      table.commit(
        metaData([["id", "long"]], { partitionColumns: ["id"] }),
        add("x", { partitionValues: { id: "1.5" } }),
      ),
    /partition value does not fit/,
  ],
])("%s is refused by name", async (_, damage, error) => {
  const table = counting(3);
  await damage(table);
  expect(await errorOf(filesOf(table))).toMatch(error);
});

test.each<[string, unknown, string | null, unknown]>([
  ["an empty text", "string", "", null],
  ["a small decimal", "decimal(9,8)", "1E-7", 10n],
  ["a float", "float", "0.1", Math.fround(0.1)],
  ["an infinity", "double", "-inf", -Infinity],
  ["a long beyond 2^53", "long", "9007199254740993", 9007199254740993n],
  ["an instant", "timestamp", "1970-01-01T01:00:00.000001+01:00", 1n],
])("%s is read from the log as a partition's value", async (_, type, text, value) => {
  const definition = metaData([["P", type]], { partitionColumns: ["p"] });
  const table = newTable().commit(protocol(), definition, add("P=7/x", { partitionValues: { P: text } }));
  expect([...(await tasksOf(table))[0].file.identityValues.values()]).toEqual([value]);
});

const bounded = (low: unknown, high: unknown, nulls = 0, more = {}) =>
  JSON.stringify({ numRecords: 5, minValues: { c: low }, maxValues: { c: high }, nullCount: { c: nulls }, ...more });
const VECTOR = { storageType: "p", pathOrInlineDv: "/v", sizeInBytes: 9, cardinality: 1 };

test.each<[string, string, object, object]>([
  ["whole numbers are exact", "long", { stats: bounded(1, 9, 2) }, { lower: 1n, upper: 9n, exact: true, nullCount: 2 }],
  [
    "short decimals are exact",
    "decimal(9,2)",
    { stats: bounded(-0.29, 1.15) },
    { lower: -29n, upper: 115n, exact: true },
  ],
  [
    "rounded longs stay in their type",
    "long",
    { stats: bounded(-(2 ** 63), 2 ** 63) },
    { lower: -(2n ** 63n), upper: 2n ** 63n - 1n, exact: false },
  ],
  [
    "loose bounds are not exact",
    "long",
    { stats: bounded(1, 9, 2, { tightBounds: false }) },
    { exact: false, nullCount: undefined },
  ],
  [
    "a vector may take the extremes",
    "long",
    { stats: bounded(1, 9, 2), deletionVector: VECTOR },
    { exact: false, nullCount: undefined },
  ],
  [
    "times are cut to milliseconds",
    "timestamp",
    { stats: bounded("2001-09-09T01:46:40Z", "2001-09-09T01:46:40Z") },
    { upper: 10n ** 15n + 999n, exact: false },
  ],
  [
    "a time without its zone says nothing",
    "timestamp",
    { stats: bounded("2001-09-09 01:46:40", null) },
    { lower: undefined, upper: undefined },
  ],
  [
    "a maximum that was cut inside an emoji still covers it",
    "string",
    { stats: bounded("a", "b?\ufffd") },
    { upper: Buffer.from("b\xff", "latin1") },
  ],
  ["NaN is always possible", "double", { stats: bounded(1, 2) }, { mayHaveNaN: true }],
  ["bounds out of order say nothing", "long", { stats: bounded(9, 1) }, { lower: undefined, exact: false }],
  ["missing statistics say nothing", "long", {}, { mayHaveNull: true, mayHaveValue: true, nullCount: undefined }],
])("in statistics, %s", async (_, type, file, extent) => {
  const table = newTable().commit(protocol(), metaData([["c", type]]), add("x", file));
  expect((await tasksOf(table))[0].file.extentOf(1)).toMatchObject(extent);
});

describe("a time", () => {
  const at = (hours: number) => new Date(START_MS + hours * HOUR_MS).toISOString();

  test("means the newest version by then, even where the files' times run backwards", async () => {
    const table = counting(4);
    table.date(2, START_MS + HOUR_MS / 4);
    expect(await Promise.all([0.5, 1, 50].map((hours) => filesOf(table, at(hours))))).toEqual([
      "0",
      "0 1 2",
      "0 1 2 3",
    ]);
    expect(await errorOf(filesOf(table, at(-1)))).toMatch(/^NOT_FOUND: No version is as old.*remains is 0/);
  });

  test("is the commit's own from the version that turned that on", async () => {
    const configuration = { "delta.enableInCommitTimestamps": "true", "delta.inCommitTimestampEnablementVersion": "2" };
    const info = (hours: number) => ({ commitInfo: { inCommitTimestamp: START_MS + hours * HOUR_MS } });
    const table = counting(2)
      .commit(info(10), metaData([["id", "long"]], { configuration }), add("2"))
      .commit(info(20), add("3"));
    expect(await Promise.all([9, 10, 20].map((hours) => filesOf(table, at(hours))))).toEqual([
      "0 1",
      "0 1 2",
      "0 1 2 3",
    ]);
  });

  test("or a version that was cleaned up has expired", async () => {
    const table = counting(4);
    await table.checkpoint([...CREATE, add("all")]);
    table.forget(2);
    expect(await filesOf(table, "1")).toBe("0 1");
    for (const point of ["2", at(2.5)]) expect(await errorOf(filesOf(table, point))).toMatch(/^NOT_FOUND.*has expired/);
  });
});

test("history names each commit by what it did, and counts the rows that it took away", async () => {
  const rows = (path: string, numRecords: number, more = {}) =>
    add(path, { stats: JSON.stringify({ numRecords }), ...more });
  const table = newTable()
    .commit(...CREATE)
    .commit(rows("a", 5), rows("b", 3))
    .commit(remove(add("a")));
  table.commit({ remove: { path: "b", dataChange: false } }, rows("c", 3, { dataChange: false }));
  const loaded = await load(table.commit(remove(add("c")), rows("d", 1)));
  const commits = await ancestry(loaded, loaded.currentSnapshot);
  expect(
    commits.reverse().map(({ snapshot, counts }) => [snapshot.operation, counts.deletedRows, counts.totalRows]),
  ).toEqual([
    ["metadata", 0, 0],
    ["append", 0, 8],
    ["delete", 5, 3],
    ["replace", 3, 3],
    ["overwrite", 3, 1],
  ]);
});

test.each(CLOUDS)("in $name, a long log is read from its checkpoint, and later only what is new", async (cloud) => {
  const bucket = temporaryFolder();
  const table = counting(100, bucket);
  await table.checkpoint([...CREATE, add("a")]);
  table.commit(add("b"));
  const store = await faultyS3(bucket, cloud.dialect);
  const catalog = catalogOf({ warehouse: cloud.bucket, ...cloud.own(store.uri) });
  const downloads = () => [
    ...new Set(
      store.requests
        .splice(0)
        .filter(cloud.isDownload)
        .flatMap(({ url }) => /0+([1-9]\d*\.[a-z.]+)/.exec(url)?.[1] ?? []),
    ),
  ];
  expect(await catalog.list(["test"], call)).toEqual({ namespaces: [], tables: [basename(table.folder)] });
  expect(await filesOf(table, undefined, EVERY_ROW, catalog)).toBe("a b");
  expect(downloads().sort()).toEqual(["100.json", "99.checkpoint.parquet"]);
  await table.commit(add("c")).checkpoint([...CREATE, add("a"), add("b"), add("c")]);
  expect(await filesOf(table, undefined, EVERY_ROW, catalog)).toBe("a b c");
  expect(downloads()).toEqual(["101.json"]);
});

test.each(["json", "checkpoint.parquet"])(
  "a log whose %s is changed at random gives an answer or a clear error",
  async (suffix) => {
    const columns = [
      ["id", "long", "a"],
      ["p", "decimal(4,1)", "b"],
      ["s", { type: "array", elementType: "date" }, "c"],
    ];
    const inline = { storageType: "i", pathOrInlineDv: "^Bg9^0rr91", sizeInBytes: 8, cardinality: 1 };
    const actions = [
      protocol("columnMapping"),
      metaData(columns, { partitionColumns: ["p"] }),
      add("x%20y", {
        partitionValues: { b: "1.5" },
        stats: bounded(1, 2).replaceAll('"c"', '"a"'),
        deletionVector: inline,
      }),
    ];
    const table = newTable().commit(...actions);
    if (suffix !== "json") await table.checkpoint(actions);
    const intact = readFileSync(table.logFile(0, suffix));
    const byte = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('"\\{}[]:,-019en')));
    const edits = fc.array(fc.tuple(fc.nat(intact.length - 1), byte), { minLength: 1, maxLength: 3 });
    const outcomes = new Set();
    await fc.assert(
      fc.asyncProperty(edits, async (changes) => {
        const bytes = Buffer.from(intact);
        for (const [at, value] of changes) bytes[at] = value;
        writeFileSync(table.logFile(0, suffix), bytes);
        table.date(0, START_MS + 1000 * ++tables);
        const filter = { kind: "compare", fieldId: 1, op: ">", value: 0n };
        // Any error but our own is thrown.
        outcomes.add((await errorOf(tasksOf(table, undefined, filter))).split(":")[0]);
      }),
      { seed: 2026, numRuns: 150 * Number(process.env.PROPERTY_RUNS ?? 1) },
    );
    expect([...outcomes]).toEqual(expect.arrayContaining(["no error", "UNAVAILABLE"]));
  },
);
