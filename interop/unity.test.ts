// Unity Catalog, Keycloak and MinIO, all real, with tables written by PyIceberg and delta-rs.
// The config holds no access rule and no S3 key of its own.
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect, writeConfig } from "../test/support/client.js";
import { asBearer, type HttpConnection, PING, post, startHttpServer } from "../test/support/http-server.js";
import { auditRecords, sampleConfig } from "../test/support/sample-lake.js";
import { launchChromium } from "./clients/browser.js";
import { ORDERS, PEOPLE, writeTables } from "./rest-tables.js";
import { emailOf, issuerAt, startKeycloak } from "./servers/keycloak.js";
import { startMinio } from "./servers/minio.js";
import type { S3Server } from "./servers/s3-server.js";
import { freePorts } from "./servers/server-process.js";
import { startUnity } from "./servers/unity.js";
import { writeDelta } from "./writer.js";

const TOTAL = { sql: "SELECT sum(total) FROM sales.orders" };
const TEAMS = { sql: "SELECT team FROM hr.people ORDER BY id" };
const SECRETS = { name: ["sales", "secrets"], rows: [{ id: 1 }] };

let s3: S3Server;
let keycloak: Awaited<ReturnType<typeof startKeycloak>>;
let unity: Awaited<ReturnType<typeof startUnity>>;

beforeAll(async () => {
  const { port } = await freePorts("port");
  s3 = await startMinio();
  await Promise.all([
    startKeycloak(port, ["ana", "ben", "eve"]).then((started) => {
      keycloak = started;
    }),
    startUnity(issuerAt(port), ["lakehouse", "unity"], s3).then((started) => {
      unity = started;
      return fill();
    }),
  ]);
});

afterAll(() => Promise.all([keycloak?.stop(), unity?.stop(), s3?.stop()]));

/** Ana may read sales, but not its secrets, and Ben may read hr, which is on disk. Unity does not know Eve. */
async function fill() {
  await unity.create("catalogs", { name: "main" });
  const place = (table: string) =>
    `${table.startsWith("sales") ? "s3://unity/main" : `file://${unity.tables}`}/${table}`;
  await writeTables(
    { uri: `${unity.uri}/api/2.1/unity-catalog/iceberg`, warehouse: "main", token: unity.token, ...store() },
    [ORDERS, PEOPLE, SECRETS].map((table) => ({ ...table, location: place(table.name.join("-")) })),
  );
  const delta = {
    table_type: "EXTERNAL",
    data_source_format: "DELTA",
    storage_location: place("sales-clicks"),
    columns: [],
  };
  await writeDelta(delta.storage_location, s3.properties);
  await unity.create("tables", { catalog_name: "main", schema_name: "sales", name: "clicks", ...delta });
  const readers = { ana: ["sales.orders", "sales.clicks"], ben: ["hr.people"], lakehouse: ["hr.people"] };
  for (const [user, tables] of Object.entries(readers)) {
    await unity.addUser(emailOf(user));
    await unity.grant(emailOf(user), "USE CATALOG", "main");
    await unity.grant(emailOf(user), "USE SCHEMA", `main.${tables[0]?.split(".")[0]}`);
    for (const table of tables) await unity.grant(emailOf(user), "SELECT", `main.${table}`);
  }
}

const store = () => ({ "s3.endpoint": s3.endpoint, "s3.region": "us-east-1", "s3.path-style-access": "true" });

const catalog = (settings: object) => ({
  lake: { type: "unity", uri: unity.uri, warehouse: "main", "allow-paths": [unity.tables], ...store(), ...settings },
});

async function tablesOf({ call }: HttpConnection) {
  const { data, error } = await call<{ tables: { name: string }[] }>("list-tables");
  return error ?? data.tables.map(({ name }) => name);
}

