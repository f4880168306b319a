import { calendarSchema } from "../../model/schema.js";
import { type ImportContext, LeftOut } from "../conversion.js";
import type { YamlItem } from "../documents.js";
import { type CalendarDraft, DatasetDraft, freeName } from "../draft.js";
import { timeSpineModelSchema, timeSpineSchema } from "./schema.js";
import type { TableNames } from "./table-names.js";

/** The time spine that has custom grains, as a calendar table. Periods need no spine here, so any other is not used. */
export async function calendarOf(
  documents: readonly YamlItem[],
  tables: TableNames,
  taken: readonly { readonly name: string }[],
  { warnings, namespace }: ImportContext,
): Promise<{ dataset: DatasetDraft; calendar: CalendarDraft } | undefined> {
  const hasGrains = (spine: YamlItem) => spine.list("custom_granularities").length;
  const spines = documents.flatMap((document) => [
    ...document
      .at("project_configuration")
      .list("time_spines")
      .filter(hasGrains)
      .flatMap((item) => item.read("time spine", timeSpineSchema, warnings)),
    ...document
      .list("models")
      .filter((model) => hasGrains(model.at("time_spine")))
      .flatMap((item) => item.read("time spine", timeSpineModelSchema, warnings)),
  ]);
  let found: Awaited<ReturnType<typeof calendarOf>>;
  for (const spine of spines) {
    await warnings.attempt("custom grains of", spine, () => {
      if (spine.grain !== "day") throw new LeftOut("A calendar table has a row for each day.");
      if (found) throw new LeftOut(`A model has one calendar table, which is ${found.dataset.name}.`);
      const description = "The time spine, which has a row for each day.";
      const dataset = new DatasetDraft(freeName(spine.name, taken), tables.of(spine, namespace), { description });
      const grains = Object.fromEntries(
        spine.grains.map(({ name, column_name }) => [name.toLowerCase(), column_name ?? name]),
      );
      const calendar = { dataset: dataset.name, date: spine.date, grains };
      const [problem] = calendarSchema.safeParse(calendar).error?.issues ?? [];
      if (problem) throw new LeftOut(`"${String(problem.path.at(-1))}" ${problem.message}`);
      found = { dataset, calendar };
    });
  }
  return found;
}
