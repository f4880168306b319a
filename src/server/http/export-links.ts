import { createHmac, hkdfSync, timingSafeEqual } from "node:crypto";
import type { Caller } from "../../caller.js";
import { hasCode, LakehouseError } from "../../errors.js";
import type { Locate } from "../../exports/export-folder.js";
import type { Session } from "../../query/session.js";
import type { HttpSettings } from "./settings.js";

export const EXPORTS_PATH = "/exports/";

export interface ExportLink {
  readonly name: string;
  /** Those that the export read. */
  readonly tables: readonly string[];
  /** A keyed hash of the access that its creator had to them. */
  readonly access: string;
  readonly expires: string;
}

/** Beside the MCP endpoint. */
export const exportUrl = (name: string, resource: string) =>
  new URL(`.${EXPORTS_PATH}${name}`, resource.replace(/\/$/, ""));

/** The signature covers the caller, so a link is of no use to anyone else. */
export function linksFor(session: Session, { resource, client }: HttpSettings, secret: string | undefined): Locate {
  if (!secret) {
    throw new LakehouseError(
      "UNAVAILABLE",
      "Over HTTP, export needs `secret` in the server's config to sign its links. Ask the operator to set one.",
    );
  }
  return async ({ name, expiresAtMs }) => {
    const tables = [...session.trail.tables];
    const access = await accessTo(tables, session, secret);
    const expires = String(Math.floor(expiresAtMs));
    const url = exportUrl(name, resource);
    url.search = new URLSearchParams([
      ...tables.map((table): [string, string] => ["table", table]),
      ["access", access],
      ["expires", expires],
      ["signature", signatureOf({ name, tables, access, expires }, session.caller, secret)],
    ]).toString();
    // The holder of an API key has no account at the issuer.
    return { url: url.href, ...(client && session.caller.token && { opens_in_browser: true }) };
  };
}

/** Undefined unless the link was made for this caller and has not expired. */
export function linkAt({ pathname, searchParams }: URL, caller: Caller, secret: string): ExportLink | undefined {
  const link = {
    name: pathname.slice(EXPORTS_PATH.length),
    tables: searchParams.getAll("table"),
    access: searchParams.get("access") ?? "",
    expires: searchParams.get("expires") ?? "",
  };
  const given = Buffer.from(searchParams.get("signature") ?? "");
  const expected = Buffer.from(signatureOf(link, caller, secret));
  const isSigned = given.length === expected.length && timingSafeEqual(given, expected);
  return isSigned && Date.now() < Number(link.expires) ? link : undefined;
}

/** Whether the access rules and the catalogs still let the caller read the link's tables, on the same terms. */
export async function isStillAllowed(link: ExportLink, session: Session, secret: string): Promise<boolean> {
  try {
    return (await accessTo(link.tables, session, secret)) === link.access;
  } catch (error) {
    if (hasCode(error, "DENIED", "NOT_FOUND")) return false;
    throw error;
  }
}

/** Keyed, so that a link gives no way to test a guess at a policy. */
async function accessTo(tables: readonly string[], session: Session, secret: string): Promise<string> {
  const terms = await Promise.all(tables.map(async (name) => (await session.table(name)).accessTerms()));
  return sign(secret, ["access", terms]).slice(0, 16);
}

function signatureOf({ name, tables, access, expires }: ExportLink, { principal }: Caller, secret: string): string {
  return sign(secret, ["link", principal ?? null, name, tables, access, expires]);
}

function sign(secret: string, message: readonly unknown[]): string {
  // A key of its own: a caller can have `secret` hash values that they choose, through a masked column.
  const key = Buffer.from(hkdfSync("sha256", secret, "", "lakehouse-mcp export links", 32));
  return createHmac("sha256", key).update(JSON.stringify(message)).digest("base64url");
}
