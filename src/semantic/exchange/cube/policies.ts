import { joinName } from "../../../table/names.js";
import { filled, NO_ROWS, type PolicyRule } from "../draft.js";
import { orSql } from "./filters.js";

// Cube's policies grant access, and add up over a caller's groups. The server's restrict it, for all but the roles in `except`.

/** Each further row filter doubles the policies. */
const MAX_FILTERS = 4;

/** What some roles may see of one table. The role `*` is anyone. */
export interface Grant {
  readonly roles: readonly string[];
  readonly rows?: string;
  readonly masks: ReadonlyMap<string, "hide" | "redact">;
}

type Note = (sentence: string) => void;

const rolesOf = (grants: readonly Grant[]): string[] => [...new Set(grants.flatMap(({ roles }) => roles))];

/** Policies under which no caller sees more than their roles' grants together give. */
export function policiesFor(grants: readonly Grant[], note: Note): PolicyRule[] {
  const giving = grants.filter(({ rows }) => rows !== NO_ROWS);
  return [...rowRules(giving, note), ...columnRules(giving, note)];
}

/** For each set of filters: a caller who has none of their roles sees only what the other filters give. */
function rowRules(grants: readonly Grant[], note: Note): PolicyRule[] {
  const unfiltered = rolesOf(grants.filter(({ rows }) => !rows));
  if (unfiltered.includes("*")) return [];
  const common = grants.flatMap(({ roles, rows }) => (rows && roles.includes("*") ? rows : []));
  const holders = (filter: string) =>
    rolesOf(grants.filter(({ rows }) => rows === filter)).filter((role) => !unfiltered.includes(role));
  let filters = [...new Set(grants.flatMap(({ rows }) => rows ?? []))].filter(
    (filter) => !common.includes(filter) && holders(filter).length,
  );
  if (filters.length > MAX_FILTERS) {
    note(
      `Its groups have over ${MAX_FILTERS} row filters, so ${filters.flatMap(holders).join(", ")} get nothing by theirs. Write one filter on an attribute.`,
    );
    filters = [];
  }
  if (filters.length > 1 && filters.some((filter) => filter.includes("principal(")))
    note("A caller with a row filter needs the attributes of the other groups' filters too, with any value.");
  return Array.from({ length: 2 ** filters.length }, (_, bits) => {
    const lacked = filters.filter((_, at) => bits & (1 << at));
    const rows = orSql([...common, ...filters.filter((filter) => !lacked.includes(filter))]);
    return { rows, except: filled([...new Set([...unfiltered, ...lacked.flatMap(holders)])]) };
  });
}

function columnRules(grants: readonly Grant[], note: Note): PolicyRule[] {
  const rules = new Map<string, PolicyRule>();
  const narrowed = new Set<string>();
  for (const column of new Set(grants.flatMap(({ masks }) => [...masks.keys()]))) {
    for (const mask of ["hide", "redact"]) {
      const isBound = ({ masks }: Grant) => ["hide", mask].includes(masks.get(column) ?? "");
      const [bound, free] = [grants.filter(isBound), grants.filter((grant) => !isBound(grant))];
      if (!bound.some(({ masks }) => masks.get(column) === mask)) continue;
      // A caller with two roles must not see one's column on the other's rows.
      const exempt = free.filter(({ rows }) => !rows || bound.every((other) => other.rows === rows));
      if (exempt.length < free.length) narrowed.add(column);
      const except = rolesOf(exempt);
      if (except.includes("*")) continue;
      const columns = { ...rules.get(except.join())?.columns };
      columns[joinName([column])] ??= mask;
      rules.set(except.join(), { columns, except: filled(except) });
    }
  }
  if (narrowed.size)
    note(
      `Cube shows ${[...narrowed].join(", ")} to some groups on their own rows only. A mask covers all rows, so it binds them too.`,
    );
  return [...rules.values()];
}
