import { fork } from "node:child_process";
import { createRequire } from "node:module";
import type { Limits } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import type { CallContext } from "../../lakehouse/lakehouse.js";
import type { QueryResult } from "../../query/result.js";
import type { When } from "../../session/versions.js";
import { formatBytes } from "../../units.js";
import { jsonBytes, leadingItems } from "../output/size.js";
import { queryWithFanOutCheck } from "../run-sql/fan-out/check.js";
import type { Picture, Plot } from "./plot.js";
import { type PlotRequest, plotOf } from "./plot-of.js";

const MAX_ROWS = 10_000;
const MAX_BYTES = 8_000_000;
const MAX_GLYPHS_NAMED = 5;

export interface ChartRequest extends PlotRequest, When {
  readonly sql: string;
}

/** The picture shows all of the query's rows, or there is none. The result lists as many of them as fit. */
export async function chartOf(
  context: CallContext,
  request: ChartRequest,
): Promise<{ result: QueryResult; png: Uint8Array; whole: QueryResult }> {
  const { session, wiki, limits, timeZone } = context;
  const { sql, asOf, snapshots } = request;
  const maxRows = Math.min(MAX_ROWS, limits.maxRows);
  const query = { sql, asOf, snapshots, maxRows, maxBytes: MAX_BYTES };
  const whole = await queryWithFanOutCheck(context, query, limits.maxResultBytes);
  if (whole.truncated) throw tooMuch(whole.rows.length === maxRows, maxRows);

  const { plot, notices } = plotOf(whole, request, timeZone);
  // Through the engine's queue, so that limits.concurrency bounds drawing too.
  const { png, missingGlyphs } = await session.analyze((_, signal) => draw(plot, timeZone, signal));
  if (missingGlyphs.length) {
    const examples = missingGlyphs.slice(0, MAX_GLYPHS_NAMED).join(" ");
    notices.push(`The chart's font lacks some characters (${examples}), which show as boxes. The rows have the text.`);
  }
  const result = await wiki.withCautions({ ...whole, notices: [...whole.notices, ...notices] });
  return { result: withRowsThatFit(result, limits), png, whole: result };
}

function tooMuch(byRows: boolean, maxRows: number): LakehouseError {
  return new LakehouseError(
    "LIMIT_EXCEEDED",
    byRows
      ? `The query gives more than the ${maxRows} rows that a chart can show, and a part could mislead. Aggregate ` +
          "(with date_trunc, say), filter, or sample with USING SAMPLE."
      : `The query gives more than the ${formatBytes(MAX_BYTES)} that a chart can read. Select only x, y and color.`,
  );
}

function withRowsThatFit(result: QueryResult, { defaultRows, maxResultBytes }: Limits): QueryResult {
  const total = result.rows.length;
  if (total <= defaultRows && jsonBytes(result) <= maxResultBytes) return result;
  const cut = (rows: QueryResult["rows"]): QueryResult => ({
    ...result,
    rows,
    truncated: true,
    notices: [...result.notices, `The chart is of all ${total} rows; only the first ${rows.length} are listed.`],
  });
  const room = maxResultBytes - jsonBytes(cut([])) - String(total).length;
  const rows = leadingItems(result.rows.slice(0, defaultRows), room);
  return cut(jsonBytes(rows) <= room ? rows : []);
}

/**
 * Draws in a process of its own. Unlike a thread, that can have its own time zone, can be ended in the middle of native
 * code, and takes nobody else with it when it crashes.
 */
export function draw(plot: Plot, timeZone: string, signal: AbortSignal): Promise<Picture> {
  signal.throwIfAborted();
  const worker = fork(createRequire(import.meta.url).resolve("#chart-worker"), {
    env: { TZ: timeZone, SystemRoot: process.env.SystemRoot, ELECTRON_RUN_AS_NODE: process.env.ELECTRON_RUN_AS_NODE },
    execArgv: [],
    serialization: "advanced",
    stdio: ["ignore", "ignore", "inherit", "ipc"],
    signal,
    killSignal: "SIGKILL",
  });
  return new Promise<Picture>((resolve, reject) => {
    const fail = (cause: unknown) => {
      const message = "The chart could not be drawn. The server's log says why; run-sql gives the same rows.";
      reject(signal.aborted ? signal.reason : new LakehouseError("INTERNAL", message, { cause }));
    };
    worker.once("message", (picture: Picture) => resolve(picture));
    worker.on("error", fail);
    worker.once("close", (code, killedBy) => fail(new Error(`The chart worker ended with ${killedBy ?? code}`)));
    worker.send(plot);
  }).finally(() => worker.kill("SIGKILL"));
}
