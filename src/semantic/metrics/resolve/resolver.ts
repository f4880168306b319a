import type { Session } from "../../../query/session.js";
import { didYouMean, nearest } from "../../../suggest.js";
import { splitName } from "../../../table/names.js";
import {
  type Dataset,
  includesKey,
  type Metric,
  type Model,
  named,
  type Relationship,
  sameName,
} from "../../model/model.js";
import { ifResolves, invalid, resolveEntry, UnknownNameError } from "../model-errors.js";
import {
  conditionTemplates,
  expressionTemplate,
  hasAggregate,
  type Identifier,
  namesIn,
  perIn,
  render,
  type Template,
} from "../template.js";
import type { DatasetSource } from "./dataset-source.js";
import { Fields, nearestEntries, type ResolvedField, unknownPer, type WithSynonyms, withoutPer } from "./fields.js";
import { bestPaths, type JoinPath, type JoinStep, pathKey, pathName, stepAlong } from "./join-paths.js";

/** What a name matches: the dataset that it starts at, any relationships that it spells out, and the field at their end. */
export interface FieldMatch {
  readonly start: Dataset;
  readonly via: JoinPath;
  readonly value: ResolvedField;
}

/** A step with the SQL that joins its two sides. */
export interface Join extends JoinStep {
  readonly sources: { readonly from: DatasetSource; readonly to: DatasetSource };
  readonly keys: readonly (readonly [from: ResolvedField, to: ResolvedField])[];
  readonly condition?: {
    readonly template: Template;
    readonly values: ReadonlyMap<Identifier, readonly ["from" | "to", ResolvedField]>;
  };
  /** The model promises that a row meets at most one row on the other side. */
  readonly unique: boolean;
}

/** A field with the joins that lead to it from one fact dataset. */
export interface FieldReference {
  readonly joins: readonly Join[];
  readonly value: ResolvedField;
}

/** An expression with each of its names resolved. */
export interface BoundExpression {
  readonly template: Template;
  readonly references: ReadonlyMap<Identifier, FieldReference>;
}

export function boundSql(
  { template, references }: BoundExpression,
  sqlFor: (reference: FieldReference) => string,
): string {
  return render(template, (name) => {
    const reference = references.get(name);
    return reference ? sqlFor(reference) : "*";
  });
}

export const fieldsOf = ({ references }: Pick<BoundExpression, "references">): FieldReference[] => [
  ...references.values(),
];

export const referenceKey = ({ joins, value }: FieldReference): string => `${pathKey(joins)}:${value.sql}`;

const MAX_PER_DEPTH = 3;

interface Scope {
  /** The metrics written in the request. Nothing in the model can refer to one. */
  readonly written: readonly Metric[];
  /** The metrics that calls of `per` are now resolving, outermost first. */
  readonly within: readonly Metric[];
  readonly sources: Map<Dataset, Promise<DatasetSource>>;
}

/** Turns names into fields and the joins that lead to them, as one caller sees the model during one call. */
export class Resolver {
  readonly fields: Fields;
  private readonly perMetrics = new Map<Metric, Promise<unknown>>();

  constructor(
    readonly model: Model,
    readonly session: Session,
    /** Throws unless the metric resolves. Metrics are made of fields, and with `per` a field is made of a metric. */
    private readonly resolveMetric: (metric: Metric, resolver: Resolver) => Promise<unknown>,
    private readonly scope: Scope = { written: [], within: [], sources: new Map() },
  ) {
    this.fields = new Fields(session, model.calendar, scope.sources, (name, inModel) => this.perMetric(name, inModel));
  }

  /** A resolver that knows these of the request's own metrics, and no others. */
  withWritten(written: readonly Metric[]): Resolver {
    if (!written.length && !this.scope.written.length) return this;
    return new Resolver(this.model, this.session, this.resolveMetric, { ...this.scope, written });
  }

  metricNamed(name: string): Metric | undefined {
    return named(this.scope.written, name) ?? named(this.model.metrics, name);
  }

  private async perMetric(name: string, inModel: boolean): Promise<Metric | undefined> {
    const metric = inModel ? named(this.model.metrics, name) : this.metricNamed(name);
    if (!metric) return undefined;
    // A metric of the model has the same depth for every request, so whether it resolves tells nothing new.
    const within = [...this.scope.within.filter(({ requested }) => metric.requested || !requested), metric];
    if (this.scope.within.includes(metric)) throw invalid(`"${metric.name}" depends on itself through per.`);
    if (within.length > MAX_PER_DEPTH) throw invalid(`per is nested more than ${MAX_PER_DEPTH} deep.`);
    const resolved =
      this.perMetrics.get(metric) ??
      this.resolveMetric(metric, new Resolver(this.model, this.session, this.resolveMetric, { ...this.scope, within }));
    this.perMetrics.set(metric, resolved);
    await resolved;
    return metric;
  }

