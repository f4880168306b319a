import { sqlName } from "../../metrics/sql-text.js";
import { hasAggregate, namesIn, render } from "../../metrics/template.js";
import { named } from "../../model/model.js";
import { Dependencies, type ImportContext, LeftOut } from "../conversion.js";
import { requireKnownDivision } from "../dialect.js";
import { documentationOf, freeName, grainOf, labelsFrom, type MetricDraft, spanOf } from "../draft.js";
import { andSql, FILLS_NULL, parseExpression, tidied } from "../imported-sql.js";
import type { Conversions } from "./conversions.js";
import { type DbtDataset, declaredGrain, SHORT_GRAINS } from "./datasets.js";
import { type Facts, filterOf } from "./filters.js";
import type { EntityGraph } from "./graph.js";
import { convertMeasure } from "./measures.js";
import type { DbtMeasure, DbtMetric, MetricInput } from "./schema.js";

/** A converted metric, with what the metrics that use it must know about its inputs. */
interface Built {
  readonly draft: MetricDraft;
  /** Metrics that stand for its filtered and shifted inputs. */
  readonly inputs?: readonly MetricDraft[];
  readonly facts: readonly Facts[];
  readonly traits: readonly Trait[];
}

type Trait = "window" | "offset" | "time-filter" | "semi-additive" | "start-of-period" | "conversion" | "filled";

export class DbtMetrics {
  private readonly built: Dependencies<DbtMetric, Built>;
  private readonly names: { name: string }[];

  constructor(
    private readonly metrics: readonly DbtMetric[],
    private readonly graph: EntityGraph,
    private readonly conversions: Conversions,
    private readonly context: ImportContext,
  ) {
    this.built = new Dependencies("metric", context.warnings, (metric) => this.convert(metric));
    this.names = [...metrics];
  }

  async drafts(): Promise<MetricDraft[]> {
    const drafts: MetricDraft[] = [];
    for (const metric of this.metrics) {
      const built = await this.built.get(metric);
      if (built) drafts.push(built.draft, ...(built.inputs ?? []));
    }
    return drafts;
  }

  private async convert(metric: DbtMetric): Promise<Built> {
    const { name, type_params: params } = metric;
    const built = await this.filtered(await this.body(metric), [...metric.filter, ...(params.measure?.filter ?? [])]);
    const isFilled = [built.draft, ...(built.inputs ?? [])].some(
      ({ fill, expression }) => fill !== undefined || FILLS_NULL.test(built.inputs ? expression : ""),
    );
    const has = (...traits: Trait[]) => traits.some((trait) => built.traits.includes(trait));
    if (has("time-filter") && has("window", "offset")) {
      throw new LeftOut("It looks back in time and filters on that time, which dbt does after looking back.");
    }
    const documentation = documentationOf(name, metric.label, metric.description || built.draft.description);
    const { name: _, description: __, ...keys } = built.draft;
    const labels = labelsFrom(metric.config?.meta, metric.meta);
    const traits: readonly Trait[] = isFilled ? [...built.traits, "filled"] : built.traits;
    return { ...built, traits, draft: { name, ...documentation, ...keys, ...labels, conventions: "dbt" } };
  }

  private body(metric: DbtMetric): Promise<Built> {
    const { numerator, denominator, expr, metrics } = metric.type_params;
    if (metric.type === "simple") return this.simple(metric);
    if (metric.type === "cumulative") return this.cumulative(metric);
    if (metric.type === "conversion") return this.conversion(metric);
    if (metric.type === "derived" && expr && metrics?.length) return this.derived(metric, expr, metrics);
    if (metric.type === "derived") throw new LeftOut("A derived metric needs expr, and the metrics that it uses.");
    if (metric.type !== "ratio") throw new LeftOut(`Its type ${metric.type} is not known.`);
    if (!numerator || !denominator) throw new LeftOut("A ratio needs a numerator and a denominator.");
    return this.ratio(metric, numerator, denominator);
  }

  private async simple(metric: DbtMetric): Promise<Built> {
    const { factDataset, measure } = this.measureOf(metric);
    const { keys, facts } = await convertMeasure(measure, factDataset, this.context.parser);
    const fill = metric.type_params.measure?.fill_nulls_with ?? metric.type_params.fill_nulls_with;
    const draft: MetricDraft = {
      name: metric.name,
      description: measure.description,
      ...keys,
      fill,
      every_period: metric.type_params.measure?.join_to_timespine || metric.type_params.join_to_timespine || undefined,
    };
    return { draft, facts: [facts], traits: keys.over_time ? ["semi-additive"] : [] };
  }

