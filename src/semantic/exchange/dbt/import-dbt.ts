import type { ImportContext } from "../context.js";
import type { Item } from "../documents.js";
import type { Draft } from "../draft.js";
import { type DbtDataset, datasetOf } from "./datasets.js";
import { EntityGraph } from "./graph.js";
import { DbtMetrics } from "./metrics.js";
import { readProject } from "./project.js";

export async function importDbt(documents: readonly Item[], context: ImportContext): Promise<Draft> {
  const { losses } = context;
  const project = readProject(documents, losses);
  const datasets: DbtDataset[] = [];
  for (const model of project.models) {
    const dataset = await losses.attempt("semantic model", model, () => datasetOf(model, context));
    if (dataset) datasets.push(dataset);
  }
  const graph = new EntityGraph(datasets, losses);
  const metrics = await new DbtMetrics(project.metrics, graph, context).drafts();
  return { datasets: datasets.map(({ draft }) => draft), relationships: graph.relationships, metrics };
}
