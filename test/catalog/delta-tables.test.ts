// Polaris's generic tables and Databricks' keys, by their specifications. Unity, Hive and Glue are real in interop/.
import { describe, expect, test } from "vitest";
import { openCatalogs } from "../../src/catalog/open.js";
import { configFrom } from "../../src/config/load.js";
import { CLOUDS } from "../storage/faulty-clouds.js";
import { faultyS3 } from "../storage/faulty-s3.js";
import { errorOf } from "../support/lake.js";
import { temporaryFolder } from "../support/warehouse.js";
import { deltaTable, metaData, protocol } from "../table-formats/delta/table-builder.js";
import { callBy, failure, mockCatalog, TOKENS } from "./rest-mock.js";

const bucket = temporaryFolder();
const { folder } = deltaTable(bucket, "t").commit(protocol(), metaData([["id", "long"]]));
const open = (lake: object) =>
  openCatalogs(configFrom({ catalogs: { lake }, cache: { path: "./c" } }, temporaryFolder()))[0];

describe("Polaris's generic tables", async () => {
  const GENERIC = "/polaris/v1/main/namespaces/sales/generic-tables";
  const endpoints = [
    "/v1/{prefix}/namespaces/{namespace}/tables",
    "polaris/v1/{prefix}/namespaces/{namespace}/generic-tables",
  ];
  const tables = {
    clicks: { format: "DELTA", "base-location": `file://${folder}` },
    "old clicks": { format: "delta", properties: { location: folder } },
    elsewhere: { format: "delta", "base-location": temporaryFolder() },
    sheets: { format: "csv" },
  };
  const { uri } = await mockCatalog({
    "/v1/config": { body: { overrides: { prefix: "main" }, endpoints: endpoints.map((route) => `GET ${route}`) } },
    "/v1/main/namespaces/sales/tables": { body: { identifiers: [{ name: "orders" }] } },
    [GENERIC]: { body: { identifiers: Object.keys(tables).map((name) => ({ name })) } },
    [`${GENERIC}/secrets`]: failure(403),
    ...Object.fromEntries(
      Object.entries(tables).map(([name, table]) => [`${GENERIC}/${encodeURIComponent(name)}`, { body: { table } }]),
    ),
  });
  const polaris = (settings = {}) => open({ type: "rest", uri, "allow-paths": [bucket], ...settings });

  test("are listed beside Iceberg's, and read when they are Delta", async () => {
    const catalog = polaris();
    expect(await catalog.list(["sales"], callBy())).toMatchObject({
      tables: ["clicks", "elsewhere", "old clicks", "orders", "sheets"],
    });
    for (const name of ["clicks", "old clicks"]) {
      expect((await catalog.load(["sales"], name, callBy()))?.format.name).toBe("delta");
    }
    expect(await catalog.load(["sales"], "secrets", callBy())).toBeUndefined();
    const exists = (name: string) => catalog.mayHaveTable(["sales"], name, callBy());
    expect(await Promise.all(["clicks", "secrets", "gone"].map(exists))).toEqual([true, true, false]);
  });

  test.each([
    ["sheets", {}, /^UNSUPPORTED.*format that cannot be read/],
    ["elsewhere", {}, /^DENIED.*allow-paths/],
    ["clicks", { identity: "token-exchange", "token-exchange": { uri: uri + TOKENS } }, /^DENIED.*identity: shared/],
  ])("%s is refused with %j", async (name, settings, error) => {
    expect(await errorOf(polaris(settings).load(["sales"], name, callBy({ token: "of-ana" })))).toMatch(error);
  });
});

const UNITY = "/api/2.1/unity-catalog";
const KEYS = {
  S3: { aws_temp_credentials: { access_key_id: "vended", secret_access_key: "s", session_token: "t" } },
  Azure: { azure_user_delegation_sas: { sas_token: "sv=1&sig=vended" } },
  GCS: { gcp_oauth_token: { oauth_token: "vended" } },
};

test.each(CLOUDS)("Unity's Delta table in $name is read with only the keys that it vends, each time", async (cloud) => {
  const store = await faultyS3(bucket, cloud.dialect);
  const info = { name: "t", table_id: "7", data_source_format: "DELTA", storage_location: `${cloud.bucket}/test/t` };
  const { uri, routes, to } = await mockCatalog({
    [`${UNITY}/iceberg-rest/v1/config`]: { body: {} },
    [`${UNITY}/tables/main.sales.t`]: { body: info },
    [`${UNITY}/tables/main.sales.t%20`]: { body: info },
    [`${UNITY}/temporary-table-credentials`]: {
      body: { ...KEYS[cloud.name], expiration_time: Date.now() + 3_600_000 },
    },
  });
  const unity = open({ type: "unity", uri, warehouse: "main", token: "of-the-server", ...cloud.own(store.uri) });
  expect((await unity.load(["sales"], "t", callBy()))?.currentSnapshot?.id).toBe("0");
  expect([...new Set(store.requests.map(cloud.callerOf))]).toEqual(["vended"]);
  expect(to(`${UNITY}/temporary-table-credentials`).map(({ body }) => JSON.parse(body))).toEqual([
    { table_id: "7", operation: "READ" },
  ]);
  expect(await unity.load(["sales"], "t ", callBy())).toBeUndefined();

  routes[`${UNITY}/temporary-table-credentials`] = failure(403);
  expect(await errorOf(unity.load(["sales"], "t", callBy()))).toMatch(/^DENIED.*no keys/);
});
