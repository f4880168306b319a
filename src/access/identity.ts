import type { Caller } from "../caller.js";
import type { AccessConfig } from "../config/config.js";
import { LakehouseError } from "../errors.js";

/** The caller with the roles and attributes that the rules give that name. Attributes in the rules win over claims. */
export function identify(access: AccessConfig | undefined, caller: Caller): Caller {
  if (!access) return caller;
  if (!caller.principal) {
    throw new LakehouseError("DENIED", "This lake has access rules, so the caller must be named. Pass --as PRINCIPAL.");
  }
  const listed = access.principals.get(caller.principal);
  if (!listed) return caller;
  return {
    ...caller,
    roles: [...new Set([...listed.roles, ...caller.roles])],
    attributes: { ...caller.attributes, ...listed.attributes },
    credentials: listed.credentials,
  };
}

/** Known callers are those that the role `*` means. */
export function isKnown(access: AccessConfig, caller: Caller): boolean {
  return caller.verified === true || access.principals.has(caller.principal ?? "");
}
