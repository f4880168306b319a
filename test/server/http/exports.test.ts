import { mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { linkedName, linksFor } from "../../../src/server/http/export-links.js";
import { asBearer, type HttpServer, startHttpServer } from "../../support/http-server.js";
import { auditRecords } from "../../support/sample-lake.js";
import { TENANTS, tenantConfig } from "./tenants.js";

const SECRET = "a secret of at least thirty-two characters";
const config = tenantConfig({}, { secret: SECRET });
const [server, replica] = await Promise.all([startHttpServer(config), startHttpServer(config)]);

async function save(on: HttpServer, sql = TENANTS) {
  return (await on.connect("key-of-ana")).call<{ url: string; bytes: number }>("export", { sql, format: "csv" });
}

async function get(url: string, key?: string) {
  const response = await fetch(url, { headers: asBearer(key) });
  return { status: response.status, body: await response.text() };
}

test("a link gives its creator the file on any replica, and each download is audited", async () => {
  const { data, text } = await save(server);
  expect(JSON.stringify(data) + text).not.toContain(dirname(config));
  for (const { url } of [server, replica]) {
    const link = data.url.replace(new URL(server.url).origin, new URL(url).origin);
    expect(await get(link, "key-of-ana")).toEqual({ status: 200, body: "tenant\nacme\n" });
  }
  const downloads = auditRecords(config).filter(({ tool }) => tool === "(download)");
  expect(downloads).toMatchObject(Array(2).fill({ principal: "ana", outcome: "ok", arguments: { bytes: 12 } }));
  expect(JSON.stringify(auditRecords(config))).not.toContain(new URL(data.url).searchParams.get("signature"));
});

test("a large file arrives whole", async () => {
  const { data } = await save(server, "SELECT repeat('x', 99) AS v FROM range(100000)");
  expect((await get(data.url, "key-of-ana")).body.length).toBe(10_000_002);
});

test("a link that is another's or altered gets the answer for none", async () => {
  const { url } = (await save(server)).data;
  const none = await get(new URL("/exports/none.csv", url).href, "key-of-gus");
  expect(none.status).toBe(404);
  expect(await get(url, "key-of-gus")).toEqual(none);
  expect(auditRecords(config).at(-1)).toMatchObject({ principal: "gus", outcome: "NOT_FOUND" });
  expect(await get(url.replace("expires=", "expires=9"), "key-of-ana")).toEqual(none);
  expect(await get(url.replace(/\?.*/, ""), "key-of-ana")).toEqual(none);
  expect((await get(url)).status).toBe(401);
});

test("a link expires, even while its file is there", () => {
  const ana = { principal: "ana", roles: [], attributes: {} };
  const nameAfter = (ms: number) => {
    const file = { name: "a.csv", path: "", bytes: 0, expiresAtMs: Date.now() + ms };
    return linkedName(new URL(Object(linksFor(ana, server.url, SECRET)(file)).url), ana, SECRET);
  };
  expect([nameAfter(60_000), nameAfter(-1)]).toEqual(["a.csv", undefined]);
});

test("without a secret, export says what is missing and writes nothing", async () => {
  const bare = tenantConfig();
  expect((await save(await startHttpServer(bare))).error).toMatch(/^UNAVAILABLE: .*needs `secret`/);
  expect(readdirSync(dirname(bare))).not.toContain("exports");
});

test("a download that cannot be audited is refused", async () => {
  const { url } = (await save(server)).data;
  const log = join(dirname(config), "audit.jsonl");
  expect(statSync(log).isFile()).toBe(true);
  rmSync(log);
  mkdirSync(log);
  expect((await get(url, "key-of-ana")).status).toBe(503);
});
