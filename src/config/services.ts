import { z } from "zod";
import { httpUrl, listOf, named, refuse, section, text, yesOrNo } from "../text-files/validation.js";
import { configuredCatalog } from "./catalogs.js";
import type { FlightConfig, HttpConfig, TrinoConfig } from "./config.js";
import { existingPath } from "./locations.js";
import { count, duration, sizeOrZero } from "./quantities.js";

export function trinoSchema(catalogs: readonly string[]): z.ZodType<TrinoConfig> {
  const catalog = z.string().transform((name, context) => configuredCatalog(name, catalogs, context));
  return z
    .strictObject({
      uri: identifierUrl,
      user: headerText.default("lakehouse"),
      password: text.optional(),
      token: headerText.optional(),
      catalogs: named(text, catalog),
      above: sizeOrZero.prefault("20GB"),
    })
    .transform(({ above, ...trino }, context) => {
      if (trino.password && trino.token) return refuse(context, 'cannot be combined with "password".', ["token"]);
      if ((trino.password || trino.token) && !isSecureForSecrets(trino.uri)) {
        return refuse(context, "must be https, or a loopback address, to carry a password or token.", ["uri"]);
      }
      return { ...trino, aboveBytes: above };
    });
}

const headerText = text.refine((value) => /^[ -~]+$/.test(value), "must be printable ASCII.");

function isSecureForSecrets(uri: string): boolean {
  const { protocol, hostname } = new URL(uri);
  return protocol === "https:" || /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

const auth = listOf(z.enum(["oidc", "api-key", "none"])).transform((methods, context) => {
  // Only an explicit `none` turns authentication off, so that a list left empty by accident cannot.
  if (methods.length === 0) return refuse(context, "must be oidc, api-key, a list of both, or none.");
  const real = methods.filter((method) => method !== "none");
  if (real.length > 0 && real.length < methods.length) return refuse(context, "cannot combine none with a method.");
  return [...new Set(real)];
});

/** OAuth separates scopes by spaces and keeps them to these characters, which is what lets a header quote them. */
const scopes = listOf(
  text.refine((scope) => /^[ !#-[\]-~]+$/.test(scope), "must be printable ASCII, without quotes or backslashes."),
).transform((all) => all.flatMap((scope) => scope.split(" ")).filter(Boolean));

/** For an address that is published to OAuth clients, or that paths are added to. */
const identifierUrl = httpUrl.refine(
  (url) => !/[?#]|^[^/]*\/\/[^/]*@/.test(url),
  "cannot have a user name, a query or a fragment.",
);

/** Not only http: an editor's or a browser extension's pages have a scheme of their own. */
const origin = text.transform((value, context) => {
  if (!/^[\w+.-]+:\/\/[^/?#@*\s]+\/?$/.test(value) || !URL.canParse(value)) {
    return refuse(context, "must be an origin such as https://app.example.com, with no path and no *.");
  }
  const { protocol, host } = new URL(value);
  return `${protocol}//${host}`;
});

export const httpSchema: z.ZodType<HttpConfig> = section({
  "public-url": identifierUrl.optional(),
  auth: auth.optional(),
  issuer: identifierUrl.optional(),
  audience: text.optional(),
  scopes: scopes.default([]),
  "client-id": text.optional(),
  "client-secret": text.optional(),
  "allowed-origins": listOf(origin).default([]),
  claims: section({ principal: text.default("sub"), roles: text.optional(), attributes: named(text) }),
  "rate-limit": section({ requests: count.default(1200), per: duration.prefault("1m") }),
  "metrics-role": text.default("metrics"),
}).transform(({ "public-url": publicUrl, "rate-limit": rate, "metrics-role": metricsRole, ...rest }, context) => {
  const { "allowed-origins": allowedOrigins, "client-id": id, "client-secret": secret, ...http } = rest;
  if (http.auth?.includes("oidc") && !http.issuer) return refuse(context, 'has oidc, which needs "issuer".', ["auth"]);
  if (secret && !id) return refuse(context, 'needs "client-id".', ["client-secret"]);
  if (id && !http.auth?.includes("oidc")) return refuse(context, "needs oidc in http.auth.", ["client-id"]);
  const client = id === undefined ? undefined : { id, secret };
  const rateLimit = { requests: rate.requests, perMs: rate.per };
  return { ...http, publicUrl, audience: http.audience ?? publicUrl, client, allowedOrigins, rateLimit, metricsRole };
});

export function flightSchema(baseDir: string): z.ZodType<FlightConfig> {
  const file = existingPath(baseDir).optional();
  return section({ cert: file, key: file, "tls-proxy": yesOrNo.default(false) }).transform(
    ({ cert, key, "tls-proxy": tlsProxy }, context) => {
      if (!cert !== !key) return refuse(context, 'needs both "cert" and "key", or neither.');
      return { tls: cert && key ? { cert, key } : undefined, tlsProxy };
    },
  );
}