  /** A lake with no access rules has one local user, who may be told what is wrong with its model. */
  get showsMistakes(): boolean {
    return this.session.caller.principal === undefined;
  }

  /** The local user gets the model's error. For any other caller, what does not resolve does not exist. */
  private seen<T>(work: Promise<T>): Promise<T | undefined> {
    return this.showsMistakes ? work : ifResolves(work);
  }

  /** A bare name is looked for in `preferred` first, then in every dataset. */
  async match(path: readonly string[], preferred?: Dataset): Promise<FieldMatch> {
    const dataset = path.length > 1 ? named(this.model.datasets, path[0] ?? "") : undefined;
    if (dataset && (await this.seen(this.fields.source(dataset)))) {
      const value = await this.seen(this.fields.find(dataset, path.slice(1)));
      const match = value ? { start: dataset, via: [], value } : await this.along(path.slice(1), dataset);
      return match ?? (await this.along(path)) ?? this.fields.unknown(dataset, path.slice(1));
    }
    const explicit = await this.along(path);
    if (explicit) return explicit;
    const own = preferred && (await this.seen(this.fields.find(preferred, path)));
    if (own) return { start: preferred, via: [], value: own };

    const holders: FieldMatch[] = [];
    for (const start of this.model.datasets) {
      const value = await ifResolves(this.fields.find(start, path));
      if (value) holders.push({ start, via: [], value });
    }
    const [only, ...others] = holders;
    if (!only) throw await this.unknown(path);
    if (!others.length) return only;
    const choices = holders.map(({ start, value }) => `${start.name}.${value.name}`);
    throw invalid(`"${path.join(".")}" could be ${choices.join(" or ")}. Name its dataset.`);
  }

  /** For a name in the model. If the caller cannot see the fact dataset's field, a namesake elsewhere must not replace it. */
  async matchInModel(path: readonly string[], factDataset: Dataset | undefined): Promise<FieldMatch> {
    const match = await this.match(path, factDataset);
    if (!factDataset || match.start === factDataset || match.via.length || sameName(path[0] ?? "", match.start.name))
      return match;
    const ambiguous = (await this.fields.source(factDataset)).partial || named(factDataset.fields, path[0] ?? "");
    if (ambiguous) throw invalid(`"${path.join(".")}" must be written with its dataset's name.`);
    return match;
  }

  /** Finds the joins from the fact dataset to a field. Where several paths tie, the caller must choose. */
  async reach(factDataset: Dataset, { start, via, value }: FieldMatch): Promise<FieldReference> {
    const [first, ...rest] = via;
    // If the first step leads to the fact dataset, the query is there already.
    if (first && first.to === factDataset && first.from !== factDataset)
      return { joins: await this.joins(rest), value };
    const paths = bestPaths(this.model, factDataset, start);
    const open: JoinPath[] = [];
    for (const path of paths) if (await ifResolves(this.joins(path))) open.push(path);
    const [path] = paths;
    const name = `${value.source.dataset.name}.${value.name}`;
    if (path && !open.length && this.showsMistakes) await this.joins(path);
    if (!path || !open.length) throw invalid(`No relationship leads from ${factDataset.name} to ${name}.`);
    if (paths.length > 1) {
      const choices: string[] = [];
      for (const each of open) choices.push(await this.spelling([...each, ...via], value));
      throw invalid(
        `More than one path leads from ${factDataset.name} to ${name}. Choose one by writing ${choices.join(" or ")}.`,
      );
    }
    const last = path.at(-1);
    const turnsBack = first && last?.relationship === first.relationship && last.forward !== first.forward;
    return { joins: await this.joins(turnsBack ? [...path.slice(0, -1), ...rest] : [...path, ...via]), value };
  }

  /** How to name a field by its path. Where `relationship.field` would mean another, the path's first dataset goes before it. */
  async spelling(path: JoinPath, value: ResolvedField): Promise<string> {
    const names = path.map(({ relationship }) => relationship.name);
    const meant = await this.match([...names, value.name]).catch((error: unknown) => {
      if (error instanceof UnknownNameError) return undefined;
      throw error;
    });
    if (meant && pathKey(meant.via) === pathKey(path)) return `${pathName(path)}.${value.name}`;
    return `${path[0]?.from.name}.${pathName(path)}.${value.name}`;
  }

  async reference(factDataset: Dataset, written: string): Promise<FieldReference> {
    return this.reach(factDataset, await this.matchInModel(splitName(written), factDataset));
  }

  /** Conditions on rows, one for each part that must hold. */
  async conditions(
    text: string,
    factDataset: Dataset,
    find: (path: readonly string[]) => Promise<FieldMatch>,
  ): Promise<BoundExpression[]> {
    const bound: BoundExpression[] = [];
    for (const template of await conditionTemplates(text, this.session)) {
      if (hasAggregate(template)) throw invalid("A filter on rows cannot hold an aggregate. Use having for metrics.");
      const references = new Map<Identifier, FieldReference>();
      if (namesIn(template).some(({ share }) => share))
        throw invalid("A filter on rows cannot hold a share. Use having.");
      for (const name of namesIn(template)) references.set(name, await this.reach(factDataset, await find(name.path)));
      bound.push({ template, references });
    }
    return bound;
  }