describe.each([
  ["at Unity", () => ({})],
  [
    "at Keycloak and then at Unity",
    () => ({ "token-exchange": { uri: keycloak.tokenUri, credential: keycloak.credential, audience: "unity" } }),
  ],
])("one server, with each caller's token exchanged %s", (_, exchange) => {
  let config: string;
  let server: Awaited<ReturnType<typeof startHttpServer>>;
  let ana: HttpConnection;
  let ben: HttpConnection;
  const signIn = async (user: string) => server.connect((await keycloak.signIn(user)).access_token);

  beforeAll(async () => {
    config = writeConfig({
      catalogs: catalog({ identity: "token-exchange", ...exchange() }),
      http: { auth: "oidc", issuer: keycloak.issuer, audience: "lakehouse", claims: { principal: "email" } },
    });
    server = await startHttpServer(config, { env: { LAKEHOUSE_LOG_LEVEL: "trace" } });
    [ana, ben] = await Promise.all([signIn("ana"), signIn("ben")]);
  });

  afterAll(() => server?.stop());

  test("two users see different tables, by Unity's grants alone", async () => {
    expect(await tablesOf(ana)).toEqual(["lake.sales.clicks", "lake.sales.orders"]);
    expect(await tablesOf(ben)).toEqual(["lake.hr.people"]);
    expect((await ana.call("run-sql", TOTAL)).data.rows).toEqual([[100]]);
    expect((await ben.call("run-sql", TEAMS)).data.rows).toEqual([["north"], ["south"]]);
    expect(auditRecords(config).at(-1)).toMatchObject({ principal: "ben@example.com", outcome: "ok" });

    // Each of these has just been answered for the other user.
    expect((await ben.call("run-sql", TOTAL)).error).toMatch(/^NOT_FOUND/);
    expect((await ana.call("run-sql", TEAMS)).error).toMatch(/^NOT_FOUND/);
    expect((await ana.call("search", { query: "people team secrets" })).text).not.toMatch(/hr\.people|sales\.secrets/);
  });

  test("a table that is not granted looks like one that does not exist", async () => {
    for (const [user, table] of [
      [ana, "secrets"],
      [ben, "clicks"],
    ] as const) {
      const errorFor = async (name: string) =>
        (await user.call("describe", { table: `sales.${name}` })).error?.replaceAll(name, "NAME");
      expect(await errorFor(table)).toMatch(/^NOT_FOUND/);
      expect(await errorFor(table)).toBe(await errorFor("zzzzzzz"));
    }
  });

  test("a Delta table is read with the keys that Unity vends, and only while SELECT on it is granted", async () => {
    const clicks = { sql: "SELECT sum(id)::INT FROM sales.clicks" };
    const { data, error } = await ana.call("run-sql", clicks);
    expect(error ?? data.rows).toEqual([[1 + 2 + 3]]);
    await unity.grant(emailOf("ana"), "READ METADATA", "main.sales");
    await unity.revoke(emailOf("ana"), "SELECT", "main.sales.clicks");
    try {
      expect((await ana.call("run-sql", clicks)).error).toMatch(/^DENIED.*no keys/);
    } finally {
      await unity.revoke(emailOf("ana"), "READ METADATA", "main.sales");
      await unity.grant(emailOf("ana"), "SELECT", "main.sales.clicks");
    }
  });

  test.each([
    ["SELECT", "main.sales.orders"],
    ["USE SCHEMA", "main.sales"],
    ["USE CATALOG", "main"],
  ])("revoking %s on %s holds on the next call, and so does granting it again", async (privilege, on) => {
    expect((await ana.call("run-sql", TOTAL)).data.rows).toEqual([[100]]);
    await unity.revoke(emailOf("ana"), privilege, on);
    try {
      expect((await ana.call("run-sql", TOTAL)).error).toMatch(/^(NOT_FOUND|DENIED)/);
      expect((await ana.call("describe", { table: "sales.orders" })).error).toMatch(/^(NOT_FOUND|DENIED)/);
      expect((await ben.call("run-sql", TEAMS)).data.rows).toHaveLength(2);
    } finally {
      await unity.grant(emailOf("ana"), privilege, on);
    }
    expect((await ana.call("run-sql", TOTAL)).data.rows).toEqual([[100]]);
  });

  test.each([
    ["ben", "sales.orders", TOTAL],
    ["ana", "hr.people", TEAMS],
  ])("with READ METADATA alone, %s can describe %s but not read it", async (name, table, query) => {
    const [user, schema] = [name === "ana" ? ana : ben, `main.${table.split(".")[0]}`];
    const privileges = ["USE SCHEMA", "READ METADATA"];
    for (const privilege of privileges) await unity.grant(emailOf(name), privilege, schema);
    try {
      expect((await user.call("describe", { table })).data).toHaveProperty("columns");
      expect((await user.call("run-sql", query)).error).toMatch(/^DENIED.*describe it, but not read/);
    } finally {
      for (const privilege of privileges) await unity.revoke(emailOf(name), privilege, schema);
    }
  });

  test("a user whom Unity does not know is denied, and an ID token signs nobody in", async () => {
    expect((await (await signIn("eve")).call("run-sql", TOTAL)).error).toMatch(/^DENIED.*no token for you/);
    const { status, body } = await post(server.url, PING, asBearer((await keycloak.signIn("ana")).id_token));
    expect([status, body]).toEqual([401, expect.stringContaining("ID token")]);
  });

  test("no token is logged or audited", () => {
    expect(server.stderr() + JSON.stringify(auditRecords(config))).not.toMatch(/eyJ[\w-]+\.eyJ/);
  });
});