  private measureOf({ name, place, type_params: params }: DbtMetric): { factDataset: DbtDataset; measure: DbtMeasure } {
    const inline = params.metric_aggregation_params;
    const found = this.graph.datasets.flatMap((factDataset) => {
      const measure = params.measure
        ? named(factDataset.model.measures, params.measure.name)
        : inline?.semantic_model === factDataset.name && { name, place, expr: params.expr, ...inline };
      return measure ? { factDataset, measure } : [];
    });
    const [only, ...others] = found;
    if (only && !others.length) return only;
    if (!params.measure) throw new LeftOut("It needs a measure, or an agg within a semantic model that is imported.");
    throw new LeftOut(`Its measure ${params.measure.name} is ${only ? "defined twice" : "left out or not defined"}.`);
  }

  private async cumulative(metric: DbtMetric): Promise<Built> {
    const {
      window,
      grain_to_date,
      period_agg = "first",
      metric: input,
    } = { ...metric.type_params, ...metric.type_params.cumulative_type_params };
    if (window && grain_to_date) throw new LeftOut("It has both window and grain_to_date.");
    const base = input ? await this.combined(metric, [input], ([name = ""]) => name) : await this.simple(metric);
    if (base.traits.some((trait) => trait !== "time-filter" && trait !== "filled")) {
      throw new LeftOut("It accumulates a metric that is semi-additive, is a conversion or looks back in time itself.");
    }
    requireTime(base);
    const keys = grain_to_date ? { to_date: grainOf(grain_to_date) } : { window: window ? spanOf(window) : "all" };
    const isAtEnd = period_agg === "last" && !window;
    if (!isAtEnd && base.facts.some(({ time }) => SHORT_GRAINS.includes((time && declaredGrain(time)) ?? "")))
      throw new LeftOut("dbt values it at a grain under an hour.");
    const draft: MetricDraft = { ...base.draft, ...keys, period_value: period_agg };
    return { ...base, draft, traits: [...base.traits, "window"] };
  }

  private async conversion(metric: DbtMetric): Promise<Built> {
    const params = metric.type_params.conversion_type_params;
    if (!params) throw new LeftOut("A conversion metric needs an entity, and its base and conversion events.");
    const base = this.events(metric, params.base_measure, params.base_metric);
    const converted = this.events(metric, params.conversion_measure, params.conversion_metric);
    if (converted.filter.length)
      throw new LeftOut("It filters its conversion events, which MetricFlow does not support.");
    const [opportunities, outcomes] = [
      await this.filtered(await this.simple(base), base.filter),
      await this.simple(converted),
    ];
    const [baseFacts, outcomeFacts] = [opportunities.facts[0], outcomes.facts[0]];
    if (!baseFacts || !outcomeFacts || [opportunities, outcomes].some(({ draft }) => draft.over_time))
      throw new LeftOut("Its events cannot be semi-additive.");

    const { dataset, isMatched } = this.conversions.eventsOf(baseFacts, outcomeFacts, params);
    const { keys } = await convertMeasure(this.measureOf(converted).measure, dataset, this.context.parser);
    const matched: MetricDraft = {
      ...outcomes.draft,
      expression: keys.expression,
      filter: andSql([isMatched, opportunities.draft.filter ?? []].flat()),
      time: baseFacts.factDataset.draft.path(baseFacts.time?.name ?? ""),
      attribution: "last",
    };
    const inputs = Object.entries({ base: opportunities.draft, conversions: matched }).map(
      ([role, draft]): MetricDraft => ({ ...draft, ...this.inputOf(metric, role), conventions: "dbt" }),
    );
    // A group with base events and no conversion takes the fill too.
    const [all, some] = inputs.map(({ name, fill }) =>
      fill === undefined ? sqlName(name) : `coalesce(${sqlName(name)}, ${fill})`,
    );
    const count = matched.fill === undefined ? some : `CASE WHEN ${all} IS NOT NULL THEN ${some} END`;
    const expression = params.calculation === "conversions" ? `${count}` : `${some} / ${all}`;
    return {
      draft: { name: metric.name, expression },
      inputs,
      facts: [baseFacts],
      traits: [...opportunities.traits, "conversion"],
    };
  }

  /** One side of a conversion, as a simple metric with all its filters. A manifest may name both a measure and a metric. */
  private events(
    metric: DbtMetric,
    measure: DbtMetric["type_params"]["measure"],
    input: MetricInput | undefined,
  ): DbtMetric {
    if (measure) return { ...metric, filter: measure.filter, type_params: { measure } };
    const simple = input && named(this.metrics, input.name);
    if (simple?.type !== "simple" || input?.offset_window || input?.offset_to_grain)
      throw new LeftOut("Its base and conversion events must each be a measure or a simple metric.");
    return {
      ...simple,
      filter: [...simple.filter, ...(simple.type_params.measure?.filter ?? []), ...(input?.filter ?? [])],
    };
  }

