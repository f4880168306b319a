import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { testCorpus } from "../test/support/cases.js";
import { openLake } from "../test/support/lake.js";
import { fixtureFolder, temporaryFolder } from "../test/support/warehouse.js";
import { deltaTable, metaData, protocol } from "../test/table-formats/delta/table-builder.js";
import { type Emulator, startAzurite, startFakeGcs } from "./servers/cloud-emulators.js";
import { countingProxy, fetchesData } from "./servers/counting-proxy.js";
import { startSeaweedFs } from "./servers/seaweedfs.js";

async function startS3(): Promise<Emulator> {
  const s3 = await startSeaweedFs();
  await s3.createBucket("lake");
  return {
    ...s3,
    bucket: "s3://lake",
    propertiesAt: (endpoint) => ({ ...s3.properties, "s3.endpoint": endpoint }),
    upload: (folder, prefix) => s3.upload(folder, "lake", prefix),
  };
}

let store: Emulator;
let proxy: Awaited<ReturnType<typeof countingProxy>>;

/** A corpus is served from several warehouses in turn. The warm pass meets the same ones again. */
const pass = { corpus: "", isCold: true, warehouses: 0, cache: temporaryFolder() };

// The cases run exactly as they do locally, except that each server finds its warehouse in the store.
vi.mock(import("../test/support/client.js"), async (original) => {
  const client = await original();
  const connect: typeof client.connect = async ([, file = ""], env) => {
    const config = JSON.parse(readFileSync(file, "utf8"));
    const prefix = `${pass.corpus}/${++pass.warehouses}`;
    if (pass.isCold) await store.upload(config.catalogs.lake.warehouse, prefix);
    const lake = { type: "folder", warehouse: `${store.bucket}/${prefix}`, ...store.propertiesAt(proxy.endpoint) };
    const moved = client.writeConfig({
      ...config,
      catalogs: { lake },
      cache: { path: pass.cache, "whole-files-up-to": 0 },
    });
    return client.connect(["--config", moved], env);
  };
  return { ...client, connect };
});

// The cache and the reader are the same for every store, so one store takes the warm pass and Spark's tables.
describe.each([
  [
    "S3",
    startS3,
    [
      ["iceberg-written", "cold"],
      ["iceberg-written", "warm"],
      ["spark-written", "cold"],
      ["delta-written", "cold"],
    ],
  ],
  ["Azure", startAzurite, [["iceberg-written", "cold"]]],
  ["GCS", startFakeGcs, [["iceberg-written", "cold"]]],
])("%s", (_, start, passes) => {
  beforeAll(async () => {
    store = await start();
    proxy = await countingProxy(store.endpoint);
  });
  afterAll(async () => {
    proxy?.stop();
    await store?.stop();
  });

  test("a Delta commit's time is the one in the store's listing", async () => {
    const folder = temporaryFolder();
    const table = deltaTable(folder, "t");
    table.commit(protocol(), metaData([["id", "long"]]), await table.file("SELECT 7 AS id"));
    await store.upload(folder, "dated");
    const lake = { type: "folder", warehouse: `${store.bucket}/dated`, ...store.propertiesAt(store.endpoint) };
    const { rows, error } = openLake("", { catalogs: { lake } });
    expect(await rows("FROM t", { asOf: "2100-01-01" })).toEqual([[7]]);
    expect(await error("FROM t", { asOf: "1 hour ago" })).toMatch(/^NOT_FOUND.*No version is as old/);
  });

  describe.each(passes)("%s, with every file spliced and the cache %s", (corpus, cache) => {
    const isCold = cache === "cold";
    beforeAll(() => {
      Object.assign(pass, { corpus, isCold, warehouses: 0 });
    });
    testCorpus(fixtureFolder(corpus));
    test(isCold ? "data was fetched" : "a new server fetched no data", () => {
      expect(proxy.take().some(fetchesData)).toBe(isCold);
    });
  });
});
