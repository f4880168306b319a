import { joinName } from "../../../table/names.js";
import { ifResolves } from "../../metrics/model-errors.js";
import { timeOf } from "../../metrics/resolve/formula.js";
import type { Resolver } from "../../metrics/resolve/resolver.js";
import { sqlName, sqlPath } from "../../metrics/sql-text.js";
import { expressionTemplate, render } from "../../metrics/template.js";
import { regularGrain, truncated } from "../../metrics/time/grains.js";
import { ownExtension } from "../../model/extensions.js";
import { type Entry, named } from "../../model/model.js";
import type { VisibleDataset } from "../../model-view.js";
import type { Warnings } from "../conversion.js";
import { filled } from "../draft.js";
import { ansi, beyondAnsi, dialects } from "./expressions.js";

export interface OssieDataset {
  readonly name: string;
  readonly primary_key?: readonly string[];
  readonly fields: { readonly name: string; readonly expression: object }[];
}

export function ossieDocumentation({ description, synonyms }: Pick<Entry, "description" | "synonyms">) {
  return { description, ai_context: synonyms.length ? { synonyms } : undefined };
}

export function noteDialect(what: string, entry: Pick<Entry, "name" | "place">, sql: string, warnings: Warnings): void {
  const foreign = beyondAnsi(sql);
  if (foreign.length) warnings.differs(what, entry, `It keeps DuckDB's ${foreign.join(", ")}, which ANSI SQL lacks.`);
}

/** Every column becomes a field, since in Ossie only a declared field can be named. */
export async function ossieDataset(
  { dataset, tables, isTable, fields: visible }: VisibleDataset,
  resolver: Resolver,
  warnings: Warnings,
): Promise<OssieDataset> {
  // Ossie can mark a field as a time. One such mark is read back as the dataset's time, so no other field may have it.
  const time = await ifResolves(timeOf(dataset, resolver));
  const ownTime = time?.joins.length === 0 ? named(visible, time.value.name)?.name : undefined;
  if (time && !ownTime)
    warnings.leftOut(
      "time of dataset",
      dataset,
      `It is not a field of ${dataset.name}. Group by ${dataset.time} itself.`,
    );
  const marked = dataset.fields.filter(({ isTime }) => isTime && dataset.time === undefined);
  const shown = marked.filter(({ name }) => named(visible, name));
  const times = ownTime ? [{ name: ownTime }] : shown.length > 1 ? shown : [];

  const fields = [];
  for (const field of visible) {
    const declared = named(dataset.fields, field.name);
    if (declared && (await resolver.fields.require(dataset, [field.name])).pers?.length) {
      warnings.leftOut(
        "field",
        { ...declared, name: `${dataset.name}.${field.name}` },
        "Ossie cannot use a metric as a field.",
      );
      continue;
    }
    const template = field.expression && (await expressionTemplate(field.expression, resolver.session));
    const exact = template ? ansi(render(template, ({ path }) => sqlPath(path))) : sqlName(field.column ?? field.name);
    const sql = declared?.grain ? truncated(exact, regularGrain(declared.grain, resolver.model.calendar)) : exact;
    if (declared) noteDialect("field", { ...declared, name: `${dataset.name}.${field.name}` }, sql, warnings);
    const custom_extensions = ownExtension({ tags: filled(declared?.tags ?? []) });
    const dimension = named(times, field.name) && { is_time: true };
    fields.push({
      name: field.name,
      expression: dialects(sql),
      dimension,
      ...ossieDocumentation(field),
      custom_extensions,
    });
  }
  for (const field of resolver.showsMistakes ? dataset.fields : []) {
    if (field.tags?.length && !named(fields, field.name))
      warnings.leftOut("tags of field", field, "The field is left out, so masks by its tags would be lost.");
  }
  const isVisible = (key: readonly string[]) => key.every((name) => named(visible, name));
  const [table] = isTable ? tables : [];
  const converted = {
    name: dataset.name,
    source: table ? joinName(table.parts) : dataset.source,
    primary_key: isVisible(dataset.primaryKey) ? filled(dataset.primaryKey) : undefined,
    unique_keys: filled(dataset.uniqueKeys.filter((key) => key.length && isVisible(key))),
    ...ossieDocumentation(dataset),
    fields,
  };
  return converted;
}
