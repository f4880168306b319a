import { randomUUID } from "node:crypto";
import type { AuditEntry } from "../access/audit.js";
import type { Caller } from "../caller.js";
import { LakehouseError, messageOf } from "../errors.js";
import { log } from "../log.js";
import { startDeadline } from "./deadline.js";
import type { CallContext, Lakehouse } from "./lakehouse.js";

const HEARTBEAT_MS = 5000;

/** Who makes a call, and how to stay in touch with them. */
export interface CallClient {
  readonly caller: Caller;
  /** The program, as it names itself. */
  readonly client?: string;
  /** Aborts when the client cancels or goes away. */
  readonly signal?: AbortSignal;
  /** Present when the client asked to hear of progress. */
  readonly progress?: (message: string) => void;
}

export type CallWork<T> = (context: CallContext) => Promise<T>;

/**
 * The way in for a request of any protocol. `work` runs as the caller and within the time limit, and nothing is returned
 * or thrown before the audit record is written. Every failure is a LakehouseError that is safe to show to the caller.
 * Work that sends rows as it goes must first call `auditSoFar`, which writes a record of its own or throws.
 */
export async function runCall<T>(
  lakehouse: Lakehouse,
  request: CallClient & Pick<AuditEntry, "tool" | "arguments">,
  work: (context: CallContext, auditSoFar: () => void) => Promise<T>,
  rowsOf?: (result: T) => number | undefined,
): Promise<T> {
  const { tool, arguments: args, signal } = request;
  const call = new AuditedCall(lakehouse, request);
  function audit(outcome: AuditEntry["outcome"], rows?: number, error?: string): void {
    try {
      call.audit({ tool, arguments: args, outcome, rows, error });
    } catch (failure) {
      throw typedError(failure, tool);
    }
  }

  const result = await call
    .run((context) => work(context, () => audit("ok")))
    .catch((error) => {
      const failure = typedError(error, tool);
      audit(signal?.aborted ? "CANCELLED" : failure.code, undefined, failure.message);
      throw failure;
    });
  audit("ok", rowsOf?.(result));
  return result;
}

/**
 * The two halves of `runCall`, for those who must part them: `check` takes many steps and leaves one record, and a
 * request that HTTP refuses takes none.
 */
export class AuditedCall {
  private readonly startedAt = new Date();
  private readonly start = performance.now();
  /** What each step has touched. */
  private readonly trails: CallContext["session"]["trail"][] = [];
  /** The access rules may give the caller more roles than they came with. */
  private roles: Caller["roles"];

  constructor(
    private readonly lakehouse: Lakehouse,
    private readonly client: CallClient,
  ) {
    this.roles = client.caller.roles;
  }

  /** One step, with the whole time limit to itself. Errors come as they were thrown, and may hold paths or data. */
  run<T>(work: CallWork<T>, lakehouse = this.lakehouse, caller = this.client.caller): Promise<T> {
    const { client } = this;
    const { signal, race } = startDeadline(lakehouse.config.limits.timeoutMs, client.signal);
    const progress = (message: string) => {
      if (!signal.aborted) client.progress?.(message);
    };
    const step = async () => {
      signal.throwIfAborted();
      const context = await lakehouse.enter({ caller, signal, progress });
      this.trails.push(context.session.trail);
      if (caller === client.caller) this.roles = context.session.caller.roles;
      signal.throwIfAborted();
      return work(context);
    };
    const heartbeat = client.progress && setInterval(progress, HEARTBEAT_MS, "Still working");
    return race(step()).finally(() => clearInterval(heartbeat));
  }

  /** Writes the record of the steps so far, or throws UNAVAILABLE. */
  audit(
    entry: Pick<AuditEntry, "tool" | "arguments" | "outcome" | "rows" | "error">,
    principal = this.client.caller.principal,
  ): void {
    const touched = (kind: "tables" | "columns" | "masked" | "snapshots" | "policies") =>
      new Set(this.trails.flatMap((trail) => [...trail[kind]]));
    const total = (kind: "bytes" | "found") => {
      const counts = this.trails.flatMap((trail) => trail[kind] ?? []);
      return counts.length ? counts.reduce((sum, count) => sum + count) : undefined;
    };
    this.lakehouse.audit({
      ...entry,
      startedAt: this.startedAt,
      caller: { ...this.client.caller, principal, roles: this.roles },
      client: this.client.client,
      tables: touched("tables"),
      columns: touched("columns"),
      masked: touched("masked"),
      bytes: total("bytes"),
      found: total("found"),
      snapshots: touched("snapshots"),
      policies: touched("policies"),
      durationMs: performance.now() - this.start,
    });
  }
}

/** What the caller is told. Causes and unexpected errors may hold paths or data, so they go only to the log. */
function typedError(error: unknown, tool: string): LakehouseError {
  if (error instanceof LakehouseError) {
    const isServerFault = error.code === "INTERNAL" || error.code === "UNAVAILABLE";
    const { cause } = error;
    if (isServerFault || cause !== undefined) {
      log()[isServerFault ? "error" : error.code === "DENIED" ? "warn" : "debug"](
        { tool, code: error.code, ...(error.code === "INTERNAL" ? { err: cause } : causesOf(cause)) },
        error.message,
      );
    }
    return error;
  }
  const reference = randomUUID().slice(0, 8);
  log().error({ tool, reference, err: error }, "A call failed unexpectedly");
  return new LakehouseError("INTERNAL", `This is a bug in the server. Its log has the details, under ${reference}.`);
}

/** The messages of an error and its causes, without stacks, which help only with a bug of ours. */
function causesOf(error: unknown): { cause?: string } {
  const chain = new Set<unknown>();
  for (
    let link = error;
    link !== undefined && !chain.has(link);
    link = link instanceof Error ? link.cause : undefined
  ) {
    chain.add(link);
  }
  return chain.size ? { cause: [...chain].map(messageOf).join(": ") } : {};
}
