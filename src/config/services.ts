import { z } from "zod";
import { configuredCatalog } from "./catalog-name.js";
import type { HttpConfig, TrinoConfig } from "./config.js";
import { sizeOrZero } from "./quantities.js";
import { httpUrl, listOf, named, refuse, section, text } from "./values.js";

export function trinoSchema(catalogs: readonly string[]): z.ZodType<TrinoConfig> {
  const catalog = z.string().transform((name, context) => configuredCatalog(name, catalogs, context));
  return z
    .strictObject({
      uri: httpUrl,
      user: text.default("lakehouse"),
      catalogs: named(text, catalog),
      above: sizeOrZero.prefault("20GB"),
    })
    .transform(({ above, ...trino }) => ({ ...trino, aboveBytes: above }));
}

const auth = listOf(z.enum(["oidc", "api-key", "none"])).transform((methods, context) => {
  // Turning authentication off takes the word, so that a list left empty by accident cannot do it.
  if (methods.length === 0) return refuse(context, "must be oidc, api-key, a list of both, or none.");
  const real = methods.filter((method) => method !== "none");
  if (real.length > 0 && real.length < methods.length) return refuse(context, "cannot combine none with a method.");
  return [...new Set(real)];
});

export const httpSchema: z.ZodType<HttpConfig> = section({
  "public-url": httpUrl.optional(),
  auth: auth.optional(),
  issuer: httpUrl.optional(),
  audience: text.optional(),
  scopes: listOf(text).default([]),
  claims: section({ principal: text.default("sub"), roles: text.optional(), attributes: named(text) }),
}).transform(({ "public-url": publicUrl, ...http }, context) => {
  if (http.auth?.includes("oidc") && !http.issuer) return refuse(context, 'has oidc, which needs "issuer".', ["auth"]);
  return { ...http, publicUrl, audience: http.audience ?? publicUrl };
});
