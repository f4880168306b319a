import { hasCode, LakehouseError } from "../errors.js";
import { log } from "../log.js";
import type { Session } from "../query/session.js";
import { parseCallerQuery } from "../sql/parse.js";
import { SqlError } from "../sql/position.js";
import { didYouMean } from "../suggest.js";
import type { TableName } from "../table/names.js";
import { whyBroken } from "./broken-metric.js";
import { ifResolves, ModelError, resolveEntry } from "./metrics/model-errors.js";
import type { MetricRequest } from "./metrics/request.js";
import { calendarTable } from "./metrics/resolve/calendar.js";
import { queryTables } from "./metrics/resolve/dataset-source.js";
import { nearestEntries } from "./metrics/resolve/fields.js";
import { type Formula, formulaOf, measuresOf, timeOf } from "./metrics/resolve/formula.js";
import { pathName, shortestPaths, stepAlong } from "./metrics/resolve/join-paths.js";
import { fieldsOf, type Join, Resolver } from "./metrics/resolve/resolver.js";
import {
  type Dataset,
  isQuery,
  type Metric,
  type Model,
  named,
  type Relationship,
  type VerifiedQuery,
} from "./model/model.js";

export interface VisibleDataset {
  /** Its `fields` and keys may name hidden columns: use those below. */
  readonly dataset: Dataset;
  readonly tables: readonly TableName[];
  /** Whether the dataset is one table as it stands, and not a query. */
  readonly isTable: boolean;
  readonly fields: readonly VisibleField[];
}

export interface VisibleField {
  readonly name: string;
  readonly description?: string;
  readonly synonyms: readonly string[];
  /** The column that it is, or else its formula. */
  readonly column?: string;
  readonly expression?: string;
}

export interface VisibleRelationship {
  readonly relationship: Relationship;
  /** Followed forward, from the many side to the one side. */
  readonly join: Join;
}

export interface VisibleMetric {
  readonly metric: Metric;
  readonly formula: Formula;
  /** The datasets whose rows it aggregates. */
  readonly factDatasets: readonly Dataset[];
  /** Every table that it reads. */
  readonly tables: readonly TableName[];
}

export interface VisibleQuery extends VerifiedQuery {
  readonly tables: readonly TableName[];
}

const logged = new WeakMap<Model, Set<string>>();

/**
 * The model as one caller sees it during one call. An entry is visible when all that it depends on resolves for that
 * caller, so a hidden entry is the same as none. The tables that it looks at are not recorded as used by the call.
 */
export class ModelView {
  readonly resolver: Resolver;
  /** What this call has computed, so that its answer can show the definitions. */
  readonly requests: MetricRequest[] = [];
  private readonly session: Session;
  private readonly resolved = new Map<Metric, Promise<VisibleMetric>>();

  constructor(
    readonly model: Model,
    session: Session,
  ) {
    this.session = session.aside();
    this.resolver = new Resolver(model, this.session, formulaOf);
  }

  get showsMistakes(): boolean {
    return this.resolver.showsMistakes;
  }

  datasets(among = this.model.datasets): Promise<VisibleDataset[]> {
    return this.visible(among, async (dataset) => {
      const { tables } = await this.resolver.fields.source(dataset);
      const fields = (await this.resolver.fields.all(dataset)).map(({ name, column }): VisibleField => {
        const { description, synonyms = [], expression } = named(dataset.fields, name) ?? {};
        return { name, description, synonyms, column, expression: column === undefined ? expression : undefined };
      });
      return { dataset, tables, isTable: !isQuery(dataset.source), fields };
    });
  }

  relationships(among = this.model.relationships): Promise<VisibleRelationship[]> {
    return this.visible(among, (relationship) => this.relationship(relationship));
  }

  metrics(among = this.model.metrics): Promise<VisibleMetric[]> {
    return this.visible(among, (metric) => this.metric(metric));
  }

  verifiedQueries(among = this.model.verifiedQueries): Promise<VisibleQuery[]> {
    return this.visible(among, (query) => this.verifiedQuery(query));
  }

