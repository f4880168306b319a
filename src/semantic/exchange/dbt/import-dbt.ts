import type { ImportContext } from "../conversion.js";
import type { YamlItem } from "../documents.js";
import type { ModelDraft } from "../draft.js";
import { Conversions } from "./conversions.js";
import { type DbtDataset, datasetOf } from "./datasets.js";
import { EntityGraph } from "./graph.js";
import { DbtMetrics } from "./metrics.js";
import { readProject } from "./project.js";
import { TableNames } from "./table-names.js";
import { calendarOf } from "./time-spines.js";

export async function importDbt(
  documents: readonly YamlItem[],
  context: ImportContext,
  path: string,
): Promise<ModelDraft> {
  const { warnings } = context;
  const project = readProject(documents, warnings);
  const tables = new TableNames(path, documents);
  const datasets: DbtDataset[] = [];
  for (const model of project.models) {
    const dataset = await warnings.attempt("semantic model", model, () =>
      datasetOf(model, tables.of(model, context.namespace), context),
    );
    if (dataset) datasets.push(dataset);
  }
  const graph = new EntityGraph(datasets, warnings);
  const conversions = new Conversions(graph);
  const metrics = await new DbtMetrics(project.metrics, graph, conversions, context).drafts();
  const drafts = [...datasets, ...conversions.all.map(({ dataset }) => dataset)].map(({ draft }) => draft);
  const spine = await calendarOf(documents, tables, drafts, context);
  return {
    calendar: spine?.calendar,
    datasets: spine ? [...drafts, spine.dataset] : drafts,
    relationships: [...graph.relationships, ...conversions.all.map(({ relationship }) => relationship)],
    metrics,
  };
}
