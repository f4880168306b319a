import { ColumnNames } from "../../access/column-names.js";
import { LOST_NAMES_FIX, lostNamesProblem } from "../../access/masks.js";
import { caseless, covers, coversExactly, grantsHeld } from "../../access/rules.js";
import type { AttributeValue } from "../../caller.js";
import type { AccessConfig, ColumnMask, Config, Policy, Principal } from "../../config/config.js";
import { hasCode } from "../../errors.js";
import type { Path } from "../../session/directory.js";
import { isBadFilter, isMeantFor } from "../../session/policy-filters.js";
import { withSqlNames } from "../../sql/column-types.js";
import { quoteName } from "../../sql/quote.js";
import { standInName } from "../../sql/rewrite.js";
import { attributeVariable, misreadColumn, parseRowFilter, type RowFilter } from "../../sql/row-filter.js";
import { didYouMean, nearest } from "../../suggest.js";
import { joinName, type TableName } from "../../table/names.js";
import type { TableMetadata } from "../../table/table.js";
import type { Inventory } from "./catalogs.js";
import { counted, explained, type Finding, type Findings, failed, ok, warning, withSummary } from "./finding.js";
import type { Operator } from "./operator.js";
import { checkTags } from "./tags.js";

interface LoadedTable extends TableName {
  readonly metadata: TableMetadata;
}

const MASK_FIX = "Correct or remove the mask. Until then the table is refused to the callers whom it binds.";

export async function* checkAccess(operator: Operator, inventory: Inventory): Findings {
  const { config } = operator;
  const { access } = config;
  if (!access) return yield ok("none: every caller sees what the catalog shows");

  async function* all(rules: AccessConfig): Findings {
    yield* checkGrants(rules, inventory);
    for (const policy of rules.policies) yield* checkPolicy(policy, operator, inventory);
    yield* checkTags(operator, inventory);
    yield* checkRoles(config);
  }
  const { grants = [], policies } = access;
  const tested = inventory.catalogs.length < config.catalogs.length ? " of the catalogs that answered" : "";
  yield* withSummary(
    all(access),
    () =>
      `${counted(grants.length, "grant")} and ${counted(policies.length, "policy", "policies")} fit the tables${tested}`,
  );
}

