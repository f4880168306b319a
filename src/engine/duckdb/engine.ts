import { join } from "node:path";
import type { AttributeValue } from "../../caller.js";
import type { Config } from "../../config/config.js";
import { aboutTable, LakehouseError } from "../../errors.js";
import type { Analyzer, BindFailure, Binding, BindRequest, OutputColumn, Token } from "../../sql/analyzer.js";
import { columnDefinitions } from "../../sql/column-types.js";
import type { Parameter } from "../../sql/parameters.js";
import { MAX_SQL_DEPTH } from "../../sql/parse.js";
import { descendants, nodesAt } from "../../sql/tree.js";
import { childrenOf, type Field } from "../../table/types.js";
import type {
  ArrowLabels,
  ArrowMessage,
  ArrowShape,
  Engine,
  Exporter,
  ExportFile,
  Json,
  Page,
  PlannedQuery,
  Relation,
  Rows,
  Written,
} from "../engine.js";
import { errorFor, isCallersFault } from "./faults.js";
import { demandsIn } from "./plan/demands.js";
import { WorkerPool } from "./pool.js";
import { ReplyCache } from "./reply-cache.js";
import { LocalFiles } from "./scan/local-files.js";
import { hashKeyVariables } from "./scan/masks.js";
import { escapeGlob } from "./scan/parquet-source.js";
import { relationSql } from "./scan/relation.js";
import { spool } from "./spool.js";
import type { ExportJob, Input, Operation, Output, QueryJob, Reply } from "./worker/protocol.js";

/** Embedded DuckDB. It reads only local Parquet, so it needs neither credentials nor a network. */
export class DuckDbEngine implements Engine, Exporter, Analyzer {
  readonly name = "duckdb";
  private readonly pool: WorkerPool;
  private readonly replies = new ReplyCache();
  /** A call's first SQL is its caller's, which the check of its joins reads again. */
  private readonly firstParsed = new WeakMap<AbortSignal, { readonly sql: string; readonly tree: string }>();

  constructor(
    private readonly config: Pick<Config, "limits" | "timeZone" | "cache">,
    { inBackground = false } = {},
  ) {
    this.pool = new WorkerPool({
      timeZone: config.timeZone,
      memoryBytes: config.limits.memoryBytes,
      maxDepth: MAX_SQL_DEPTH,
      cachePath: config.cache.path,
      inBackground,
      maxIdle: config.limits.concurrency,
    });
  }

