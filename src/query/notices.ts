import { type Masks, maskedNames, visibleFields } from "../access/masks.js";
import type { Field } from "../iceberg/types.js";
import { withSqlNames } from "../sql/column-types.js";
import type { GovernedTable } from "./governed-table.js";

/** What a caller must know to read these fields of the table rightly. Hidden columns go unmentioned. */
export function tableNotices(table: GovernedTable, fields: readonly Field[], masks: Masks): string[] {
  const notices: string[] = [];
  if (table.policies.some((policy) => policy.rows !== undefined)) {
    notices.push(
      `Rows of ${table.name} are filtered by policy, so counts and totals cover only those that you may see.`,
    );
  }
  const masked = maskedNames(fields, masks).map(
    ({ name, mask }) => `${name} is ${mask === "hash" ? "hashed" : "redacted to NULL"}`,
  );
  if (masked.length) notices.push(`Columns of ${table.name} are masked by policy: ${masked.join(", ")}.`);
  const visible = visibleFields(fields, masks);
  for (const [index, { name }] of withSqlNames(visible).entries()) {
    const own = visible[index]?.name;
    if (name !== own)
      notices.push(`Column "${own}" of ${table.name} is called "${name}" here, since SQL ignores letter case.`);
  }
  return notices;
}
