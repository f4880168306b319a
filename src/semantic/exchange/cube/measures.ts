import { bestPaths } from "../../metrics/resolve/join-paths.js";
import { sqlName } from "../../metrics/sql-text.js";
import {
  expressionTemplate,
  hasAggregate,
  namesIn,
  render,
  splitFilter,
  type Template,
} from "../../metrics/template.js";
import { type Model, named } from "../../model/model.js";
import { Dependencies, type ImportContext, LeftOut } from "../conversion.js";
import { requireKnownDivision } from "../dialect.js";
import { freeName, grainOf, labelsFrom, type MetricDraft, spanOf } from "../draft.js";
import { andSql, tidied } from "../imported-sql.js";
import { type Cube, cubeDocumentation } from "./cubes.js";
import { filtersSql } from "./filters.js";
import { type JoinGraph, joinPathName, reachedFrom } from "./join-paths.js";
import { parseCubeSql, referenceOf, referencesIn, rowSql } from "./references.js";
import type { CubeMeasure } from "./schema.js";
import { membersOf, type View } from "./views.js";

const AGGREGATES = new Map([
  ["count", "count("],
  ["count_distinct", "count(DISTINCT "],
  ["count_distinct_approx", "count(DISTINCT "],
  ["sum", "sum("],
  ["avg", "avg("],
  ["min", "min("],
  ["max", "max("],
]);
const FORMULAS = ["number", "number_agg", "string", "time", "boolean"];

interface Entry {
  /** `cube.measure`. */
  readonly name: string;
  readonly place: string;
  /** Measures are named within a cube, and metrics within the whole model. */
  readonly metric: string;
  readonly cube: Cube;
  readonly measure: CubeMeasure;
}

export class CubeMeasures {
  private readonly entries: Entry[] = [];
  /** Metrics that keep only some rows of a measure, for a view or for another measure. */
  private readonly narrowed: MetricDraft[] = [];
  private readonly built: Dependencies<Entry, MetricDraft>;

  constructor(
    private readonly cubes: readonly Cube[],
    private readonly graph: JoinGraph,
    /** The datasets and relationships that the cubes became. */
    private readonly model: Model,
    private readonly context: ImportContext,
  ) {
    const taken: { name: string }[] = [];
    for (const cube of cubes) {
      for (const measure of cube.measures) {
        const metric = freeName(`${cube.name}_${measure.name}`, taken);
        taken.push({ name: metric });
        this.entries.push({ name: `${cube.name}.${measure.name}`, place: measure.place, metric, cube, measure });
      }
    }
    this.built = new Dependencies("measure", context.warnings, (entry) => this.convert(entry));
  }

  async drafts(views: readonly View[]): Promise<MetricDraft[]> {
    const drafts: MetricDraft[] = [];
    for (const entry of this.entries) {
      const draft = await this.built.get(entry);
      if (draft) drafts.push(draft);
    }
    for (const view of views.filter((each) => each.public !== false)) await this.draftView(view);
    return [...drafts, ...this.narrowed];
  }

  /** A view's measure is a metric of its own where the view gives it another number than its cube does. */
  private async draftView(view: View): Promise<void> {
    for (const { path, members } of view.parts) {
      for (const { name, member } of members) {
        const entry = this.entries.find(({ measure }) => measure === member);
        const input = entry && (await this.built.get(entry));
        if (!input || (path.length === 1 && !view.default_filters.length)) continue;
        await this.context.warnings.attempt("measure", { name: `${view.name}.${name}`, place: view.place }, () => {
          const root = named(this.cubes, path[0] ?? "");
          if (!root) throw new LeftOut(`The cube ${path[0]} is left out or not defined.`);
          const defaults = filtersSql(view.default_filters, (name) => {
            const found = named(membersOf(view), name);
            if (!found || "filters" in found.member)
              throw new LeftOut(`Its view filters by ${name}, which is no field.`);
            return rowSql({ kind: "dimension", cube: found.cube, dimension: found.member });
          });
          if (view.default_filters.some(({ unless }) => unless) || defaults?.includes("principal("))
            throw new LeftOut("Its view's default_filters depend on the request.");
          const reached = path.length > 1 ? reachedFrom(root, this.graph.along(path)) : [];
          this.narrow(
            input,
            `${view.name}_${name}`,
            andSql([reached, defaults ?? []].flat()),
            `the view ${view.name} gives`,
          );
        });
      }
    }
  }

