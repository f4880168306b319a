import { sqlName } from "../../metrics/sql-text.js";
import { named } from "../../model/model.js";
import { Dependencies, type ImportContext, LeftOut } from "../conversion.js";
import { documentationOf, freeName, labelsFrom, type MetricDraft } from "../draft.js";
import { tidied } from "../imported-sql.js";
import type { DimensionGraph, Node } from "./graph.js";
import { translateMdx } from "./mdx.js";
import { type Dimension, identifier, levelsOf, type Repository, readAll } from "./repository.js";
import { calculationSchema, metricSchema, type SmlCalculation, type SmlMetric } from "./schema.js";

const AGGREGATES = new Map(
  Object.entries({
    average: "avg(",
    "count distinct": "count(DISTINCT ",
    "count non-null": "count(",
    "estimated count distinct": "count(DISTINCT ",
    maximum: "max(",
    minimum: "min(",
    stddev_pop: "stddev_pop(",
    stddev_samp: "stddev_samp(",
    sum: "sum(",
    "sum distinct": "sum(DISTINCT ",
    var_pop: "var_pop(",
    var_samp: "var_samp(",
  }),
);

const FORMATS = new Map(
  Object.entries({ fixed: "0.00", standard: "#,##0.00", percent: "0.00%", scientific: "0.00E+00" }),
);

type Entry = (SmlMetric | SmlCalculation) & { readonly metric: string };

export class SmlMetrics {
  /** The datasets that have a metric. */
  readonly facts = new Set<Node>();
  private readonly entries: Entry[] = [];
  private readonly built: Dependencies<Entry, MetricDraft>;

  constructor(
    private readonly repository: Repository,
    private readonly graph: DimensionGraph,
    private readonly context: ImportContext,
  ) {
    const { warnings } = context;
    const ofLevels = repository.dimensions
      .flatMap(({ item }) => levelsOf(item))
      .flatMap((level) => level.list("metrics"));
    const written = warnings.distinct("metric", [
      ...readAll("metric", [...repository.objects("metric"), ...ofLevels], metricSchema, warnings),
      ...readAll("calculation", repository.objects("metric_calc"), calculationSchema, warnings),
    ]);
    for (const each of written) {
      const taken = this.entries.map(({ metric }) => ({ name: metric }));
      this.entries.push({ ...each, metric: freeName(identifier(each.name), taken) });
    }
    this.built = new Dependencies("metric", warnings, async (entry) => ({
      name: entry.metric,
      ...documentationOf(entry.metric, entry.label, entry.description),
      ...("expression" in entry ? await this.calculation(entry) : this.aggregate(entry)),
      format: FORMATS.get(entry.format?.toLowerCase() ?? "") ?? labelsFrom(entry).format,
    }));
  }

  async drafts(): Promise<MetricDraft[]> {
    const drafts: MetricDraft[] = [];
    for (const entry of this.entries) drafts.push(...[(await this.built.get(entry)) ?? []].flat());
    return drafts;
  }

  private async calculation({ expression }: SmlCalculation): Promise<Pick<MetricDraft, "expression">> {
    const used: string[] = [];
    const sql = translateMdx(expression, (name) => {
      used.push(name);
      const entry = named(this.entries, name);
      const metric = sqlName(entry?.metric ?? "");
      // Over no rows a count is 0 here, and empty in MDX.
      return entry && "column" in entry && entry.calculation_method.includes("count") ? `nullif(${metric}, 0)` : metric;
    });
    if (!used.length) throw new LeftOut("It uses no measure.");
    for (const name of used) await this.built.require(name, named(this.entries, name));
    return { expression: tidied(sql) };
  }

  private aggregate(metric: SmlMetric): Omit<MetricDraft, "name"> {
    const { calculation_method: method, semi_additive: semiAdditive } = metric;
    if (method === "percentile") throw new LeftOut("An estimated percentile differs from one engine to the next.");
    const call = AGGREGATES.get(method);
    if (!call) throw new LeftOut(`Its calculation_method ${method} is not known.`);
    const facts = this.graph.facts(metric.dataset);
    const reached = [...this.graph.reach(facts).keys()];
    const preset = reached.flatMap(({ dimensions }) => [...dimensions]).find(hasDefaultMember);
    if (preset) throw new LeftOut(`A default member of ${preset.name} changes it unless a query names that dimension.`);
    const field = facts.column(metric.column);
    const value = facts.draft.path(field === metric.column ? facts.draft.column(field) : field);
    const keys = semiAdditive && { ...this.overTime(facts, semiAdditive), filter: `${value} IS NOT NULL` };
    if (method.startsWith("estimated")) this.context.warnings.differs("metric", metric, "The count is exact here.");
    const [time, ...others] = reached.flatMap((node) => [node.date() ?? []].flat().map((field) => [node.name, field]));
    if (!others.length) facts.draft.time = time;
    this.facts.add(facts);
    return { expression: `${call}${value})`, ...keys };
  }

  /** First or last non-empty, along one time dimension. */
  private overTime(
    facts: Node,
    { position, relationships, degenerate_dimensions: degenerate }: NonNullable<SmlMetric["semi_additive"]>,
  ): Pick<MetricDraft, "over_time" | "time" | "conventions"> {
    if (position !== "first" && position !== "last")
      throw new LeftOut(
        `Its position ${position} takes a period's end even if that is empty, which has no equal here.`,
      );
    const times = [
      ...relationships.map((name) => {
        const edge = this.graph.edges.find(({ from, names }) => from === facts && names.includes(String(name)));
        const isDaily = edge?.to.draft.uniqueKeys.some((key) => key.join() === edge.relationship.to_columns.join());
        const date = isDaily && edge?.to.date();
        return date && edge?.to.draft.path(date);
      }),
      ...degenerate.map(({ name, level }) => {
        const attribute = named(named(this.repository.dimensions, name)?.levels ?? [], level);
        const [key, ...more] = attribute?.key_columns ?? [];
        return key && !more.length && facts.isDate(key) && facts.draft.path(facts.column(key));
      }),
    ];
    const [time, ...others] = new Set(times);
    if (!time || others.length)
      throw new LeftOut("It must be semi-additive over one time dimension that has a date for each day.");
    return { time, over_time: position, conventions: "sml" };
  }
}

/** A calculation group's first member is its default, and `Current` is the measure as it stands. */
const hasDefaultMember = ({ item }: Dimension): boolean =>
  item
    .list("hierarchies")
    .flatMap((each) => each.list("default_member"))
    .some((member) => member.at("apply_only_when_in_query").value !== true) ||
  item
    .list("calculation_groups")
    .some((group) => group.list("calculated_members")[0]?.at("template").value !== "Current");
