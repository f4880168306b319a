import { flatten } from "../access/column-names.js";
import { fieldNamesByVisibility } from "../access/masks.js";
import type { Call, Caller } from "../caller.js";
import type { Engine, Exporter } from "../engine/engine.js";
import { hasCode, LakehouseError } from "../errors.js";
import type { Turn } from "../session/context.js";
import type { CallCoverage } from "../session/coverage-tracker.js";
import type { Directory } from "../session/directory.js";
import { emptyTrail, governTable, type Trail } from "../session/governed-table.js";
import { MAX_AGE_MS } from "../session/listings.js";
import { Names } from "../session/names.js";
import type { Permissions } from "../session/permissions.js";
import { type TableView, viewOf } from "../session/table-view.js";
import type { Analyzer } from "../sql/analyzer.js";
import { joinName, splitName, type TableName, tableNamed } from "../table/names.js";
import type { QueryContext, QueryRequest } from "./context.js";
import { type ExportRequest, type ExportResult, exportQuery } from "./export.js";
import type { Lease } from "./fair-queue.js";
import type { QueryResult } from "./result.js";
import { runQuery } from "./run.js";
import { type MessageSink, streamQuery } from "./stream.js";
import type { Digest, DigestRequest } from "./table-digests.js";

/** The names that a table's columns and their members have borne. */
export interface ColumnHistory extends TableName {
  readonly hidden: readonly string[];
  /** With the name that each field has today. */
  readonly shown: ReadonlyMap<string, string>;
}

/** What a session is made of. Sessions of one call share the directory, and so see the same version of each table. */
export interface SessionParts
  extends Pick<
    QueryContext,
    | "call"
    | "clock"
    | "gate"
    | "limits"
    | "secret"
    | "cluster"
    | "results"
    | "rollups"
    | "reopen"
    | "metrics"
    | "withoutSteps"
  > {
  readonly engine: Engine & Exporter & Analyzer;
  readonly directory: Directory;
  readonly permissions: Permissions;
  readonly coverage?: CallCoverage;
  lease(): Lease;
  /** The same caller under the same rules, with no gate, and free to outlive the call. */
  detached(signal: AbortSignal): Session;
  digests(request: Omit<DigestRequest, "audience">): Promise<ReadonlyMap<string, Digest>>;
}

/** The lake as one caller sees it during one call. It is a tool's only way to a table. */
export class Session {
  readonly call: Call;
  /** The caller with the roles and attributes that the access rules add. */
  readonly caller: Caller;
  readonly trail = emptyTrail();
  private readonly context: QueryContext;

  constructor(
    private readonly parts: SessionParts,
    private readonly names = new Names(parts.directory, parts.permissions),
  ) {
    this.call = parts.call;
    this.caller = parts.call.caller;
    this.context = contextOf(parts, names, this.trail);
  }

  /**
   * The visible tables, in name order, with a notice for each catalog that did not answer or was slow. `whole` waits for
   * a slow one. No table is loaded.
   */
  async tables({
    whole = false,
  } = {}): Promise<{ readonly tables: readonly TableName[]; readonly notices: readonly string[] }> {
    const { paths, failures, slow } = await this.names.all(whole ? "whole" : "browse");
    return {
      tables: paths.map(tableNamed),
      notices: [
        ...failures.map(({ message }) => `Some tables may be missing. ${message}`),
        ...slow.map(({ catalog, state }) =>
          state === "partial"
            ? `Some tables may be missing. Catalog "${catalog}" is slow and is still being listed. Ask again to see more, or write a table's name in full.`
            : `Catalog "${catalog}" is slow, so its list of tables is up to ${MAX_AGE_MS / 1000} seconds old. A newer table is found by its full name.`,
        ),
      ],
    };
  }

  /** For one of those that `tables` gave. It goes by its catalog's listing, and loads nothing. */
  async isListedAsView({ parts }: TableName): Promise<boolean> {
    const listing = await this.parts.directory.list(parts.slice(0, -1));
    return typeof listing !== "string" && Boolean(listing.views?.includes(parts.at(-1) ?? ""));
  }

  /** The instant of the call, and the configured time zone. */
  get clock(): SessionParts["clock"] {
    return this.parts.clock;
  }

  /**
   * What `digestOf` made of each of these tables as the caller saw it, perhaps in an earlier call. It is for choosing which
   * to load, and never part of a reply. Those that could not be read in half of the call's time are missing.
   */
  digests(tables: readonly TableName[], digestOf: (view: TableView) => Promise<string>) {
    const { digests, detached, directory, limits } = this.parts;
    return digests({
      tables: tables.map(({ name }) => name),
      waitMs: Math.max(0, limits.timeoutMs * (directory.shareLeft() - 1 / 2)),
      signal: this.call.signal,
      open(signal) {
        const session = detached(signal);
        return async (name) => digestOf(await session.table(name));
      },
    });
  }

