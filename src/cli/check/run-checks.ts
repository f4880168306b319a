import type { Config } from "../../config/config.js";
import { loadConfig } from "../../config/load.js";
import { messageOf } from "../../errors.js";
import type { TableName } from "../../table/names.js";
import type { LakeFlags } from "../lake.js";
import { checkAccess } from "./access.js";
import { checkStorage, listCatalogs } from "./catalogs.js";
import { checkContracts } from "./contracts.js";
import { checkCoverage } from "./coverage.js";
import { type Area, counted, explained, type Finding, type Findings, failed, ok } from "./finding.js";
import { checkTests } from "./model-tests.js";
import { Operator } from "./operator.js";
import { type CheckedRef, resolveCheckedRef } from "./ref.js";
import { checkModels, checkVerifiedQueries, checkWiki } from "./semantic.js";
import { checkUndeclaredJoins } from "./undeclared-joins.js";

export interface ReportLine extends Finding {
  readonly check: Area;
}

/** Every line of the report, as soon as it is known. Whatever goes wrong is a line too. */
export async function* runChecks(
  { as, ...source }: LakeFlags,
  ref: string | undefined,
  stop: AbortSignal,
): AsyncIterable<ReportLine> {
  let config: Config;
  let operator: Operator;
  try {
    config = loadConfig(source);
    operator = new Operator(config, as, stop);
  } catch (error) {
    const fix = "Correct it and run again: nothing else was tested.";
    for (const message of messageOf(error).split("\n")) yield { check: "config", ...failed(message, fix) };
    return;
  }
  yield {
    check: "config",
    ...ok(`${config.file ?? "from the command line"}: ${counted(config.catalogs.length, "catalog")}`),
  };

  let sound = true;
  try {
    for await (const line of checkLake(operator, ref)) {
      if (stop.aborted) break;
      sound &&= line.status !== "failed";
      yield line;
    }
  } finally {
    await operator.close();
  }

  try {
    operator.audit("check", { ref }, stop.aborted ? "CANCELLED" : sound ? "ok" : "QUERY_FAILED");
    yield { check: "audit", ...ok(`recorded this run in ${config.audit.path}`) };
  } catch (error) {
    yield { check: "audit", ...failed(explained(error), `Make ${config.audit.path} writable, or set audit.path.`) };
  }
}

async function* checkLake(operator: Operator, ref: string | undefined): AsyncIterable<ReportLine> {
  const { inventory, findings } = await listCatalogs(operator);
  for (const finding of findings) yield { check: "catalog", ...finding };
  yield* lines("storage", () => checkStorage(operator, inventory));
  yield* lines("policies", () => checkAccess(operator, inventory));
  const followed: TableName[] = [];
  yield* lines("coverage", () => checkCoverage(operator, inventory, followed));

  const untested = (check: Area, message: string): ReportLine => ({
    check,
    ...failed(message, "Mend that first, then run again."),
  });
  if (!inventory.catalogs.length) {
    // Every name in every file would be reported as missing.
    return yield untested(
      "contracts",
      "Models, wiki, verified queries and contracts were not tested: no catalog answered.",
    );
  }
  let checkedRef: CheckedRef | undefined;
  try {
    if (ref !== undefined) checkedRef = await resolveCheckedRef(ref, operator, inventory);
  } catch (error) {
    return yield untested("contracts", `"${ref}" could not be judged. ${explained(error)}`);
  }
  yield* lines("models", () => checkModels(operator, checkedRef));
  if (!checkedRef) yield* lines("models", () => checkUndeclaredJoins(operator));
  yield* lines("wiki", () => checkWiki(operator));
  yield* lines("queries", () => checkVerifiedQueries(operator, checkedRef));
  yield* lines("tests", () => checkTests(operator, checkedRef));
  yield* lines("contracts", () => checkContracts(operator, checkedRef, followed));
}

/** A check that breaks off is a failure, and the next one still runs. */
async function* lines(check: Area, findings: () => Findings): AsyncIterable<ReportLine> {
  try {
    for await (const finding of findings()) yield { check, ...finding };
  } catch (error) {
    yield { check, ...failed(`The check broke off. ${explained(error)}`, "Mend that, then run again.") };
  }
}
