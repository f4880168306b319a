import { expect, test } from "vitest";
import { asBearer, PING, post, startHttpServer } from "../../support/http-server.js";
import { startIssuer } from "../../support/issuer.js";
import { sampleConfig } from "../../support/sample-lake.js";
import { ACCESS, setAccess, TENANTS, tenantConfig } from "./tenants.js";

test("a revoked key stops working on the next request", async () => {
  const config = tenantConfig();
  const { url } = await startHttpServer(config);
  const statusOf = async (key: string) => (await post(url, PING, asBearer(key))).status;
  expect(await statusOf("key-of-ana")).toBe(200);
  setAccess(config, { ...ACCESS, principals: { gus: ACCESS.principals.gus } });
  expect(await statusOf("key-of-ana")).toBe(401);
  expect(await statusOf("key-of-gus")).toBe(200);
});

test("removing the grants under oidc does not open the lake to everyone who can sign in", async () => {
  const issuer = await startIssuer();
  const config = tenantConfig({ auth: "oidc", issuer: issuer.url });
  const server = await startHttpServer(config);
  const { call } = await server.connect(await issuer.sign({ sub: "stranger", aud: server.url }));
  setAccess(config, {});
  expect((await call("run-sql", { sql: TENANTS })).error).toMatch(/^NOT_FOUND/);
});

test("adding access rules to a server without authentication closes it", async () => {
  const config = sampleConfig({ http: { auth: "none" } });
  const { url } = await startHttpServer(config);
  expect((await post(url, PING)).status).toBe(200);
  setAccess(config, ACCESS);
  expect((await post(url, PING)).status).toBe(503);
});
