import { named, sameName } from "../../semantic/model/model.js";
import type { VisibleDataset } from "../../semantic/model-view.js";
import type { Field } from "../../table/types.js";
import { type JoinEnd, outlineOf, profileTable, type TableOutline } from "../init/discovery/profile.js";
import { columnsOf, foreignKeysAmong } from "../init/discovery/relationships.js";
import { type Findings, warning } from "./finding.js";
import type { Operator } from "./operator.js";

/** The smallest tables are read, up to these totals. In the rest, only a column's name can suggest a join. */
const MAX_READ = { tables: 50, rows: 2_000_000 };

/** Columns that hold another dataset's key, and that no relationship uses. */
export async function* checkUndeclaredJoins(operator: Operator): Findings {
  const { datasets, relationships } = await operator.stepWithoutContracts(async ({ model }) => ({
    datasets: (await model.datasets()).filter(({ isTable }) => isTable),
    relationships: model.model.relationships,
  }));
  const tables = [...new Map(datasets.flatMap((each) => each.tables).map((table) => [table.name, table])).values()];
  if (tables.length < 2) return;
  const datasetsOf = ({ table }: TableOutline) => datasets.filter((each) => each.tables[0]?.name === table.name);
  const columnOf = ({ fields }: VisibleDataset, name: string) => named(fields, name)?.column ?? name;
  // The other checks report a table that cannot be read.
  const skip = () => [];
  const profiler = { operator, note() {} };

  const outlines: TableOutline[] = [];
  for (const table of tables) outlines.push(...(await outlineOf(table, operator).then((each) => [each], skip)));
  const ends: JoinEnd[] = [];
  let rows = 0;
  for (const outline of outlines.sort((a, b) => a.rows - b.rows)) {
    operator.stop.throwIfAborted();
    rows += outline.rows;
    const keys = datasetsOf(outline)
      .flatMap((each) =>
        [each.dataset.primaryKey, ...each.dataset.uniqueKeys].map((key) =>
          key.map((part) => named(outline.fields, columnOf(each, part))),
        ),
      )
      .filter((key): key is Field[] => key.length > 0 && !key.includes(undefined));
    if (rows > MAX_READ.rows || ends.length >= MAX_READ.tables) ends.push({ ...outline, keys, sketches: new Map() });
    else ends.push(...(await profileTable(outline, tables, profiler).then((each) => [each], skip)));
  }

  const foreignKeysOf = foreignKeysAmong(ends);
  for (const from of ends) {
    operator.stop.throwIfAborted();
    const own = datasetsOf(from);
    const touching = (end: "from" | "to") =>
      own.flatMap((each) =>
        relationships.filter((one) => sameName(one[end], each.dataset.name)).map((one) => ({ each, one })),
      );
    const used = touching("from").flatMap(({ each, one }) => one.fromColumns.map((name) => columnOf(each, name)));
    for (const { columns, to, key } of await foreignKeysOf(from, profiler, ({ name }) =>
      used.some((each) => sameName(each, name)),
    )) {
      const [many, one] = [own[0]?.dataset, datasetsOf(to)[0]?.dataset];
      // A one-to-one relationship may be declared from either end.
      if (!many || !one || touching("to").some((link) => to !== from && sameName(link.one.from, one.name))) continue;
      const names = (fields: readonly Field[]) => JSON.stringify(fields.map(({ name }) => name));
      yield warning(
        `${many.place}: ${columnsOf(from, columns)} looks like an undeclared join to ${columnsOf(to, key)}.`,
        `If it is one, add a relationship with from: ${many.name}, to: ${one.name}, from_columns: ${names(columns)}, to_columns: ${names(key)}.`,
      );
    }
  }
}
