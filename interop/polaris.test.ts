import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Connection, connect, writeConfig } from "../test/support/client.js";
import { keyHash, startHttpServer } from "../test/support/http-server.js";
import { temporaryFolder } from "../test/support/warehouse.js";
import { startExchangeServer } from "./polaris/exchange-server.js";
import { ORDERS, PEOPLE, RETURNS, viewNamed, writeTables } from "./rest-tables.js";
import { startMinio } from "./servers/minio.js";
import { type Grant, hasPolaris, type Polaris, SCOPE, startPolaris } from "./servers/polaris.js";
import type { S3Server } from "./servers/s3-server.js";

const TOTAL = { sql: "SELECT sum(total)::INT FROM sales.orders" };
const TEAMS = { sql: "SELECT team FROM hr.people ORDER BY id" };
const READ_ORDERS: Grant = { privilege: "TABLE_READ_DATA", namespace: ["sales"], tableName: "orders" };
const DESCRIBE_ORDERS: Grant = { ...READ_ORDERS, privilege: "TABLE_READ_PROPERTIES" };
const reader = (name: string): Grant[] => [
  { privilege: "NAMESPACE_LIST" },
  { privilege: "TABLE_READ_DATA", namespace: [name] },
];

async function tablesOf(client: Pick<Connection, "call">): Promise<string[]> {
  const { data, error } = await client.call<{ tables: { name: string }[] }>("list-tables");
  expect(error).toBeUndefined();
  return data.tables.map(({ name }) => name);
}

