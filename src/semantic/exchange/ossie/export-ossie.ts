import { stringify } from "yaml";
import { labelsOf } from "../../metric-labels.js";
import { ifResolves, invalid } from "../../metrics/model-errors.js";
import { calendarTable } from "../../metrics/resolve/calendar.js";
import { formulaOf, measuresOf } from "../../metrics/resolve/formula.js";
import { bestPaths, pathKey, pathName } from "../../metrics/resolve/join-paths.js";
import { type FieldReference, Resolver } from "../../metrics/resolve/resolver.js";
import { ownExtension } from "../../model/extensions.js";
import { type Dataset, type Entry, type Model, named } from "../../model/model.js";
import { combineModels, readModel } from "../../model/read-model.js";
import { WEEKDAYS } from "../../model/schema.js";
import type { ModelView, VisibleMetric, VisibleRelationship } from "../../model-view.js";
import { type Conversion, LeftOut, Warnings } from "../conversion.js";
import { filled, freeName } from "../draft.js";
import { noteDialect, type OssieDataset, ossieDataset, ossieDocumentation } from "./datasets.js";
import { dialects, foldMetric, routesOf } from "./expressions.js";

/** The model as the caller sees it, in Apache Ossie 0.2.0.dev0. Each metric is loaded again, and kept if it reads the same. */
export async function exportOssie(view: ModelView): Promise<Conversion> {
  const warnings = new Warnings();
  const visible = await view.datasets();
  if (!visible.length) throw invalid(["There is no dataset to export.", ...(await mistakesIn(view))].join("\n"));
  const datasets: OssieDataset[] = [];
  for (const dataset of visible) datasets.push(await ossieDataset(dataset, view.resolver, warnings));

  const relationships = (await view.relationships()).flatMap(({ relationship }) => {
    const { name, fromColumns, toColumns, condition, description, synonyms } = relationship;
    if (condition) {
      warnings.leftOut("relationship", relationship, "Ossie joins on equal keys alone, and it has a condition.");
      return [];
    }
    const [from, to] = [relationship.from, relationship.to].map((side) => named(datasets, side)?.name);
    const ai_context =
      description || synonyms.length ? { instructions: description, synonyms: filled(synonyms) } : undefined;
    return { name, from, to, from_columns: fromColumns, to_columns: toColumns, ai_context };
  });

  const folded: { original: VisibleMetric; sql: string }[] = [];
  for (const original of await view.metrics()) {
    const fold = () => foldMetric(original.formula, (dataset) => fieldOnEveryRow(dataset, datasets));
    const sql = await warnings.attempt("metric", original.metric, fold);
    if (sql) folded.push({ original, sql });
  }

  const calendar = await calendarKeys(view, warnings);
  const notes = view.model.notes.filter((note) => note.datasets.every((name) => named(datasets, name)));
  const yamlWith = (kept: typeof folded): string => {
    const metrics = kept.map(({ original: { metric }, sql }) => ({
      name: metric.name,
      expression: dialects(sql),
      ...ossieDocumentation(metric),
      custom_extensions: ownExtension(labelsOf(metric, view.model)),
    }));
    const model = {
      name: notes.find(({ name }) => name)?.name ?? "lakehouse",
      description: notes.map(({ description }) => description).join("\n") || undefined,
      datasets,
      relationships: filled(relationships),
      metrics: filled(metrics),
      custom_extensions: ownExtension({ calendar }),
    };
    return stringify(
      { version: "0.2.0.dev0", semantic_model: [model] },
      { lineWidth: 0, aliasDuplicateObjects: false },
    );
  };

  const again = new Resolver(
    combineModels([readModel(yamlWith(folded), "the export")]),
    view.resolver.session,
    formulaOf,
  );
  const kept: typeof folded = [];
  for (const each of folded) {
    await warnings.attempt("metric", each.original.metric, async () => {
      await requireSameReading(each.original, again, warnings);
      noteDialect("metric", each.original.metric, each.sql, warnings);
      if (measuresOf(each.original.formula).some(({ everyPeriod }) => everyPeriod))
        warnings.leftOut("every_period of", each.original.metric, "Ossie shows only the periods that have rows.");
      kept.push(each);
    });
  }
  for (const { dataset } of await view.datasets()) {
    if (dataset.joinPaths) warnings.leftOut("join_paths of", dataset, "Ossie cannot choose among paths.");
  }
  noteNewPaths(await view.relationships(), again.model, warnings);
  for (const { question, place } of await view.verifiedQueries()) {
    warnings.leftOut("verified query", { name: question, place }, "Ossie has no verified queries.");
  }
  if (view.showsMistakes) await listBrokenEntries(view, warnings);
  const counts = { datasets: datasets.length, relationships: relationships.length, metrics: kept.length };
  return { yaml: yamlWith(kept), counts, warnings: warnings.all };
}