async function* checkPolicy(policy: Policy, operator: Operator, inventory: Inventory): Findings {
  const { on, source, rows } = policy;
  let filter: RowFilter | undefined;
  try {
    if (rows !== undefined) {
      filter = await operator.step(({ session }) => session.analyze((...engine) => parseRowFilter(rows, ...engine)));
    }
  } catch (error) {
    if (!isBadFilter(error)) throw error;
    yield failed(`${source}: ${error.message}`, "Write rows as one SQL condition on the table's columns.");
  }
  if (filter) yield* checkAttributes(policy, filter, operator.config);
  if (!inventory.catalogs.includes(on[0] ?? "")) return;
  if (!pathsMatching(on, inventory).length) {
    return yield failed(
      `${source}: there is no table or namespace ${joinName(on)}.${suggestionFor(on, inventory)}`,
      "Correct or remove the policy. Until then the namespace around it is closed to the callers whom it binds.",
    );
  }

  const unused = new Set(policy.columns);
  const meant = new Map<ColumnMask, string | undefined>();
  let isFilterUsed = !filter || !policy.ifPresent;
  let meantByFilter: string | undefined;
  const covered = inventory.tables.filter(({ parts }) => covers(on, parts));
  const lastNames = new Set(covered.map(({ parts }) => caseless(parts.at(-1) ?? "")));
  const isTable = (name: string) => lastNames.has(caseless(name));
  for (const name of covered) {
    let table: LoadedTable;
    try {
      table = { ...name, metadata: await operator.metadataOf(name.name) };
    } catch (error) {
      // A view is refused to everyone, so no policy need fit it.
      if (hasCode(error, "UNSUPPORTED")) continue;
      yield failed(`${source}: the policy cannot be tested. ${explained(error)}`, "Mend or drop that table.");
      continue;
    }
    const vouching = operator.config.access?.policies.filter(
      (each) => each.currentNames && covers(each.on, name.parts),
    );
    const doubt = lostNamesProblem([policy, ...(vouching ?? [])], table.metadata);
    if (doubt) yield failed(`${doubt}, so ${table.name} is closed to the callers whom it binds.`, LOST_NAMES_FIX);
    const names = new ColumnNames(table.parts, table.metadata);
    if (filter && (!policy.ifPresent || (await isMeantFor(filter, table.metadata, isTable)))) {
      isFilterUsed = true;
      yield* checkFilter(policy, filter, table, operator);
    }
    for (const path of isFilterUsed ? [] : (filter?.columns ?? []))
      meantByFilter ??= names.nearMiss({ path, mask: "hide" });
    for (const column of policy.columns) {
      const { ids, problem } = names.match(column);
      if (ids.length || problem) unused.delete(column);
      meant.set(column, meant.get(column) ?? names.nearMiss(column));
      if (problem) yield failed(`${source}: on ${table.name}, ${problem}.`, MASK_FIX);
    }
    if (table.parts.length > on.length || policy.ifPresent) continue;
    const columns = table.metadata.currentSchema.fields.map((field) => field.name);
    for (const { path } of unused) {
      const advice = didYouMean(nearest(path.join("."), columns, 1));
      yield failed(`${source}: ${table.name} never had a column ${path.join(".")}.${advice}`, MASK_FIX);
    }
    unused.clear();
  }
  if (!isFilterUsed) {
    const absent = `${source}: no table under ${joinName(on)} has a column of the row filter`;
    yield meantByFilter
      ? failed(
          `${absent}.${didYouMean([meantByFilter])}`,
          `Correct it. Until then tables with ${meantByFilter} are refused to the callers whom it binds.`,
        )
      : warning(`${absent}, so it protects nothing yet.`, "Check its spelling.");
  }
  for (const column of unused) {
    const absent = `${source}: no table under ${joinName(on)} has a column ${column.path.join(".")}`;
    const near = meant.get(column);
    yield near
      ? failed(
          `${absent}.${didYouMean([near])}`,
          `Correct the mask, or double-quote it if it is right. Until then tables with ${near} are refused to the callers whom it binds.`,
        )
      : warning(`${absent}, so that mask protects nothing yet.`, "Check its spelling.");
  }
}

/** Binds it once with every attribute NULL, and once for each mix of types that principals' attributes have. */
async function* checkFilter(policy: Policy, filter: RowFilter, table: LoadedTable, operator: Operator): Findings {
  const typeOf = (value: unknown): string => (Array.isArray(value) ? `${typeof value[0]}[]` : typeof value);
  const cases = new Map<string, { who?: string; attributes: Principal["attributes"] }>([["", { attributes: {} }]]);
  for (const [who, { attributes }] of boundBy(policy, table.parts, operator.config.access)) {
    cases.set(filter.attributes.map((name) => typeOf(attributes[name])).join(), { who, attributes });
  }

  const twin = misreadColumn(filter, table.metadata.currentSchema.fields);
  if (twin) return yield failed(`${policy.source}: on ${table.name}, ${twin}.`, "Rename one of the two columns.");

  const standIn = { name: standInName(0), fields: withSqlNames(table.metadata.currentSchema.fields) };
  const sql = `SELECT 1 FROM ${standIn.name} AS ${quoteName(table.parts.at(-1) ?? "")} WHERE (${filter.sql})`;
  for (const { who, attributes } of cases.values()) {
    const variables = new Map<string, AttributeValue>(
      Object.entries(attributes).map(([name, value]) => [attributeVariable(name), value]),
    );
    const binding = await operator.step(({ session }) =>
      session.analyze((analyzer, signal) => analyzer.bind({ sql, standIns: [standIn], variables }, signal)),
    );
    if (!("failure" in binding)) continue;
    const reason = binding.missingColumn ? `It has no column ${binding.missingColumn}.` : binding.failure;
    return yield failed(
      `${policy.source}: the row filter does not fit ${table.name}${who ? ` for ${who}` : ""}. ${reason.split("\n")[0]}`,
      who
        ? "Give the attribute the type that the filter expects; a list needs list_contains()."
        : policy.ifPresent
          ? "Write the filter's columns without a table's name and give the table all of them, or put the policy only on the tables that it fits."
          : "Correct the filter, or add if-present: true to skip the tables that never had its columns.",
    );
  }
}

