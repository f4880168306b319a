import type { Caller } from "../caller.js";
import type { AccessConfig, Grant, Policy } from "../config/config.js";
import { isKnown } from "./identity.js";

export type Privilege = Grant["privilege"];

/** One spelling for all the ways of writing a name in other letter cases. */
export const caseless = (name: string): string => name.normalize("NFC").toUpperCase().toLowerCase();

/** Whether `path` is `on` or lies under it, in any letter case. */
export function covers(on: readonly string[], path: readonly string[]): boolean {
  return on.length <= path.length && on.every((part, index) => caseless(part) === caseless(path[index] ?? ""));
}

export function coversExactly(on: readonly string[], path: readonly string[]): boolean {
  return on.every((part, index) => part === path[index]);
}

/** Undefined when there are no grants at all, so that the catalog alone decides. */
export function grantsHeld(access: AccessConfig | undefined, caller: Caller): readonly Grant[] | undefined {
  return access?.grants?.filter(({ role }) => (role === "*" ? isKnown(access, caller) : caller.roles.includes(role)));
}

export function strongest(grants: readonly Grant[]): Privilege | undefined {
  return grants.some((grant) => grant.privilege === "read") ? "read" : grants[0]?.privilege;
}

/** The policies that bind this caller, on whatever table. */
export function policiesBinding(access: AccessConfig | undefined, caller: Caller): readonly Policy[] {
  return access?.policies.filter(({ except }) => !except.some((role) => caller.roles.includes(role))) ?? [];
}
