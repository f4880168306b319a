import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { GetObjectCommand, ListObjectsV2Command } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openCatalogs } from "../src/catalog/open.js";
import { configFrom } from "../src/config/load.js";
import { bytesIn, filesIn } from "../test/storage/cached-files.js";
import { writeFiles } from "../test/storage/files-on-disk.js";
import { BIN, connect, isolatedEnv, writeConfig } from "../test/support/client.js";
import { bareDuckDb } from "../test/support/lake.js";
import { temporaryFolder } from "../test/support/warehouse.js";
import { countingProxy, fetchesData } from "./servers/counting-proxy.js";
import { startMinio } from "./servers/minio.js";
import type { S3Server } from "./servers/s3-server.js";
import { startSeaweedFs } from "./servers/seaweedfs.js";
import { runWriter } from "./writer.js";

const call = { caller: { roles: [], attributes: {} }, signal: new AbortController().signal, progress() {} };

describe.each([
  ["SeaweedFS", startSeaweedFs],
  ["MinIO", startMinio],
])("%s", (name, start) => {
  let store: S3Server;
  let proxy: Awaited<ReturnType<typeof countingProxy>>;
  let properties: object;
  beforeAll(async () => {
    store = await start();
    proxy = await countingProxy(store.endpoint);
    properties = { ...store.properties, "s3.endpoint": proxy.endpoint };
    await store.createBucket("lake");
  });
  afterAll(async () => {
    proxy?.stop();
    await store?.stop();
  });

  function folderCatalog(warehouse: string) {
    const settings = { catalogs: { lake: { type: "folder", warehouse, ...properties } } };
    const [catalog] = openCatalogs(configFrom(settings, temporaryFolder()));
    if (!catalog) throw new Error("No catalog was opened.");
    return catalog;
  }

  describe("a 100 MB file of 16 columns, in PyIceberg's SQL catalog", () => {
    const folder = temporaryFolder();
    const uri = `sqlite:///${folder}/catalog.db`;
    const copy = join(folder, "copy.parquet");
    const configWith = (cache: object) =>
      writeConfig({ catalogs: { lake: { type: "sql", uri, ...properties } }, cache });
    beforeAll(async () => {
      await runWriter("sql_catalog.py", [
        folder,
        JSON.stringify({ uri, warehouse: "s3://lake/wide", ...store.properties }),
        "wide",
      ]);
      const { Contents = [] } = await store.client.send(new ListObjectsV2Command({ Bucket: "lake", Prefix: "wide/" }));
      const large = Contents.find(({ Size = 0 }) => Size > 100e6);
      const { Body } = await store.client.send(new GetObjectCommand({ Bucket: "lake", Key: large?.Key }));
      writeFileSync(copy, (await Body?.transformToByteArray()) ?? "");
    });

    test("costs at most 1.2 times the bytes of the columns that are new to the cache", async () => {
      const server = await connect(["--config", configWith({ path: "./cache" })]);
      const duckdb = await bareDuckDb();
      const ask = async (sql: string) => String((await duckdb.runAndReadAll(sql)).getRows()[0]?.[0]);
      const steps = [
        { columns: "c3, c11", fresh: "['c3', 'c11']" },
        { columns: "c3, c11", fresh: "[]" },
        { columns: "c3, c11, c12", fresh: "['c12']" },
      ];
      for (const { columns, fresh } of steps) {
        const select = `SELECT sum(hash(${columns}))::VARCHAR FROM`;
        const started = performance.now();
        const { data, error } = await server.call("run-sql", { sql: `${select} shop.eu.wide` });
        const elapsed = Math.round(performance.now() - started);
        expect(error ?? data.rows).toEqual([[await ask(`${select} '${copy}'`)]]);
        const needed = Number(
          await ask(
            `SELECT coalesce(sum(total_compressed_size), 0) FROM parquet_metadata('${copy}') WHERE list_contains(${fresh}, path_in_schema)`,
          ),
        );
        const exchanges = proxy.take();
        const fetched = exchanges.reduce((sum, { bytes }) => sum + bytes, 0);
        console.info(
          `${name}, ${columns}: ${fetched} bytes for ${needed}, ${exchanges.length} requests, ${elapsed} ms`,
        );
        expect(fetched).toBeGreaterThanOrEqual(needed);
        expect(fetched).toBeLessThanOrEqual(needed * 1.2);
      }
    });

    test("is read through a cache smaller than itself", async () => {
      const path = temporaryFolder();
      const server = await connect(["--config", configWith({ path, "max-size": "1MB" })]);
      expect((await server.call("run-sql", { sql: "SELECT count(hash(c0)) FROM shop.eu.wide" })).data.rows).toEqual([
        [800_000],
      ]);
      expect(bytesIn(path, "kept")).toBeLessThanOrEqual(1e6);
      expect(filesIn(path, "work")).toEqual([]);
    });

    test("fails as UNAVAILABLE when the disk takes only part of it, and keeps no more than its footer", () => {
      const path = temporaryFolder();
      const command = [process.execPath, BIN, "sql", "SELECT count(hash(c0)) FROM shop.eu.wide", "--config"];
      const config = writeConfig({ catalogs: { lake: { type: "sql", uri, ...store.properties } }, cache: { path } });
      const limited = spawnSync("sh", ["-c", 'ulimit -f 2000 && exec "$@"', "sh", ...command, config], {
        env: isolatedEnv(),
        encoding: "utf8",
      });
      expect(limited.stdout + limited.stderr).toMatch(/UNAVAILABLE.*is full/);
      expect(bytesIn(path, "kept")).toBeLessThan(100_000);
      expect(filesIn(path, "work")).toEqual([]);
    });
  });

  test("--warehouse s3://… takes its keys from the environment, and a repeat fetches no data", async () => {
    await store.upload(fileURLToPath(new URL("../demo/warehouse", import.meta.url)), "lake", "a b+c%20é");
    const server = await connect(["--warehouse", "s3a://lake/a b+c%20é/"], {
      AWS_ENDPOINT_URL: proxy.endpoint,
      AWS_ACCESS_KEY_ID: store.accessKeyId,
      AWS_SECRET_ACCESS_KEY: store.secretAccessKey,
    });
    for (const isFirst of [true, false]) {
      proxy.take();
      const { data, error } = await server.call("run-sql", { sql: "SELECT sum(hash(o)) > 0 FROM orders o" });
      expect(error ?? data.rows).toEqual([[true]]);
      expect(proxy.take().some(fetchesData)).toBe(isFirst);
    }
  });

  test("listing 2,000 tables reads no file, and takes a few requests", async () => {
    const tables = Array.from({ length: 2000 }, (_, index) => `t${index}`).sort();
    const files = [...tables, "inner/t"].map((table) => [`ns/${table}/metadata/v1.metadata.json`, "{}"]);
    await store.upload(writeFiles(Object.fromEntries(files)), "lake", "many");
    const catalog = folderCatalog("s3://lake/many");
    // At least: three pages of folders, and a look for Iceberg's and Delta's files in each of three that are no table.
    for (const most of [15, 9]) {
      proxy.take();
      expect(await catalog.list(["ns"], call)).toEqual({ namespaces: ["inner"], tables });
      const exchanges = proxy.take();
      console.info(`${name}, 2,000 tables: ${exchanges.length} requests`);
      expect(exchanges.every(({ url }) => url.includes("list-type"))).toBe(true);
      expect(exchanges.length).toBeLessThanOrEqual(most);
    }
  });

  test("a table has one name, and no name leads out of the warehouse", async () => {
    const paths = ["in/ns/t", "in/ns/t/data/nested", "in/.trash/t", "out/t"];
    await store.upload(
      writeFiles(Object.fromEntries(paths.map((path) => [`${path}/metadata/v1.metadata.json`, "{}"]))),
      "lake",
      "names",
    );
    const catalog = folderCatalog("s3://lake/names/in");
    expect(await catalog.list([], call)).toEqual({ namespaces: ["ns"], tables: [] });
    expect(await catalog.list(["ns", "t"], call)).toBe("missing");
    for (const path of [
      "ns/t",
      "ns,,t",
      "ns,.,t",
      "ns,t/",
      "NS,t",
      "ns",
      "..,out,t",
      ".trash,t",
      "ns,t,data,nested",
      `ns,${"x".repeat(300)}`,
    ]) {
      const names = path.split(",");
      expect(await catalog.load(names.slice(0, -1), names.at(-1) ?? "", call), path).toBeUndefined();
    }
  });

  test.each([
    ["s3://lake/mistyped", /holds nothing/],
    ["s3://mistyped/w", /no such bucket|holds nothing/],
  ])("the warehouse %s is UNAVAILABLE, not empty", async (warehouse, why) => {
    await expect(folderCatalog(warehouse).list([], call)).rejects.toThrow(why);
  });
});
