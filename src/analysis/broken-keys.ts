import type { ContractView } from "../contracts/contract-view.js";
import type { TableName, When } from "../query/session.js";
import type { Join } from "../semantic/metrics/references.js";
import type { Source } from "../semantic/metrics/sources.js";
import { isQuery, named, sameName } from "../semantic/model/model.js";

const LONE_COLUMN = /^\s*(?:\w+\.)?(?:(\w+)|"([^"]+)")\s*$/;

interface Key {
  readonly dataset: string;
  readonly table: TableName;
  readonly columns: readonly string[];
}

/** A notice for each declared key that these joins rely on and that the data does not keep, at any of the points. */
export async function brokenKeyNotices(
  joins: readonly Join[],
  points: readonly When[],
  contracts: ContractView,
): Promise<string[]> {
  const keys = new Map(joins.flatMap(keyOf).map((key) => [JSON.stringify([key.table.name, key.columns]), key]));
  const notices = await Promise.all(
    [...keys.values()].map(async ({ dataset, table, columns }) => {
      const counts = await Promise.all(points.map((when) => contracts.duplicatesOf(table, columns, when)));
      const key = `The key of ${dataset} (${columns.join(", ")})`;
      const most = Math.max(...counts.map((count) => count ?? 0));
      if (most) {
        const rows = most === 1 ? "1 row of" : `${most} rows of`;
        return `${key} is not unique, as the model declares: it is repeated in ${rows} ${table.name}. The join on it may count rows more than once.`;
      }
      return counts.includes(undefined) ? `${key} could not be verified just now, and the join relies on it.` : [];
    }),
  );
  return notices.flat();
}

/** The key of the relationship's one side. One of a query, or of a formula, cannot be verified from a snapshot. */
function keyOf({ relationship, forward, sources }: Join): Key[] {
  const source = forward ? sources.to : sources.from;
  const { dataset, tables } = source;
  const [table] = tables;
  const joined = (key: readonly string[]) =>
    key.length > 0 && key.every((part) => relationship.toColumns.some((column) => sameName(column, part)));
  const declared = [dataset.primaryKey, ...dataset.uniqueKeys].find(joined) ?? dataset.primaryKey;
  const columns = declared.flatMap((name) => columnFor(name, source) ?? []);
  if (!table || isQuery(dataset.source) || !columns.length || columns.length < declared.length) return [];
  return [{ dataset: dataset.name, table, columns }];
}

function columnFor(name: string, { dataset, columns }: Source): string | undefined {
  const [, bare, quoted] = LONE_COLUMN.exec(named(dataset.fields, name)?.expression ?? "") ?? [];
  return (named(columns, name) ?? named(columns, bare ?? quoted ?? ""))?.name;
}
