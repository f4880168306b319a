import { isDeepStrictEqual } from "node:util";
import type { AccessConfig, Config, Grant, Policy, Principal } from "./config.js";
import type { ParsedRules, WrittenRules } from "./read-rules.js";

export type AccessRules = Pick<Config, "access" | "secret">;
type WrittenAccess = NonNullable<WrittenRules["access"]>;
type Callers = Pick<AccessConfig, "principals" | "suspended">;

/**
 * The rules in force after an edit. `settled` says that the file has stood unchanged for long enough to be fully saved.
 * Until then it may be truncated, so the edit can take rights away but lifts no policy. If the file ends within
 * `access`, it adds no right either: a name may be cut short, or the policy that goes with a grant not yet written.
 */
export function applyEdit(inForce: AccessRules, parsed: ParsedRules, settled: boolean): AccessRules {
  const before = inForce.access;
  if ("unreadable" in parsed || (before && !parsed.access)) return inForce;
  const mayBeTruncated = (key: string) => !settled && parsed.lastKey === key;
  const secret = mayBeTruncated("secret") ? inForce.secret : parsed.secret;
  const written = parsed.access;
  if (!written) return { secret };

  // Dropping `grants` would open all that the catalog shows, so the earlier grants stay. If the file also has a
  // mistake, the key may just be misplaced and its content is unknown, so nothing is granted.
  const grants = written.grants ?? (before?.grants && parsed.mistakes ? [] : before?.grants);
  const held = settled && written.policies ? [] : (before?.policies ?? []);
  const policies = [...held, ...(written.policies ?? [])].map((policy): Policy => {
    const lacksSecret =
      secret === undefined && [...policy.columns, ...(policy.tags ?? [])].some(({ mask }) => mask === "hash");
    return lacksSecret ? { ...policy, broken: true } : policy;
  });
  const cut = mayBeTruncated("access");
  return {
    secret,
    access: {
      ...(cut ? intersectCallers(before, written) : callersOf(written)),
      grants: cut && grants && before?.grants ? intersectGrants(before.grants, grants) : grants,
      policies: [...new Map(policies.map((policy) => [JSON.stringify({ ...policy, source: "" }), policy])).values()],
    },
  };
}

/** Why no call can be answered while the file reads as given. */
export function outageReason(inForce: AccessRules, parsed: ParsedRules): string | undefined {
  if ("unreadable" in parsed) return parsed.unreadable;
  return inForce.access && !parsed.access ? "Removing the access block takes a restart." : undefined;
}

/** A broken principal is suspended. If it were left out, a token's claims would replace its attributes. */
function callersOf(written: WrittenAccess) {
  const principals = new Map<string, Principal>();
  const suspended = new Map<string, "broken" | "changing">();
  for (const [name, principal] of written.principals) {
    if (principal) principals.set(name, principal);
    else suspended.set(name, "broken");
  }
  return { principals, suspended };
}

/**
 * Only what both versions allow. Attribute values have no such overlap, so a principal whose attributes change is
 * suspended until the file settles.
 */
function intersectCallers(before: Callers | undefined, written: WrittenAccess): Callers {
  const { principals, suspended } = callersOf(written);
  const wait = (name: string) => suspended.set(name, suspended.get(name) ?? "changing");
  for (const [name, now] of principals) {
    const then = before?.principals.get(name);
    // With no rules before, every caller saw everything, but no key let one in.
    if (!before) principals.set(name, { ...now, apiKeySha256: undefined });
    else if (!then || !isDeepStrictEqual(then.attributes, now.attributes)) wait(name);
    else principals.set(name, { ...now, roles: now.roles.filter((role) => then.roles.includes(role)) });
  }
  for (const [name, { attributes }] of before?.principals ?? []) {
    if (!principals.has(name) && Object.keys(attributes).length) wait(name);
  }
  for (const name of before?.suspended?.keys() ?? []) wait(name);
  return { principals, suspended };
}

/** The grants of either list that the other list gives too, by the same grant or a wider one. */
function intersectGrants(a: readonly Grant[], b: readonly Grant[]): Grant[] {
  const keyOf = ({ role, on, privilege }: Grant) => JSON.stringify([role, on, privilege]);
  const within = (grants: readonly Grant[], others: readonly Grant[]) => {
    const given = new Set(others.map(keyOf));
    return grants.filter(({ role, on, privilege }) =>
      on.some((_, index) =>
        [privilege, "read" as const].some((p) => given.has(keyOf({ role, on: on.slice(0, index + 1), privilege: p }))),
      ),
    );
  };
  return [...new Map([...within(a, b), ...within(b, a)].map((grant) => [keyOf(grant), grant])).values()];
}
