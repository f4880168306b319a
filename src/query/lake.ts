import { identify } from "../access/identity.js";
import type { Call } from "../caller.js";
import type { Catalog } from "../catalog/catalog.js";
import type { Config } from "../config/config.js";
import { joinName, splitName } from "../config/names.js";
import type { Engine } from "../engine/engine.js";
import { ResultCache } from "../engine/result-cache.js";
import { hasCode } from "../errors.js";
import type { Analyzer } from "../sql/analyzer.js";
import type { QueryContext } from "./context.js";
import { Directory, type Path } from "./directory.js";
import { FairQueue } from "./fair-queue.js";
import { runQuery } from "./governed-path.js";
import { governTable } from "./governed-table.js";
import { Names } from "./names.js";
import { Permissions } from "./permissions.js";
import { isBadFilter, rowFilterOf } from "./row-policy.js";
import type { Session, TableName, Trail } from "./session.js";
import { viewOf } from "./table-view.js";

export interface LakeParts {
  readonly config: Pick<Config, "access" | "secret" | "limits" | "timeZone" | "cache">;
  readonly catalogs: readonly Catalog[];
  readonly engine: Engine & Analyzer;
}

/** The only way to the lake's tables. It keeps nothing about a caller from one call to the next. */
export class Lake {
  readonly queue: FairQueue;
  readonly results: ResultCache;

  constructor(private readonly parts: LakeParts) {
    this.results = new ResultCache(parts.config.cache.resultBytes);
    this.queue = new FairQueue(parts.config.limits.concurrency);
  }

  /** What is wrong with the rules that takes a SQL parser to see, with its file and line. */
  async problemInRules(access: Config["access"], signal: AbortSignal): Promise<string | undefined> {
    for (const policy of access?.policies ?? []) {
      try {
        await rowFilterOf(policy, this.parts.engine, signal);
      } catch (error) {
        if (!isBadFilter(error)) throw error;
        return `${policy.source}: ${error.message}`;
      }
    }
    return undefined;
  }

  /** `rules` are those in force now, where they can be edited while the server runs. */
  session(call: Call, rules: Pick<Config, "access" | "secret"> = this.parts.config): Session {
    const { access, secret } = rules;
    const { config, catalogs, engine } = this.parts;
    const { signal } = call;
    const caller = identify(access, call.caller);
    const directory = new Directory(catalogs, { ...call, caller });
    const permissions = new Permissions(access, caller, directory);
    const names = new Names(directory, permissions);
    const clock = { nowMs: Date.now(), timeZone: config.timeZone };

    const open = (): Session => {
      const trail: Trail = { tables: new Set(), snapshots: new Set(), policies: new Set() };
      const context: QueryContext = {
        caller,
        signal,
        clock,
        limits: config.limits,
        secret,
        analyzer: engine,
        results: this.results,
        engine,
        trail,
        table: async (written) => governTable(await names.require(written), { directory, permissions, trail }),
        nameOf: async (written) => joinName(await names.require(written)),
      };
      const admit = <T>(work: () => Promise<T>): Promise<T> => this.queue.run(caller, signal, work);

      return {
        call,
        caller,
        trail,
        async tables() {
          const { paths, failures } = await names.all();
          return {
            tables: paths.map(named),
            notices: failures.map(({ message }) => `Some tables may be missing. ${message}`),
          };
        },
        table: async (name) => viewOf(await context.table(splitName(name)), context, admit),
        async find(name, { shared = false } = {}) {
          try {
            const path = await (shared ? names.findShared(splitName(name)) : names.find(splitName(name)));
            return path && named(path);
          } catch (error) {
            if (hasCode(error, "INVALID_ARGUMENT", "UNAVAILABLE", "UNSUPPORTED", "DENIED")) return undefined;
            throw error;
          }
        },
        query: (request) => admit(() => runQuery(request, context)),
        analyze: (work) => admit(() => work(engine, signal)),
        aside: open,
      };
    };
    return open();
  }
}

const named = (parts: Path): TableName => ({ name: joinName(parts), parts });