  async joins(path: JoinPath): Promise<Join[]> {
    const joins: Join[] = [];
    for (const step of path) joins.push(await resolveEntry("relationship", step.relationship, () => this.join(step)));
    return joins;
  }

  private async join(step: JoinStep): Promise<Join> {
    const { relationship, forward } = step;
    const [many, one] = forward ? [step.from, step.to] : [step.to, step.from];
    const sources = { from: await this.fields.source(step.from), to: await this.fields.source(step.to) };
    const keys: [ResolvedField, ResolvedField][] = [];
    for (const [index, name] of relationship.fromColumns.entries()) {
      const foreign = await this.fields.columnFirst(many, name);
      const key = await this.fields.columnFirst(one, relationship.toColumns[index] ?? "");
      keys.push(forward ? [foreign, key] : [key, foreign]);
    }
    const unique = forward && includesKey(one, relationship.toColumns);
    if (!relationship.condition) return { ...step, sources, keys, unique };

    const template = await expressionTemplate(relationship.condition, this.session);
    const values = new Map<Identifier, ["from" | "to", ResolvedField]>();
    for (const name of namesIn(template)) {
      const [isMany, value] = await this.conditionValue(name.path, relationship, many, one);
      values.set(name, [isMany === forward ? "from" : "to", withoutPer(value)]);
    }
    return { ...step, sources, keys, unique, condition: { template, values } };
  }

  /** Where both sides are one dataset, the relationship's own name stands for its one side. */
  private async conditionValue(
    path: readonly string[],
    relationship: Relationship,
    many: Dataset,
    one: Dataset,
  ): Promise<[boolean, ResolvedField]> {
    const side = path.length > 1 && named([many, one, relationship], path[0] ?? "");
    if (side) return [side === many, await this.fields.require(side === many ? many : one, path.slice(1))];
    const [onMany, onOne] = [await this.fields.find(many, path), await this.fields.find(one, path)];
    if (onMany && onOne) throw invalid(`"${path.join(".")}" is on both sides. Name its dataset.`);
    return [Boolean(onMany), onMany ?? onOne ?? (await this.fields.unknown(one, path))];
  }

  /** `relationship[.relationship…][.dataset].field`. The first may be followed either way, and forward is tried first. */
  private async along(path: readonly string[], from?: Dataset): Promise<FieldMatch | undefined> {
    const relationship = path.length > 1 ? named(this.model.relationships, path[0] ?? "") : undefined;
    for (const forward of [true, false]) {
      const step = relationship && stepAlong(this.model, relationship, forward);
      if (!step || (from && step.from !== from) || !(await this.seen(this.joins([step])))) continue;
      const further = await this.along(path.slice(1), step.to);
      const qualified = path.length > 2 && sameName(path[1] ?? "", step.to.name);
      const value =
        further?.value ??
        (await this.seen(this.fields.find(step.to, path.slice(1)))) ??
        (qualified ? await this.seen(this.fields.find(step.to, path.slice(2))) : undefined);
      if (value) return { start: step.from, via: [step, ...(further?.via ?? [])], value };
    }
    return undefined;
  }

  async unknown(path: readonly string[]): Promise<UnknownNameError> {
    if (perIn(path.at(-1) ?? "")) return unknownPer(path);
    const fields: (WithSynonyms & { readonly dataset: string })[] = [];
    for (const dataset of this.model.datasets) {
      for (const field of (await ifResolves(this.fields.withSynonyms(dataset))) ?? [])
        fields.push({ ...field, dataset: dataset.name });
    }
    const inFull = ({ dataset, name }: (typeof fields)[number]) => `${dataset}.${name}`;
    const written = path.join(".");
    const [bare] = nearestEntries(path.at(-1) ?? "", fields);
    const near = path.length > 1 ? nearest(written, fields.map(inFull)) : [];
    const alike = fields.filter(({ name }) => name === bare).map(inFull);
    return new UnknownNameError(written, didYouMean(near.length ? near : alike.slice(0, 3)));
  }
}

/** The primary-key fields that a condition tests for NULL. `claim.id IS NULL` asks for there to be no claim. */
export function keysTestedForNull({ template, references }: BoundExpression): FieldReference[] {
  return [...references].flatMap(([name, reference]) => {
    const { name: field, source } = reference.value;
    const isKey = source.dataset.primaryKey.some((key) => sameName(key, field));
    const sql = render(template, (each) => (each === name ? "?" : "_"));
    return isKey && /\(\? IS NULL\)|NOT \(\? IS NOT NULL\)|COALESCE\(\?,/i.test(sql) ? [reference] : [];
  });
}