  /** True once work that the answer can do without should no longer be started. */
  get isShortOfTime(): boolean {
    return this.parts.directory.shareLeft() < 1 / 3;
  }

  /** NOT_FOUND, with the nearest visible names, alike for no such table and for one that the caller may not see. */
  async table(name: string): Promise<TableView> {
    return viewOf(await this.context.table(splitName(name)), this.context);
  }

  /**
   * Whether `table` would find it, without its suggestions or an entry in the trail. `shared` is for a name that the
   * operator wrote, not the caller: it is found only if it means that same table in the whole lake.
   */
  async find(name: string, { shared = false } = {}): Promise<TableName | undefined> {
    try {
      const path = await (shared ? this.names.findShared(splitName(name)) : this.names.find(splitName(name)));
      return path && tableNamed(path);
    } catch (error) {
      if (hasCode(error, "INVALID_ARGUMENT", "UNAVAILABLE", "UNSUPPORTED", "DENIED")) return undefined;
      throw error;
    }
  }

  /** Also for a table that a policy closes. It is for deciding what the caller may be told, and never part of a reply. */
  async columnHistory(name: string): Promise<ColumnHistory> {
    const path = await this.names.require(splitName(name));
    const loaded = await this.parts.directory.load(path);
    if (!loaded) throw new LakehouseError("NOT_FOUND", `There is no table ${name}.`);
    const { permissions } = this.parts;
    const { policies } = await this.context.table(path).catch((error: unknown) => {
      // A closed table may be another under a new name, so any of the caller's policies may be meant for it.
      if (hasCode(error, "DENIED")) return { policies: permissions.withTags(permissions.policies, [path]) };
      throw error;
    });
    if (policies.length) await loaded.readAllSchemas?.();
    const { hidden, shown } = fieldNamesByVisibility(policies, path, loaded);
    if (loaded.view) {
      // It also hides what its tables hide. If it cannot be opened, that could be anything.
      const shape = await this.table(name)
        .then((view) => view.shape())
        .catch((error: unknown) => {
          if (!hasCode(error, "DENIED", "UNSUPPORTED")) throw error;
        });
      const visible = new Set(flatten(shape?.fields ?? []).map((field) => field.name));
      for (const [old, now] of shown) if (!visible.has(now) && shown.delete(old)) hidden.push(old);
    }
    return { ...tableNamed(path), hidden, shown };
  }

  query(request: QueryRequest): Promise<QueryResult> {
    return this.context.inTurn((turn) => runQuery(request, { ...this.context, ...turn }));
  }

  /** Writes all of a query's rows to a file. */
  export(request: ExportRequest): Promise<ExportResult> {
    return this.context.inTurn((turn) => exportQuery(request, { ...this.context, ...turn }));
  }

  /** Sends all of a query's rows as Arrow, always with the embedded engine, and gives their number. */
  stream(sql: string, sink: MessageSink): Promise<number> {
    return this.context.inTurn((turn) => streamQuery(sql, sink, { ...this.context, ...turn }));
  }

  /** Work of the engine's that reads no table, such as parsing or printing SQL, in this caller's turn. */
  analyze<T>(
    work: (analyzer: Analyzer & Pick<Exporter, "arrowSchemas" | "arrowParameters">, signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    return this.context.inTurn(({ admit }) => admit(() => work(this.parts.engine, this.call.signal)));
  }

  /** The same caller and table versions with a trail of its own, for finding out what is visible. */
  aside(): Session {
    return new Session(this.parts, this.names);
  }
}

export function contextOf(parts: SessionParts, names: Names, trail: Trail): QueryContext {
  const { call, engine, lease } = parts;
  const turnOf = (held: Lease): Turn => ({
    admit: (step) => held.run(step),
    yieldDuring: (wait) => held.yieldDuring(wait),
    analyzer: {
      parse: (...request) => held.run(() => engine.parse(...request)),
      print: (...request) => held.run(() => engine.print(...request)),
      tokenize: (...request) => held.run(() => engine.tokenize(...request)),
      bind: (...request) => held.run(() => engine.bind(...request)),
    },
  });
  // For single steps outside any query, such as parsing a rule.
  const brief = lease();
  brief.stopLingering();
  const turn = turnOf(brief);
  return {
    ...parts,
    ...turn,
    caller: call.caller,
    signal: call.signal,
    trail,
    table: async (written) =>
      governTable(await names.require(written), { ...parts, ...turn, signal: call.signal, trail }),
    nameOf: async (written) => joinName(await names.require(written)),
    inTurn(work) {
      const held = lease();
      return work(turnOf(held)).finally(() => held.stopLingering());
    },
  };
}