describe.skipIf(!hasPolaris)("Apache Polaris, with tables that PyIceberg wrote to MinIO", () => {
  let minio: S3Server;
  let polaris: Polaris;
  let login: Awaited<ReturnType<typeof startExchangeServer>>;
  const credentials: Record<string, string> = {};
  const catalog = (warehouse: string, more: object = {}) => ({ uri: polaris.uri, warehouse, scope: SCOPE, ...more });
  const asRoot = (warehouse: string, more: object = {}) => catalog(warehouse, { credential: polaris.root, ...more });
  const serve = (lake: object) => connect(["--config", writeConfig({ catalogs: { lake: { type: "rest", ...lake } } })]);

  /** The server holds keys that open everything, so that any fall-back to them would show. */
  function servePerUser(policies: object[] = []) {
    const lake = { type: "rest", ...asRoot("main", minio.properties), identity: "per-user" };
    const principals = Object.fromEntries(
      [...Object.keys(credentials), "stranger"].map((name) => [
        name,
        {
          "api-key-sha256": keyHash(`key-of-${name}`),
          credentials: credentials[name] ? { lake: credentials[name] } : {},
        },
      ]),
    );
    return startHttpServer(
      writeConfig({ catalogs: { lake }, http: { auth: "api-key" }, access: { principals, policies } }),
    );
  }

  beforeAll(async () => {
    [minio, login] = await Promise.all([startMinio(), startExchangeServer()]);
    polaris = await startPolaris(minio, login.issuer);
    await minio.createBucket("lake");
    await polaris.createCatalog("main", "s3://lake/main");
    await writeTables(asRoot("main"), [ORDERS, PEOPLE, RETURNS, { name: ["sales", "targets"], rows: [{ id: 1 }] }]);
    await polaris.request("POST", "catalog/v1/main/namespaces/sales/views", viewNamed("summary", ["sales"]));
    const users = {
      seller: reader("sales"),
      recruiter: reader("hr"),
      leaver: [READ_ORDERS, DESCRIBE_ORDERS],
      librarian: [DESCRIBE_ORDERS],
      guest: [READ_ORDERS],
    };
    for (const [name, grants] of Object.entries(users)) {
      credentials[name] = await polaris.createUser(name, "main", grants);
    }
  });

  afterAll(() => Promise.all([polaris?.stop(), minio?.stop()]));

  test("a server with no storage keys of its own lists, reads through STS, and sees a new commit", async () => {
    const lake = await serve(asRoot("main"));
    expect(await tablesOf(lake)).toEqual(
      ["hr.people", "sales.eu.returns", "sales.orders", "sales.summary", "sales.targets"].map((name) => `lake.${name}`),
    );
    const count = { sql: "SELECT count(*) FROM sales.eu.returns" };
    expect(await lake.call("run-sql", count)).toMatchObject({ data: { rows: [[1]] } });
    expect(await lake.call("run-sql", count)).toMatchObject({ data: { rows: [[1]] } });
    await writeTables(asRoot("main"), [RETURNS]);
    expect(await lake.call("run-sql", count)).toMatchObject({ data: { rows: [[2]] } });
    expect(await lake.call("describe", { table: "sales.summary" })).toMatchObject({ data: { format: "view" } });
  });

  test("two users on one HTTP server list and read different tables", async () => {
    const server = await servePerUser();
    const [seller, recruiter] = await Promise.all([
      server.connect("key-of-seller"),
      server.connect("key-of-recruiter"),
    ]);
    expect(await tablesOf(seller)).toEqual(["lake.sales.eu.returns", "lake.sales.orders", "lake.sales.targets"]);
    expect(await tablesOf(recruiter)).toEqual(["lake.hr.people"]);
    expect(await seller.call("run-sql", TOTAL)).toMatchObject({ data: { rows: [[100]] } });
    expect(await recruiter.call("run-sql", TEAMS)).toMatchObject({ data: { rows: [["north"], ["south"]] } });

    const hidden = await recruiter.call("describe", { table: "sales.orders" });
    const absent = await recruiter.call("describe", { table: "sales.nothing" });
    expect(hidden.error).toMatch(/^NOT_FOUND/);
    expect(hidden.error).toBe(absent.error?.replace("nothing", "orders"));
    expect((await (await server.connect("key-of-stranger")).call("run-sql", TOTAL)).error).toMatch(/^DENIED/);
    for (const secret of [polaris.root, ...Object.values(credentials)]) {
      expect(server.stderr()).not.toContain(secret.split(":")[1]);
    }
  });

  test("a revoke takes effect on the next call", async () => {
    const leaver = await (await servePerUser()).connect("key-of-leaver");
    expect(await leaver.call("run-sql", TOTAL)).toMatchObject({ data: { rows: [[100]] } });
    await polaris.revoke("leaver", "main", READ_ORDERS);
    expect((await leaver.call("run-sql", TOTAL)).error).toMatch(/^DENIED/);
    await polaris.revoke("leaver", "main", DESCRIBE_ORDERS);
    expect((await leaver.call("describe", { table: "sales.orders" })).error).toMatch(/^NOT_FOUND/);
  });

  test("the right to metadata alone gives describe and no rows, with a warm cache and the store's own keys", async () => {
    const server = await servePerUser();
    expect((await (await server.connect("key-of-seller")).call("run-sql", TOTAL)).error).toBeUndefined();
    const shared = await serve(catalog("main", { credential: credentials.librarian, ...minio.properties }));
    for (const librarian of [await server.connect("key-of-librarian"), shared]) {
      const { data } = await librarian.call("describe", { table: "sales.orders" });
      expect(data.columns.map(({ name }) => name)).toEqual(["id", "person", "total"]);
      expect(data).not.toHaveProperty("row_count");
      expect((await librarian.call("run-sql", TOTAL)).error).toMatch(/^DENIED/);
    }
  });

  test("a user who may not list reads by name, unless a policy's table is gone", async () => {
    const guestUnder = async (on: string) =>
      (await servePerUser([{ on, columns: { id: "redact" } }])).connect("key-of-guest");
    const guest = await guestUnder("lake.sales.targets");
    expect(await tablesOf(guest)).toEqual([]);
    expect(await guest.call("run-sql", TOTAL)).toMatchObject({ data: { rows: [[100]] } });
    expect((await (await guestUnder("lake.sales.gone")).call("run-sql", TOTAL)).error).toMatch(/^DENIED.*closed/);
  });

  test("a policy holds under every spelling that Polaris takes for the table's name", async () => {
    const server = await servePerUser([{ on: "lake.sales.orders", rows: "id = 1" }]);
    for (const user of ["seller", "guest"]) {
      const client = await server.connect(`key-of-${user}`);
      expect(await client.call("run-sql", TOTAL)).toMatchObject({ data: { rows: [[25]] } });
      for (const name of ['sales."%6Frders"', '"%73ales".orders']) {
        expect((await client.call("run-sql", { sql: `FROM ${name}` })).error).toMatch(/^NOT_FOUND/);
      }
    }
  });

  test("each caller's token is exchanged for one that Polaris trusts", async () => {
    const exchange = { uri: login.tokenUri, credential: login.credential, audience: "polaris", scope: SCOPE };
    const lake = { type: "rest", ...catalog("main"), identity: "token-exchange", "token-exchange": exchange };
    const http = { auth: "oidc", issuer: login.issuer, audience: "lakehouse" };
    const server = await startHttpServer(writeConfig({ catalogs: { lake }, http }));
    const as = async (user: string) => server.connect(await login.signIn(user));
    const [seller, recruiter, unknown] = await Promise.all([as("seller"), as("recruiter"), as("unknown")]);
    expect(await seller.call("run-sql", TOTAL)).toMatchObject({ data: { rows: [[100]] } });
    expect(await tablesOf(recruiter)).toEqual(["lake.hr.people"]);
    expect((await recruiter.call("run-sql", TOTAL)).error).toMatch(/^NOT_FOUND/);
    expect((await unknown.call("run-sql", TOTAL)).error).toMatch(/^DENIED/);
  });

  test("where Polaris cannot vend, the server's keys serve a shared identity and no personal one", async () => {
    await polaris.createCatalog("keyless", "s3://lake/keyless", { storage: { stsUnavailable: true } });
    await writeTables(asRoot("keyless", { ...minio.properties, "header.X-Iceberg-Access-Delegation": "" }), [ORDERS]);
    const shared = await serve(asRoot("keyless", minio.properties));
    expect(await shared.call("run-sql", TOTAL)).toMatchObject({ data: { rows: [[100]] } });

    const lake = { type: "rest", ...catalog("keyless", minio.properties), identity: "per-user" };
    const access = { principals: { admin: { credentials: { lake: polaris.root } } } };
    const personal = await connect(["--config", writeConfig({ catalogs: { lake }, access }), "--as", "admin"]);
    expect((await personal.call("run-sql", TOTAL)).error).toMatch(/^DENIED/);
  });

  test("tables on the server's disk are read only under allow-paths", async () => {
    const folder = temporaryFolder();
    await polaris.createCatalog("disk", `file://${folder}`);
    await writeTables(asRoot("disk"), [ORDERS]);
    expect((await (await serve(asRoot("disk"))).call("run-sql", TOTAL)).error).toMatch(/^DENIED.*allow-paths/);
    const allowed = await serve(asRoot("disk", { "allow-paths": [folder] }));
    expect(await allowed.call("run-sql", TOTAL)).toMatchObject({ data: { rows: [[100]] } });
  });

  test("an external catalog's tables are read, and joined with an internal one's", async () => {
    const [clientId, clientSecret] = polaris.root.split(":");
    const tokenUri = `${polaris.uri}/v1/oauth/tokens`;
    const connectionConfigInfo = {
      connectionType: "ICEBERG_REST",
      uri: polaris.uri,
      remoteCatalogName: "remote",
      authenticationParameters: { authenticationType: "OAUTH", tokenUri, clientId, clientSecret, scopes: [SCOPE] },
    };
    await polaris.createCatalog("remote", "s3://lake/remote");
    await writeTables(asRoot("remote"), [PEOPLE]);
    await polaris.createCatalog("federated", "s3://lake/remote", {
      catalog: { type: "EXTERNAL", connectionConfigInfo },
    });

    const catalogs = { lake: { type: "rest", ...asRoot("main") }, far: { type: "rest", ...asRoot("federated") } };
    const lake = await connect(["--config", writeConfig({ catalogs })]);
    expect(await tablesOf(lake)).toContain("far.hr.people");
    const sql = "SELECT team || ' ' || total FROM lake.sales.orders o JOIN far.hr.people p ON p.id = person ORDER BY 1";
    expect(await lake.call("run-sql", { sql })).toMatchObject({ data: { rows: [["north 25"], ["south 75"]] } });
  });
});
