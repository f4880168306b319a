import { generateKeyPairSync } from "node:crypto";
import type { RequestListener } from "node:http";
import { jwtVerify } from "jose";
import Provider, { errors } from "oidc-provider";
import { serveOnLoopback } from "../../test/support/issuer.js";

const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const SECRET = "exchange secret+/=";

/** oidc-provider, with a grant that trades a token for the audience `lakehouse` for one for another audience. */
export async function startExchangeServer() {
  let handle: RequestListener | undefined;
  const issuer = await serveOnLoopback((request, response) => handle?.(request, response));
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const provider = new Provider(issuer, {
    jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: "only" }] },
    clients: [
      { client_id: "lakehouse", client_secret: SECRET, grant_types: [EXCHANGE], redirect_uris: [], response_types: [] },
    ],
    ttl: { AccessToken: 600 },
    features: { devInteractions: { enabled: false } },
  });

  async function issue(accountId: string, audience: string, scope: string): Promise<string> {
    const client = await provider.Client.find("lakehouse");
    if (!client) throw new Error("The client is not registered");
    const resourceServer = new provider.ResourceServer(`urn:${audience}`, {
      audience,
      scope,
      accessTokenFormat: "jwt",
    });
    return new provider.AccessToken({
      accountId,
      client,
      scope,
      resourceServer,
      grantId: "none",
      gty: EXCHANGE,
    }).save();
  }

  provider.registerGrantType(
    EXCHANGE,
    async (context) => {
      const { subject_token, audience, scope } = context.oidc.params ?? {};
      const { payload } = await jwtVerify(String(subject_token), publicKey, { issuer, audience: "lakehouse" }).catch(
        () => Promise.reject(new errors.InvalidGrant("the subject token is not valid")),
      );
      context.body = {
        access_token: await issue(String(payload.sub), String(audience), String(scope)),
        issued_token_type: "urn:ietf:params:oauth:token-type:access_token",
        token_type: "Bearer",
        expires_in: 600,
      };
    },
    ["subject_token", "subject_token_type", "requested_token_type", "audience", "scope"],
  );
  handle = provider.callback();

  return {
    issuer,
    tokenUri: `${issuer}/token`,
    credential: `lakehouse:${SECRET}`,
    /** The token that a user would hold after signing in. Polaris does not accept it. */
    signIn: (user: string) => issue(user, "lakehouse", "lake"),
  };
}
