import type { IncomingMessage, ServerResponse } from "node:http";
import type { Caller } from "../../caller.js";

interface Endpoint {
  /** Exact, or a prefix when it ends in a slash. */
  readonly path: string;
  readonly methods: readonly string[];
}

/** Answers anyone, under any host name, so it must tell nothing of the lake. */
export interface OpenRoute extends Endpoint {
  readonly open: true;
  handle(): Response | Promise<Response>;
}

/** Reached only past the site guard, authentication and the rate limit. */
export interface CallerRoute extends Endpoint {
  readonly open?: false;
  /** Meets a browser that has no token. It either redirects it to the issuer, or gives the request a token. */
  readonly signIn?: (incoming: IncomingMessage, outgoing: ServerResponse) => Promise<void>;
  /** The request's signal aborts when the connection drops. A thrown Refusal is answered and audited. */
  handle(request: Request, admission: Admission): Response | Promise<Response>;
}

export interface Admission {
  readonly caller: Caller;
  /** Counts further requests against the caller's rate limit. */
  charge(requests: number): void;
}

export type HttpRoute = OpenRoute | CallerRoute;