  private narrow(input: MetricDraft, wish: string, filter: string | undefined, rows: string): string {
    const expression = sqlName(input.name);
    const description = `${input.name}, over the rows that ${rows}.`;
    const known = this.narrowed.find((each) => each.description === description && each.filter === filter);
    const name =
      known?.name ?? freeName(wish, [...this.entries.map(({ metric }) => ({ name: metric })), ...this.narrowed]);
    if (!known) this.narrowed.push({ name, description, expression, filter });
    return name;
  }

  private async convert(entry: Entry): Promise<MetricDraft> {
    const { cube, measure } = entry;
    if (measure.group_by || measure.reduce_by || measure.add_group_by) {
      throw new LeftOut("It is computed at a grain of its own, which a metric here cannot be.");
    }
    const expression = FORMULAS.includes(measure.type) ? await this.formula(entry) : await this.aggregate(entry);
    const timing = { ...windowOf(measure, cube), ...offsetOf(measure, cube) };
    const conventions = Object.keys(timing).length ? "cube" : undefined;
    if (measure.type === "count_distinct_approx")
      this.context.warnings.differs("measure", entry, "It is counted exactly.");
    const labels = labelsFrom(measure.meta, { unit: measure.currency });
    return { name: entry.metric, ...cubeDocumentation(measure), expression, ...timing, ...labels, conventions };
  }

  /** Cube keeps a group whose rows all fail a measure's filters, as FILTER does. */
  private async aggregate({ cube, measure }: Entry): Promise<string> {
    const opening = AGGREGATES.get(measure.type);
    if (!opening) throw new LeftOut(`Its type ${measure.type} has no equal here.`);
    const countsRows = measure.type === "count" && ["*", "1"].includes(measure.sql?.trim() ?? "*");
    if (!countsRows && !measure.sql) throw new LeftOut("It needs sql.");
    const templates: Template[] = [];
    for (const { sql = "" } of [...(countsRows ? [] : [measure]), ...measure.filters])
      templates.push(await this.parse(sql));
    if (templates.some(hasAggregate)) throw new LeftOut("It holds an aggregate within an aggregate.");
    const parts = templates.map((template) =>
      tidied(render(template, (name) => rowSql(referenceOf(name, cube, this.cubes)))),
    );
    this.requireOwnCube(countsRows ? [] : (templates[0] ?? []), templates.flat(), cube, countsRows);
    // With no SQL, Cube counts the primary key, and so passes over a row where that is NULL.
    const [key, ...restOfKey] = cube.dimensions
      .filter(({ primary_key }) => primary_key && !measure.sql)
      .map((dimension) => rowSql({ kind: "dimension", cube, dimension }));
    const value = countsRows ? (key ?? `${sqlName(cube.name)}.*`) : parts.shift();
    parts.push(...restOfKey.map((part) => `${part} IS NOT NULL`));
    return `${opening}${value})${parts.length ? ` FILTER (WHERE ${andSql(parts)})` : ""}`;
  }

  private async formula({ cube, measure }: Entry): Promise<string> {
    if (!measure.sql) throw new LeftOut("It needs sql.");
    if (measure.filters.length) throw new LeftOut("It has filters on a formula over other measures.");
    requireKnownDivision(measure.sql, this.context);
    const template = await this.parse(measure.sql);
    if (template.every((part) => typeof part === "string")) throw new LeftOut("It holds no aggregate and no measure.");
    const root = measure.multi_stage ? undefined : this.rootOf(template, cube);
    let sql = "";
    for (const part of template) {
      if (typeof part === "string") sql += part;
      else if (part.kind === "aggregate") {
        if (hasAggregate(part.parts)) throw new LeftOut("It holds an aggregate within an aggregate.");
        if (root && root !== cube) throw new LeftOut(`Its aggregate sees only the rows that ${root.name} leads to.`);
        const counted = part.parts.map((each) =>
          typeof each === "string" ? each.replace(/^count_star\(\)/, `count(${sqlName(cube.name)}.*)`) : each,
        );
        sql += render(counted, (name) => rowSql(referenceOf(name, cube, this.cubes)));
        this.requireOwnCube(splitFilter(part).call.parts, part.parts, cube, part.name === "count_star");
      } else {
        const reference = referenceOf(part, cube, this.cubes);
        if (reference.kind !== "measure") throw new LeftOut(`It uses ${rowSql(reference)} outside an aggregate.`);
        const entry = this.entries.find((each) => each.measure === reference.measure);
        const input = await this.built.require(entry?.name ?? "", entry);
        if (measure.rolling_window && (input.window || input.to_date))
          throw new LeftOut("It puts a window over a window.");
        const { name } = reference.cube;
        const routes = root ? this.graph.routes(root.name, name) : [];
        if (root?.draft.joinPaths.get(name)?.some((path) => !routes.map(joinPathName).includes(path)))
          throw new LeftOut(`Its number depends on the view, which has its own path to ${name}.`);
        const filter = root && root !== reference.cube && reachedFrom(root, routes);
        sql += sqlName(
          filter ? this.narrow(input, `${input.name}__in_${root.name}`, filter, `${root.name} leads to`) : input.name,
        );
      }
    }
    return tidied(sql);
  }

