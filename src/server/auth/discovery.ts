import type { JSONWebKeySet } from "jose";
import { z } from "zod";
import { messageOf } from "../../errors.js";

const TIMEOUT_MS = 5000;

const metadataSchema = z.object({ issuer: z.string(), jwks_uri: z.url({ protocol: /^https?$/ }) });
const keySetSchema = z.object({ keys: z.array(z.looseObject({ kty: z.string() })) });

/** The issuer's public keys, found through its metadata. An error's message is for the operator. */
export async function fetchKeySet(issuer: string): Promise<JSONWebKeySet> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const { jwks_uri: keysUrl } = await discover(issuer, signal);
  if (new URL(issuer).protocol === "https:" && new URL(keysUrl).protocol !== "https:") {
    throw new Error(`${keysUrl}: an https issuer's keys must be served over https`);
  }
  return fetchJson(keysUrl, keySetSchema, signal);
}

async function discover(issuer: string, signal: AbortSignal) {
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
    const response = await fetch(url, { signal, redirect: "manual", headers: { accept: "application/json" } });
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
