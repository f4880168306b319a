import { type ChildProcess, fork } from "node:child_process";
import { createRequire } from "node:module";
import { constants, setPriority } from "node:os";
import { LakehouseError } from "../../errors.js";
import { log } from "../../log.js";
import { SpillFolders } from "./spill.js";
import {
  type Input,
  MORE,
  type Operation,
  OUT_OF_MEMORY,
  type Part,
  PLAN_TOO_LARGE,
  type Reply,
  SPILL_WRITE,
  type WorkerSettings,
} from "./worker/protocol.js";

/** After these a worker is ending, or may be left holding memory or files. */
const SPOILING_FAULTS = new Set([OUT_OF_MEMORY, PLAN_TOO_LARGE, SPILL_WRITE, "Internal", "INTERNAL", "FATAL"]);

/** Takes a part of a reply. The worker sends no other until it settles, and is ended if it fails. */
type Receive = (part: Part["part"]) => Promise<void>;

export interface PoolSettings extends Omit<WorkerSettings, "spillPath"> {
  readonly cachePath: string;
  readonly maxIdle: number;
  /** Its workers get the processor only when others do not want it. */
  readonly inBackground?: boolean;
}

/**
 * DuckDB runs in child processes, one request at a time each. Some of its functions ignore both interrupts and its
 * memory limit, and only ending the process stops them. How many requests run at once is the caller's to bound.
 */
export class WorkerPool {
  private readonly idle: ChildProcess[] = [];
  private readonly exits = new Map<ChildProcess, Promise<void>>();
  readonly spill: SpillFolders;
  private closed = false;

  constructor(private readonly settings: PoolSettings) {
    this.spill = new SpillFolders(settings.cachePath);
  }

  warm(): void {
    if (!this.closed && this.idle.length === 0) this.release(this.spawn());
  }

  async ask<K extends Operation>(
    operation: K,
    input: Input<K>,
    signal: AbortSignal,
    receive?: Receive,
  ): Promise<Reply<K>> {
    // Nothing that a worker does is seen outside it, so a request whose worker had died unnoticed can be sent again.
    const attempt = () => this.attempt(operation, input, signal, receive);
    const reply = (await attempt()) ?? (await attempt());
    if (!reply) throw stopped();
    return reply;
  }

  async close(): Promise<void> {
    this.closed = true;
    this.spill.close();
    for (const worker of this.exits.keys()) {
      // A worker is closed only once its channel is, and the process must stay to see both.
      hold(worker);
      worker.kill("SIGKILL");
    }
    await Promise.all(this.exits.values());
  }

  /** Undefined when the request could not be handed over. */
  private attempt<K extends Operation>(
    operation: K,
    input: Input<K>,
    signal: AbortSignal,
    receive: Receive | undefined,
  ): Promise<Reply<K> | undefined> {
    signal.throwIfAborted();
    if (this.closed) throw new LakehouseError("UNAVAILABLE", "The server is stopping.");
    const worker = this.idle.pop() ?? this.spawn();
    hold(worker);
    return new Promise((resolve, reject) => {
      let isFinished = false;
      const finish = (reusable: boolean): void => {
        if (isFinished) return;
        isFinished = true;
        worker.off("message", onReply).off("close", onClose);
        signal.removeEventListener("abort", onAbort);
        if (reusable) this.release(worker);
        else {
          worker.kill("SIGKILL");
          this.warm();
        }
      };
      const fail = (error: unknown): void => {
        finish(false);
        reject(error);
      };
      const onReply = (reply: Reply<K> | Part): void => {
        // If the request for more cannot be sent, the worker is about to close.
        if ("part" in reply) receive?.(reply.part).then(() => isFinished || worker.send(MORE, () => {}), fail);
        else {
          finish(!("fault" in reply && SPOILING_FAULTS.has(reply.fault.type)));
          resolve(reply);
        }
      };
      const onClose = (): void => fail(stopped());
      const onAbort = (): void => fail(signal.reason);
      worker.on("message", onReply).on("close", onClose);
      signal.addEventListener("abort", onAbort);
      worker.send({ operation, input }, (error) => {
        if (!error) return;
        finish(false);
        resolve(undefined);
      });
    });
  }

  private release(worker: ChildProcess): void {
    if (this.idle.length >= this.settings.maxIdle) {
      worker.kill("SIGKILL");
      return;
    }
    worker.unref();
    worker.channel?.unref();
    this.idle.push(worker);
  }

  private spawn(): ChildProcess {
    const { timeZone, memoryBytes, maxDepth } = this.settings;
    const settings: WorkerSettings = { timeZone, memoryBytes, maxDepth, spillPath: this.spill.create() };
    const worker = fork(createRequire(import.meta.url).resolve("#worker"), [JSON.stringify(settings)], {
      // The server's environment holds credentials, and the process that runs callers' SQL gets none.
      env: { TZ: "UTC", SystemRoot: process.env.SystemRoot, ELECTRON_RUN_AS_NODE: process.env.ELECTRON_RUN_AS_NODE },
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    if (this.settings.inBackground && worker.pid) setPriority(worker.pid, constants.priority.PRIORITY_LOW);
    worker.on("error", (error) => log().error({ err: error }, "a query worker failed"));
    const exit = new Promise<void>((resolve) => {
      worker.once("close", () => {
        const index = this.idle.indexOf(worker);
        if (index >= 0) this.idle.splice(index, 1);
        this.exits.delete(worker);
        this.spill.remove(settings.spillPath);
        resolve();
      });
    });
    this.exits.set(worker, exit);
    return worker;
  }
}

function hold(worker: ChildProcess): void {
  worker.ref();
  worker.channel?.ref();
}

function stopped(): LakehouseError {
  return new LakehouseError(
    "QUERY_FAILED",
    "The query's worker process stopped unexpectedly. Try again; if it repeats, make the query smaller.",
    { reason: "worker-stopped" },
  );
}
