import { createRequire } from "node:module";
import type { Logger } from "pino";

let logger: Logger | undefined;

/** The operator's log, on stderr because stdout carries the protocol. Loaded on first use to keep start-up short. */
export function log(): Logger {
  if (!logger) {
    const pino: typeof import("pino") = createRequire(import.meta.url)("pino");
    const level = process.env.LAKEHOUSE_LOG_LEVEL?.toLowerCase() ?? "info";
    const known = level === "silent" || level in pino.levels.values;
    logger = pino(
      { level: known ? level : "info", base: null, timestamp: pino.stdTimeFunctions.isoTime },
      pino.destination({ fd: 2, sync: true }),
    );
  }
  return logger;
}
