import { dirname, join } from "node:path";
import envPaths from "env-paths";
import { z } from "zod";
import { httpUrl, named, refuse, section, text, timeZone, yesOrNo } from "../text-files/validation.js";
import { type AccessContext, accessSchema } from "./access.js";
import { catalogSchema } from "./catalogs.js";
import type { Config, Limits } from "./config.js";
import { existingPath, localPath } from "./locations.js";
import { count, duration, size, sizeOrZero } from "./quantities.js";
import { flightSchema, httpSchema, trinoSchema } from "./services.js";

/** What one part of the file must know of the others, gathered first so that every mistake is found in one pass. */
export interface SchemaContext extends AccessContext {
  readonly baseDir: string;
}

const DEFAULT_ROWS = 100;

const limits: z.ZodType<Limits> = section({
  "default-rows": count.optional(),
  "max-rows": count.default(10_000),
  "max-result-size": size.prefault("40KB"),
  "max-export-size": size.prefault("5GB"),
  "max-scan": size.prefault("50GB"),
  timeout: duration.prefault("45s"),
  memory: size.prefault("2GB"),
  concurrency: count.default(4),
}).transform((settings, context) => {
  const maxRows = settings["max-rows"];
  const defaultRows = settings["default-rows"] ?? Math.min(DEFAULT_ROWS, maxRows);
  if (defaultRows > maxRows) return refuse(context, `cannot be above max-rows, which is ${maxRows}.`, ["default-rows"]);
  return {
    defaultRows,
    maxRows,
    maxResultBytes: settings["max-result-size"],
    maxExportBytes: settings["max-export-size"],
    maxScanBytes: settings["max-scan"],
    timeoutMs: settings.timeout,
    memoryBytes: settings.memory,
    concurrency: settings.concurrency,
  };
});

function catalogs({ baseDir, catalogs: names }: SchemaContext) {
  const sameInAnyCase = (name: string) => names.find((other) => other.toLowerCase() === name.toLowerCase());
  const name = z
    .string()
    .min(1)
    .refine((key) => sameInAnyCase(key) === key, "differs from another catalog's name only in letter case.");
  return named(catalogSchema(baseDir), name).transform((all, context) => {
    if (all.size === 0) {
      return refuse(context, "must name a catalog, such as lake: { type: folder, warehouse: ./warehouse }.");
    }
    const listed = [...all].map(([name, catalog]) => ({ name, ...catalog }));
    return listed.sort((a, b) => names.indexOf(a.name) - names.indexOf(b.name));
  });
}

/** The whole of lakehouse.yaml. */
export function configSchema(context: SchemaContext): z.ZodType<Config> {
  const path = localPath(context.baseDir);
  // What env-paths calls `log` is the state folder on Linux.
  const { cache, log: state } = envPaths("lakehouse-mcp", { suffix: "" });
  // The audit log's folder is the one place that every deployment already keeps and can write to.
  const persistentFolder = (audit: string) => (/^\/(dev|proc)\//.test(audit) ? state : dirname(audit));

  return section({
    version: z.unknown().optional(),
    catalogs: catalogs(context),
    "semantic-models": existingPath(context.baseDir).optional(),
    contracts: existingPath(context.baseDir).optional(),
    alerts: z.strictObject({ webhook: httpUrl }).optional(),
    "time-zone": timeZone.default("UTC"),
    secret: text.optional(),
    limits,
    cache: section({
      path: path.default(cache),
      "max-size": size.prefault("10GB"),
      "whole-files-up-to": sizeOrZero.optional(),
      results: sizeOrZero.prefault("64MB"),
      rollups: yesOrNo.default(true),
    }),
    audit: section({ path: path.default(join(state, "audit.jsonl")) }),
    coverage: section({ path: path.optional() }),
    exports: section({ path: path.default(join(state, "exports")), keep: duration.prefault("1h") }),
    trino: trinoSchema(context.catalogs).optional(),
    http: httpSchema.optional(),
    flight: flightSchema(context.baseDir).optional(),
    access: accessSchema(context).optional(),
  }).transform((settings) => ({
    catalogs: settings.catalogs,
    semanticModels: settings["semantic-models"],
    contracts: settings.contracts,
    alerts: settings.alerts,
    timeZone: settings["time-zone"],
    secret: settings.secret,
    limits: settings.limits,
    cache: {
      path: settings.cache.path,
      maxBytes: settings.cache["max-size"],
      wholeFileBytes: settings.cache["whole-files-up-to"],
      resultBytes: settings.cache.results,
      rollups: settings.cache.rollups,
    },
    audit: settings.audit,
    coverage: { path: settings.coverage.path ?? join(persistentFolder(settings.audit.path), "coverage") },
    exports: { path: settings.exports.path, keepMs: settings.exports.keep },
    trino: settings.trino,
    http: settings.http,
    flight: settings.flight,
    access: settings.access,
  }));
}
