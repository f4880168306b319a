import type { RequestListener } from "node:http";
import {
  Client,
  type OAuthClientProvider,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";
import { describe, expect, test } from "vitest";
import { keyHash, startHttpServer } from "../../support/http-server.js";
import { serveOnLoopback } from "../../support/issuer.js";
import { auditRecords } from "../../support/sample-lake.js";
import { ACCESS, TENANTS, tenantConfig } from "./tenants.js";

/** Never requested: the test's browser stops when it is sent there. */
const CALLBACK = "http://127.0.0.1/callback";

const DOWNLOADS = { client_id: "downloads", client_secret: "a secret: with 100% & more" };

/** A real authorization server, at which `user-7` of globex signs in and agrees to everything. */
async function startAuthorizationServer(): Promise<string> {
  let handle: RequestListener = () => {};
  const issuer = await serveOnLoopback((request, response) => handle(request, response));
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const provider = new Provider(issuer, {
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ["test"] },
    scopes: ["openid", "lake:read"],
    clients: [{ ...DOWNLOADS, redirect_uris: ["https://lake.example/api/exports/callback"] }],
    clientAuthMethods: ["client_secret_basic", "none"],
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, Interaction: 600, Session: 600 },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    extraTokenClaims: () => ({ groups: ["analyst"], "https://example.com/tenant": "globex" }),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({ audience, scope: "lake:read", accessTokenFormat: "jwt" }),
      },
    },
  });
  const callback = provider.callback();
  handle = async (request, response) => {
    if (!request.url?.startsWith("/interaction/")) return callback(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: "user-7", clientId: String(params.client_id) });
    grant.addOIDCScope(String(params.scope));
    grant.addResourceScope(String(params.resource), String(params.scope));
    const result = { login: { accountId: "user-7" }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  };
  return issuer;
}

