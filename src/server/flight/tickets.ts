import { createHmac, hkdfSync, timingSafeEqual } from "node:crypto";
import type { Caller } from "../../caller.js";
import { LakehouseError } from "../../errors.js";

const SIGNATURE_BYTES = 32;

/**
 * Tickets and the handles of prepared statements hold all that they stand for, so any replica can serve them. Each is signed
 * for one caller. None carries a right: what it asks for is authorised when it is used. So without a `secret`, all that a
 * caller could forge is a query of their own.
 */
export class Signer {
  private readonly key: Buffer;

  constructor(
    private readonly caller: Caller,
    secret = "",
  ) {
    // A key of its own: a caller can have `secret` hash values that they choose, through a masked column.
    this.key = Buffer.from(hkdfSync("sha256", secret, "", "lakehouse-mcp flight tickets", 32));
  }

  sign(kind: "ticket" | "handle", content: Uint8Array): Buffer {
    const signed = JSON.stringify([kind, this.caller.principal ?? null]);
    return Buffer.concat([createHmac("sha256", this.key).update(signed).update(content).digest(), content]);
  }

  open(kind: "ticket" | "handle", signed: Uint8Array = Buffer.of()): Uint8Array {
    const content = signed.subarray(SIGNATURE_BYTES);
    if (signed.length >= SIGNATURE_BYTES && timingSafeEqual(this.sign(kind, content), signed)) return content;
    throw new LakehouseError("DENIED", `This ${kind} was not issued to you by this lake. Send the query again.`);
  }
}
