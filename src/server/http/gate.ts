import type { IncomingHttpHeaders } from "node:http";
import type { Caller } from "../../caller.js";
import type { Lakehouse } from "../../lakehouse.js";
import { log } from "../../log.js";
import { authenticator } from "../auth/authenticate.js";
import { Refusal } from "../refusal.js";
import { RateLimiter } from "./rate-limit.js";
import { accessFault, type HttpSettings } from "./settings.js";
import { checkSite } from "./site-guard.js";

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
    const caller = await this.authenticate(headers.authorization, this.lakehouse.config.access);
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

  /** An edit must not open what the server would have refused to start with. */
  checkRules({ principal }: Caller): void {
    const fault = accessFault(this.lakehouse.config);
    if (fault && fault !== this.loggedFault) log().error(`No call is answered until this is mended: ${fault}`);
    this.loggedFault = fault;
    if (!fault) return;
    throw new Refusal("temporarily_unavailable", "The access rules are incomplete. The server's log says why.", {
      principal,
      retryAfterMs: 30_000,
    });
  }
}
