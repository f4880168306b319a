import { labelsOf, statusRank } from "../../semantic/metric-labels.js";
import type { MetricLabels } from "../../semantic/model/model.js";
import type { ModelView } from "../../semantic/model-view.js";
import { keysetPage, patternKeyset } from "../output/cursor.js";
import { abridged, jsonBytes } from "../output/size.js";

const MAX_DESCRIPTION_BYTES = 500;
const MAX_MISTAKES = 5;

export interface ListedMetric extends MetricLabels {
  readonly name: string;
  readonly description?: string;
  readonly dimensions: readonly string[];
}

export interface MetricList {
  readonly metrics: readonly ListedMetric[];
  readonly next_cursor?: string;
  readonly notices: readonly string[];
}

const keyOf = (metric: MetricLabels & { readonly name: string }): string => `${statusRank(metric)}${metric.name}`;

export async function listMetrics(
  model: ModelView,
  request: { readonly pattern?: string; readonly cursor?: string },
  maxBytes: number,
): Promise<MetricList> {
  const keyset = patternKeyset(request);
  const matching = model.model.metrics.filter(
    (metric) => keyOf(metric) > keyset.after && keyset.matches([metric.name, metric.description, ...metric.synonyms]),
  );
  const rest: ListedMetric[] = [];
  for (const visible of await model.metrics(matching)) {
    const { name, description } = visible.metric;
    const dimensions = await model.dimensionsOf(visible);
    rest.push({
      name,
      ...(description && { description: abridged(description, MAX_DESCRIPTION_BYTES) }),
      ...labelsOf(visible.metric, model.model),
      dimensions,
    });
  }
  const troubled = rest.length < matching.length || model.model.problems.length > 0;
  const mistakes = model.showsMistakes && troubled && !request.cursor ? await model.problems() : [];
  const notices = mistakes
    .slice(0, MAX_MISTAKES)
    .map((mistake) => abridged(`Part of the model is not in use. ${mistake}`, 400));

  const room = maxBytes - jsonBytes({ metrics: [], next_cursor: "", notices });
  const { page, cursor } = keysetPage(rest, keyOf, keyset, room);
  return { metrics: page, ...(cursor && { next_cursor: cursor }), notices };
}
