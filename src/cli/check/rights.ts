import type { Caller } from "../../caller.js";
import type { Config } from "../../config/config.js";
import { hasCode, LakehouseError } from "../../errors.js";
import type { Session } from "../../query/session.js";
import type { Rights } from "../../session/rights.js";
import type { Operator } from "./operator.js";

const TABLES_A_STEP = 25;

/** A listed principal, or one who stands for all who sign in with a role. */
export interface Grantee {
  readonly name: string;
  readonly caller: Caller;
  readonly isListed: boolean;
}

/** By table. An error is why the table is refused. */
export type RightsByTable = ReadonlyMap<string, Rights | LakehouseError>;

/** A token may bring any role, so each role that the rules name is looked at as well. */
export function granteesOf(...configs: readonly Config[]): Grantee[] {
  const listed = configs.flatMap(({ access }) => [...(access?.principals.keys() ?? [])]);
  const roles = configs.flatMap(({ access, http }) => {
    if (!access || (!http?.auth?.includes("oidc") && access.principals.size)) return [];
    const named = [
      ...(access.grants ?? []).map(({ role }) => role),
      ...access.policies.flatMap(({ except }) => except),
    ];
    return ["*", ...named];
  });
  const unlisted = (name: string, role: string): Grantee => ({
    name,
    caller: { principal: `(${name})`, verified: true, roles: role === "*" ? [] : [role], attributes: {} },
    isListed: false,
  });
  return [
    ...[...new Set(listed)].map((name) => ({
      name,
      caller: { principal: name, roles: [], attributes: {} },
      isListed: true,
    })),
    ...[...new Set(roles)].map((role) => unlisted(role === "*" ? "anyone signed in" : `role ${role}`, role)),
    ...(configs.some(({ access }) => !access)
      ? [{ ...unlisted("anyone", "*"), caller: { principal: "(anyone)", roles: [], attributes: {} } }]
      : []),
  ];
}

/** What the server would give the caller, found by asking it as that caller. No row is read. */
export async function rightsByTable(
  operator: Operator,
  { caller, isListed }: Omit<Grantee, "name">,
  among?: readonly string[],
): Promise<RightsByTable> {
  const names =
    among ??
    (await operator.stepAs(caller, async ({ session }) => {
      const { tables, notices } = await session.tables({ whole: true });
      if (notices.length) throw new LakehouseError("UNAVAILABLE", notices.join(" "));
      return tables.map(({ name }) => name);
    }));
  const rightsOn = async (name: string, session: Session) => {
    try {
      const rights = await (await session.table(name)).rights();
      // A token would bring the attributes.
      const awaitsToken = !isListed && rights.filters.some(({ attributes }) => Object.keys(attributes).length);
      return rights.refusal && !awaitsToken ? rights.refusal : rights;
    } catch (error) {
      if (hasCode(error, "DENIED", "UNSUPPORTED", "UNAVAILABLE", "NOT_FOUND")) return error;
      throw error;
    }
  };
  const found = new Map<string, Rights | LakehouseError>();
  for (let start = 0; start < names.length; start += TABLES_A_STEP) {
    await operator.stepAs(caller, async ({ session }) => {
      const batch = names
        .slice(start, start + TABLES_A_STEP)
        .map(async (name) => [name, await rightsOn(name, session)] as const);
      for (const [name, rights] of await Promise.all(batch)) found.set(name, rights);
    });
  }
  return found;
}

/** Such as `tenant = principal('tenant') with tenant = "acme"`. */
export function filterText({ rows, attributes }: Rights["filters"][number]): string {
  const values = Object.entries(attributes).flatMap(([name, value]) =>
    value === null ? [] : `${name} = ${JSON.stringify(value)}`,
  );
  return rows.trim().replace(/\s*\n\s*/g, " ") + (values.length ? ` (${values.join(", ")})` : "");
}
