import type { ColumnMask, DeclaredTags, Policy } from "../config/config.js";
import { caseless, endsWith } from "./rules.js";

type Path = readonly string[];

/** The tags in a column's comment, written as `[pii]` or `[pii, finance]`. */
export function tagsInComment(comment = ""): string[] {
  return [...comment.matchAll(/\[([^[\]]*)\]/g)].flatMap(([, list = ""]) => list.split(",").map(tagName));
}

export const tagName = (written: string): string => caseless(written.trim());

/** The policy as it applies to the table of these names, with a mask for each column that a model or a contract tags. */
export function withDeclaredTags(policy: Policy, names: readonly Path[], declared: DeclaredTags | undefined): Policy {
  if (!policy.tags || !declared) return policy;
  const isHere = ({ table }: { table: Path }) => names.some((name) => endsWith(name, table));
  const fault = declared.faults.find(isHere);
  const tagged = policy.tags.flatMap(({ tag, mask }) =>
    declared.columns
      .filter((each) => each.tag === tagName(tag) && isHere(each))
      .map(({ column, inferred }): ColumnMask => ({ path: column, mask, tagged: inferred ? "inferred" : "named" })),
  );
  return {
    ...policy,
    columns: [...policy.columns, ...tagged],
    ...(fault && { broken: true, source: `${policy.source}, whose tags cannot be read (${fault.problem})` }),
  };
}
