import { once } from "node:events";
import type { Lakehouse } from "../../lakehouse/lakehouse.js";
import { log } from "../../log.js";
import { originOf, parseAddress } from "./address.js";
import { linksFor } from "./export-links.js";
import { Gate } from "./gate.js";
import { listen } from "./listener.js";
import { RefusalAudit } from "./refusal-audit.js";
import { router } from "./router.js";
import { exportsRoute } from "./routes/exports.js";
import { healthRoute } from "./routes/health.js";
import { mcpRoute } from "./routes/mcp.js";
import { createMetrics, metricsRoute, type ServerMetrics } from "./routes/metrics.js";
import { resourceMetadataRoutes } from "./routes/resource-metadata.js";
import { cautions, type HttpSettings, MCP_PATH, servableHttp, settingsOf } from "./settings.js";

/** For a call that ends at its time limit to send its reply. */
const REPLY_GRACE_MS = 1000;

/** Serves every caller at `[HOST:]PORT` until `stop` aborts and the calls under way have been answered. */
export async function serveOverHttp(lakehouse: Lakehouse, at: string, stop: AbortSignal): Promise<void> {
  const wanted = parseAddress(at);
  const http = servableHttp(lakehouse.config, wanted);
  const refusals = new RefusalAudit(lakehouse);
  try {
    const listener = await listen(wanted, (bound) => {
      const settings = settingsOf(http, bound);
      for (const caution of cautions(settings)) log().warn(caution);
      const metrics = createMetrics(lakehouse);
      const routes = [
        mcpRoute(remoteLakehouse(lakehouse, metrics, settings)),
        exportsRoute(lakehouse, settings),
        metricsRoute(lakehouse, metrics, settings),
        healthRoute(lakehouse),
        ...resourceMetadataRoutes(settings),
      ];
      return router({ routes, gate: new Gate(lakehouse, settings), refusals, settings });
    });
    const url = originOf(listener.address) + MCP_PATH;
    log().info({ url }, `Listening on ${url}`);
    lakehouse.warm();

    if (!stop.aborted) await once(stop, "abort");
    log().info("Stopping once the calls under way are answered");
    await listener.drain(lakehouse.config.limits.timeoutMs + REPLY_GRACE_MS);
  } finally {
    refusals.close();
  }
}

/** The lakehouse as MCP calls meet it over HTTP: an export is a link and never a path, and every call is counted. */
function remoteLakehouse(lakehouse: Lakehouse, metrics: ServerMetrics, settings: HttpSettings): Lakehouse {
  return {
    ...lakehouse,
    get config() {
      return lakehouse.config;
    },
    async enter(call) {
      const context = await lakehouse.enter(call);
      const locator = () => linksFor(context.session, settings, lakehouse.config.secret);
      return { ...context, exports: { ...context.exports, locator } };
    },
    audit(entry) {
      try {
        lakehouse.audit(entry);
      } catch (error) {
        // This is what the caller is told, whatever the tool answered.
        metrics.count({ ...entry, outcome: "UNAVAILABLE" });
        throw error;
      }
      metrics.count(entry);
    },
  };
}
