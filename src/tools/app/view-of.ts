import type { CallContext } from "../../lakehouse/lakehouse.js";
import type { QueryResult } from "../../query/result.js";
import { metricsIn, metricsNamed } from "../../semantic/metric-labels.js";
import { metricFacts } from "../knowledge/articles.js";
import { jsonBytes, leadingItems } from "../output/size.js";
import type { AppView } from "./view.js";

/** For the picture and the rows together, since some clients refuse a result of a megabyte. */
const MAX_BYTES = 800_000;

/** Made in the same call as the answer, so the definitions are those that gave it. */
export async function viewOf(
  { model, timeZone, limits }: CallContext,
  whole?: QueryResult,
  png?: Uint8Array,
): Promise<AppView> {
  const used = new Set(model.requests.flatMap((request) => metricsNamed(request, model.model)));
  // A set's loop also visits what is added during it, and so reaches the parts of parts.
  for (const { expression } of used) for (const part of metricsIn(expression, model.model)) used.add(part);
  const definitions = (await model.metrics([...used])).map(({ metric }) => ({
    name: metric.name,
    description: metric.description,
    facts: metricFacts(metric, model.model),
  }));
  const fits = whole && jsonBytes(whole) + ((png?.length ?? 0) * 4) / 3 <= MAX_BYTES;
  return { timeZone, definitions: leadingItems(definitions, limits.maxResultBytes), ...(fits && { whole }) };
}
