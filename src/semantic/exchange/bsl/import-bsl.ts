import { isRecord } from "../../../text-files/validation.js";
import type { ImportContext } from "../conversion.js";
import type { YamlItem } from "../documents.js";
import type { ModelDraft } from "../draft.js";
import { draftJoins } from "./joins.js";
import { draftMeasures } from "./measures.js";
import { type BslModel, readModel } from "./models.js";

/** Every mapping at the top of a file is a model, but for the connection. */
const modelsIn = (document: YamlItem): YamlItem[] =>
  document.entries().filter(({ name, value }) => name !== "profile" && isRecord(value));

export const isBsl = (document: YamlItem): boolean =>
  modelsIn(document).some(
    (model) => model.at("table").value && ["dimensions", "measures"].some((key) => isRecord(model.at(key).value)),
  );

export async function importBsl(documents: readonly YamlItem[], context: ImportContext): Promise<ModelDraft> {
  const models: BslModel[] = [];
  for (const item of context.warnings.distinct("model", documents.filter(isBsl).flatMap(modelsIn))) {
    const model = await readModel(item, context);
    if (model) models.push(model);
  }
  const metrics = await draftMeasures(models, context);
  return { datasets: models.map(({ draft }) => draft), relationships: draftJoins(models, context.warnings), metrics };
}
