import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import type { Caller } from "../../caller.js";
import type { AccessConfig } from "../../config/config.js";

/** Lets a secret scanner recognise a key that has leaked. */
const PREFIX = "lhk_";

/** With 256 random bits there is nothing to guess, so a fast, unsalted hash is enough. */
export function newApiKey(): { readonly key: string; readonly sha256: string } {
  const key = PREFIX + randomBytes(32).toString("base64url");
  return { key, sha256: digest(key).toString("hex") };
}

/** Compares with every hash in full, so the time taken tells nothing of which one matched, or how nearly. */
export function callerWithKey(key: string, access: AccessConfig | undefined): Caller | undefined {
  const presented = digest(key);
  let principal: string | undefined;
  for (const [name, { apiKeySha256 }] of access?.principals ?? []) {
    if (apiKeySha256 && timingSafeEqual(presented, Buffer.from(apiKeySha256, "hex"))) principal = name;
  }
  return principal === undefined ? undefined : { principal, verified: true, roles: [], attributes: {} };
}

function digest(key: string): Buffer {
  return createHash("sha256").update(key).digest();
}
