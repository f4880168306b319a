import { sqlName, sqlPath } from "../../metrics/sql-text.js";
import { hasAggregate, namesIn } from "../../metrics/template.js";
import { Dependencies, type ImportContext, LeftOut } from "../conversion.js";
import { documentationOf, freeName, labelsFrom, type MetricDraft } from "../draft.js";
import { parseExpression, tidied } from "../imported-sql.js";
import { type Scope, translate } from "./ibis.js";
import { type BslModel, readEntries } from "./models.js";
import { parsePython } from "./python.js";
import { measureSchema } from "./schema.js";

/** On a list, Boring Semantic Layer applies these to its elements, and SQL to the whole. The others fail on a list. */
const TAKE_LISTS = ["count", "nunique", "min", "max", "median", "quantile"];

/** A measure keeps its name, unless another model has one of that name too. */
export async function draftMeasures(models: readonly BslModel[], context: ImportContext): Promise<MetricDraft[]> {
  const { warnings, parser } = context;
  const written = models.flatMap((model) =>
    warnings.distinct(
      "measure",
      ["measures", "calculated_measures"].flatMap((key) =>
        readEntries("measure", model.item.at(key), measureSchema, warnings).map((each) => ({
          ...each,
          model,
          isCalculated: key !== "measures",
        })),
      ),
    ),
  );
  const taken = written.map(({ name }) => ({ name }));
  const measures = written.map((measure) => {
    const { name, model } = measure;
    const isShared = written.some((other) => other !== measure && other.name.toLowerCase() === name.toLowerCase());
    const metric = isShared ? freeName(`${model.name}_${name}`, taken) : name;
    taken.push({ name: metric });
    return { ...measure, name: `${model.name}.${name}`, metric };
  });

  type Measure = (typeof measures)[number];
  const built: Dependencies<Measure, MetricDraft> = new Dependencies("measure", warnings, async (measure) => {
    const { model, metric: name } = measure;
    const sibling = (own: string) => measures.find((each) => each.name === `${model.name}.${own}`);
    const used: string[] = [];
    let conventions: MetricDraft["conventions"];
    const rows: Scope = {
      resolve([column = "", ...members]) {
        if (measure.isCalculated && sibling(column)) throw new LeftOut(`It aggregates the measure ${column} again.`);
        return { sql: sqlPath([model.name, model.draft.column(column), ...members]) };
      },
    };
    const { sql } = translate(parsePython(measure.expr), {
      resolve(path) {
        used.push(path.join("."));
        return { sql: sqlName(sibling(path.join("."))?.metric ?? "") };
      },
      aggregates: {
        rows,
        star: `${sqlName(model.name)}.*`,
        onColumn(method) {
          if (TAKE_LISTS.includes(method)) conventions = "bsl";
        },
      },
    });
    for (const own of used) await built.require(own, sibling(own));
    const template = await parseExpression(sql, parser);
    const inShares = namesIn(template).flatMap(({ share }) => share?.of ?? []);
    if (!used.length && !hasAggregate([...template, ...inShares])) throw new LeftOut("It holds no aggregate.");
    const documentation = documentationOf(name, undefined, measure.description);
    return { name, ...documentation, expression: tidied(sql), ...labelsFrom(measure.metadata), conventions };
  });
  const drafts: MetricDraft[] = [];
  for (const measure of measures) drafts.push(...[(await built.get(measure)) ?? []].flat());
  return drafts;
}
