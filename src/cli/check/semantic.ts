import { existsSync } from "node:fs";
import { hasCode, messageOf } from "../../errors.js";
import type { Session } from "../../query/session.js";
import { queryMetrics } from "../../semantic/metrics/query-metrics.js";
import { measuresOf } from "../../semantic/metrics/resolve/formula.js";
import { type Dataset, named } from "../../semantic/model/model.js";
import { ModelView, type VisibleDataset } from "../../semantic/model-view.js";
import { WikiFolder } from "../../semantic/wiki-folder.js";
import { counted, explained, type Findings, failed, ok, warning, withSummary } from "./finding.js";
import type { Operator } from "./operator.js";
import type { CheckedRef } from "./ref.js";

const MODEL_FIX = "Correct the model at that line.";

export async function* checkModels(operator: Operator, checkedRef: CheckedRef | undefined): Findings {
  const folder = operator.config.semanticModels;
  if (!folder) return yield ok("none");
  if (!existsSync(folder))
    return yield failed(`There is no folder ${folder}.`, "Create it, or correct semantic-models.");

  const { problems, metrics, datasets } = await operator.stepWithoutContracts(async ({ model, session }) => {
    // Verified queries have their own lines.
    const view = new ModelView({ ...model.model, verifiedQueries: [] }, session);
    return { problems: await view.problems(), metrics: await view.metrics(), datasets: await view.datasets() };
  });
  let keys = 0;

  async function* findings(): Findings {
    for (const problem of problems) yield failed(problem, MODEL_FIX);
    for (const { metric, formula } of metrics) {
      // A metric with a window or an offset has a value only when it is grouped by time.
      // A share is tried with no groups, since it may need some of its own.
      const measures = measuresOf(formula);
      const span = measures.some(({ whole }) => whole) ? { period: "yesterday" } : { by: ["time:day"] };
      const when = measures.some(({ window, offsets }) => window || offsets.length) && span;
      try {
        await operator.stepWithoutContracts(({ session, model }) =>
          queryMetrics(session, model, { metrics: [metric.name], by: [], ...when, orderBy: [], dryRun: true }),
        );
      } catch (error) {
        const message = `${metric.place}: metric "${metric.name}" does not run. ${messageOf(error).replace(/\s*Candidate functions:.*/s, "")}`;
        yield hasCode(error, "LIMIT_EXCEEDED") ? warning(message) : failed(message, MODEL_FIX);
      }
    }
    for (const dataset of datasets) {
      // With `--ref`, a broken key in another table must not keep a sound load from being published.
      if (checkedRef && !dataset.tables.some(({ name }) => checkedRef.tables.has(name))) continue;
      for (const key of keysOf(dataset.dataset)) {
        let verified = true;
        for await (const finding of checkKey(dataset, key, operator, checkedRef)) {
          verified = false;
          yield finding;
        }
        if (verified) keys++;
      }
    }
  }
  yield* withSummary(
    findings(),
    () =>
      `${counted(datasets.length, "dataset")}, ${counted(metrics.length, "metric")} compiled, ${counted(keys, "key")} verified`,
  );
}

const keysOf = ({ primaryKey, uniqueKeys }: Dataset) => [primaryKey, ...uniqueKeys].filter((key) => key.length);

async function* checkKey(
  { dataset, tables: [table], isTable, fields }: VisibleDataset,
  key: readonly string[],
  operator: Operator,
  checkedRef: CheckedRef | undefined,
): Findings {
  const subject = `${dataset.place}: the key (${key.join(", ")}) of dataset "${dataset.name}"`;
  const columns = key.map((part) => named(fields, part)?.column);
  if (!table || !isTable || !columns.every((column) => column !== undefined)) {
    return yield warning(`${subject} was not verified, since it is not made of one table's columns.`);
  }
  try {
    const verdict = await operator.step(({ contracts }) =>
      contracts.verifyKey(table, columns, { snapshots: checkedRef?.snapshots }),
    );
    if (verdict?.outcome === "passed") return;
    // Unlike a primary key, a unique key may be NULL.
    if (verdict?.outcome === "failed" && key !== dataset.primaryKey && !verdict.duplicates) return;
    yield verdict?.outcome === "failed"
      ? failed(
          `${subject} does not identify a row: ${verdict.detail}`,
          "Mend the rows or the key: joins on it count rows twice.",
        )
      : failed(`${subject} could not be verified. ${verdict?.detail ?? ""}`, "Run again, or raise limits.timeout.");
  } catch (error) {
    const message = `${subject} could not be verified. ${explained(error)}`;
    yield hasCode(error, "CONTRACT_BLOCKED") ? warning(message) : failed(message, "Mend the table, then run again.");
  }
}

const HIDDEN = "Until then nobody sees the page, or its caution.";

export function checkWiki(operator: Operator): Findings {
  const folder = new WikiFolder(operator.config.semanticModels);
  const pages = folder.pages();
  async function* findings(): Findings {
    for (const problem of folder.problems()) yield failed(problem, `Correct its front matter. ${HIDDEN}`);
    const problems = await operator.step(async ({ session }) => {
      const names = [...new Set(pages.flatMap(({ tables }) => tables))];
      return new Map(await Promise.all(names.map(async (name) => [name, await problemWith(name, session)] as const)));
    });
    for (const { path, tables } of pages) {
      for (const problem of tables.flatMap((name) => problems.get(name) ?? [])) {
        yield failed(`wiki/${path}.md: ${problem}`, `Correct tables in its front matter. ${HIDDEN}`);
      }
    }
  }
  return withSummary(findings(), () => (pages.length ? counted(pages.length, "page") : "none"));
}

async function problemWith(name: string, session: Session): Promise<string | undefined> {
  if (await session.find(name, { shared: true })) return undefined;
  // Only `table` says why: no such table, with the nearest names, or which ones it could mean.
  return session.table(name).then(() => undefined, messageOf);
}

/** Runs each for real, since a cast or a division fails only on data. */
export async function* checkVerifiedQueries(operator: Operator, checkedRef: CheckedRef | undefined): Findings {
  const queries = await operator.step(async ({ model }) => model.model.verifiedQueries);
  let ran = 0;
  async function* findings(): Findings {
    for (const { sql, place, question } of queries) {
      try {
        await operator.step(({ session }) => session.query({ sql, snapshots: checkedRef?.snapshots }));
        ran++;
      } catch (error) {
        const message = `${place}: "${question}" does not run. ${explained(error)}`;
        // Only a warning, since the check of contracts reports the failure.
        yield hasCode(error, "CONTRACT_BLOCKED") ? warning(message) : failed(message, "Correct its sql, or remove it.");
      }
    }
  }
  yield* withSummary(findings(), () =>
    queries.length ? `${counted(ran, "verified query", "verified queries")} ran` : "none",
  );
}
