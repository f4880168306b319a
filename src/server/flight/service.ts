import { randomUUID } from "node:crypto";
import type { Writable } from "node:stream";
import type { Caller } from "../../caller.js";
import { LakehouseError } from "../../errors.js";
import type { CallContext, Lakehouse } from "../../lakehouse/lakehouse.js";
import { runCall } from "../../lakehouse/run-call.js";
import { ONLY_QUERIES } from "../../sql/allow-list.js";
import {
  Action,
  type Command,
  type Decoded,
  type FlightData,
  FlightDescriptor,
  FlightInfo,
  pack,
  Statement,
  Status,
  Ticket,
  toFlightData,
  toIpc,
  unpack,
  Wrapper,
} from "./messages.js";
import { answerTo, ipcMessages } from "./metadata.js";
import { prepare, rebind, schemaOf, sqlOf } from "./statements.js";
import { Streams } from "./streams.js";
import { Signer } from "./tickets.js";

/** In the audit record's `tool`. */
const TOOL = "flight-sql";
/** A result up to this size leaves only once it is whole and audited, as a tool's does. */
const HELD_BYTES = 2 ** 20;
/** How many queries may wait for their clients, for each slot of `limits.concurrency`. */
const WAITING_PER_SLOT = 4;
const WRITES = /Update$|Ingest$/;
const DONE = Status.encode({ status: 1 });

export const ACTIONS = {
  CreatePreparedStatement: "Prepares a query, with ?, $1 or $name for its parameters.",
  ClosePreparedStatement: "Does nothing, since the server keeps no statement.",
  CancelFlightInfo: "Stops a query.",
  CloseSession: "Does nothing, since the server keeps no session.",
};

/** One request of a caller who has signed in. */
export interface Request {
  readonly caller: Caller;
  readonly client?: string;
  /** Aborts when the client cancels or goes away. */
  readonly signal: AbortSignal;
}

/** What a call's audit record says was asked. It is filled in as the request is read. */
interface Asked {
  readonly call: string;
  command?: string;
  sql?: string;
}

/** Flight SQL's calls, each on the governed path. It keeps nothing of a caller between them. */
export class FlightSqlService {
  private readonly streams: Streams;

  constructor(private readonly lakehouse: Lakehouse) {
    this.streams = new Streams(WAITING_PER_SLOT * lakehouse.config.limits.concurrency);
  }

  getFlightInfo(descriptor: Uint8Array, request: Request): Promise<Uint8Array> {
    return this.run("GetFlightInfo", request, async (context, asked, signer) => {
      const { schema, command } = await describe(descriptor, context, asked, signer);
      const signed = signer.sign("ticket", Ticket.encode({ id: randomUUID(), command: pack(command) }));
      const ticket = Wrapper.encode({
        bytes: pack({ name: "TicketStatementQuery", body: Wrapper.encode({ bytes: signed }) }),
      });
      const endpoints = [Wrapper.encode({ bytes: ticket })];
      return FlightInfo.encode({ schema, descriptor, endpoints, totalRecords: -1, totalBytes: -1, ordered: true });
    });
  }

  getSchema(descriptor: Uint8Array, request: Request): Promise<Uint8Array> {
    return this.run("GetSchema", request, async (context, asked, signer) =>
      Wrapper.encode({ bytes: (await describe(descriptor, context, asked, signer)).schema }),
    );
  }