/** The calendar as a model writes it. As in a request, a calendar table that the caller may not see is the same as none. */
async function calendarKeys(view: ModelView, warnings: Warnings): Promise<object | undefined> {
  const { calendar } = view.model;
  if (!calendar) return undefined;
  const table = (await ifResolves(calendarTable(view.resolver))) && calendar.table;
  const entry = { name: "calendar", place: calendar.place };
  if (view.showsMistakes && (calendar.problem || (calendar.table && !table)))
    warnings.leftOut("the", entry, "It has a mistake. Run check.");
  else if (view.showsMistakes) warnings.differs("the", entry, "It is in custom_extensions, which other tools ignore.");
  const keys = {
    fiscal_year_starts: calendar.fiscalYearStarts,
    fiscal_year_named_by: calendar.fiscalYearNamedBy,
    week_starts: WEEKDAYS[calendar.weekStarts - 1],
  };
  return calendar.problem
    ? undefined
    : { ...keys, ...(table && { ...table, grains: Object.fromEntries(table.grains) }) };
}

const mistakesIn = async (view: ModelView): Promise<string[]> => (view.showsMistakes ? view.problems() : []);

async function listBrokenEntries(view: ModelView, warnings: Warnings): Promise<void> {
  const list = (what: string, all: readonly Entry[], working: readonly Entry[]) => {
    for (const entry of all)
      if (!working.includes(entry)) warnings.leftOut(what, entry, "It has a mistake. Run check.");
  };
  list(
    "dataset",
    view.model.datasets,
    (await view.datasets()).map(({ dataset }) => dataset),
  );
  list(
    "relationship",
    view.model.relationships,
    (await view.relationships()).map(({ relationship }) => relationship),
  );
  list(
    "metric",
    view.model.metrics,
    (await view.metrics()).map(({ metric }) => metric),
  );
}

/** Standard SQL has no `count(orders.*)`, and a bare `count(*)` would not say whose rows. */
function fieldOnEveryRow(dataset: Dataset, datasets: readonly OssieDataset[]): string {
  const { primary_key: [key, ...rest] = [], fields = [] } = named(datasets, dataset.name) ?? {};
  if (key && !rest.length && !named(dataset.fields, key)?.expression) return key;
  const name = freeName("one_per_row", dataset.fields);
  if (!named(fields, name)) fields.push({ name, expression: dialects("1") });
  return name;
}

async function requireSameReading(
  { metric, formula }: VisibleMetric,
  again: Resolver,
  warnings: Warnings,
): Promise<void> {
  const twin = named(again.model.metrics, metric.name);
  const reloaded = twin && (await ifResolves(formulaOf(twin, again)));
  if (!reloaded || routesOf(reloaded) !== routesOf(formula)) {
    throw new LeftOut("It follows a relationship that Ossie cannot hold or cannot choose.");
  }
  const keyOf = (time: FieldReference | undefined) => time && `${pathKey(time.joins)}:${time.value.name}`;
  let losesTime = false;
  for (const [index, measure] of measuresOf(reloaded).entries()) {
    const original = measuresOf(formula)[index];
    const [was, is] = [keyOf(original && (await ifResolves(original.time()))), keyOf(await ifResolves(measure.time()))];
    if (is && is !== was) throw new LeftOut("It has a time field of its own, and Ossie would give it its dataset's.");
    losesTime ||=
      was !== is && measure.factDataset.name === original?.factDataset.name && original.factDataset.time === undefined;
  }
  if (losesTime)
    warnings.leftOut("time of metric", metric, "Ossie gives a metric no time field. Group by that field itself.");
}

/** With a relationship gone, another path may join two datasets, and group a metric differently. */
function noteNewPaths(before: readonly VisibleRelationship[], after: Model, warnings: Warnings): void {
  for (const { relationship } of before.filter(({ join }) => join.condition)) {
    const [from, to] = [relationship.from, relationship.to].map((name) => named(after.datasets, name));
    const [path] = from && to && from !== to ? bestPaths(after, from, to) : [];
    if (from && to && path)
      warnings.differs(
        "dataset",
        { name: from.name, place: relationship.place },
        `It now reaches ${to.name} by ${pathName(path)}.`,
      );
  }
}
