import { LakehouseError } from "../../errors.js";
import type { CallContext } from "../../lakehouse/lakehouse.js";
import type { QueryResult } from "../../query/result.js";
import { type ModelTest, readTests } from "../../semantic/model/model-tests.js";
import { parseUnchecked } from "../../sql/parse.js";
import { nodesAt } from "../../sql/tree.js";
import { didYouMean, nearest } from "../../suggest.js";
import { queryMetrics } from "../../tools/query-metrics.js";
import { runSql } from "../../tools/run-sql/tool.js";
import { counted, explained, type Findings, failed, withSummary } from "./finding.js";
import type { Operator } from "./operator.js";
import type { CheckedRef } from "./ref.js";
import { differingRows, rowsText } from "./same-rows.js";

export async function* checkTests(operator: Operator, checkedRef: CheckedRef | undefined): Findings {
  const { tests, problems } = readTests(operator.config.semanticModels);
  async function* findings(): Findings {
    for (const problem of problems) yield failed(problem, "Correct the test at that line.");
    for (const test of tests) {
      const failure = await failureOf(test, operator, checkedRef);
      if (!failure) continue;
      yield failed(
        `${test.place}: test "${test.name}" ${failure}`,
        "Undo the change, or update the test if it is meant.",
      );
    }
  }
  if (tests.length || problems.length) yield* withSummary(findings(), () => `${counted(tests.length, "test")} passed`);
}

async function failureOf(
  test: ModelTest,
  operator: Operator,
  ref: CheckedRef | undefined,
): Promise<string | undefined> {
  const principals = operator.config.access?.principals ?? new Map();
  // A misspelt name would see no table, and so pass every test that expects NOT_FOUND.
  if (test.as !== undefined && !principals.has(test.as)) {
    return `runs as "${test.as}", who is not a principal.${didYouMean(nearest(test.as, principals.keys(), 1))}`;
  }
  const work = (context: CallContext) => run(test, context, ref);
  try {
    const { result, inOrder } = await (test.as === undefined
      ? operator.step(work)
      : operator.stepAs({ principal: test.as, roles: [], attributes: {} }, work));
    if (!test.rows) return `expects the error ${test.error}, but got ${counted(result.rows.length, "row")}.`;
    const { unexpected, missing } = differingRows(result, test.rows, inOrder);
    if (result.truncated && test.ask?.max_rows === undefined) {
      return `expects ${counted(test.rows.length, "row")}, but got more, or more than fit in a result.`;
    }
    if (!unexpected.length && !missing.length) return undefined;
    return `expects ${rowsText(missing)}, but got ${rowsText(unexpected)}.`;
  } catch (error) {
    if (!(error instanceof LakehouseError)) throw error;
    if (error.code === test.error) return undefined;
    return `expects ${test.error ?? "rows"}, but got ${error.code}: ${explained(error)}`;
  }
}

/** Through the tools, so that a test means what a caller's same arguments do. */
async function run({ ask, sql, as_of, snapshots, rows }: ModelTest, context: CallContext, ref: CheckedRef | undefined) {
  const asked = { as_of, snapshots, ...ask };
  const args = {
    max_rows: Math.min((rows?.length ?? 0) + 10, context.limits.maxRows),
    ...asked,
    ...(ref && asked.as_of === undefined && !asked.snapshots && { snapshots: ref.snapshots }),
  };
  const { data } = await (sql ? runSql.answer({ ...args, sql }, context) : queryMetrics.answer(args, context));
  const parsed = sql && (await context.session.analyze((...engine) => parseUnchecked(sql, ...engine)));
  const inOrder = parsed
    ? nodesAt(parsed.query, "modifiers").some(({ type }) => type === "ORDER_MODIFIER")
    : ask?.order_by !== undefined;
  // Both tools answer with one.
  return { result: data as QueryResult, inOrder };
}
