import { z } from "zod";
import { maxRows } from "../arguments/common.js";
import { portableSchema } from "../arguments/input-schema.js";
import { parseArguments } from "../arguments/parse.js";
import { LakehouseError, messageOf } from "../errors.js";
import type { MetricsTable } from "../query/context.js";
import type { Session } from "../query/session.js";
import { metricArguments, requestOf } from "./metrics/arguments.js";
import type { CountDuplicates } from "./metrics/check/keys.js";
import { queryMetrics } from "./metrics/query-metrics.js";
import type { ModelView } from "./model-view.js";

const input = z.object({ limit: maxRows, ...metricArguments.omit({ dry_run: true, totals: true }).shape });
const schema = portableSchema(input);

/** What `metrics('JSON')` stands for. An `as_of` or `snapshots` of its own wins over the query's, as `AT (…)` does. */
export async function metricsTable(
  json: string,
  outer: Parameters<MetricsTable>[1],
  session: Session,
  model: ModelView,
  countDuplicates: CountDuplicates,
): ReturnType<MetricsTable> {
  try {
    const args = parseArguments(decoded(json), input, schema);
    const snapshots = args.snapshots ?? (args.as_of ? undefined : outer.snapshots);
    const request = {
      ...requestOf(args),
      asOf: args.as_of ?? outer.asOf,
      // A table's later entries are those of references with a point of their own.
      snapshots: snapshots?.filter(
        (entry, at) => snapshots.findIndex((each) => tableOf(each) === tableOf(entry)) === at,
      ),
      dryRun: outer.dryRun,
      asTable: { ownPoint: Boolean(args.as_of ?? args.snapshots) },
    };
    const { sql, notices } = await queryMetrics(session.aside(), model, request, countDuplicates);
    const limit = Math.min(args.limit ?? Infinity, args.max_rows ?? Infinity);
    return { sql: limit < Infinity ? `${sql}\nLIMIT ${limit}` : sql, notices };
  } catch (error) {
    if (!(error instanceof LakehouseError) || !["INVALID_ARGUMENT", "INVALID_SQL"].includes(error.code)) throw error;
    throw new LakehouseError(error.code, `In metrics(): ${error.message}`);
  }
}

const tableOf = (entry: string): string => entry.slice(0, entry.lastIndexOf("@"));

function decoded(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    const advice = "JSON quotes with \", and inside a SQL string each ' is written twice.";
    throw new LakehouseError("INVALID_ARGUMENT", `Its argument is not JSON: ${messageOf(error)}. ${advice}`);
  }
}
