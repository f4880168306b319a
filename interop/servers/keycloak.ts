import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { installed, launch } from "./server-process.js";

export const emailOf = (user: string) => `${user}@example.com`;

const audienceMapper = (client: string) => ({
  name: client,
  protocol: "openid-connect",
  protocolMapper: "oidc-audience-mapper",
  config: { "included.client.audience": client, "access.token.claim": "true" },
});

export const issuerAt = (port: number) => `http://127.0.0.1:${port}/realms/company`;

/**
 * Keycloak with four clients. People sign in to `agent`, whose tokens are for `lakehouse`. That one may exchange them,
 * or its own secret, for a token for `unity`. With `downloads`, the server signs in those who open an export's link.
 */
export async function startKeycloak(port: number, users: readonly string[]) {
  const folder = mkdtempSync(join(tmpdir(), "keycloak-"));
  const issuer = issuerAt(port);
  const secret = randomBytes(16).toString("hex");
  const realm = {
    realm: "company",
    enabled: true,
    accessTokenLifespan: 3600,
    clients: [
      {
        clientId: "agent",
        publicClient: true,
        directAccessGrantsEnabled: true,
        protocolMappers: [audienceMapper("lakehouse")],
      },
      {
        clientId: "lakehouse",
        secret,
        serviceAccountsEnabled: true,
        attributes: { "standard.token.exchange.enabled": "true" },
        protocolMappers: [audienceMapper("unity")],
      },
      { clientId: "unity" },
      {
        clientId: "downloads",
        secret,
        // Keycloak lets a loopback URL have any port.
        redirectUris: ["http://127.0.0.1/exports/callback"],
        attributes: { "pkce.code.challenge.method": "S256" },
        protocolMappers: [audienceMapper("lakehouse")],
      },
    ],
    users: [
      ...users.map((name) => ({
        username: name,
        firstName: name,
        lastName: name,
        email: emailOf(name),
        emailVerified: true,
        enabled: true,
        credentials: [{ type: "password", value: secret }],
      })),
      {
        username: "service-account-lakehouse",
        serviceAccountClientId: "lakehouse",
        email: emailOf("lakehouse"),
        enabled: true,
      },
    ],
  };

  const origin = new URL(issuer).origin;
  const signIn = (realm: string, client_id: string, username: string) =>
    post(`${origin}/realms/${realm}/protocol/openid-connect/token`, {
      body: new URLSearchParams({ grant_type: "password", scope: "openid", client_id, username, password: secret }),
    }).then((response) => response.json());

  const args = ["--http-enabled=true", "--http-host=127.0.0.1", `--http-port=${port}`, "--hostname-strict=false"];
  let admin = { access_token: "" };
  const stopServer = await launch(installed("keycloak", "kc.sh"), ["start", "--optimized", "--cache=local", ...args], {
    env: {
      ...process.env,
      JAVA_OPTS: `-Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.io.tmpdir=${folder}`,
      KC_BOOTSTRAP_ADMIN_USERNAME: "admin",
      KC_BOOTSTRAP_ADMIN_PASSWORD: secret,
      // Keycloak looks for SSSD on the system's D-Bus, unless it is given another address.
      DBUS_SYSTEM_BUS_ADDRESS: `unix:path=${folder}/no-bus`,
    },
    // The script passes this on to its JVM.
    stopSignal: "SIGTERM",
    async ready() {
      admin = await signIn("master", "admin-cli", "admin");
    },
  });
  const stop = () => stopServer().finally(() => rmSync(folder, { recursive: true, force: true }));
  const headers = { authorization: `Bearer ${admin.access_token}`, "content-type": "application/json" };
  await post(`${origin}/admin/realms`, { headers, body: JSON.stringify(realm) }).catch(async (error) => {
    await stop();
    throw error;
  });

  return {
    issuer,
    tokenUri: `${issuer}/protocol/openid-connect/token`,
    /** Every client's secret, and every user's password. */
    secret,
    credential: `lakehouse:${secret}`,
    signIn: (user: string): Promise<{ access_token: string; id_token: string }> => signIn("company", "agent", user),
    stop,
  };
}

async function post(url: string, request: RequestInit): Promise<Response> {
  const response = await fetch(url, { method: "POST", ...request });
  if (!response.ok) throw new Error(`${url}: ${response.status} ${await response.text()}`);
  return response;
}
