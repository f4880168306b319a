import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { z } from "zod";
import type { S3Server } from "./s3-server.js";
import { freePorts, launch } from "./server-process.js";

const { LAKEHOUSE_POLARIS, JAVA_HOME } = process.env;
const jar = resolve(LAKEHOUSE_POLARIS ?? "");
const java = JAVA_HOME ? join(JAVA_HOME, "bin/java") : "java";

export const hasPolaris = Boolean(LAKEHOUSE_POLARIS);

export const SCOPE = "PRINCIPAL_ROLE:ALL";

/** A privilege on the whole catalog, on a namespace, or on a table in it. */
export interface Grant {
  readonly privilege: string;
  readonly namespace?: readonly string[];
  readonly tableName?: string;
}

export type Polaris = Awaited<ReturnType<typeof startPolaris>>;

/** Apache Polaris, in memory. It accepts its own tokens, and those that `issuer` signs for the audience `polaris`. */
export async function startPolaris(s3: S3Server, issuer: string) {
  const folder = mkdtempSync(join(tmpdir(), "polaris-"));
  const { port, management } = await freePorts("port", "management");
  const origin = `http://127.0.0.1:${port}`;
  const secret = randomBytes(16).toString("hex");
  const settings = {
    "quarkus.http.host": "127.0.0.1",
    "quarkus.http.port": port,
    "quarkus.management.host": "127.0.0.1",
    "quarkus.management.port": management,
    "quarkus.oidc.tenant-enabled": true,
    "quarkus.oidc.auth-server-url": issuer,
    "quarkus.oidc.token.audience": "polaris",
    "quarkus.oidc.roles.role-claim-path": "scope",
    "polaris.authentication.type": "mixed",
    "polaris.oidc.principal-mapper.name-claim-path": "sub",
    "polaris.bootstrap.credentials": `POLARIS,root,${secret}`,
    "polaris.readiness.ignore-severe-issues": true,
    'polaris.features."ALLOW_INSECURE_STORAGE_TYPES"': true,
    'polaris.features."SUPPORTED_CATALOG_STORAGE_TYPES"': '["FILE","S3"]',
    'polaris.features."ENABLE_CATALOG_FEDERATION"': true,
    // A test federates this server with itself.
    'polaris.features."ALLOW_OVERLAPPING_CATALOG_URLS"': true,
    'polaris.features."LIST_PAGINATION_ENABLED"': true,
  };

  let token = "";
  const flags = Object.entries(settings).map(([name, value]) => `-D${name}=${value}`);
  const stop = await launch(java, ["-Xmx1g", "-XX:TieredStopAtLevel=1", ...flags, "-jar", jar], {
    cwd: folder,
    env: {
      PATH: process.env.PATH,
      AWS_EC2_METADATA_DISABLED: "true",
      AWS_REGION: "us-east-1",
      AWS_ENDPOINT_URL: s3.endpoint,
      AWS_ACCESS_KEY_ID: s3.accessKeyId,
      AWS_SECRET_ACCESS_KEY: s3.secretAccessKey,
    },
    async ready() {
      const form = { grant_type: "client_credentials", client_id: "root", client_secret: secret, scope: SCOPE };
      const init = { method: "POST", body: new URLSearchParams(form) };
      const reply = await fetch(`${origin}/api/catalog/v1/oauth/tokens`, init);
      token = z.object({ access_token: z.string() }).parse(await reply.json()).access_token;
    },
  });

  /** A request as root, to a path below `/api/`. */
  async function request(method: string, path: string, body?: object): Promise<unknown> {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const reply = await fetch(`${origin}/api/${path}`, { method, headers, body: body && JSON.stringify(body) });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${method} ${path}: ${reply.status} ${text}`);
    return text && JSON.parse(text);
  }
  const manage = (method: string, path: string, body?: object) => request(method, `management/v1/${path}`, body);

  const change = (method: string, catalog: string, role: string, grant: Grant) => {
    const type = grant.tableName ? "table" : grant.namespace ? "namespace" : "catalog";
    return manage(method, `catalogs/${catalog}/catalog-roles/${role}/grants`, { grant: { type, ...grant } });
  };

  return {
    uri: `${origin}/api/catalog`,
    root: `root:${secret}`,
    request,

    /** `more` replaces parts of the request, which by default is for an internal catalog that vends through STS. */
    async createCatalog(name: string, location: string, more: { storage?: object; catalog?: object } = {}) {
      const onS3 = { storageType: "S3", endpoint: s3.endpoint, pathStyleAccess: true, region: "us-east-1" };
      const storage = location.startsWith("s3:") ? onS3 : { storageType: "FILE" };
      const storageConfigInfo = { ...storage, allowedLocations: [location], ...more.storage };
      const properties = { "default-base-location": location };
      const catalog = { name, type: "INTERNAL", properties, storageConfigInfo, ...more.catalog };
      await manage("POST", "catalogs", { catalog });
      await change("PUT", name, "catalog_admin", { privilege: "CATALOG_MANAGE_CONTENT" });
    },

    /** Creates a principal with a role of its own name in the catalog, and gives its credential. */
    async createUser(name: string, catalog: string, grants: readonly Grant[]): Promise<string> {
      const created = z.object({ credentials: z.object({ clientId: z.string(), clientSecret: z.string() }) });
      const { credentials } = created.parse(await manage("POST", "principals", { principal: { name } }));
      await manage("POST", "principal-roles", { principalRole: { name } });
      await manage("PUT", `principals/${name}/principal-roles`, { principalRole: { name } });
      await manage("POST", `catalogs/${catalog}/catalog-roles`, { catalogRole: { name } });
      await manage("PUT", `principal-roles/${name}/catalog-roles/${catalog}`, { catalogRole: { name } });
      for (const grant of grants) await change("PUT", catalog, name, grant);
      return `${credentials.clientId}:${credentials.clientSecret}`;
    },

    revoke: (user: string, catalog: string, grant: Grant) => change("POST", catalog, user, grant),

    async stop() {
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
