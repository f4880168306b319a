import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import type { HttpConfig } from "../../config/config.js";
import { messageOf } from "../../errors.js";
import { log } from "../../log.js";
import { proxiedFetch } from "../../network/proxy.js";
import type { OidcSettings } from "./access-token.js";
import { discover } from "./issuer-keys.js";
import { Refusal } from "./refusal.js";

const TIMEOUT_MS = 5000;
const METADATA_FRESH_MS = 5 * 60_000;

const endpoint = z.url({ protocol: /^https?$/ });
const endpointsSchema = z.object({
  authorization_endpoint: endpoint,
  token_endpoint: endpoint,
  token_endpoint_auth_methods_supported: z.array(z.string()).default(["client_secret_basic"]),
});
const replySchema = z.object({ access_token: z.string().optional(), error: z.string().max(100).optional() });

/** OAuth's authorization code flow with PKCE, with this server as the client. Each method throws a Refusal. */
export class CodeFlow {
  private readonly metadata = new LRUCache({ max: 1, ttl: METADATA_FRESH_MS, fetchMethod: endpointsOf });

  constructor(
    private readonly oidc: OidcSettings,
    private readonly client: NonNullable<HttpConfig["client"]>,
    private readonly redirectUri: string,
  ) {}

  /** It asks for what an MCP client would, so the token passes the same checks. */
  async authorizationUrl(state: string, verifier: string): Promise<string> {
    const url = new URL((await this.endpoints()).authorization_endpoint);
    const parameters = {
      response_type: "code",
      client_id: this.client.id,
      redirect_uri: this.redirectUri,
      scope: this.oidc.scopes.join(" ") || "openid",
      resource: this.oidc.resource,
      state,
      code_challenge: createHash("sha256").update(verifier).digest("base64url"),
      code_challenge_method: "S256",
    };
    for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
    return url.href;
  }

  /** The access token that a code stands for, still to be verified. */
  async redeem(code: string, verifier: string): Promise<string> {
    const { token_endpoint: url, token_endpoint_auth_methods_supported: methods } = await this.endpoints();
    const { id, secret } = this.client;
    const headers = new Headers({ accept: "application/json" });
    const body = new URLSearchParams({
      grant_type: "authorization_code",
      client_id: id,
      code,
      code_verifier: verifier,
      redirect_uri: this.redirectUri,
      resource: this.oidc.resource,
    });
    if (secret && methods.includes("client_secret_post")) body.set("client_secret", secret);
    else if (secret) headers.set("authorization", `Basic ${btoa([id, secret].map(encodeURIComponent).join(":"))}`);

    const request = {
      method: "POST",
      headers,
      body,
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    } as const;
    const { access_token: token, error } = await proxiedFetch(url, request)
      // The parser's own message would quote the reply.
      .then(async (response) =>
        replySchema.parse(await response.json().catch(() => ({ error: `HTTP ${response.status}` }))),
      )
      .catch((cause) => this.unavailable(messageOf(cause)));
    if (token) return token;
    if (error === "invalid_grant") throw new Refusal("sign_in_failed", "The sign-in has expired. Open the link again.");
    return this.unavailable(`${url} answered ${error}. See http.client-id and http.client-secret`);
  }

  private endpoints() {
    return this.metadata.forceFetch(this.oidc.issuer).catch((error) => this.unavailable(messageOf(error)));
  }

  private unavailable(reason: string): never {
    log().error({ issuer: this.oidc.issuer, reason }, "A browser could not be signed in");
    throw new Refusal("temporarily_unavailable", "Signing in does not work now. The server's log says why.");
  }
}

async function endpointsOf(issuer: string): Promise<z.output<typeof endpointsSchema>> {
  const endpoints = endpointsSchema.parse(await discover(issuer, AbortSignal.timeout(TIMEOUT_MS)));
  const urls = [endpoints.authorization_endpoint, endpoints.token_endpoint];
  if (new URL(issuer).protocol === "https:" && urls.some((url) => new URL(url).protocol !== "https:")) {
    throw new Error("an https issuer must sign people in over https");
  }
  return endpoints;
}