async function browse(start: URL): Promise<URL> {
  const cookies = new Map<string, string>();
  let url = start;
  while (url.origin === start.origin) {
    const response = await fetch(url, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
    for (const [cookie = ""] of response.headers.getSetCookie().map((line) => line.split(";"))) {
      cookies.set(cookie.slice(0, cookie.indexOf("=")), cookie);
    }
    const location = response.headers.get("location");
    if (!location) throw new Error(`${url.pathname} answered ${response.status}: ${await response.text()}`);
    url = new URL(location, url);
  }
  return url;
}

function cell<T>() {
  let value: T | undefined;
  return {
    get: () => value,
    set(next: T) {
      value = next;
    },
  };
}

type Saved<Method extends keyof OAuthClientProvider> =
  NonNullable<OAuthClientProvider[Method]> extends (value: infer T) => unknown ? T : never;

test("a client that knows only our URL discovers the issuer, registers, signs in with PKCE and reads its rows", async () => {
  const config = tenantConfig({
    auth: "oidc",
    issuer: await startAuthorizationServer(),
    scopes: ["lake:read"],
    claims: { roles: "groups", attributes: { tenant: "https://example.com/tenant" } },
  });
  const server = await startHttpServer(config);

  const registration = cell<Saved<"saveClientInformation">>();
  const tokens = cell<Saved<"saveTokens">>();
  const discovery = cell<Saved<"saveDiscoveryState">>();
  const verifier = cell<string>();
  const authorization = cell<URL>();
  const authProvider: OAuthClientProvider = {
    redirectUrl: CALLBACK,
    clientMetadata: {
      redirect_uris: [CALLBACK],
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code"],
    },
    clientInformation: registration.get,
    saveClientInformation: registration.set,
    tokens: tokens.get,
    saveTokens: tokens.set,
    discoveryState: discovery.get,
    saveDiscoveryState: discovery.set,
    codeVerifier: () => verifier.get() ?? "",
    saveCodeVerifier: verifier.set,
    redirectToAuthorization: authorization.set,
  };
  const transport = () => new StreamableHTTPClientTransport(new URL(server.url), { authProvider });

  const first = transport();
  await expect(new Client({ name: "test", version: "1" }).connect(first)).rejects.toThrow(UnauthorizedError);
  const signIn = new URL(String(authorization.get()));
  expect(Object.fromEntries(signIn.searchParams)).toMatchObject({
    code_challenge_method: "S256",
    resource: server.url,
    scope: "lake:read",
  });
  await first.finishAuth((await browse(signIn)).searchParams);

  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await client.connect(transport());
  const result = await client.callTool({ name: "run-sql", arguments: { sql: TENANTS } });
  await client.close();
  expect(result.structuredContent).toMatchObject({ rows: [["globex"]] });
  expect(auditRecords(config).at(-1)).toMatchObject({ principal: "user-7", outcome: "ok" });
});

describe("an export's link in a browser", async () => {
  const http = {
    auth: ["oidc", "api-key"],
    "public-url": "https://lake.example/api/mcp",
    issuer: await startAuthorizationServer(),
    scopes: ["lake:read"],
    "client-id": DOWNLOADS.client_id,
    "client-secret": DOWNLOADS.client_secret,
  };
  const principals = { ...ACCESS.principals, "user-7": { ...ACCESS.principals.gus, "api-key-sha256": keyHash("7") } };
  const config = tenantConfig(http, {
    secret: "a secret of at least thirty-two characters",
    access: { ...ACCESS, principals },
  });
  const [server, replica] = await Promise.all([startHttpServer(config), startHttpServer(config)]);
  const linkOf = async (key: string) =>
    (await (await server.connect(key)).call<{ url: string }>("export", { sql: TENANTS, format: "csv" })).data.url;
  const link = await linkOf("7");

  /** As a proxy in front of the replicas would pass it on. */
  const open = (url: string | URL, headers = {}, on = server) =>
    fetch(String(url).replace("https://lake.example/api", new URL(on.url).origin), {
      redirect: "manual",
      headers: { accept: "text/html,*/*", ...headers },
    });
  async function signIn(url: string) {
    const { headers } = await open(url);
    const [cookie = "", ...flags] = String(headers.get("set-cookie")).split("; ");
    return { cookie, flags, callback: await browse(new URL(String(headers.get("location")))) };
  }
  const outcome = async (response: Response) => `${response.status} ${await response.text()}`;

  test("signs its creator in, downloads from any replica, and is audited", async () => {
    const { cookie, flags, callback } = await signIn(link);
    expect(flags).toEqual(["Max-Age=600", "Path=/api/exports/callback", "HttpOnly", "SameSite=Lax", "Secure"]);
    const response = await open(callback, { cookie: `other=1; ${cookie}` }, replica);
    expect(await outcome(response)).toBe("200 tenant\nglobex\n");
    expect(response.headers.get("set-cookie")).toMatch(/=; Max-Age=0/);
    expect(auditRecords(config).at(-1)).toMatchObject({ tool: "(download)", principal: "user-7" });
    expect(await outcome(await open(callback, { cookie }))).toMatch(/^403 The sign-in has expired/);
    expect(replica.stderr() + JSON.stringify(auditRecords(config))).not.toContain(callback.searchParams.get("code"));
  });

  test("gives nothing to anyone else", async () => {
    const { cookie, callback } = await signIn(await linkOf("key-of-ana"));
    expect(await outcome(await open(callback, { cookie }))).toMatch(/^404 There is no such export/);
    expect(auditRecords(config).at(-1)).toMatchObject({ principal: "user-7", outcome: "NOT_FOUND" });
  });

  test("can be finished only by the browser that began", async () => {
    const [first, second] = [await signIn(link), await signIn(link)];
    const renamed = first.cookie.replace(/=.*/, second.cookie.replace(/^[^=]*/, ""));
    for (const cookie of ["", second.cookie, renamed]) {
      expect(await outcome(await open(first.callback, { cookie }))).toMatch(/^403 This sign-in is over/);
    }
    second.callback.searchParams.set("code", String(first.callback.searchParams.get("code")));
    expect(await outcome(await open(second.callback, { cookie: second.cookie }))).toMatch(/^403/);
    first.callback.searchParams.delete("code");
    expect(await outcome(await open(first.callback, { cookie: first.cookie }))).toMatch(/^403 The issuer did not/);
  });

  test("is as it was for programs", async () => {
    expect((await open(link, { accept: "*/*" })).headers.get("www-authenticate")).toMatch(/^Bearer/);
    expect((await open(link, { authorization: "Bearer wrong" })).status).toBe(401);
    expect((await open(link, { authorization: "Bearer 7" })).status).toBe(200);
  });
});
