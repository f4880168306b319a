import { hasCode, LakehouseError } from "../errors.js";
import type { ColumnHistory, Session } from "../query/session.js";
import { joinName } from "../table/names.js";
import { bestPaths } from "./metrics/resolve/join-paths.js";
import { sqlPath } from "./metrics/sql-text.js";
import { expressionTemplate, namesIn, queryTemplate } from "./metrics/template.js";
import { type Dataset, isQuery, type Metric, type Model, named, sameName } from "./model/model.js";

/**
 * Why a metric does not resolve, if this caller may know that it exists: nothing that it depends on is hidden from them.
 * Resolving stops at the first fault, so that is worked out from the model's text, and any doubt gives undefined. The
 * resolver's own message is not passed on, since its suggestions may name hidden entries.
 */
export async function whyBroken(metric: Metric, model: Model, session: Session): Promise<LakehouseError | undefined> {
  const dependencies = await dependenciesOf(metric, model, session).catch((error: unknown) => {
    if (!hasCode(error, "INVALID_ARGUMENT", "INVALID_SQL", "NOT_ALLOWED", "NOT_FOUND", "DENIED", "UNSUPPORTED"))
      throw error;
  });
  if (!dependencies) return undefined;
  const { tables, mentions, missing } = dependencies;
  if (tables.some(({ hidden }) => hidden.some(mentions))) return undefined;

  const subject = `The metric "${metric.name}" cannot be used.`;
  for (const { parts } of tables) {
    try {
      await session.query({ sql: `FROM ${sqlPath(parts)} WHERE false`, dryRun: true });
    } catch (error) {
      if (!hasCode(error, "DENIED", "UNSUPPORTED")) throw error;
      return new LakehouseError(error.code, `${subject} ${error.message}`, { cause: error.cause });
    }
  }
  const renames = tables.flatMap(({ name, shown }) =>
    [...shown]
      .filter(([was]) => mentions(was) && ![...shown.values()].some((now) => sameName(now, was)))
      .map(([was, now]) => `It needs the column "${was}", which ${name} has renamed to "${now}".`),
  );
  const known = renames.join(" ") || (missing && `It needs "${missing}", which does not exist.`);
  // With no cause in sight, the cause may be a hidden column after all, such as a dataset's key.
  if (!known && tables.some(({ hidden }) => hidden.length)) return undefined;
  const cause = known || "Its definition does not fit its tables.";
  return new LakehouseError(
    "INVALID_ARGUMENT",
    `${subject} ${cause} Tell the model's owner: \`check\` gives the line.`,
  );
}

/** All that a metric may depend on. It throws when one of those tables is not the caller's to see. */
async function dependenciesOf(metric: Metric, model: Model, session: Session) {
  const texts: string[] = [];
  const paths: (readonly string[])[] = [];
  const metrics = new Set([metric]);
  for (const { expression, filter, time, per } of metrics) {
    for (const text of [expression, filter ?? [], time ?? [], per].flat()) {
      texts.push(text);
      for (const { path } of namesIn(await expressionTemplate(text, session))) {
        const other = named(model.metrics, path.join("."));
        if (other) metrics.add(other);
        else paths.push(path);
      }
    }
  }

  const datasets = new Map<Dataset, ColumnHistory[]>();
  const add = async (dataset: Dataset | undefined): Promise<void> => {
    if (dataset && !datasets.has(dataset)) datasets.set(dataset, await tablesOf(dataset, session));
  };
  const has = (dataset: Dataset, name: string): boolean =>
    named(dataset.fields, name) !== undefined ||
    (datasets.get(dataset) ?? []).some(({ shown }) => [...shown.keys()].some((column) => sameName(column, name)));
  const relationships = new Set(paths.flat().flatMap((name) => named(model.relationships, name) ?? []));
  for (const name of [
    ...paths.flatMap((path) => path.slice(0, -1)),
    ...[...relationships].flatMap(({ from, to }) => [from, to]),
  ]) {
    await add(named(model.datasets, name));
  }
  const ends = [...datasets.keys()];
  const { table } = model.calendar ?? {};
  if (table && [...metrics].some(({ window, offset }) => window || offset)) {
    await add(named(model.datasets, table.dataset));
    texts.push(table.date, ...table.grains.values());
  }
  // A bare name that none of those datasets has is looked for in every other.
  const isPlaced = ([first = ""]: readonly string[]) =>
    named<{ name: string }>([...datasets.keys(), ...relationships], first) ??
    [...datasets.keys()].some((each) => has(each, first));
  if (!datasets.size || !paths.every(isPlaced)) for (const dataset of model.datasets) await add(dataset);
  for (const step of ends.flatMap((from) => ends.flatMap((to) => bestPaths(model, from, to).flat()))) {
    relationships.add(step.relationship);
    await add(step.to);
  }

  for (const { fromColumns, toColumns, condition } of relationships)
    texts.push(...fromColumns, ...toColumns, condition ?? "");
  for (const { source, time } of datasets.keys()) texts.push(isQuery(source) ? source : "", time ?? "");
  const mentions = (name: string): boolean => texts.some((text) => spacedWords(text).includes(spacedWords(name)));
  const unused = new Set([...datasets.keys()].flatMap(({ fields }) => fields));
  // The loop also reaches the texts that it adds, since a field may use others.
  for (const text of texts) {
    for (const field of unused) {
      if (spacedWords(text).includes(spacedWords(field.name)) && unused.delete(field))
        texts.push(field.expression ?? "");
    }
  }

  // What `per` and `share` depend on is not followed here.
  if (texts.some((text) => /\b(per|share)"?\s*\(/i.test(text))) return undefined;

  const missing = paths.find(([first = "", name]) => {
    const dataset = named([...datasets.keys()], first);
    return dataset && name && !isQuery(dataset.source) && !has(dataset, name) && !named([...relationships], name);
  });
  const tables = new Map([...datasets.values()].flat().map((table) => [table.name, table]));
  return { tables: [...tables.values()], mentions, missing: missing?.join(".") };
}

async function tablesOf({ source }: Dataset, session: Session): Promise<ColumnHistory[]> {
  const names = isQuery(source)
    ? namesIn(await queryTemplate(source, session)).map(({ path }) => joinName(path))
    : [source];
  const found = await Promise.all(names.map((name) => session.find(name, { shared: true })));
  // A template has no placeholder for a table that is read AT a point of its own, so that one would go unchecked.
  if (found.includes(undefined) || /\bAT\s*\(/i.test(source)) throw new LakehouseError("NOT_FOUND", source);
  return Promise.all(names.map((name) => session.columnHistory(name)));
}

/** With a space on each side of every word, so that one text includes another only by whole words. */
const spacedWords = (text: string): string =>
  ` ${text
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_]+/gu, " ")
    .trim()} `;
