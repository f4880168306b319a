import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import { RateLimiter } from "../../async/rate-limit.js";
import type { Caller } from "../../caller.js";
import type { AccessConfig } from "../../config/config.js";
import type { Lakehouse } from "../../lakehouse/lakehouse.js";
import { log } from "../../log.js";
import { authenticator } from "../auth/authenticate.js";
import { Refusal } from "../auth/refusal.js";
import { hostOf, isLoopback } from "./address.js";
import { accessFault, type HttpSettings } from "./settings.js";

/** Decides who gets in. Each method throws a Refusal, and none touches a catalog. */
export class Gate {
  private readonly authenticate: ReturnType<typeof authenticator>;
  private readonly limiter: RateLimiter;
  private loggedFault?: string;

  constructor(
    private readonly lakehouse: Pick<Lakehouse, "config">,
    private readonly settings: HttpSettings,
  ) {
    this.authenticate = authenticator(settings);
    this.limiter = new RateLimiter(settings.rateLimit);
  }

  /** Needs only the headers, so a stranger's body is never held in memory. */
  async admit(headers: IncomingHttpHeaders): Promise<Caller> {
    checkSite(headers, this.settings);
    return this.signIn(headers.authorization);
  }

  /** Enough by itself for a protocol that no web page can speak. */
  async signIn(authorization: string | undefined): Promise<Caller> {
    const caller = await this.authenticate(authorization, this.usableRules());
    this.charge(caller, 1);
    return caller;
  }

  charge({ principal }: Caller, requests: number): void {
    const retryAfterMs = this.limiter.spend(principal ?? "", requests);
    if (retryAfterMs === 0) return;
    throw new Refusal("too_many_requests", "Too many requests for http.rate-limit. Wait, and try again.", {
      principal,
      retryAfterMs,
    });
  }

  /** Checks again once the body has arrived, since a sender can delay it until after their key is revoked. */
  async checkRules({ principal, token }: Caller, { authorization }: IncomingHttpHeaders): Promise<void> {
    const access = this.usableRules(principal);
    if (token !== undefined || (await this.authenticate(authorization, access)).principal === principal) return;
    throw new Refusal("invalid_token", "The API key has changed hands.");
  }

  /** An edit must not open what the server would have refused to start with. */
  private usableRules(principal?: string): AccessConfig | undefined {
    const { config } = this.lakehouse;
    const fault = accessFault(config);
    if (fault && fault !== this.loggedFault) log().error(`No call is answered until this is mended: ${fault}`);
    this.loggedFault = fault;
    if (!fault) return config.access;
    throw new Refusal("temporarily_unavailable", "The access rules cannot be used. The server's log says why.", {
      principal,
      retryAfterMs: 30_000,
    });
  }
}

/** Keeps web pages of other sites from using a browser to reach this server, directly or by DNS rebinding. */
function checkSite(
  { host = "", origin }: IncomingHttpHeaders,
  { address, resource, allowedOrigins }: HttpSettings,
): void {
  const name = /^[\w.:[\]-]+$/.test(host) ? hostOf(`http://${host}`) : "";
  // Rebinding needs a name whose DNS the attacker controls, so a bare IP address is safe.
  if (!isIP(name) && !["localhost", address.host, hostOf(resource)].includes(name)) {
    throw new Refusal("forbidden_host", "The Host header does not name this server. See http.public-url.");
  }
  if (origin === undefined || origin === new URL(resource).origin || allowedOrigins.includes(origin)) return;
  if (!isLoopback(name) || !isLoopback(hostOf(origin))) {
    throw new Refusal("forbidden_origin", "The page's origin is not among http.allowed-origins.");
  }
}
