// Databricks, by the paths and forms that it documents. The open-source server is real in interop/unity.test.ts.
import { expect, test } from "vitest";
import { HTTP_LIMITS } from "../../src/catalog/rest/http.js";
import { unityCatalog } from "../../src/catalog/unity/unity-catalog.js";
import { configFrom } from "../../src/config/load.js";
import { localProvider } from "../../src/storage/local/local-store.js";
import { Stores } from "../../src/storage/stores.js";
import { callBy, failure, mockCatalog, type Route, TOKENS, tableResult } from "./rest-mock.js";

const UNITY = "/api/2.1/unity-catalog";
const TABLES = `${UNITY}/iceberg-rest/v1/catalogs/main/namespaces/sales/tables`;
const OIDC = "/oidc/v1/token";
const OPEN_SOURCE_TOKENS = "/api/1.0/unity-control/auth/tokens";

function configOf(settings: object) {
  const [config] = configFrom({ catalogs: { prod: { type: "unity", warehouse: "main", ...settings } } }, "/").catalogs;
  if (config?.type !== "unity") throw new Error("Not a Unity catalog");
  return config;
}

async function databricks(routes: Record<string, Route> = {}) {
  const mock = await mockCatalog({
    [OPEN_SOURCE_TOKENS]: failure(401),
    [OIDC]: { body: { access_token: "of-databricks" } },
    [`${UNITY}/iceberg-rest/v1/config`]: { body: { overrides: { prefix: "catalogs/main" } } },
    [`${TABLES}/orders`]: { body: tableResult() },
    ...routes,
  });
  const open = (settings: object = {}) =>
    unityCatalog(configOf({ uri: mock.uri, ...settings }), new Stores([localProvider]), {
      ...HTTP_LIMITS,
      backOffMs: 1,
    });
  return { ...mock, open };
}

test.each(["", "/", "/?o=123", `${UNITY}/iceberg-rest/`])("the uri is the host, with %j after it", (rest) => {
  expect(configOf({ uri: `https://w.example.com${rest}` }).uri).toBe("https://w.example.com");
});

test("the Unity catalog must be named", () => {
  expect(() => configOf({ uri: "https://w.example.com", warehouse: undefined })).toThrow('needs "warehouse"');
});

test.each<[object, object]>([
  [
    { credential: "id:secret" },
    { grant_type: "client_credentials", client_id: "id", client_secret: "secret", scope: "all-apis" },
  ],
  [
    { identity: "token-exchange" },
    {
      grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
      subject_token: "of-ana",
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
      scope: "all-apis",
    },
  ],
])("with %j, the workspace issues the token", async (settings, form) => {
  const { open, to } = await databricks();
  expect(await open(settings).load(["sales"], "orders", callBy({ token: "of-ana" }))).toBeDefined();
  expect(to(OIDC).map((request) => Object.fromEntries(request.form))).toEqual([form]);
  expect(to(`${TABLES}/orders`)[0]?.headers.authorization).toBe("Bearer of-databricks");
  expect(to(OPEN_SOURCE_TOKENS).map(({ headers }) => headers.authorization)).toEqual([undefined]);
});

test("Databricks takes another issuer's token as it is", async () => {
  const { open, to, uri } = await databricks();
  const catalog = open({ identity: "token-exchange", "token-exchange": { uri: uri + TOKENS } });
  await catalog.load(["sales"], "orders", callBy({ token: "of-ana" }));
  expect([to(OIDC), to(`${TABLES}/orders`)[0]?.headers.authorization]).toEqual([[], "Bearer t1"]);
});

test("a caller with no token is not served with the server's", async () => {
  const catalog = (await databricks()).open({ identity: "token-exchange", token: "of-the-server" });
  await expect(catalog.load(["sales"], "orders", callBy())).rejects.toMatchObject({ code: "DENIED" });
});

const notIceberg = failure(400, "Table 'main.sales.t' is not an Iceberg compatible table.");
const uniForm = { data_source_format: "DELTA", properties: { "delta.universalFormat.enabledFormats": "iceberg" } };

test.each<[object, Route, RegExp]>([
  [{ data_source_format: "DELTA", row_filter: { function_name: "f" } }, notIceberg, /row filter/],
  [{ data_source_format: "DELTA", columns: [{}, { mask: { function_name: "f" } }] }, notIceberg, /column masks/],
  [{ table_type: "MATERIALIZED_VIEW" }, notIceberg, /view/],
  [{ table_type: "EXTERNAL", data_source_format: "CSV" }, failure(404), /CSV/],
  [uniForm, { body: tableResult({ config: { "scan-planning-mode": "server" } }) }, /scan-planning-mode/],
])("%j is refused for what it is", async (info, reply, reason) => {
  const { open } = await databricks({
    [TABLES]: { body: { identifiers: [{ name: "t" }] } },
    [`${TABLES}/t`]: reply,
    [`${UNITY}/tables/main.sales.t`]: { body: info },
  });
  await expect(open().load(["sales"], "t", callBy())).rejects.toMatchObject({
    code: "UNSUPPORTED",
    message: expect.stringMatching(reason),
  });
});

test("the open-source server's listing is read past an empty page, and one that never ends is an outage", async () => {
  const pages = new Map<string | null, object>([
    [null, { tables: [{ name: "b" }], next_page_token: "1" }],
    ["1", { next_page_token: "2" }],
    ["2", { tables: [{ name: "a" }], next_page_token: null }],
  ]);
  const { open } = await databricks({
    [OPEN_SOURCE_TOKENS]: { status: 405 },
    [`${UNITY}/iceberg/v1/config`]: { body: {} },
    [`${UNITY}/tables`]: ({ url }) => ({ body: pages.get(url.searchParams.get("page_token")) }),
  });
  expect(await open().list(["sales"], callBy())).toEqual({ namespaces: [], tables: ["a", "b"] });
  pages.set("2", { next_page_token: "1" });
  await expect(open().list(["sales"], callBy())).rejects.toThrow("never end");
  await expect(open({ credential: "id:secret" }).list([], callBy())).rejects.toThrow("Set oauth2-server-uri");
});
