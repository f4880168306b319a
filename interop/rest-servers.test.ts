import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connect, writeConfig } from "../test/support/client.js";
import { ORDERS, PEOPLE, RETURNS, viewNamed, writeTables } from "./rest-tables.js";
import { startIcebergRest } from "./servers/iceberg-rest.js";
import { type SeaweedFs, startSeaweedFs } from "./servers/seaweedfs.js";
import { startSigningCatalog } from "./servers/signing-catalog.js";

/** More than fit on one of SeaweedFS's pages. */
const MANY = 1100;
const ODD = { name: ["sales", "día 1+1"], rows: [{ id: 7 }], location: "s3://reference/odd" };

let seaweed: SeaweedFs;
let reference: Awaited<ReturnType<typeof startIcebergRest>>;
let catalogs: Record<"java" | "weed", object>;

const serve = (config: object, ...args: string[]) => connect(["--config", writeConfig(config), ...args]);

async function post(url: string, body: object, token?: string): Promise<void> {
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const reply = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
  expect(reply.status, await reply.text()).toBe(200);
}

async function tablesOf(lake: object): Promise<string[]> {
  const server = await serve({ catalogs: { lake }, limits: { "max-result-size": "1MB" } });
  const { data, error } = await server.call<{ tables: { name: string }[] }>("list-tables", { pattern: "lake." });
  expect(error).toBeUndefined();
  return data.tables.map(({ name }) => name);
}

beforeAll(async () => {
  seaweed = await startSeaweedFs();
  await Promise.all([seaweed.createBucket("reference"), seaweed.createTableBucket("warehouse")]);
  reference = await startIcebergRest(seaweed, "s3://reference/tables");
  catalogs = {
    java: { type: "rest", uri: reference.uri, credential: reference.credential, ...seaweed.properties },
    weed: { type: "rest", uri: seaweed.catalogUri, ...seaweed.properties },
  };
  await Promise.all([writeTables(catalogs.java, [ORDERS, RETURNS, ODD]), writeTables(catalogs.weed, [PEOPLE])]);
  await post(`${reference.uri}/v1/namespaces/sales/views`, viewNamed("summary", ["sales"]), reference.token);
});

afterAll(() => Promise.all([reference?.stop(), seaweed?.stop()]));

test("Iceberg's reference server lists nested namespaces and views, and a view is read", async () => {
  expect(await tablesOf(catalogs.java)).toEqual([
    'lake.sales."día 1+1"',
    "lake.sales.eu.returns",
    "lake.sales.orders",
    "lake.sales.summary",
  ]);
  const lake = await serve({ catalogs });
  expect(await lake.call("run-sql", { sql: "FROM sales.summary" })).toMatchObject({ data: { rows: [[1]] } });
  expect(await lake.call("run-sql", { sql: 'FROM sales."día 1+1"' })).toMatchObject({ data: { rows: [[7]] } });
});

test("a bearer token serves as well as a credential, and a wrong one is named as the cause", async () => {
  const withToken = (token: string) => ({ ...catalogs.java, credential: undefined, token });
  expect(await tablesOf(withToken(reference.token))).toContain("lake.sales.orders");
  const lake = await serve({ catalogs: { lake: withToken("not-the-token") } });
  expect((await lake.call("list-tables")).error).toMatch(/^UNAVAILABLE.*"lake" rejected the server's credentials/);
});

test("a policy holds although the JDBC catalog reads a dotted level as two", async () => {
  const access = { principals: { analyst: {} }, policies: [{ on: "java.sales.eu.returns", rows: "id <> 2" }] };
  const lake = await serve({ catalogs, access }, "--as", "analyst");
  expect(await lake.call("run-sql", { sql: "FROM sales.eu.returns" })).toMatchObject({ data: { rows: [] } });
  expect((await lake.call("run-sql", { sql: 'FROM "sales.eu".returns' })).error).toMatch(/^NOT_FOUND/);
});

test("two catalogs are joined in one query", async () => {
  const sql = "SELECT team FROM java.sales.orders JOIN weed.hr.people p ON p.id = person WHERE total > 50";
  expect(await (await serve({ catalogs })).call("run-sql", { sql })).toMatchObject({ data: { rows: [["south"]] } });
});

test("a catalog signs each request as the caller, the store checks it, and no cache outlives a revoke", async () => {
  const signing = await startSigningCatalog(reference, seaweed);
  onTestFinished(signing.stop);
  // The server's own keys could read everything.
  const lake = { type: "rest", uri: signing.uri, identity: "per-user", ...seaweed.properties };
  const principals = { ana: { credentials: { lake: "Bearer ana" } } };
  const server = await serve({ catalogs: { lake }, access: { principals } }, "--as", "ana");
  const ask = async (sql: string) => {
    const { data, error } = await server.call("run-sql", { sql });
    return error ?? data.rows;
  };
  const [sum, count] = ["SELECT sum(total) FROM sales.orders", "SELECT count(*) FROM sales.orders"];

  signing.keys.set("ana", seaweed);
  expect([await ask(sum), await ask(count), await ask('FROM sales."día 1+1"')]).toEqual([[[100]], [[2]], [[7]]]);
  expect(signing.asked).toContainEqual(expect.stringMatching(/^ana GET .*\.parquet$/));

  signing.keys.set("ana", { ...seaweed, secretAccessKey: "not-the-secret" });
  expect(await ask(sum)).toMatch(/^UNAVAILABLE.*refused access/);

  signing.keys.delete("ana");
  for (const sql of [sum, count]) expect(await ask(sql)).toMatch(/^DENIED.*does not let you read/);
  const described = await server.call("describe", { table: "sales.orders" });
  expect(described.text).toContain("total");
  expect(server.stderr()).toContain("read_data is forbidden");
  expect(server.stderr()).not.toMatch(/Signature=|Bearer/);
});

test("SeaweedFS, which pages and ignores parent, is listed whole and once", async () => {
  const namespaces = `${seaweed.catalogUri}/v1/namespaces`;
  await post(namespaces, { namespace: ["bulk"] });
  const schema = { type: "struct", fields: [{ id: 1, name: "id", type: "int", required: false }] };
  const names = Array.from({ length: MANY }, (_, index) => `t${String(index).padStart(4, "0")}`);
  const queue = names.values();
  const create = async () => {
    for (const name of queue) await post(`${namespaces}/bulk/tables`, { name, schema });
  };
  await Promise.all(Array.from({ length: 8 }, create));

  expect(await (await fetch(`${namespaces}/bulk/tables`)).json()).toHaveProperty("next-page-token");
  expect(await tablesOf(catalogs.weed)).toEqual([...names.map((name) => `lake.bulk.${name}`), "lake.hr.people"]);
});
