import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Dataset, includesKey } from "../../semantic/model/model.js";
import { foldName } from "../../sql/quote.js";
import { joinName, type TableName } from "../../table/names.js";
import { counted } from "../check/finding.js";
import type { Operator } from "../check/operator.js";
import type { Manifest } from "./dbt-manifest.js";
import { measures } from "./discovery/guesses.js";
import { forDrafting, type TableProfile } from "./discovery/profile.js";
import { type DraftFile, fileStem, type Ledger } from "./files.js";
import { datasetName, type LinkedTable, plainName, tableModel, uniqueNames } from "./model.js";
import { ranked, some, type TableSelection } from "./selection.js";
import type { Folders } from "./source.js";
import { type Progress, type Survey, surveyLake } from "./survey.js";
import { contractText, lineageText, policiesText } from "./templates.js";

/** A few tables of which only a key or a date is known are a start. Dozens would bury the rest. */
const MAX_BARE_TABLES = 20;

export interface DraftOptions {
  readonly folder: string;
  readonly maxTables: number;
  readonly manifest?: Manifest;
  /** By earlier runs. */
  readonly drafted: Ledger;
}

export interface LakeDraft {
  readonly files: readonly DraftFile[];
  /** Existing files that already cover what would have been drafted. */
  readonly kept: readonly string[];
  /** By this run and earlier ones. */
  readonly drafted: Ledger;
  readonly tally: { readonly datasets: number; readonly keys: number; readonly relationships: number };
  readonly metrics: readonly string[];
  /** A line for each table whose policies were drafted. */
  readonly personal: readonly string[];
  /** What was skipped or doubted, and why. */
  readonly notes: readonly string[];
}

/** Each table has files of its own, so that a later run can add tables and touch nothing. */
export async function draftLake(
  operator: Operator,
  selection: TableSelection,
  folders: Folders,
  { folder, maxTables, manifest, drafted }: DraftOptions,
  progress: Progress,
): Promise<LakeDraft> {
  const notes = [...selection.notes];
  const profiler = { operator, note: (sentence: string) => void notes.push(sentence) };
  const existing = await findExisting(operator);
  const survey = await surveyLake(selection.tables, { maxTables, manifest }, profiler, progress);
  const chosen = worthDrafting(survey, maxTables, profiler.note);

  const pathsOf = (table: TableName) => ({
    model: join(folders.models, `${fileStem(table)}.yaml`),
    contract: join(folders.contracts, `${fileStem(table)}.odcs.yaml`),
    lineage: join(folders.models, "wiki", "lineage", `${fileStem(table)}.md`),
  });
  const present = ({ table }: TableProfile) => Object.values(pathsOf(table)).filter((path) => existsSync(path));
  // One draft that is left shows that the others were deleted.
  const undrafted = chosen.filter((each) => !drafted.tables.includes(each.table.name) && !present(each).length);
  const fresh = undrafted.filter(({ table }) => !existing.datasets.has(table.name));
  const unique = uniqueNames(existing.names);
  const names = await datasetNames(fresh, existing, unique, operator);
  const datasetOf = (table: TableName) => names.get(table) ?? existing.datasets.get(table.name)?.name ?? table.name;

  // A drafted relationship may refer to an existing dataset, if that has the key that was verified.
  const linksOf = (profile: TableProfile) =>
    (survey.links.get(profile) ?? []).filter(({ to, key }) => {
      const dataset = existing.datasets.get(to.table.name);
      return dataset
        ? includesKey(
            dataset,
            key.map(({ name }) => name),
          )
        : names.has(to.table);
    });
  // With the tables that they refer to, since one that was drafted earlier may hold the currency of an amount.
  const reached = new Set(undrafted);
  const related: LinkedTable[] = [];
  for (const profile of reached) {
    operator.stop.throwIfAborted();
    const links = linksOf(profile);
    related.push({ ...(await forDrafting(profile, profiler)), links });
    for (const other of survey.profiles) if (links.some(({ to }) => to === other)) reached.add(other);
  }
  const tables = related.slice(0, undrafted.length);

  const models = tables
    .filter(({ table }) => names.has(table))
    .map((each) => ({
      path: pathsOf(each.table).model,
      ...tableModel(each, related, { datasetOf, unique }, profiler.note),
    }));
  const contracts = tables
    .filter(({ table, keys, required }) => !existing.contracts.has(table.name) && (keys.length || required.size))
    .map((each) => ({ path: pathsOf(each.table).contract, text: contractText(each) }));
  const pages = tables.flatMap(({ table }) => {
    const parents = survey.dbt?.parentsOf(table) ?? [];
    return parents.length ? { path: pathsOf(table).lineage, text: lineageText(table, parents) } : [];
  });
  const personal = survey.personal.filter(({ table }) => !drafted.policies.includes(table.name));
  const policies = personal.length ? [{ path: policiesPath(folder), text: policiesText(personal) }] : [];

  const adding = (known: readonly string[], more: readonly { table: TableName }[]) =>
    [...new Set([...known, ...more.map(({ table }) => table.name)])].sort();
  return {
    files: [...models, ...contracts, ...pages, ...policies],
    kept: chosen.flatMap(present),
    drafted: { tables: adding(drafted.tables, chosen), policies: adding(drafted.policies, personal) },
    tally: {
      datasets: fresh.length,
      keys: fresh.filter(({ keys }) => keys.length).length,
      relationships: models.reduce((sum, { relationships }) => sum + relationships, 0),
    },
    metrics: models.flatMap(({ metrics }) => metrics),
    personal: personal.map(({ table, personal }) => {
      const columns = personal.map(({ path, kind, by }) => `${joinName(path)} (${kind}, by its ${by})`);
      return `${table.name}: ${columns.join(", ")}`;
    }),
    notes,
  };
}