  private inputOf(metric: DbtMetric, role: string): Pick<MetricDraft, "name" | "description"> {
    const name = freeName(`${metric.name}__${role}`, this.names);
    this.names.push({ name });
    return { name, description: `An input of ${metric.name}.` };
  }

  private ratio(metric: DbtMetric, numerator: MetricInput, denominator: MetricInput): Promise<Built> {
    return this.combined(metric, [numerator, denominator], (names) => names.join(" / "));
  }

  private async derived(metric: DbtMetric, expr: string, inputs: readonly MetricInput[]): Promise<Built> {
    requireKnownDivision(expr, this.context);
    const template = await parseExpression(expr, this.context.parser);
    if (hasAggregate(template) || !namesIn(template).length)
      throw new LeftOut("Its expr must be a formula over metrics.");
    const aliases = inputs.map((input) => ({ name: input.alias ?? input.name }));
    const indexOf = (path: readonly string[]): number => {
      const alias = named(aliases, path.join("."));
      if (!alias) throw new LeftOut(`Its expr uses ${path.join(".")}, which is not among its metrics.`);
      if (aliases.filter(({ name }) => name === alias.name).length > 1)
        throw new LeftOut(`Two inputs are called ${alias.name}.`);
      return aliases.indexOf(alias);
    };
    return this.combined(metric, inputs, (names) => {
      const renamed = tidied(render(template, ({ path }) => names[indexOf(path)] ?? ""));
      return aliases.every(({ name }, index) => name === names[index]) ? expr.trim() : renamed;
    });
  }

  private async combined(
    metric: DbtMetric,
    inputs: readonly MetricInput[],
    formula: (names: string[]) => string,
  ): Promise<Built> {
    const parts: Built[] = [];
    for (const input of inputs) parts.push(await this.input(metric, input));
    return {
      draft: { name: metric.name, expression: formula(parts.map(({ draft }) => sqlName(draft.name))) },
      inputs: parts.flatMap((part) => part.inputs ?? []),
      facts: [...new Set(parts.flatMap(({ facts }) => facts))],
      traits: [...new Set(parts.flatMap(({ traits }) => traits))],
    };
  }

  /** An input with a filter or an offset becomes a metric of its own. */
  private async input(metric: DbtMetric, input: MetricInput): Promise<Built> {
    const base = await this.built.require(input.name, named(this.metrics, input.name));
    const { offset_window: span, offset_to_grain: grain } = input;
    const offset = span ? spanOf(span) : grain && `start of ${grainOf(grain)}`;
    if (!offset && !input.filter.length) return { ...base, inputs: [] };
    if (offset) requireTime(base);
    const has = (...traits: Trait[]) => traits.some((trait) => base.traits.includes(trait));
    if (offset && has("conversion")) throw new LeftOut("It takes an earlier value of a conversion metric.");
    if (grain ? span || has("window", "offset", "semi-additive") : span && has("start-of-period"))
      throw new LeftOut("It combines offset_to_grain with another way of looking back in time.");
    const draft: MetricDraft = {
      ...this.inputOf(metric, input.alias ?? input.name),
      expression: sqlName(base.draft.name),
      ...(offset && { offset, conventions: "dbt" }),
    };
    const traits = [...base.traits];
    if (offset) traits.push("offset");
    if (grain) traits.push("start-of-period");
    const built = await this.filtered({ draft, facts: base.facts, traits }, input.filter);
    return { ...built, inputs: [built.draft] };
  }

  /** The facts of a metric that a filter tests for each entity. */
  private async tested(name: string): Promise<readonly Facts[]> {
    const { draft, traits, facts } = await this.built.require(name, named(this.metrics, name));
    if (traits.includes("offset") || (traits.includes("window") && draft.window !== "all"))
      throw new LeftOut(`Its filter tests ${name}, which needs a period.`);
    if (traits.includes("filled"))
      throw new LeftOut(`Its filter tests ${name}, which fills NULLs. MetricFlow does not for an entity with no rows.`);
    return facts;
  }

  private async filtered(built: Built, filters: readonly string[]): Promise<Built> {
    const { sql, onTime } = await filterOf(filters, built.facts, this.graph, this.context.parser, (name) =>
      this.tested(name),
    );
    return {
      ...built,
      draft: { ...built.draft, filter: andSql([built.draft.filter ?? [], sql ?? []].flat()) },
      traits: onTime ? [...built.traits, "time-filter"] : built.traits,
    };
  }
}

function requireTime({ facts }: Built): void {
  const timeless = facts.find(({ time }) => !time);
  if (timeless) throw new LeftOut(`It looks back in time, and ${timeless.factDataset.name} has no agg_time_dimension.`);
}