  /** Whether the caller sees a metric of this name. */
  async has(name: string): Promise<boolean> {
    const metric = named(this.model.metrics, name);
    return metric !== undefined && (this.showsMistakes || (await this.metrics([metric])).length > 0);
  }

  async require(name: string): Promise<VisibleMetric> {
    const metric = named(this.model.metrics, name);
    if (metric && this.showsMistakes) return this.metric(metric).catch((error: unknown) => this.explain(error));
    const found = metric && (await this.attempt(() => this.metric(metric)));
    if (found) return found;
    const broken = metric && (await whyBroken(metric, this.model, this.session));
    if (broken) throw broken;
    const near = nearestEntries(
      name,
      (await this.metrics()).map((each) => each.metric),
    );
    const [mistake] = this.showsMistakes ? this.model.problems : [];
    const advice = mistake ? ` Part of the model is not in use. ${mistake}` : " Use list-metrics to see what there is.";
    throw new LakehouseError("NOT_FOUND", `There is no metric "${name.slice(0, 200)}".${didYouMean(near) || advice}`);
  }

  dimensionsOf({ formula }: VisibleMetric): Promise<string[]> {
    return dimensionsOf(formula, this.resolver);
  }

  /** Everything in the model that does not resolve for this caller, with file and line. Not for other callers' eyes. */
  async problems(): Promise<string[]> {
    const problems = [...this.model.problems];
    const test = (work: Promise<unknown>) =>
      work.catch((error: unknown) => {
        if (!(error instanceof ModelError)) throw error;
        problems.push(error.message);
      });
    const { fields } = this.resolver;
    for (const dataset of this.model.datasets) {
      await test(fields.source(dataset));
      for (const { name } of dataset.fields) await test(fields.find(dataset, [name]));
      for (const name of [dataset.primaryKey, ...dataset.uniqueKeys].flat()) {
        await test(resolveEntry("dataset", dataset, () => fields.columnFirst(dataset, name)));
      }
      await test(timeOf(dataset, this.resolver));
    }
    await test(calendarTable(this.resolver));
    for (const relationship of this.model.relationships) await test(this.relationship(relationship));
    for (const metric of this.model.metrics) await test(this.metric(metric));
    for (const query of this.model.verifiedQueries) await test(this.verifiedQuery(query));
    return [...new Set(problems)];
  }

  /** Turns what the compiler threw into what this caller may be told. */
  explain(error: unknown): never {
    if (!(error instanceof ModelError)) throw error;
    this.note(error);
    throw new LakehouseError(
      "INVALID_ARGUMENT",
      this.showsMistakes ? error.message : "A field in this request cannot be used.",
    );
  }

  private async relationship(relationship: Relationship): Promise<VisibleRelationship> {
    const step = stepAlong(this.model, relationship, true);
    const [join] = step ? await this.resolver.joins([step]) : [];
    if (!join) throw new ModelError(relationship.problem);
    return { relationship, join };
  }

  private metric(metric: Metric): Promise<VisibleMetric> {
    const resolve = async (): Promise<VisibleMetric> => {
      const formula = await formulaOf(metric, this.resolver);
      const measures = measuresOf(formula);
      const factDatasets = [...new Set(measures.map(({ factDataset }) => factDataset))];
      const used = measures.flatMap((measure) => [
        ...[measure, ...measure.filters].flatMap(fieldsOf),
        ...(measure.overTime?.per ?? []),
      ]);
      const sources = [
        ...(await Promise.all(factDatasets.map((factDataset) => this.resolver.fields.source(factDataset)))),
        ...used.flatMap(({ joins }) => joins.map(({ sources }) => sources.to)),
      ];
      const inner = await Promise.all(
        used.flatMap(({ value }) => value.pers ?? []).map((per) => this.metric(per.metric)),
      );
      return {
        metric,
        formula,
        factDatasets,
        tables: distinct([...sources, ...inner].flatMap(({ tables }) => tables)),
      };
    };
    const resolved = this.resolved.get(metric) ?? resolve();
    this.resolved.set(metric, resolved);
    return resolved;
  }