/** The best first. A table brings along those that it refers to, so that a cap seldom cuts a join. */
function worthDrafting({ profiles, links, dbt }: Survey, maxTables: number, note: (sentence: string) => void) {
  const joins = new Map<TableName, number>();
  for (const [from, own] of links) {
    for (const { table } of own.flatMap(({ to }) => [from, to])) joins.set(table, (joins.get(table) ?? 0) + 1);
  }
  const isTelling = ({ table, description, fields }: TableProfile) =>
    joins.has(table) ||
    description ||
    fields.some(({ doc }) => doc) ||
    measures(table, fields).length ||
    dbt?.parentsOf(table).length;
  const bare = profiles.filter((each) => !isTelling(each));
  const worthy = bare.length > MAX_BARE_TABLES ? profiles.filter(isTelling) : profiles;
  if (worthy.length < profiles.length) {
    const names = some(bare.map(({ table }) => table.name));
    note(`Drafted nothing for ${counted(bare.length, "table")} with no join, description or sum: ${names}.`);
  }

  const best = ranked(worthy, ({ table }) => joins.get(table) ?? 0);
  const referred = (from: TableProfile) => best.filter((each) => links.get(from)?.some(({ to }) => to === each));
  const ordered = [...new Set(best.flatMap((each) => [each, ...referred(each)]))];
  if (ordered.length > maxTables) {
    note(
      `Left out ${counted(ordered.length - maxTables, "table")} of ${ordered.length}, the smallest, stalest and least joined. ` +
        "To add more, run again with --namespace NAME or a higher --max-tables.",
    );
  }
  return ordered.slice(0, maxTables);
}

function policiesPath(folder: string): string {
  for (let n = 1; ; n++) {
    const path = join(folder, `policies.draft${n > 1 ? `-${n}` : ""}.yaml`);
    if (!existsSync(path)) return path;
  }
}

async function datasetNames(
  fresh: readonly TableProfile[],
  existing: ExistingEntries,
  unique: (name: string) => string,
  operator: Operator,
) {
  const names = new Map<TableName, string>();
  const bare = fresh.map(({ table }) => plainName(...table.parts.slice(-1)));
  for (const [index, profile] of fresh.entries()) {
    const competing = [...bare.filter((_, other) => other !== index), ...existing.names.map(foldName)];
    names.set(profile.table, unique(await datasetName(profile.table, competing, operator)));
  }
  return names;
}

/** What the folder's models and contracts already cover, whatever their file names. Keyed by full table name. */
interface ExistingEntries {
  readonly datasets: ReadonlyMap<string, Dataset>;
  /** The name of every dataset, relationship and metric, since a draft must not use one again. */
  readonly names: readonly string[];
  readonly contracts: ReadonlySet<string>;
}

function findExisting(operator: Operator): Promise<ExistingEntries> {
  return operator.step(async ({ model, contracts }) => {
    const { datasets, relationships, metrics } = model.model;
    const modelled = (await model.datasets()).flatMap(({ dataset, isTable, tables: [table] }) =>
      isTable && table ? [[table.name, dataset] as const] : [],
    );
    return {
      datasets: new Map(modelled),
      names: [...datasets, ...relationships, ...metrics].map(({ name }) => name),
      contracts: new Set((await contracts.tables()).map(({ name }) => name)),
    };
  });
}