test.each([
  ["a token", () => ({ token: unity.token }), 4],
  [
    "Keycloak's client credentials",
    () => ({ credential: keycloak.credential, "oauth2-server-uri": keycloak.tokenUri }),
    1,
  ],
])("a shared identity signs in with %s", async (_, settings, tables) => {
  const server = await connect(["--config", writeConfig({ catalogs: catalog(settings()) })]);
  expect(await tablesOf(server)).toHaveLength(tables);
  expect((await server.call("run-sql", TEAMS)).data.rows).toEqual([["north"], ["south"]]);
  await server.close();
});

// It needs no Unity, and is here so that Keycloak starts only once.
test("an export's link signs a person in at Keycloak, and Chromium downloads it for its creator alone", async () => {
  const client = { "client-id": "downloads", "client-secret": keycloak.secret };
  const config = sampleConfig({
    secret: "a secret of at least thirty-two characters",
    http: { auth: "oidc", issuer: keycloak.issuer, audience: "lakehouse", claims: { principal: "email" }, ...client },
    access: {
      principals: { [emailOf("ana")]: { roles: ["analyst"] } },
      grants: [{ role: "analyst", on: "lake.sales", privilege: "read" }],
    },
  });
  const ana = await (await startHttpServer(config)).connect((await keycloak.signIn("ana")).access_token);
  const sql = "SELECT DISTINCT tenant FROM sales.orders WHERE tenant = 'acme'";
  const { data } = await ana.call<{ url: string }>("export", { sql, format: "csv" });
  expect(data).toHaveProperty("opens_in_browser", true);

  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  async function openAs(user: string) {
    const page = await browser.newPage();
    page.setDefaultTimeout(120_000);
    await page.goto(data.url);
    await page.fill("#username", user);
    await page.fill("#password", keycloak.secret);
    return page;
  }

  const hers = await openAs("ana");
  // The second time, Keycloak remembers her.
  for (const start of [() => hers.click("#kc-login"), () => hers.evaluate((url) => location.assign(url), data.url)]) {
    const [download] = await Promise.all([hers.waitForEvent("download"), start()]);
    expect(download.suggestedFilename()).toMatch(/\.csv$/);
    expect(await text(await download.createReadStream())).toBe("tenant\nacme\n");
    expect(auditRecords(config).at(-1)).toMatchObject({ tool: "(download)", principal: emailOf("ana") });
  }

  const his = await openAs("ben");
  await his.click("#kc-login");
  await his.getByText("There is no such export").waitFor();
  expect(auditRecords(config).at(-1)).toMatchObject({ principal: emailOf("ben"), outcome: "NOT_FOUND" });
});
