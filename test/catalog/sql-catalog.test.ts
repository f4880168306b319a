import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import Sqlite from "libsql";
import { describe, expect, onTestFinished, test } from "vitest";
import type { Call } from "../../src/caller.js";
import { openCatalogs } from "../../src/catalog/open.js";
import { sqliteDatabase } from "../../src/catalog/sql/sqlite.js";
import { configFrom } from "../../src/config/load.js";
import { writeFiles } from "../storage/files-on-disk.js";
import { temporaryFolder } from "../support/warehouse.js";

const call: Call = { caller: { roles: [], attributes: {} }, signal: new AbortController().signal, progress() {} };
const METADATA = "warehouse/t/metadata/00001-0b6ec6f3-9efe-4fda-9eed-fcfc3f724926.metadata.json";
const V0 = `
  CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, previous_metadata_location);
  CREATE TABLE iceberg_namespace_properties (catalog_name, namespace, property_key, property_value);`;

const table = (namespace: string, name: string, { catalog = "default", location = METADATA } = {}) =>
  `INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location)
    VALUES ('${catalog}', '${namespace}', '${name}', '${location}');`;

function lake(sql: (folder: string) => string, metadata: (folder: string) => object = () => ({})) {
  const folder = temporaryFolder();
  const schema = { type: "struct", fields: [{ id: 1, name: "a", type: "int", required: false }] };
  const base = { "format-version": 1, location: "warehouse/t", "last-updated-ms": 1, "last-column-id": 1, schema };
  const json = JSON.stringify({ ...base, "partition-spec": [], ...metadata(folder) });
  writeFiles({ [METADATA]: json, "warehouse/t/data/own": "own", "warehouse/u/data/other": "other" }, folder);
  const path = join(folder, "catalog.db");
  const database = new Sqlite(path);
  database.exec(V0 + sql(folder));
  database.close();
  return { folder, path, catalog: open(`sqlite:///${path}`) };
}

function open(uri: string, name = "lake", more: object = {}) {
  const [catalog] = openCatalogs(
    configFrom({ catalogs: { [name]: { type: "sql", uri, ...more } } }, temporaryFolder()),
  );
  if (!catalog) throw new Error("No catalog was opened.");
  return catalog;
}

/** In another process, since file locks are held by processes. */
function writer(path: string) {
  const script = `const database = new (require("libsql"))(process.argv[1], { timeout: 5000 });
    process.on("message", (sql) => { database.exec(sql); process.send("done"); });`;
  const child = spawn(process.execPath, ["--eval", script, path], { stdio: ["ignore", "ignore", "inherit", "ipc"] });
  onTestFinished(() => void child.kill());
  return (sql: string) => {
    child.send(sql);
    return once(child, "message");
  };
}

test("namespaces nest, and exist by having tables, properties or children", async () => {
  const empty = "INSERT INTO iceberg_namespace_properties VALUES ('default', 'a.empty', 'exists', 'true');";
  const { catalog } = lake(
    () => table("a.b.c", "deep") + table("a", "t") + table("ab", "u") + table("", "top") + empty,
  );
  expect(await catalog.list([], call)).toEqual({ namespaces: ["a", "ab"], tables: ["top"] });
  expect(await catalog.list(["a"], call)).toEqual({ namespaces: ["b", "empty"], tables: ["t"] });
  expect(await catalog.list(["a", "b"], call)).toEqual({ namespaces: ["c"], tables: [] });
  expect(await catalog.load(["a", "b", "c"], "deep", call)).toBeDefined();
});

test.each([[["a.b"]], [["A", "b"]], [["a", "%"]], [["a", "b", ""]], [["a", "b\0"]], [["a' OR ''='"]]])(
  "%j is no second name for a.b",
  async (namespace) => {
    const { catalog } = lake(() => table("a.b", "t"));
    expect(await catalog.list(namespace, call)).toBe("missing");
    expect(await catalog.load(namespace, "t", call)).toBeUndefined();
  },
);

test("a row that is marked as a view is read as one, also when the schema gains views while the server runs", async () => {
  const { catalog, path } = lake(() => table("a", "t") + table("a", "v"));
  expect(await catalog.load(["a"], "v", call)).toBeDefined();
  await writer(path)(
    `ALTER TABLE iceberg_tables ADD iceberg_type; UPDATE iceberg_tables SET iceberg_type = 'VIEW' WHERE table_name = 'v'`,
  );
  expect(await catalog.list(["a"], call)).toMatchObject({ tables: ["t", "v"] });
  expect(await catalog.load(["a"], "t", call)).toBeDefined();
  await expect(catalog.load(["a"], "v", call)).rejects.toThrow(/"view-uuid" is missing/);
});

