import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { type CryptoKey, exportJWK, generateKeyPair, type JWK, SignJWT } from "jose";
import { afterAll } from "vitest";

const servers: Server[] = [];

afterAll(() => {
  for (const server of servers.splice(0)) server.close().closeAllConnections();
});

/** Listens on a free loopback port until the test file ends, and gives the origin. */
export async function serveOnLoopback(handler: RequestListener): Promise<string> {
  const server = createServer(handler).listen(0, "127.0.0.1");
  servers.push(server);
  await once(server, "listening");
  // It listens on TCP.
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export interface SigningKey {
  readonly privateKey: CryptoKey;
  readonly jwk: JWK;
}

export async function signingKey(kid: string | undefined, alg = "ES256"): Promise<SigningKey> {
  const { privateKey, publicKey } = await generateKeyPair(alg);
  return { privateKey, jwk: { ...(await exportJWK(publicKey)), kid, alg } };
}

/** An issuer that signs whatever a test asks for, including what a real one never would. */
export async function startIssuer({
  path = "",
  metadataAt = `${path}/.well-known/openid-configuration`,
}: {
  path?: string;
  metadataAt?: string;
} = {}) {
  const key = await signingKey("first");
  const state = { published: [key], down: false, requests: 0 };
  const origin: string = await serveOnLoopback((request, response) => {
    state.requests++;
    const documents = new Map<string | undefined, object>([
      [metadataAt, { issuer: origin + path, jwks_uri: `${origin}/keys` }],
      ["/keys", { keys: state.published.map(({ jwk }) => jwk) }],
    ]);
    const document = documents.get(request.url);
    if (state.down || !document) response.writeHead(state.down ? 502 : 404).end("<html>");
    else response.end(JSON.stringify(document));
  });
  const url = origin + path;

  /** A claim given as undefined is left out. */
  function sign(claims: Record<string, unknown>, { privateKey, jwk } = key): Promise<string> {
    return new SignJWT({ iss: url, exp: Math.floor(Date.now() / 1000) + 600, ...claims })
      .setProtectedHeader({ alg: jwk.alg ?? "", kid: jwk.kid })
      .sign(privateKey);
  }
  return Object.assign(state, { url, key, sign });
}
