import { SignJWT, UnsecuredJWT } from "jose";
import { describe, expect, test } from "vitest";
import { asBearer, PING, post, startHttpServer, toolCall } from "../../support/http-server.js";
import { signingKey, startIssuer } from "../../support/issuer.js";
import { auditRecords } from "../../support/sample-lake.js";
import { TENANTS, tenantConfig } from "./tenants.js";

const RESOURCE = "https://lake.example.com/data/mcp";
const METADATA = 'resource_metadata="https://lake.example.com/.well-known/oauth-protected-resource/data/mcp"';
const now = Math.floor(Date.now() / 1000);
const good = { aud: RESOURCE, sub: "user-7", scope: "openid lake:read", groups: ["analyst"], org: { id: "globex" } };

async function start() {
  const issuer = await startIssuer();
  const config = tenantConfig({
    auth: ["oidc", "api-key"],
    "public-url": RESOURCE,
    issuer: issuer.url,
    scopes: "lake:read",
    claims: { roles: "groups", attributes: { tenant: "org.id" } },
  });
  const server = await startHttpServer(config, { env: { LAKEHOUSE_LOG_LEVEL: "trace" } });
  const ping = (token?: string) => post(server.url, PING, asBearer(token));
  return { issuer, config, server, ping };
}

const { issuer, config, server, ping } = await start();

test("a token's claims give the caller roles and a tenant", async () => {
  const { call } = await server.connect(await issuer.sign(good));
  expect((await call("run-sql", { sql: TENANTS })).data.rows).toEqual([["globex"]]);
  expect(auditRecords(config).at(-1)).toMatchObject({ principal: "user-7", roles: ["analyst"], outcome: "ok" });
});

test("an API key works beside tokens", async () => {
  expect((await ping("key-of-ana")).status).toBe(200);
});

test("a request with no token is told where to sign in, with no error code", async () => {
  const { status, headers } = await ping();
  expect(status).toBe(401);
  expect(headers["www-authenticate"]).toBe(`Bearer realm="lakehouse-mcp", scope="lake:read", ${METADATA}`);
});

test("a token in the URL is neither accepted nor recorded", async () => {
  const token = await issuer.sign(good);
  expect((await post(`${server.url}?access_token=${token}`, PING)).status).toBe(401);
  expect(JSON.stringify(auditRecords(config)) + server.stderr()).not.toContain(token);
});

test.each(["", "/mcp", "/data/mcp"])("the resource's metadata is public at the well-known URL%s", async (suffix) => {
  const response = await fetch(new URL(`/.well-known/oauth-protected-resource${suffix}`, server.url));
  expect(await response.json()).toMatchObject({
    resource: RESOURCE,
    authorization_servers: [issuer.url],
    scopes_supported: ["lake:read"],
  });
});

describe("401, an audit record and no trace of the token, for one that is", () => {
  const forged = { ...good, iss: issuer.url, exp: now + 600 };
  const publicKey = new TextEncoder().encode(JSON.stringify(issuer.key.jwk));

  test.each<[string, () => Promise<string> | string, RegExp]>([
    ["expired", () => issuer.sign({ ...good, exp: now - 30 }), /expired/],
    ["without an expiry", () => issuer.sign({ ...good, exp: undefined }), /expiry/],
    ["not valid yet", () => issuer.sign({ ...good, nbf: now + 300 }), /not valid yet/],
    ["for another audience", () => issuer.sign({ ...good, aud: "https://other.example.com" }), /audience/],
    ["for no audience", () => issuer.sign({ ...good, aud: undefined }), /audience/],
    ["from another issuer", async () => (await startIssuer()).sign(good), /another issuer/],
    ["signed by another key of the same name", async () => issuer.sign(good, await signingKey("first")), /signature/],
    ["signed by an unknown key", async () => issuer.sign(good, await signingKey("other")), /signature/],
    ["unsigned", () => new UnsecuredJWT(forged).encode(), /signature/],
    [
      "an HMAC under the public key",
      () => new SignJWT(forged).setProtectedHeader({ alg: "HS256", kid: "first" }).sign(publicKey),
      /signature/,
    ],
    ["bound to a key", () => issuer.sign({ ...good, cnf: { jkt: "abc" } }), /bound/],
    ["nameless", () => issuer.sign({ ...good, sub: undefined }), /names the caller/],
    ["no token at all", () => "key-of-nobody", /neither/],
  ])("%s", async (_, make, reason) => {
    const token = await make();
    const { status, headers, body } = await post(server.url, toolCall("run-sql", { sql: TENANTS }), asBearer(token));
    expect(status).toBe(401);
    expect(headers["www-authenticate"]).toMatch(/^Bearer .*error="invalid_token"/);
    expect(headers["www-authenticate"]).toContain(METADATA);
    expect(body).toMatch(reason);
    const records = auditRecords(config);
    expect(records.at(-1)).toMatchObject({
      principal: null,
      tool: "(http)",
      arguments: { status: 401, address: "127.0.0.1", reason: expect.stringMatching(reason) },
      outcome: "DENIED",
    });
    expect(JSON.stringify(records) + server.stderr() + body).not.toContain(token);
  });
});

test("a token without the required scope gets 403, and is told which to ask for", async () => {
  const { status, headers } = await ping(await issuer.sign({ ...good, scope: "openid lake:read-nothing" }));
  expect(status).toBe(403);
  expect(headers["www-authenticate"]).toMatch(/error="insufficient_scope".*scope="lake:read"/);
  expect(auditRecords(config).at(-1)).toMatchObject({ principal: "user-7", outcome: "DENIED" });
});

test("after a rotation the new key works at once, and the withdrawn one stops", async () => {
  const { issuer, ping } = await start();
  const old = await issuer.sign(good);
  expect((await ping(old)).status).toBe(200);
  const next = await signingKey("second", "RS256");
  issuer.published = [next];
  expect((await ping(await issuer.sign(good, next))).status).toBe(200);
  expect((await ping(old)).status).toBe(401);
});

test("start-up asks the issuer nothing, and while it is down tokens get 503 and keys still work", async () => {
  const { issuer, server, ping } = await start();
  expect((await ping("key-of-ana")).status).toBe(200);
  expect(issuer.requests).toBe(0);

  issuer.down = true;
  const token = await issuer.sign(good);
  const { status, headers } = await ping(token);
  expect([status, headers["retry-after"], headers["www-authenticate"]]).toEqual([503, "5", undefined]);
  expect((await ping("key-of-ana")).status).toBe(200);
  expect(server.stderr()).toContain("HTTP 502");

  issuer.down = false;
  expect((await ping(token)).status).toBe(200);
});
