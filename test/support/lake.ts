import { DuckDBInstance } from "@duckdb/node-api";
import { afterAll } from "vitest";
import type { Caller } from "../../src/caller.js";
import { openCatalogs } from "../../src/catalog/open.js";
import { configFrom } from "../../src/config/load.js";
import { DuckDbEngine } from "../../src/engine/duckdb/engine.js";
import type { Engine } from "../../src/engine/engine.js";
import { LakehouseError } from "../../src/errors.js";
import type { PruningStep, QueryRequest } from "../../src/query/context.js";
import { Lake } from "../../src/query/lake.js";
import type { Thresholds } from "../../src/query/rollups/service.js";
import { temporaryFolder } from "./warehouse.js";

const engines: { close(): Promise<void> }[] = [];

afterAll(() => Promise.all(engines.splice(0).map((engine) => engine.close())));

/** The governed path in this process, over one folder catalog. `adapt` puts something in front of the engine's `run`. */
export function openLake(
  warehouse: string,
  settings: object = {},
  adapt?: (run: Engine["run"]) => Engine["run"],
  withoutSteps?: PruningStep[],
  rollupThresholds?: Thresholds,
) {
  const config = configFrom(
    { catalogs: { lake: { type: "folder", warehouse } }, cache: { path: "./cache" }, ...settings },
    temporaryFolder(),
  );
  const engine = new DuckDbEngine(config);
  engines.push(engine);
  if (adapt) engine.run = adapt(engine.run.bind(engine));
  // The same workers, since starting one takes longer than a test's builds.
  const backgroundEngine = rollupThresholds && (() => Object.assign(Object.create(engine), { close: async () => {} }));
  const lake = new Lake({
    config,
    catalogs: openCatalogs(config),
    engine,
    withoutSteps,
    backgroundEngine,
    rollupThresholds,
  });
  if (lake.rollups) engines.push(lake.rollups);

  const as = (who?: string | Partial<Caller>, signal = new AbortController().signal) => {
    const caller = { roles: [], attributes: {}, ...(typeof who === "string" ? { principal: who } : who) };
    const session = () => lake.session({ caller, signal, progress() {} });
    const query = async (sql: string, request: Partial<QueryRequest> = {}) =>
      session().query({ sql, maxRows: 10_000, ...request });
    return {
      session,
      query,
      rows: async (sql: string, request?: Partial<QueryRequest>) => (await query(sql, request)).rows,
      error: (sql: string, request?: Partial<QueryRequest>) => errorOf(query(sql, request)),
    };
  };
  return { ...as(), as, config, engine, built: () => lake.rollups?.builder.settled() };
}

/** The error as a client reads it; "no error" when there is none. */
export async function errorOf(work: Promise<unknown>): Promise<string> {
  try {
    await work;
    return "no error";
  } catch (error) {
    if (error instanceof LakehouseError) return `${error.code}: ${error.message}`;
    throw error;
  }
}

/** A DuckDB with none of our code in it, as a second opinion. */
export async function bareDuckDb(setup = "SELECT 1") {
  const instance = await DuckDBInstance.create(":memory:", {
    autoinstall_known_extensions: "false",
    autoload_known_extensions: "false",
  });
  const connection = await instance.connect();
  await connection.run(`SET TimeZone = 'UTC'; ${setup}`);
  return connection;
}
