import type { ImportContext, Warnings } from "../conversion.js";
import type { YamlItem } from "../documents.js";
import type { ModelDraft } from "../draft.js";
import { DimensionGraph } from "./graph.js";
import { SmlMetrics } from "./metrics.js";
import { readRepository } from "./repository.js";
import { draftPolicies } from "./row-security.js";

const READ = ["catalog", "connection", "dataset", "dimension", "metric", "metric_calc", "model", "row_security"];

/** What a model, a dimension or a package file holds beside what is imported. */
const EXTRAS = {
  perspectives: "Everyone sees what it hides. If it guards data, hide those columns in access.policies.",
  drillthroughs: "Ask run-sql for the rows.",
  calculation_groups: "Use query-metrics' compare and share, or a metric with a window or an offset.",
  packages: "Copy its files into this folder. Any row security that they hold is missing until then.",
};

export async function importSml(documents: readonly YamlItem[], context: ImportContext): Promise<ModelDraft> {
  const repository = await readRepository(documents, context);
  const graph = new DimensionGraph(repository, context.warnings);
  await graph.build();
  const converter = new SmlMetrics(repository, graph, context);
  const metrics = await converter.drafts();
  graph.pinPaths([...converter.facts]);
  listExtras(documents, context.warnings);
  return {
    datasets: graph.nodes.map(({ draft }) => draft),
    relationships: graph.edges.map(({ relationship }) => relationship),
    metrics,
    policies: await draftPolicies(repository, context),
  };
}

function listExtras(documents: readonly YamlItem[], warnings: Warnings): void {
  for (const document of documents) {
    const type = document.at("object_type").value;
    if (type && !READ.includes(String(type)))
      warnings.leftOut(String(type), document, "This kind of object is not read.");
    for (const [key, advice] of Object.entries(EXTRAS))
      for (const item of document.list(key)) warnings.leftOut(key.slice(0, -1).replace("_", " "), item, advice);
  }
}
