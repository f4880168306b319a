import { rmSync } from "node:fs";
import { messageOf } from "../../../errors.js";
import { openAnalysis } from "./analysis.js";
import { faultOf } from "./fault.js";
import { type Operations, OUT_OF_MEMORY, type Reply, type Request, type WorkerSettings } from "./protocol.js";
import { openRunner } from "./run.js";

/** Room for Node, DuckDB's code and the allocations that DuckDB does not count against its limit. */
const OVERHEAD_BYTES = 300 * 2 ** 20;

const settings: WorkerSettings = JSON.parse(process.argv[2] ?? "");
const operations: Promise<Operations> = openAnalysis(settings).then((analysis) => ({
  ...analysis,
  ...openRunner(settings),
}));

/** An orderly exit would wait for DuckDB's threads, which some functions keep busy for minutes. */
function die(): void {
  try {
    rmSync(settings.spillPath, { recursive: true, force: true });
  } finally {
    process.kill(process.pid, "SIGKILL");
  }
}

function watchMemory(): NodeJS.Timeout {
  const watch = setInterval(() => {
    if (process.memoryUsage.rss() <= settings.memoryBytes * 1.25 + OVERHEAD_BYTES) return;
    clearInterval(watch);
    process.send?.({ fault: { type: OUT_OF_MEMORY, message: "" } } satisfies Reply, die);
  }, 20);
  return watch;
}

async function answer({ operation, input }: Request): Promise<Reply> {
  const watch = watchMemory();
  try {
    // `Request` pairs each operation with its own input, which the type checker cannot follow through the lookup.
    return { output: await (await operations)[operation](input as never) };
  } catch (error) {
    return { fault: faultOf(error) ?? { type: "Internal", message: messageOf(error) } };
  } finally {
    clearInterval(watch);
  }
}

process.on("message", async (request: Request) => {
  process.send?.(await answer(request), (error: Error | null) => error && die());
});
process.on("disconnect", die);
// A terminal or a service manager signals the whole process group. The server decides when its workers stop.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});
if (!process.connected) die();