  warm(): void {
    this.pool.warm();
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  async parse(sql: string, signal: AbortSignal): Promise<string> {
    const first = this.firstParsed.get(signal);
    if (first?.sql === sql) return first.tree;
    const tree = await this.ask("parse", sql, signal);
    if (!first) this.firstParsed.set(signal, { sql, tree });
    return tree;
  }

  print(treeJson: string, signal: AbortSignal): Promise<{ sql: string; treeJson: string }> {
    return this.ask("print", treeJson, signal);
  }

  tokenize(sql: string, signal: AbortSignal): Promise<readonly Token[]> {
    return this.ask("tokenize", sql, signal);
  }

  async bind(request: BindRequest, signal: AbortSignal): Promise<Binding | BindFailure> {
    const { sql, standIns, variables, nowMs, isPolicy } = request;
    const statements = standIns.map(({ name, fields }) => `CREATE TEMP TABLE ${name} (${columnDefinitions(fields)})`);
    const job = { sql, statements, variables: variables ?? new Map(), nowMs };
    const ask = () => this.pool.ask("bind", job, signal);
    const kept = nowMs === undefined && (isPolicy || this.keepsQueries);
    const reply = await (kept ? this.replies.reply("bind", job, ask) : ask());
    if ("output" in reply) {
      const { columns, plan } = reply.output;
      return { columns, ...demandsIn(plan, standIns, this.config.timeZone) };
    }
    if (!isCallersFault(reply.fault)) throw errorFor(reply.fault, this.config.limits);
    const { message, offset, missingColumn } = reply.fault;
    return { failure: message, offset, missingColumn };
  }

  async run(query: PlannedQuery, page: Page, signal: AbortSignal): Promise<Rows> {
    const shapes = query.columns.map((column) => column.shape);
    const read = await this.execute(query, signal, (job) => this.pool.ask("run", { ...job, shapes, page }, signal));
    return { ...read, rows: JSON.parse(read.rows) };
  }

  export(query: PlannedQuery, file: ExportFile, signal: AbortSignal): Promise<Written> {
    return this.execute(query, signal, (job) =>
      this.pool.ask("export", { ...job, ...exportTraits(query), file }, signal),
    );
  }

  async stream(
    query: PlannedQuery,
    labels: ArrowLabels,
    send: (message: ArrowMessage) => Promise<void>,
    signal: AbortSignal,
  ): Promise<void> {
    let runs = 0;
    await this.execute(query, signal, (job) => {
      // A second run only finds the error that the caller may be told. The first has sent rows already.
      const receive = ++runs === 1 ? send : async () => {};
      return this.pool.ask("stream", { ...job, ...exportTraits(query), labels }, signal, receive);
    });
    if (runs > 1)
      throw new LakehouseError(
        "QUERY_FAILED",
        "An expression failed on a value. Wrap it in TRY(…) to get NULL instead.",
      );
  }

  async spooled<T>(
    columns: readonly OutputColumn[],
    rows: AsyncIterable<readonly Json[]>,
    use: (query: PlannedQuery) => Promise<T>,
  ): Promise<T> {
    const { spill } = this.pool;
    const folder = spill.create();
    try {
      return await use(await spool(join(folder, "rows.json.gz"), columns, rows, this.config.limits.maxExportBytes));
    } finally {
      spill.remove(folder);
    }
  }

  async arrowSchemas(shapes: readonly ArrowShape[], signal: AbortSignal): Promise<Uint8Array[]> {
    return this.outputOf(await this.pool.ask("arrowSchemas", shapes, signal));
  }

  async arrowParameters(stream: Uint8Array, signal: AbortSignal): Promise<Parameter[]> {
    return this.outputOf(await this.pool.ask("arrowParameters", stream, signal));
  }

  private get keepsQueries(): boolean {
    return this.config.cache.resultBytes > 0;
  }

  private async execute<K extends Operation>(
    query: PlannedQuery,
    signal: AbortSignal,
    send: (job: QueryJob) => Promise<Reply<K>>,
  ): Promise<Output<K>> {
    const local = new LocalFiles(signal);
    try {
      const views = await Promise.all(
        query.relations.map(async (relation) => ({
          name: relation.standIn,
          ...(await aboutTable(relation.table, () => relationSql(relation, local))),
        })),
      );
      const secret = query.hashSecret;
      const hashes = query.relations.some(({ masks }) => [...masks.values()].includes("hash"));
      const paths = [...local.owners.keys(), ...(query.spool ? [query.spool] : [])];
      const job = {
        sql: query.statement.sql,
        copies: views.flatMap(({ copy }) => copy ?? []),
        statements: views.map(({ name, sql }) => `CREATE TEMP VIEW ${name} AS ${sql}`),
        variables: new Map<string, AttributeValue | Uint8Array>([
          ...query.variables,
          ...(hashes && secret ? hashKeyVariables(secret) : []),
        ]),
        nowMs: query.nowMs,
        paths: [...new Set([...paths, ...paths.map(escapeGlob)])],
        filesDigest: local.digest(),
        vectorTables: views.flatMap((view) => view.vectorTables),
        barrier: views.some((view) => view.barrier),
        floats: query.relations.some(({ fields, columns }) =>
          fields.some((field) => columns.has(field.id) && hasFloat(field)),
        ),
      };
      const reply = await send(job);
      if ("output" in reply) return reply.output;
      // Which of several errors comes first depends on the plan, so only one that is met on copies is reported.
      const relations = query.relations.map(
        (each): Relation => (each.rowCondition ? { ...each, isolation: "copy" } : each),
      );
      const changed = relations.some(({ isolation }, index) => isolation !== query.relations[index]?.isolation);
      if (changed && isCallersFault(reply.fault)) return await this.execute({ ...query, relations }, signal, send);
      throw errorFor(reply.fault, this.config.limits, local.owners);
    } finally {
      local.release();
    }
  }

  private async ask<K extends Operation>(operation: K, input: Input<K>, signal: AbortSignal): Promise<Output<K>> {
    const ask = () => this.pool.ask(operation, input, signal);
    return this.outputOf(await (this.keepsQueries ? this.replies.reply(operation, input, ask) : ask()));
  }

  private outputOf<K extends Operation>(reply: Reply<K>): Output<K> {
    if ("fault" in reply) throw errorFor(reply.fault, this.config.limits);
    return reply.output;
  }
}

const hasFloat = ({ type }: Field): boolean =>
  type.kind === "float" || type.kind === "double" || childrenOf(type).some(hasFloat);

/** What decides how a worker writes a query's file. */
function exportTraits({ statement, relations }: PlannedQuery): Pick<ExportJob, "gathers" | "filtered"> {
  const filtered = relations.some(({ rowCondition }) => rowCondition !== undefined);
  const gathers = descendants(statement.query).some(
    (node) =>
      node.aggregate_handling === "FORCE_AGGREGATES" ||
      nodesAt(node, "group_expressions").length > 0 ||
      nodesAt(node, "modifiers").some(({ type }) => type === "ORDER_MODIFIER"),
  );
  return { gathers, filtered };
}
