import { createHmac, hkdfSync, timingSafeEqual } from "node:crypto";
import type { Locate } from "../../analysis/export/export.js";
import type { Caller } from "../../caller.js";
import { LakehouseError } from "../../errors.js";

export const EXPORTS_PATH = "/exports/";

/** Links beside the MCP endpoint. The caller is signed but not written in one, so it is of no use to anyone else. */
export function linksFor(caller: Caller, resource: string, secret: string | undefined): Locate {
  if (!secret) {
    throw new LakehouseError(
      "UNAVAILABLE",
      "Over HTTP, export needs `secret` in the server's config to sign its links. Ask the operator to set one.",
    );
  }
  return ({ name, expiresAtMs }) => {
    const expires = String(Math.floor(expiresAtMs));
    const url = new URL(`.${EXPORTS_PATH}${name}`, resource.replace(/\/$/, ""));
    url.search = new URLSearchParams({ expires, signature: sign(secret, caller, name, expires) }).toString();
    return { url: url.href };
  };
}

/** The export that a link names, if the link was made for this caller and has not expired. */
export function linkedName(url: URL, caller: Caller, secret: string | undefined): string | undefined {
  if (!secret) return undefined;
  const name = url.pathname.slice(EXPORTS_PATH.length);
  const expires = url.searchParams.get("expires") ?? "";
  const given = Buffer.from(url.searchParams.get("signature") ?? "");
  const expected = Buffer.from(sign(secret, caller, name, expires));
  const isSigned = given.length === expected.length && timingSafeEqual(given, expected);
  return isSigned && Date.now() < Number(expires) ? name : undefined;
}

function sign(secret: string, { principal }: Caller, name: string, expires: string): string {
  // A key of its own: a caller can have `secret` hash values that they choose, through a masked column.
  const key = Buffer.from(hkdfSync("sha256", secret, "", "lakehouse-mcp export links", 32));
  return createHmac("sha256", key)
    .update(JSON.stringify([principal ?? null, name, expires]))
    .digest("base64url");
}
