import { setTimeout as sleep } from "node:timers/promises";
import { type CryptoKey, createLocalJWKSet, errors, type JSONWebKeySet, type JWSHeaderParameters } from "jose";
import { z } from "zod";
import { messageOf } from "../../errors.js";
import { log } from "../../log.js";
import { proxiedFetch } from "../../network/proxy.js";
import { Refusal } from "./refusal.js";

/** After this, the keys are fetched again in the background, which is how a withdrawn key stops working. */
const FRESH_MS = 5 * 60_000;
/** How long the last keys stay in use while the issuer is down. */
const USABLE_MS = 60 * 60_000;
/** Anyone can send an unknown key id, so this is the most that they can make us ask of the issuer. */
const FETCH_INTERVAL_MS = 1000;

type KeySet = ReturnType<typeof createLocalJWKSet>;

/** One issuer's signing keys, fetched when the first token needs them. */
export class IssuerKeys {
  private known?: { readonly keys: KeySet; readonly fetchedAt: number };
  private fetching?: Promise<KeySet>;
  private attemptedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly issuer: string,
    private readonly now = () => performance.now(),
  ) {}

  /** Refuses with 503 when it cannot tell, since a 401 would make every client discard a good token. */
  async keyFor(header: JWSHeaderParameters): Promise<CryptoKey> {
    const age = this.known ? this.now() - this.known.fetchedAt : Number.POSITIVE_INFINITY;
    if (this.known && age < USABLE_MS) {
      // A failure is logged where it happens.
      if (age > FRESH_MS) this.refresh().catch(() => {});
      try {
        return await this.known.keys(header);
      } catch (error) {
        if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
      }
    }
    return (await this.refresh())(header);
  }

  private refresh(): Promise<KeySet> {
    this.fetching ??= this.fetchInTurn().finally(() => {
      this.fetching = undefined;
    });
    return this.fetching;
  }

  /** Waits out the interval instead of refusing, so the first token signed with a new key is already accepted. */
  private async fetchInTurn(): Promise<KeySet> {
    await sleep(Math.max(0, this.attemptedAt + FETCH_INTERVAL_MS - this.now()));
    this.attemptedAt = this.now();
    try {
      const keys = createLocalJWKSet(await fetchKeySet(this.issuer));
      this.known = { keys, fetchedAt: this.now() };
      return keys;
    } catch (error) {
      log().error({ issuer: this.issuer, reason: messageOf(error) }, "The issuer's keys could not be fetched");
      throw new Refusal("temporarily_unavailable", "The token cannot be checked, as its issuer cannot be reached.", {
        retryAfterMs: 5000,
      });
    }
  }
}

const FETCH_TIMEOUT_MS = 5000;

const metadataSchema = z.looseObject({ issuer: z.string(), jwks_uri: z.url({ protocol: /^https?$/ }) });
const keySetSchema = z.object({ keys: z.array(z.looseObject({ kty: z.string() })) });

/** The issuer's public keys, found through its metadata. An error's message is for the operator. */
export async function fetchKeySet(issuer: string): Promise<JSONWebKeySet> {
  const signal = AbortSignal.timeout(FETCH_TIMEOUT_MS);
  const { jwks_uri: keysUrl } = await discover(issuer, signal);
  if (new URL(issuer).protocol === "https:" && new URL(keysUrl).protocol !== "https:") {
    throw new Error(`${keysUrl}: an https issuer's keys must be served over https`);
  }
  return fetchJson(keysUrl, keySetSchema, signal);
}

export async function discover(issuer: string, signal: AbortSignal) {
  const failures: string[] = [];
  for (const url of metadataUrls(issuer)) {
    try {
      const metadata = await fetchJson(url, metadataSchema, signal);
      if (metadata.issuer === issuer) return metadata;
      failures.push(`${url}: names the issuer "${metadata.issuer}", which http.issuer must equal exactly`);
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  throw new Error(failures.join("; "));
}

/** OpenID Connect puts the well-known part after the issuer's path, and RFC 8414 before it. */
function metadataUrls(issuer: string): Set<string> {
  const { origin, pathname } = new URL(issuer);
  const path = pathname.replace(/\/$/, "");
  return new Set([
    `${origin}${path}/.well-known/openid-configuration`,
    `${origin}/.well-known/oauth-authorization-server${path}`,
    `${origin}/.well-known/openid-configuration${path}`,
  ]);
}

async function fetchJson<T>(url: string, schema: z.ZodType<T>, signal: AbortSignal): Promise<T> {
  try {
    // A redirect could lead from https to http.
    const response = await proxiedFetch(url, { signal, redirect: "manual", headers: { accept: "application/json" } });
    if (!response.ok) {
      await response.body?.cancel();
      throw new Error(`HTTP ${response.status}`);
    }
    const parsed = schema.safeParse(await response.json());
    if (!parsed.success) throw new Error("not the expected document");
    return parsed.data;
  } catch (error) {
    // fetch says only "fetch failed", and keeps the reason in the cause.
    throw new Error(`${url}: ${messageOf(error instanceof Error ? (error.cause ?? error) : error)}`);
  }
}
