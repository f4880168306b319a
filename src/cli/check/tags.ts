import { ColumnNames } from "../../access/column-names.js";
import { covers, endsWith } from "../../access/rules.js";
import { withDeclaredTags } from "../../access/tags.js";
import type { Inventory } from "./catalogs.js";
import { type Findings, failed, warning } from "./finding.js";
import type { Operator } from "./operator.js";

const CLOSED = "Until then its tables are refused to the callers whom a policy on tags binds.";

/** Also puts the tags on record, and takes off those that an edit removed. */
export async function* checkTags(operator: Operator, inventory: Inventory): Findings {
  const policies = operator.config.access?.policies.filter(({ tags }) => tags) ?? [];
  if (!policies.length) return;
  const { columns, held, faults } = await operator.tags();
  for (const problem of new Set(faults.map((each) => each.problem))) {
    yield failed(`Tags cannot be read. ${problem}`, `Correct it. ${CLOSED}`);
  }
  for (const { file, table, column, tag } of held) {
    for (const { name } of inventory.tables.filter(({ parts }) => endsWith(parts, table))) {
      yield warning(
        `${file} no longer describes ${name}, whose column ${column.join(".")} keeps the tag ${tag}.`,
        `Restore it. If the tag is meant to go, run: lakehouse-mcp release ${name}`,
      );
    }
  }

  for (const policy of policies) {
    const unused = new Set(policy.tags);
    for (const { name, parts } of inventory.tables.filter((table) => covers(policy.on, table.parts))) {
      // The check of policies reports a table that does not load.
      const metadata = await operator.metadataOf(name).catch(() => undefined);
      if (!metadata) continue;
      const names = new ColumnNames(parts, metadata);
      for (const each of policy.tags ?? []) {
        const tagged = withDeclaredTags({ ...policy, columns: [], tags: [each] }, [parts], { columns, faults: [] });
        const matches = tagged.columns.map((column) => names.match(column));
        if (names.commented(each.tag).length || matches.some(({ ids }) => ids.length)) unused.delete(each);
        for (const { problem } of matches) {
          if (problem) yield failed(`${policy.source}: on ${name}, ${problem}.`, `Correct the name. ${CLOSED}`);
        }
      }
    }
    for (const { tag } of unused) {
      yield warning(
        `${policy.source}: no column has the tag ${tag}, so that mask protects nothing yet.`,
        "Check its spelling.",
      );
    }
  }
}
