import { sqlName } from "../../metrics/names.js";
import { shortestPaths } from "../../metrics/paths.js";
import {
  expressionTemplate,
  hasAggregate,
  namesIn,
  render,
  splitFilter,
  type Template,
} from "../../metrics/template.js";
import { type Model, named } from "../../model/model.js";
import type { ImportContext } from "../context.js";
import { Dependencies } from "../dependencies.js";
import { freeName, grainOf, type MetricDraft, spanOf } from "../draft.js";
import { LeftOut } from "../losses.js";
import { allOf, tidied } from "../sql-text.js";
import { type Cube, cubeWords } from "./cubes.js";
import { parseCubeSql, referenceOf, referencesIn, rowSql } from "./references.js";
import type { CubeMeasure } from "./schema.js";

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
  private readonly built: Dependencies<Entry, MetricDraft>;

  constructor(
    private readonly cubes: readonly Cube[],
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
    this.built = new Dependencies("measure", context.losses, (entry) => this.convert(entry));
  }

  async drafts(): Promise<MetricDraft[]> {
    const drafts: MetricDraft[] = [];
    for (const entry of this.entries) {
      const draft = await this.built.get(entry);
      if (draft) drafts.push(draft);
    }
    return drafts;
  }

  private async convert(entry: Entry): Promise<MetricDraft> {
    const { cube, measure } = entry;
    if (measure.group_by || measure.reduce_by || measure.add_group_by) {
      throw new LeftOut("It is computed at a grain of its own, which a metric here cannot be.");
    }
    const expression = FORMULAS.includes(measure.type) ? await this.formula(entry) : await this.aggregate(entry);
    const timing = { ...windowOf(measure, cube), ...offsetOf(measure, cube) };
    if (measure.type === "count_distinct_approx")
      this.context.losses.differs("measure", entry, "It is counted exactly.");
    return { name: entry.metric, ...cubeWords(measure), expression, ...timing };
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
    this.requireHome(countsRows ? [] : (templates[0] ?? []), templates.flat(), cube, countsRows);
    const value = countsRows ? `${sqlName(cube.name)}.*` : parts.shift();
    return `${opening}${value})${parts.length ? ` FILTER (WHERE ${allOf(parts)})` : ""}`;
  }

  private async formula({ cube, measure }: Entry): Promise<string> {
    if (!measure.sql) throw new LeftOut("It needs sql.");
    if (measure.filters.length) throw new LeftOut("It has filters on a formula over other measures.");
    const template = await this.parse(measure.sql);
    if (template.every((part) => typeof part === "string")) throw new LeftOut("It holds no aggregate and no measure.");
    let sql = "";
    for (const part of template) {
      if (typeof part === "string") sql += part;
      else if (part.kind === "aggregate") {
        if (hasAggregate(part.parts)) throw new LeftOut("It holds an aggregate within an aggregate.");
        const counted = part.parts.map((each) =>
          typeof each === "string" ? each.replace(/^count_star\(\)/, `count(${sqlName(cube.name)}.*)`) : each,
        );
        sql += render(counted, (name) => rowSql(referenceOf(name, cube, this.cubes)));
        this.requireHome(splitFilter(part).call.parts, part.parts, cube, part.name === "count_star");
      } else {
        const reference = referenceOf(part, cube, this.cubes);
        if (reference.kind !== "measure") throw new LeftOut(`It uses ${rowSql(reference)} outside an aggregate.`);
        const entry = this.entries.find((each) => each.measure === reference.measure);
        const input = await this.built.require(entry?.name ?? "", entry);
        if (measure.rolling_window && (input.window || input.to_date))
          throw new LeftOut("It puts a window over a window.");
        sql += sqlName(input.name);
      }
    }
    return tidied(sql);
  }

  /** An aggregate here runs over the finest dataset that its value names, which must be the measure's own cube. */
  private requireHome(value: Template, template: Template, cube: Cube, countsRows: boolean): void {
    const used = referencesIn(template, cube, this.cubes).map((reference) => reference.cube);
    const deciding = namesIn(value).length ? value : template;
    if (!countsRows && !referencesIn(deciding, cube, this.cubes).some((reference) => reference.cube === cube)) {
      throw new LeftOut(`It aggregates ${namesIn(value).length ? "only another cube's values" : "a constant"}.`);
    }
    const home = named(this.model.datasets, cube.name);
    const reachable = [...(home ? shortestPaths(this.model, home, true) : [])];
    const stray = used.find(
      ({ name }) => !reachable.some(([dataset, paths]) => dataset.name === name && paths.length === 1),
    );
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