function* checkAttributes(policy: Policy, filter: RowFilter, { access, http }: Config): Iterable<Finding> {
  for (const attribute of new Set(filter.attributes)) {
    const claimed = http?.auth?.includes("oidc") && http.claims.attributes.has(attribute);
    // A caller who uses an API key has no token, so a claim cannot supply the attribute.
    const lacking = boundBy(policy, policy.on, access)
      .filter(([, { attributes, apiKeySha256 }]) => attributes[attribute] === undefined && (!claimed || apiKeySha256))
      .map(([name]) => name);
    const isSet = [...(access?.principals.values() ?? [])].some(({ attributes }) => attribute in attributes);
    const needs = `${policy.source}: the row filter needs the attribute "${attribute}"`;
    if (lacking.length) {
      yield failed(
        `${needs}, which is not set for ${lacking.join(", ")}.`,
        "Set it under their attributes, or add one of their roles to the policy's except.",
      );
    } else if (!claimed && !isSet) {
      yield warning(`${needs}, which nobody has.`, "Set it on a principal, or map it in http.claims.attributes.");
    }
  }
}

/** The listed principals whom the policy binds, and who have a grant on something at or under `path`. */
function boundBy(policy: Policy, path: readonly string[], access: AccessConfig | undefined): [string, Principal][] {
  return [...(access?.principals ?? [])].filter(([principal, { roles }]) => {
    if (policy.except.some((role) => roles.includes(role))) return false;
    const grants = grantsHeld(access, { principal, roles, attributes: {} });
    return grants?.some(({ on }) => covers(on, path) || covers(path, on)) ?? true;
  });
}

/** The tables and namespaces that a rule's target could mean. */
export function pathsMatching(on: Path, { tables, namespaces }: Inventory): Path[] {
  return [...namespaces, ...tables.map(({ parts }) => parts)].filter(
    (path) => path.length === on.length && covers(on, path),
  );
}

export function suggestionFor(on: Path, { tables, namespaces }: Inventory): string {
  const names = [...namespaces.map(joinName), ...tables.map(({ name }) => name)];
  const others = names.filter((name) => !caseless(joinName(on)).startsWith(`${caseless(name)}.`));
  return didYouMean(nearest(joinName(on), others, 1));
}

export function* checkGrants({ grants }: AccessConfig, inventory: Inventory): Iterable<Finding> {
  if (grants?.length === 0) yield warning("grants is empty, so nobody sees any table.", "Add a grant.");
  for (const { role, on } of grants ?? []) {
    if (!inventory.catalogs.includes(on[0] ?? "")) continue;
    const meanings = pathsMatching(on, inventory);
    const grant = `The grant to ${role} on ${joinName(on)}`;
    if (!meanings.length) {
      yield failed(`${grant} names no table or namespace.${suggestionFor(on, inventory)}`, "Correct or remove it.");
    } else if (meanings.length > 1 && !meanings.some((path) => coversExactly(on, path))) {
      yield failed(
        `${grant} could mean ${meanings.map(joinName).join(" or ")}.`,
        "Write it in the catalog's letter case.",
      );
    }
  }
}

export function* checkRoles({ access, http }: Config): Iterable<Finding> {
  // When roles come from tokens, any role may be held by someone who is not listed.
  if (!access || (http?.auth?.includes("oidc") && http.claims.roles)) return;
  const held = new Set([...access.principals.values()].flatMap(({ roles }) => roles));
  const named = [...(access.grants ?? []).map(({ role }) => role), ...access.policies.flatMap(({ except }) => except)];
  for (const role of new Set(named)) {
    if (role === "*" || held.has(role)) continue;
    yield warning(
      `No principal holds the role "${role}".${didYouMean(nearest(role, held, 1))}`,
      "Give it to one under access.principals, or remove the rules that name it.",
    );
  }
}
