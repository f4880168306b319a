import { hasCode, LakehouseError } from "../../errors.js";
import { type Metric, named } from "../model/model.js";
import type { ModelView } from "../model-view.js";
import { type Formula, formulaOf, outsideAggregate } from "./resolve/formula.js";
import { expressionTemplate, type Identifier, type Template } from "./template.js";

/** The formulas of the metrics that a request defines, by name. They may use each other, and the metrics that the caller sees. */
export async function resolveWritten(written: readonly Metric[], view: ModelView): Promise<Map<string, Formula>> {
  const resolver = view.resolver.withWritten(written);
  // The view alone can refuse a hidden metric just as it refuses a missing one, so it is asked before any formula is made.
  for (const metric of written) {
    await naming(metric, async () => {
      for (const { path } of metricsIn(await expressionTemplate(metric.expression, resolver.session))) {
        const name = path.join(".");
        if (named(written, name)) continue;
        if (path.length > 1 && !(await view.has(name))) throw outsideAggregate(path);
        await view.require(name);
      }
    });
  }
  const formulas = new Map<string, Formula>();
  for (const metric of written) formulas.set(metric.name, await naming(metric, () => formulaOf(metric, resolver)));
  return formulas;
}

export function writtenNotices(names: readonly string[]): string[] {
  const predicate =
    names.length > 1 ? "are written in this request, and each is" : "is written in this request, and is";
  return names.length ? [`${names.join(", ")} ${predicate} not an agreed definition.`] : [];
}

/** The names outside any aggregate. */
const metricsIn = (template: Template): Identifier[] =>
  template.flatMap((part) =>
    typeof part === "string" || part.kind === "aggregate" ? [] : part.share ? metricsIn(part.share.of) : part,
  );

async function naming<T>({ name }: Metric, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!hasCode(error, "INVALID_ARGUMENT", "INVALID_SQL", "NOT_ALLOWED", "NOT_FOUND")) throw error;
    throw new LakehouseError(error.code, `In "${name}": ${error.message}`);
  }
}
