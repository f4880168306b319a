import { once } from "node:events";
import type { Lakehouse } from "../lakehouse/lakehouse.js";
import { log } from "../log.js";
import { parseAddress } from "./http/address.js";
import { Gate } from "./http/gate.js";
import type { Listener } from "./http/listener.js";
import { RefusalAudit } from "./http/refusal-audit.js";
import { listenForHttp } from "./http/serve.js";
import { servableHttp, settingsOf } from "./http/settings.js";

/** For a call that ends at its time limit to send its reply. */
const REPLY_GRACE_MS = 1000;

/** Each is `[HOST:]PORT`. */
export interface Addresses {
  readonly http?: string;
  readonly flight?: string;
}

/** Serves every caller until `stop` aborts and the calls under way have been answered. */
export async function serveOverNetwork(lakehouse: Lakehouse, at: Addresses, stop: AbortSignal): Promise<void> {
  const [http, flight] = (["http", "flight"] as const).map((flag) => {
    const address = at[flag] === undefined ? undefined : parseAddress(at[flag], flag);
    return address && { address, config: servableHttp(lakehouse.config, address, flag) };
  });
  const refusals = new RefusalAudit(lakehouse);
  const listeners: Listener[] = [];
  try {
    const web = http && (await listenForHttp(lakehouse, http.config, http.address, refusals));
    if (web) listeners.push(web.listener);
    if (flight) {
      const { listenForFlight } = await import("./flight/listener.js");
      // One gate, so that a caller has one rate limit.
      const gate = web?.gate ?? new Gate(lakehouse, settingsOf(flight.config, flight.address));
      listeners.push(await listenForFlight(web?.counted ?? lakehouse, flight.address, gate, refusals));
    }
    lakehouse.warm();

    if (!stop.aborted) await once(stop, "abort");
    log().info("Stopping once the calls under way are answered");
  } finally {
    await Promise.all(listeners.map((listener) => listener.drain(lakehouse.config.limits.timeoutMs + REPLY_GRACE_MS)));
    refusals.close();
  }
}
