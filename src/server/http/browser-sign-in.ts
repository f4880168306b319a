import { hkdfSync, randomBytes } from "node:crypto";
import type { ServerResponse } from "node:http";
import { EncryptJWT, jwtDecrypt } from "jose";
import { log } from "../../log.js";
import { CodeFlow } from "../auth/code-flow.js";
import { Refusal } from "../auth/refusal.js";
import { EXPORTS_PATH, exportUrl } from "./export-links.js";
import type { CallerRoute } from "./route.js";
import type { HttpSettings } from "./settings.js";

/** Among the exports, so that a proxy which passes links on passes this too. */
const CALLBACK = "callback";
const GOOD_FOR_SECONDS = 600;
/** Browsers drop a larger one without a word. */
const MAX_COOKIE_BYTES = 4000;

/** What must be remembered while the person is at the issuer. */
interface Pending {
  readonly state: string;
  readonly verifier: string;
  /** The path and query that they opened. */
  readonly link: string;
}

/**
 * Signs in a person who opens an export's link. What is pending lives in an encrypted cookie, so only that browser can
 * finish, and at any replica. There is no session: the token serves one download, and never reaches the browser.
 */
export function browserSignIn({ oidc, client, resource }: HttpSettings, secret?: string): CallerRoute["signIn"] {
  if (!oidc || !client || !secret) return undefined;
  const callback = exportUrl(CALLBACK, resource);
  const flow = new CodeFlow(oidc, client, callback.href);
  const key = new Uint8Array(hkdfSync("sha256", secret, "", "lakehouse-mcp browser sign-in", 32));
  // One for each state, so that several links can be open at once.
  const nameOf = (state: string) => `lakehouse-sign-in-${state}`;
  const flags = `Path=${callback.pathname}; HttpOnly; SameSite=Lax${callback.protocol === "https:" ? "; Secure" : ""}`;

  async function start(link: string, outgoing: ServerResponse): Promise<void> {
    const [state, verifier] = [randomBytes(16).toString("base64url"), randomBytes(32).toString("base64url")];
    const sealed = await new EncryptJWT({ state, verifier, link } satisfies Pending)
      .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
      .setExpirationTime(`${GOOD_FOR_SECONDS}s`)
      .encrypt(key);
    if (sealed.length > MAX_COOKIE_BYTES) {
      throw new Refusal("sign_in_failed", "The link names too many tables for a browser. Send it with a bearer token.");
    }
    const location = await flow.authorizationUrl(state, verifier);
    outgoing
      .writeHead(302, { location, "set-cookie": `${nameOf(state)}=${sealed}; Max-Age=${GOOD_FOR_SECONDS}; ${flags}` })
      .end();
  }

  async function pendingFor(state: string, cookies = ""): Promise<Pending> {
    const prefix = `${nameOf(state)}=`;
    const sealed = cookies.split(/; */).find((cookie) => cookie.startsWith(prefix));
    const opened = await jwtDecrypt<Pending>(sealed?.slice(prefix.length) ?? "", key).catch(() => undefined);
    if (opened?.payload.state === state) return opened.payload;
    throw new Refusal("sign_in_failed", "This sign-in is over, or began in another browser. Open the link again.");
  }

  return async (incoming, outgoing) => {
    const { url = "", headers } = incoming;
    const { pathname, searchParams } = new URL(url, callback);
    if (pathname !== EXPORTS_PATH + CALLBACK) return start(url, outgoing);
    const { state, verifier, link } = await pendingFor(searchParams.get("state") ?? "", headers.cookie);
    outgoing.setHeader("set-cookie", `${nameOf(state)}=; Max-Age=0; ${flags}`);
    const code = searchParams.get("code");
    if (!code) {
      log().warn({ error: searchParams.get("error")?.slice(0, 100) }, "The issuer did not sign a browser in");
      throw new Refusal("sign_in_failed", "The issuer did not sign you in. Open the link again.");
    }
    // From here on it is the request that a program would have sent, and meets the same checks.
    headers.authorization = `Bearer ${await flow.redeem(code, verifier)}`;
    incoming.url = link;
  };
}
