import type { Route } from "../route.js";

/** Asks no catalog or issuer: when one of them is down, restarting this server would not help. */
export const healthRoute: Route = {
  path: "/healthz",
  methods: ["GET", "HEAD"],
  open: true,
  handle: () => Response.json({ status: "ok" }),
};