  /** Cube computes a formula over one join of all its cubes, which starts at the one that leads to the others. */
  private rootOf(template: Template, cube: Cube): Cube | undefined {
    const used = [...new Set([cube, ...referencesIn(template, cube, this.cubes).map((reference) => reference.cube)])];
    const joins = (root: Cube) =>
      used.reduce((sum, { name }) => sum + (this.graph.routes(root.name, name)[0]?.length ?? Infinity), 0);
    return used.filter((root) => joins(root) < Infinity).sort((a, b) => joins(a) - joins(b))[0];
  }

  /** An aggregate here runs over the finest dataset that its value names, which must be the measure's own cube. */
  private requireOwnCube(value: Template, template: Template, cube: Cube, countsRows: boolean): void {
    const used = referencesIn(template, cube, this.cubes).map((reference) => reference.cube);
    const deciding = namesIn(value).length ? value : template;
    if (!countsRows && !referencesIn(deciding, cube, this.cubes).some((reference) => reference.cube === cube)) {
      throw new LeftOut(`It aggregates ${namesIn(value).length ? "only another cube's values" : "a constant"}.`);
    }
    const factDataset = named(this.model.datasets, cube.name);
    // Back along a one-to-one join, a value would move the aggregate to the other cube's rows, and a filter does not.
    const valued = referencesIn(value, cube, this.cubes).map((reference) => reference.cube);
    const stray = used.find((other) => {
      const dataset = named(this.model.datasets, other.name);
      const [path, ...ties] = factDataset && dataset ? bestPaths(this.model, factDataset, dataset) : [];
      const isOneToOne = (name: string) =>
        this.graph.joins.some((join) => join.oneToOne && join.relationship?.name === name);
      return (
        ties.length ||
        !path?.every((step) => step.forward || (!valued.includes(other) && isOneToOne(step.relationship.name)))
      );
    });
    if (stray) throw new LeftOut(`It uses ${stray.name}, to which ${cube.name} has no single many-to-one path.`);
  }

  private async parse(sql: string): Promise<Template> {
    return (await parseCubeSql(sql, async (text) => [await expressionTemplate(text, this.context.parser)])).flat();
  }
}

function windowOf({ rolling_window }: CubeMeasure, { name, draft }: Cube): Pick<MetricDraft, "window" | "to_date"> {
  if (!rolling_window) return {};
  const { trailing, leading, offset = "end", type = "fixed", granularity } = rolling_window;
  if (!draft.time)
    throw new LeftOut(`Its window follows whichever time a query names, and ${name} has no single time dimension.`);
  const toDate = type === "to_date" ? granularity : /^(\w+)_to_date$/.exec(type)?.[1];
  if (toDate) return { to_date: grainOf(toDate) };
  if (!trailing || leading || offset !== "end" || type !== "fixed") {
    throw new LeftOut("Its window does not trail from the end of each period.");
  }
  return { window: trailing === "unbounded" ? "all" : spanOf(trailing) };
}

function offsetOf({ time_shift: [shift, ...others] }: CubeMeasure, { name, draft }: Cube): Pick<MetricDraft, "offset"> {
  if (!shift) return {};
  if (others.length || shift.type !== "prior")
    throw new LeftOut("Only one time_shift, of type prior, has an equal here.");
  const dimension = shift.time_dimension?.replace(/[{}]/g, "") ?? draft.time;
  if (!draft.time || ![draft.time, `${name}.${draft.time}`, `CUBE.${draft.time}`].includes(dimension ?? "")) {
    throw new LeftOut(`Its time_shift is not along the one time dimension of ${name}.`);
  }
  return { offset: spanOf(shift.interval) };
}
