import { labelsOf } from "../../semantic/metric-labels.js";
import type { MetricLabels } from "../../semantic/model/model.js";
import type { ModelView, VisibleMetric } from "../../semantic/model-view.js";
import { ORIENTATION_BYTES, rankedMetrics } from "../knowledge/ranking.js";
import { lazyPage, patternKeyset } from "../output/cursor.js";
import { abridged, jsonBytes } from "../output/size.js";

const MAX_DESCRIPTION_BYTES = 500;
const MAX_MISTAKES = 5;
/** So few are not worth a second call, even where they overrun the first page a little. */
const FEW_METRICS = 20;
const MORE =
  "The certified and most connected metrics come first. For others, pass a pattern or next_cursor, or use search.";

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

export async function listMetrics(
  model: ModelView,
  request: { readonly pattern?: string; readonly cursor?: string },
  maxBytes: number,
): Promise<MetricList> {
  const keyset = patternKeyset(request);
  const matching = model.model.metrics.filter(({ name, description, synonyms }) =>
    keyset.matches([name, description, ...synonyms]),
  );
  const listed = async (visible: VisibleMetric): Promise<ListedMetric> => {
    const { name, description } = visible.metric;
    return {
      name,
      ...(description && { description: abridged(description, MAX_DESCRIPTION_BYTES) }),
      ...labelsOf(visible.metric, model.model),
      dimensions: await model.dimensionsOf(visible),
    };
  };
  const size = request.cursor || request.pattern ? maxBytes : Math.min(maxBytes, ORIENTATION_BYTES);
  let troubled = model.model.problems.length > 0;
  const pageBeside = (notices: readonly string[], bytes = size) => {
    const ranked = rankedMetrics(model, matching, () => {
      troubled = true;
    });
    return lazyPage(
      ranked,
      listed,
      keyset,
      bytes - jsonBytes({ metrics: [], next_cursor: "", notices: [...notices, MORE] }),
    );
  };
  const first = await pageBeside([]);
  const mistakes = model.showsMistakes && troubled && !request.cursor ? await model.problems() : [];
  const notices = mistakes
    .slice(0, MAX_MISTAKES)
    .map((mistake) => abridged(`Part of the model is not in use. ${mistake}`, 400));

  const cut = notices.length ? await pageBeside(notices) : first;
  const mayBeFew = cut.cursor && size < maxBytes && cut.page.length < FEW_METRICS;
  const longer = mayBeFew && (await pageBeside(notices, Math.min(maxBytes, 2 * size)));
  const { page, cursor } = longer && !longer.cursor && longer.page.length <= FEW_METRICS ? longer : cut;
  return {
    metrics: page,
    ...(cursor && { next_cursor: cursor }),
    notices: cursor && !request.cursor ? [...notices, MORE] : notices,
  };
}
