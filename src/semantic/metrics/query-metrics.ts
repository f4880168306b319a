import { hasCode, LakehouseError } from "../../errors.js";
import type { QueryResult } from "../../query/result.js";
import type { Session } from "../../query/session.js";
import { messageWithoutPosition } from "../../sql/position.js";
import { labelColumns, statusNotices } from "../metric-labels.js";
import { isQuery } from "../model/model.js";
import type { ModelView } from "../model-view.js";
import type { CountDuplicates } from "./check/keys.js";
import { compile } from "./compile.js";
import type { MetricRequest } from "./request.js";

export interface MetricResult extends QueryResult {
  /** With `totals`: one more row, with NULL for the groups. */
  readonly totals?: QueryResult["rows"][number];
  /** As it was before policy. It runs as it is in `run-sql`. */
  readonly sql: string;
  readonly snapshots_before?: readonly string[];
}

export async function queryMetrics(
  session: Session,
  model: ModelView,
  request: MetricRequest & { readonly maxRows?: number },
  countDuplicates?: CountDuplicates,
): Promise<MetricResult> {
  const { asOf, snapshots, maxRows, dryRun } = request;
  // A dry run's SQL may be run later, so its keys are tested too. `check` only compiles, and gives no `countDuplicates`.
  const checker = dryRun && !countDuplicates ? undefined : { session, countDuplicates };
  const compiled = await compile(request, model, checker).catch((error) => model.explain(error));
  model.requests.push(request);
  const { sql, totalsSql, sources, snapshotsBefore } = compiled;
  const notices = [...(await statusNotices(request, model)), ...compiled.notices];
  // The compiler sees the masks on a table's columns, but not inside a dataset that is a query or a view.
  const refuseRedacted = sources.some(
    ({ dataset, tables }) => isQuery(dataset.source) || tables.some(({ isView }) => isView),
  );
  const run = (text: string, reserved: unknown) =>
    session
      .query({
        sql: text,
        asOf,
        snapshots,
        maxRows,
        dryRun: dryRun || request.asTable !== undefined,
        refuseRedacted,
        reservedBytes: Buffer.byteLength(JSON.stringify(reserved)),
      })
      .catch((error: unknown) => {
        if (!hasCode(error, "INVALID_SQL")) throw error;
        const cause = messageWithoutPosition(error).replace(/ Candidate functions:.*/s, "");
        if ((snapshotsBefore || request.compare) && /argument types '-\((\w+), \1\)'/.test(cause))
          throw new LakehouseError(
            "INVALID_ARGUMENT",
            `${request.compare ? "compare" : "compare_as_of"} subtracts, so each metric must be a number or a time. ${cause}`,
          );
        throw new LakehouseError(
          "INVALID_ARGUMENT",
          `The request does not fit the tables${asOf || snapshotsBefore ? " at that point in their history" : ""}. ${cause}`,
        );
      });
  const [total] = totalsSql ? (await run(totalsSql, [])).rows : [];
  const extra = {
    ...(total && { totals: [...request.by.map(() => null), ...total] }),
    sql,
    ...(snapshotsBefore && { snapshots_before: snapshotsBefore }),
  };
  const result = await run(sql, [extra, notices]);
  const tableOf = (entry: string): string => entry.slice(0, entry.lastIndexOf("@"));
  const current = result.snapshots.filter(
    (entry, index, all) => !snapshotsBefore || all.findIndex((other) => tableOf(other) === tableOf(entry)) === index,
  );
  const columns = labelColumns(result.columns, request.metrics, model.model);
  return {
    ...result,
    columns,
    snapshots: current,
    notices: [...notices, ...(request.asTable ? [] : result.notices)],
    ...extra,
  };
}
