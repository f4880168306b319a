import type { AttributeValue, Caller } from "../caller.js";
import type { RowCondition } from "../engine/engine.js";
import { LakehouseError } from "../errors.js";
import { sqlType, withSqlNames } from "../sql/column-types.js";
import { foldName, quoteName } from "../sql/quote.js";
import { standInName } from "../sql/rewrite.js";
import { attributeVariable, misreadColumn, type RowFilter } from "../sql/row-filter.js";
import { EVERY_ROW, type Filter, onlyAbout } from "../table/filter.js";
import { canReadAs, schemaOf } from "../table/schema-evolution.js";
import type { TableVersion } from "../table/table.js";
import { childrenOf, type Field, pathTo } from "../table/types.js";
import type { SessionContext } from "./context.js";
import type { GovernedTable } from "./governed-table.js";
import { isBadFilter, rowFilterOf } from "./policy-filters.js";

export interface RowPolicy {
  readonly condition: RowCondition;
  /** Holds for every visible row, so it can prune. */
  readonly filter: Filter;
  readonly variables: ReadonlyMap<string, AttributeValue>;
}

/**
 * The table's row filters for this caller, bound for reading these versions. A filter names columns as the table does
 * today and follows their field ids into the past, so an old column of the same name cannot take the place of today's.
 */
export async function rowPolicyFor(
  table: GovernedTable,
  versions: readonly TableVersion[],
  context: SessionContext,
): Promise<RowPolicy | undefined> {
  const policies = table.policies.filter((policy) => policy.rows !== undefined);
  if (!policies.length) return undefined;
  const { analyzer, signal, clock } = context;
  const refuse = (reason: string, detail: string): LakehouseError =>
    new LakehouseError("DENIED", `${table.name}: ${reason} Tell the lake's operator.`, {
      cause: new Error(`${policies.map((policy) => policy.source).join(", ")}: ${detail}`),
    });

  const filters: RowFilter[] = [];
  for (const policy of policies) {
    const filter = await rowFilterOf(policy, analyzer, signal).catch((error: unknown) => {
      throw isBadFilter(error) ? refuse("Its row filter is not valid.", error.message) : error;
    });
    const twin = filter && misreadColumn(filter, table.metadata.currentSchema.fields);
    if (twin) throw refuse("Its row filter does not fit the table's columns.", twin);
    if (filter) filters.push(filter);
  }
  const variables = new Map<string, AttributeValue>();
  for (const name of filters.flatMap((filter) => filter.attributes)) {
    const value = attributeOf(context.caller, name);
    if (value === undefined) throw refuse(`Its row filter needs your attribute "${name}", which is not set.`, name);
    variables.set(attributeVariable(name), value);
  }

  // An old snapshot read with a later schema still lacks the later columns: a filter would see NULL in every row.
  const schemas = versions.flatMap(({ snapshot, schema }) =>
    snapshot && snapshot.id !== table.metadata.currentSnapshot?.id
      ? [schema, schemaOf(table.metadata, snapshot)]
      : [schema],
  );
  const inEvery = (field: Field): boolean =>
    schemas.every((schema) => {
      const then = pathTo(schema.fields, field.id)?.at(-1);
      return then !== undefined && canReadAs(then.type, field);
    });
  const fields = present(withSqlNames(table.metadata.currentSchema.fields), inEvery);
  const sql = filters.map((filter) => `(${filter.sql})`).join(" AND ");
  const readsClock = filters.some((filter) => filter.readsClock);
  const standIn = { name: standInName(0), fields };
  const query = `SELECT 1 FROM ${standIn.name} AS ${quoteName(table.parts.at(-1) ?? "")} WHERE ${sql}`;
  const binding = await analyzer.bind(
    { sql: query, standIns: [standIn], variables, nowMs: readsClock ? clock.nowMs : undefined, isPolicy: true },
    signal,
  );
  if ("failure" in binding) {
    throw refuse("Its row filter does not fit the table's columns at this point in its history.", binding.failure);
  }

  const typeIn = (within: readonly Field[], id: number): string | undefined => {
    const field = pathTo(within, id)?.at(-1);
    return field && sqlType(field.type);
  };
  const named = new Set(filters.flatMap((filter) => filter.names));
  return {
    condition: {
      sql,
      trees: () => filters.map(({ tree }) => tree),
      fields: fields.filter(({ name }) => named.has(foldName(name))),
      readsClock,
    },
    filter: onlyAbout(binding.demands[0]?.filter ?? EVERY_ROW, ({ fieldId }) =>
      versions.every(({ schema }) => typeIn(schema.fields, fieldId) === typeIn(fields, fieldId)),
    ),
    variables,
  };
}

export function attributeOf({ attributes }: Caller, name: string): AttributeValue | undefined {
  return Object.hasOwn(attributes, name) ? attributes[name] : undefined;
}

/** The fields, and the members of their structs, that `keep` accepts. */
function present(fields: readonly Field[], keep: (field: Field) => boolean): Field[] {
  const narrowed = (field: Field): Field => {
    const { type } = field;
    if (type.kind === "struct") return { ...field, type: { ...type, fields: present(childrenOf(type), keep) } };
    if (type.kind === "list") return { ...field, type: { ...type, element: narrowed(type.element) } };
    return type.kind === "map" ? { ...field, type: { ...type, value: narrowed(type.value) } } : field;
  };
  return fields.filter(keep).map(narrowed);
}
