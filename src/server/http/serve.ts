import type { HttpConfig } from "../../config/config.js";
import type { Lakehouse } from "../../lakehouse/lakehouse.js";
import { log } from "../../log.js";
import { type Address, originOf } from "./address.js";
import { linksFor } from "./export-links.js";
import { Gate } from "./gate.js";
import { listen } from "./listener.js";
import type { RefusalAudit } from "./refusal-audit.js";
import { router } from "./router.js";
import { exportsRoute } from "./routes/exports.js";
import { healthRoute } from "./routes/health.js";
import { mcpRoute } from "./routes/mcp.js";
import { createMetrics, metricsRoute, type ServerMetrics } from "./routes/metrics.js";
import { resourceMetadataRoutes } from "./routes/resource-metadata.js";
import { cautions, type HttpSettings, MCP_PATH, settingsOf } from "./settings.js";

/** Also gives what another protocol shares with it: its gate, and the lakehouse whose calls `/metrics` counts. */
export async function listenForHttp(lakehouse: Lakehouse, http: HttpConfig, wanted: Address, refusals: RefusalAudit) {
  let shared: { gate: Gate; counted: Lakehouse } | undefined;
  const listener = await listen(wanted, (bound) => {
    const settings = settingsOf(http, bound);
    for (const caution of cautions(settings)) log().warn(caution);
    const metrics = createMetrics(lakehouse);
    shared = { gate: new Gate(lakehouse, settings), counted: remoteLakehouse(lakehouse, metrics, settings) };
    const routes = [
      mcpRoute(shared.counted),
      exportsRoute(lakehouse, settings),
      metricsRoute(lakehouse, metrics, settings),
      healthRoute(lakehouse),
      ...resourceMetadataRoutes(settings),
    ];
    return router({ routes, gate: shared.gate, refusals, settings });
  });
  const url = originOf(listener.address) + MCP_PATH;
  log().info({ url }, `Listening on ${url}`);
  return { listener, ...shared };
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