  async doGet(ticket: Uint8Array, to: Writable, { caller, client, signal }: Request): Promise<void> {
    const asked: Asked = { call: "DoGet" };
    let held: Uint8Array[] | undefined = [];
    const ended = new AbortController();
    const call = { caller, client, signal: AbortSignal.any([signal, ended.signal]), tool: TOOL, arguments: asked };
    const work = async ({ session }: CallContext, auditSoFar: () => void) => {
      const signer = this.signerFor(caller);
      const { id = "", command: packed } = openTicket(ticket, signer);
      const command = unpack(packed);
      const sql = sqlOf(command, signer);
      Object.assign(asked, sql === undefined ? { command: command.name } : { sql });
      const outlet = this.streams.start(id, caller.principal ?? "", to);
      outlet.signal.addEventListener("abort", () => ended.abort(outlet.signal.reason));
      const send = async (message: Uint8Array) => {
        const ready = [...(held ?? []), toFlightData(message)];
        if (held && ready.reduce((sum, { length }) => sum + length, 0) <= HELD_BYTES) held = ready;
        else {
          if (held) auditSoFar();
          held = undefined;
          for (const each of ready) await outlet.send(each);
        }
      };
      if (sql !== undefined) return session.stream(sql, send);
      const answer = answerTo(command) ?? unsupported(command);
      for (const message of ipcMessages(answer.schema, await answer.batches(session))) await send(message);
      return undefined;
    };
    await runCall(this.lakehouse, call, work, (rows) => rows).catch((error) => {
      throw ended.signal.aborted ? ended.signal.reason : error;
    });
    for (const message of held ?? []) to.write(message);
  }

  /** Only to give a prepared query's parameters their values. */
  doPut(data: AsyncIterable<Decoded<typeof FlightData>>, request: Request): Promise<Uint8Array> {
    return this.run("DoPut", request, async ({ session }, asked, signer) => {
      let command: Command | undefined;
      const messages: Uint8Array[] = [];
      for await (const each of data) {
        command ??= unpack(FlightDescriptor.decode(each.descriptor).command);
        asked.command = command.name;
        if (command.name !== "CommandPreparedStatementQuery") unsupported(command);
        messages.push(toIpc(each));
      }
      const handle = await rebind(command ?? unpack(undefined), Buffer.concat(messages), session, signer);
      return Wrapper.encode({ bytes: Wrapper.encode({ bytes: handle }) });
    });
  }

  /** Gives the action's results. */
  async doAction(action: Uint8Array, request: Request): Promise<Uint8Array[]> {
    const { type = "", body } = Action.decode(action);
    if (type === "ClosePreparedStatement") return [];
    if (type === "CloseSession") return [DONE];
    return this.run("DoAction", request, async ({ session }, asked, signer) => {
      asked.command = type;
      if (type === "CreatePreparedStatement") {
        asked.sql = Statement.decode(unpack(body).body).query ?? "";
        return [await prepare(asked.sql, session, signer)];
      }
      if (type !== "CancelFlightInfo") unsupported({ name: type });
      for (const endpoint of FlightInfo.decode(Wrapper.decode(body).bytes).endpoints ?? []) {
        this.streams.cancel(openTicket(Wrapper.decode(endpoint).bytes, signer).id ?? "");
      }
      return [DONE];
    });
  }

  private run<T>(
    call: string,
    request: Request,
    work: (context: CallContext, asked: Asked, signer: Signer) => Promise<T>,
  ): Promise<T> {
    const asked: Asked = { call };
    return runCall(this.lakehouse, { ...request, tool: TOOL, arguments: asked }, (context) =>
      work(context, asked, this.signerFor(request.caller)),
    );
  }

  private signerFor(caller: Caller): Signer {
    return new Signer(caller, this.lakehouse.config.secret);
  }
}

/** The schema of what a descriptor asks for, and the command that its ticket must hold. */
async function describe(descriptor: Uint8Array, context: CallContext, asked: Asked, signer: Signer) {
  const command = unpack(FlightDescriptor.decode(descriptor).command);
  asked.command = command.name;
  const sql = sqlOf(command, signer);
  if (sql === undefined) return { command, schema: ipcMessages((answerTo(command) ?? unsupported(command)).schema)[0] };
  asked.sql = sql;
  return {
    command: { name: "CommandStatementQuery", body: Statement.encode({ query: sql }) },
    schema: await schemaOf(sql, context),
  };
}

function openTicket(ticket: Uint8Array | undefined, signer: Signer): Decoded<typeof Ticket> {
  const { body } = unpack(Wrapper.decode(ticket).bytes);
  return Ticket.decode(signer.open("ticket", Wrapper.decode(body).bytes));
}

function unsupported({ name }: Command): never {
  if (WRITES.test(name)) throw new LakehouseError("NOT_ALLOWED", ONLY_QUERIES);
  throw new LakehouseError("UNSUPPORTED", `This server does not offer ${JSON.stringify(name.slice(0, 100))}.`);
}
