import { readFileSync, writeFileSync } from "node:fs";
import { keyHash } from "../../support/http-server.js";
import { sampleConfig } from "../../support/sample-lake.js";

export const TENANTS = "SELECT DISTINCT tenant FROM sales.orders";
export const ENDLESS = "SELECT count(*) FROM range(1000000000000000) t(i) WHERE hash(i) = 1";

/** Ana of acme and Gus of globex, each with an API key. */
export const ACCESS = {
  principals: {
    ana: { roles: ["analyst"], attributes: { tenant: "acme" }, "api-key-sha256": keyHash("key-of-ana") },
    gus: { roles: ["analyst"], attributes: { tenant: "globex" }, "api-key-sha256": keyHash("key-of-gus") },
  },
  grants: [{ role: "analyst", on: "lake.sales", privilege: "read" }],
  policies: [{ on: "lake.sales", rows: "tenant = principal('tenant')" }],
};

export function tenantConfig(http: object = {}, settings: object = {}): string {
  return sampleConfig({ http: { auth: "api-key", ...http }, access: ACCESS, ...settings });
}

export function setAccess(config: string, access: object): void {
  writeFileSync(config, JSON.stringify({ ...JSON.parse(readFileSync(config, "utf8")), access }));
}
