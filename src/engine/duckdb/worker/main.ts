import { rmSync } from "node:fs";
import { messageOf } from "../../../errors.js";
import { openAnalysis } from "./analysis.js";
import { faultOf, isAboutSpilling } from "./fault.js";
import {
  MORE,
  type Operation,
  type Operations,
  OUT_OF_MEMORY,
  type Part,
  PLAN_TOO_LARGE,
  type Reply,
  type Request,
  SPILL_WRITE,
  type WorkerSettings,
} from "./protocol.js";
import { openRunner } from "./run.js";

/** Room for Node, DuckDB's code and the allocations that DuckDB does not count against its limit. */
const OVERHEAD_BYTES = 300 * 2 ** 20;
/** Parsing and binding read no rows. SQL that takes this much for them is growing without end, so it is stopped early. */
const MIN_PLANNING_BYTES = 256 * 2 ** 20;

const settings: WorkerSettings = JSON.parse(process.argv[2] ?? "");
const operations: Promise<Operations> = openAnalysis(settings).then((analysis) => ({
  ...analysis,
  ...openRunner(settings, sendPart),
  arrowParameters: async (stream) => (await import("./arrow-parameters.js")).parametersIn(stream),
}));

let resume = () => {};

/** Settles when the server asks for more. */
function sendPart(part: Part["part"]): Promise<void> {
  process.send?.({ part } satisfies Part, (error: Error | null) => error && die());
  return new Promise((resolve) => {
    resume = resolve;
  });
}

/** An orderly exit would wait for DuckDB's threads, which some functions keep busy for minutes. */
function die(): void {
  try {
    rmSync(settings.spillPath, { recursive: true, force: true });
  } finally {
    process.kill(process.pid, "SIGKILL");
  }
}

function watchMemory(operation: Operation): NodeJS.Timeout {
  const ceiling = settings.memoryBytes * 1.25 + OVERHEAD_BYTES;
  const readsRows = operation === "run" || operation === "export" || operation === "stream";
  const planningCeiling = process.memoryUsage.rss() + Math.max(MIN_PLANNING_BYTES, settings.memoryBytes / 8);
  const watch = setInterval(() => {
    const used = process.memoryUsage.rss();
    if (used <= ceiling && (readsRows || used <= planningCeiling)) return;
    clearInterval(watch);
    process.send?.(
      { fault: { type: used > ceiling ? OUT_OF_MEMORY : PLAN_TOO_LARGE, message: "" } } satisfies Reply,
      die,
    );
  }, 20);
  return watch;
}

async function answer({ operation, input }: Request): Promise<Reply> {
  let watch: NodeJS.Timeout | undefined;
  try {
    const ready = await operations;
    watch = watchMemory(operation);
    // `Request` pairs each operation with its own input, which the type checker cannot follow through the lookup.
    return { output: await ready[operation](input as never) };
  } catch (error) {
    const fault = faultOf(error) ?? { type: "Internal", message: messageOf(error) };
    return { fault: isAboutSpilling(fault, settings.spillPath) ? { ...fault, type: SPILL_WRITE } : fault };
  } finally {
    clearInterval(watch);
  }
}

process.on("message", async (request: Request | typeof MORE) => {
  if (request === MORE) return resume();
  process.send?.(await answer(request), (error: Error | null) => error && die());
});
process.on("disconnect", die);
// A terminal or a service manager signals the whole process group. The server decides when its workers stop.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});
if (!process.connected) die();
