import type { RequestListener } from "node:http";
import {
  Client,
  type OAuthClientProvider,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";
import { expect, test } from "vitest";
import { startHttpServer } from "../../support/http-server.js";
import { serveOnLoopback } from "../../support/issuer.js";
import { auditRecords } from "../../support/sample-lake.js";
import { TENANTS, tenantConfig } from "./tenants.js";

/** Never requested: the test's browser stops when it is sent there. */
const CALLBACK = "http://127.0.0.1/callback";

/** A real authorization server, at which `user-7` of globex signs in and agrees to everything. */
async function startAuthorizationServer(): Promise<string> {
  let handle: RequestListener = () => {};
  const issuer = await serveOnLoopback((request, response) => handle(request, response));
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const provider = new Provider(issuer, {
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ["test"] },
    scopes: ["openid", "lake:read"],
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