test("of several catalogs in a database, the one with the configured name is read, and none is guessed", async () => {
  const { catalog, path } = lake(() => table("a", "t", { catalog: "Prod" }) + table("b", "t", { catalog: "test" }));
  expect(await open(`sqlite:///${path}`, "prod").list([], call)).toMatchObject({ namespaces: ["a"] });
  await expect(catalog.list([], call)).rejects.toThrow("give the catalog the name of the one to read");
});

test.each(["FOLDER/", "file://FOLDER/", "file:FOLDER/", "", "./", "file://", "file:///moved/from/here/"])(
  "a metadata location that starts with %j is found",
  async (start) => {
    const at = (folder: string) => start.replace("FOLDER", folder);
    const { catalog, folder } = lake(
      (folder) => table("a", "t", { location: at(folder) + METADATA }),
      (folder) => ({ location: `${at(folder)}warehouse/t` }),
    );
    const loaded = await catalog.load(["a"], "t", call);
    expect(await loaded?.files?.read(`${at(folder)}warehouse/t/data/own`)).toHaveLength(3);
  },
);

test("a table cannot claim files by its location, except inside the configured warehouse", async () => {
  const { catalog, folder, path } = lake(
    () => table("a", "t"),
    (folder) => ({
      location: `${folder}/warehouse/u`,
      properties: { "write.metadata.path": `${folder}/warehouse/t/metadata` },
    }),
  );
  const read = async (from = catalog) =>
    (await from.load(["a"], "t", call))?.files?.read(`${folder}/warehouse/u/data/other`);
  await expect(read()).rejects.toMatchObject({ code: "DENIED" });
  expect(await read(open(`sqlite:///${path}`, "lake", { warehouse: `${folder}/warehouse` }))).toHaveLength(5);
});

describe.each(["DELETE", "WAL"])("beside a writer in journal mode %s", (mode) => {
  test("each commit is seen at once, and nothing that is not committed", async () => {
    const { catalog, path } = lake(() => table("a", "one"));
    const write = writer(path);
    await write(`PRAGMA journal_mode = ${mode}; PRAGMA wal_autocheckpoint = 0;`);
    await catalog.list(["a"], call);
    await write(table("a", "two"));
    expect(await catalog.list(["a"], call)).toMatchObject({ tables: ["one", "two"] });

    // With so small a cache, the open transaction spills into the file.
    await write(`PRAGMA cache_size = 1; BEGIN EXCLUSIVE; ${table("a", "x".repeat(2000)).repeat(100)}`);
    const during = catalog.list(["a"], call);
    await sleep(100);
    await write("ROLLBACK");
    expect(await during).toMatchObject({ tables: ["one", "two"] });
    await write(table("a", "zero"));
    expect(await catalog.list(["a"], call)).toMatchObject({ tables: ["one", "two", "zero"] });
  });
});

test("the database cannot be written", async () => {
  const { path } = lake(() => table("a", "t"));
  const before = readFileSync(path);
  await expect(sqliteDatabase(path).query("DELETE FROM iceberg_tables RETURNING *", [], call.signal)).rejects.toThrow();
  expect(readFileSync(path)).toEqual(before);
});

test("a database that is missing, is something else or is replaced is seen as it is now, and never created", async () => {
  const path = join(temporaryFolder(), "a #1 100%.db");
  const catalog = open(`sqlite:///${path}`);
  await expect(catalog.list([], call)).rejects.toThrow("does not exist");
  expect(existsSync(path)).toBe(false);
  writeFileSync(path, "");
  await expect(catalog.list([], call)).rejects.toThrow("has no iceberg_tables");
  writeFileSync(path, "text ".repeat(100));
  await expect(catalog.list([], call)).rejects.toThrow("not a SQLite file");
  for (const namespace of ["a", "b"]) {
    copyFileSync(lake(() => table(namespace, "t")).path, path);
    expect(await catalog.list([], call)).toMatchObject({ namespaces: [namespace] });
  }
});

test("a PostgreSQL uri that cannot be read fails without its password", async () => {
  const error = await open("postgresql://me:hunter2@127.0.0.1:no/db")
    .list([], call)
    .catch((reason) => reason);
  expect(error).toMatchObject({ code: "UNAVAILABLE" });
  expect(inspect(error, { depth: 20 })).not.toContain("hunter2");
});