  private async verifiedQuery(query: VerifiedQuery): Promise<VisibleQuery> {
    const session = this.session.aside();
    try {
      await queryTables(query.sql, session, parseCallerQuery);
      await session.query({ sql: query.sql, dryRun: true });
    } catch (error) {
      if (!hasCode(error, "INVALID_ARGUMENT", "INVALID_SQL", "NOT_ALLOWED", "NOT_FOUND", "DENIED", "UNSUPPORTED"))
        throw error;
      const at = error instanceof SqlError && error.position;
      const cause = (at ? error.at(`line ${at.line}, column ${at.column} of its SQL`) : error).message;
      throw new ModelError(`${query.place}: the verified query "${query.question}" does not run. ${cause}`);
    }
    const tables = await Promise.all([...session.trail.tables].sort().map((name) => session.find(name)));
    return { ...query, tables: tables.filter((table) => table !== undefined) };
  }

  /** One at a time, since each may take a turn at the engine. */
  private async visible<Entry, View>(
    entries: readonly Entry[],
    resolve: (entry: Entry) => Promise<View>,
  ): Promise<View[]> {
    const views: View[] = [];
    for (const entry of entries) {
      this.session.call.signal.throwIfAborted();
      const view = await this.attempt(() => resolve(entry)).catch((error: unknown) => {
        // One table that is down must not take the rest of the model with it.
        if (!hasCode(error, "UNAVAILABLE", "CONTRACT_BLOCKED")) throw error;
        return undefined;
      });
      if (view) views.push(view);
    }
    return views;
  }

  private async attempt<View>(resolve: () => Promise<View>): Promise<View | undefined> {
    try {
      return await resolve();
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      this.note(error);
      return undefined;
    }
  }

  private note({ message }: ModelError): void {
    const seen = logged.get(this.model) ?? new Set(this.model.problems);
    logged.set(this.model, seen);
    if (seen.has(message)) return;
    seen.add(message);
    log()[this.showsMistakes ? "warn" : "debug"](`Part of the semantic model is not in use. ${message}`);
  }
}

function distinct(tables: readonly TableName[]): TableName[] {
  return [...new Map(tables.map(({ name, parts }) => [name, { name, parts }])).values()];
}

/** Past this many, a dataset's fields are given as `dataset.*`. */
const MAX_DIMENSIONS = 60;

/** What a metric can be grouped by without a fact falling into two groups. */
export async function dimensionsOf(formula: Formula, resolver: Resolver): Promise<string[]> {
  const factDatasets = [...new Set(measuresOf(formula).map(({ factDataset }) => factDataset))];
  const timed = await ifResolves(Promise.all(measuresOf(formula).map((measure) => measure.time())));
  const [first, ...others] = factDatasets.map((factDataset) => shortestPaths(resolver.model, factDataset, true));
  const names = timed?.every(Boolean) ? ["time"] : [];
  for (const [dataset, paths] of first ?? []) {
    const theirs = others.map((reachable) => reachable.get(dataset) ?? []);
    if (theirs.some((each) => each.length !== 1)) continue;
    for (const path of paths) {
      const open = await ifResolves(resolver.joins([path, ...theirs.flat()].flat()));
      const fields = open ? await resolver.fields.all(dataset) : [];
      // A relationship that shares a dataset's name is told from it by the dataset that it starts at.
      const start = named(resolver.model.datasets, path[0]?.relationship.name ?? "") ? `${path[0]?.from.name}.` : "";
      const prefix = paths.length > 1 ? start + pathName(path) : dataset.name;
      const usableNames = fields.filter(({ mask }) => mask !== "redact").map(({ name }) => `${prefix}.${name}`);
      names.push(
        ...(names.length + usableNames.length > MAX_DIMENSIONS && usableNames.length ? [`${prefix}.*`] : usableNames),
      );
    }
  }
  return names;
}
