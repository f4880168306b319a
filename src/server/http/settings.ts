import { type Config, type HttpConfig, hasSharedIdentity } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import type { AuthMethods } from "../auth/authenticate.js";
import { type Address, hostOf, isLoopback, originOf } from "./address.js";

export const MCP_PATH = "/mcp";

/** What holds for as long as the server listens. */
export interface HttpSettings extends AuthMethods {
  readonly address: Address;
  /** The MCP endpoint as clients know it, which is also its name as an OAuth resource. */
  readonly resource: string;
  readonly allowedOrigins: readonly string[];
  readonly client?: HttpConfig["client"];
  readonly rateLimit: HttpConfig["rateLimit"];
  readonly metricsRole: string;
}

/** The `http` block, or INVALID_ARGUMENT when serving it at this address would be unsafe or could not work. */
export function servableHttp(config: Config, { host }: Address, flag: "http" | "flight" = "http"): HttpConfig {
  const refuse = (message: string) => new LakehouseError("INVALID_ARGUMENT", message);
  const { http } = config;
  if (!http?.auth) {
    throw refuse(`--${flag} needs http.auth in the config: oidc, api-key, both, or none for this machine only.`);
  }
  if (http.auth.length === 0 && !isLoopback(host)) {
    throw refuse(`http.auth is none, which is allowed only on a loopback address, and ${host} is not one.`);
  }
  const resource = flag === "http" ? http.publicUrl : http.audience;
  if (http.auth.includes("oidc") && resource === undefined && !isLoopback(host)) {
    throw refuse("http.auth has oidc, which needs http.public-url: the URL that clients get their tokens for.");
  }
  const fault = accessFault(config);
  if (fault) throw refuse(fault);
  return http;
}

/** Why the access rules do not fit the way that callers sign in. Rules can be edited, so every request asks. */
export function accessFault({ http, access, catalogs }: Config): string | undefined {
  if (access?.unreadable) return "The access rules cannot be read.";
  if (http?.auth?.length === 0 && access) {
    return "http.auth is none, but the access block needs callers to be named. Use oidc or api-key.";
  }
  const shared = catalogs.find(hasSharedIdentity);
  if (http?.auth?.includes("oidc") && shared && !access?.grants) {
    return (
      `http.auth has oidc and the catalog "${shared.name}" has one shared identity, so access.grants is required: ` +
      "without it, everyone who can sign in could read everything."
    );
  }
  return undefined;
}

/** `address` is the one that was bound, so its port is known. */
export function settingsOf(http: HttpConfig, address: Address): HttpSettings {
  const { auth = [], issuer, scopes, claims, client, allowedOrigins, rateLimit, metricsRole } = http;
  const resource = http.publicUrl ?? originOf(address) + MCP_PATH;
  const audience = http.audience ?? resource;
  if (auth.includes("oidc") && !issuer) throw new Error("The config's schema lets no oidc through without an issuer.");
  const oidc = issuer && auth.includes("oidc") ? { issuer, audience, resource, scopes, claims } : undefined;
  return { address, resource, client, allowedOrigins, rateLimit, metricsRole, apiKeys: auth.includes("api-key"), oidc };
}

/** Choices that suit some networks, and that an operator should know they have made. */
export function cautions({ address, resource, allowedOrigins, apiKeys, oidc }: HttpSettings): string[] {
  const isPlain = (url: string) => /^http:/i.test(url) && !isLoopback(hostOf(url));
  const exposed = !isLoopback(address.host) || !isLoopback(hostOf(resource));
  const open = !apiKeys && !oidc;
  return [
    open && exposed && "http.auth is none, so whoever reaches http.public-url can read the whole lake",
    open &&
      allowedOrigins.length > 0 &&
      "http.auth is none, so any page of http.allowed-origins can read the whole lake",
    !open && isPlain(resource) && "Tokens and rows travel unencrypted. Put a TLS proxy in front, as http.public-url",
    oidc && isPlain(oidc.issuer) && "http.issuer is not https, so its keys can be replaced on the way here",
  ].filter((caution) => typeof caution === "string");
}
