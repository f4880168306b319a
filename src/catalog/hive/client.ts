import { connect } from "node:net";
import type { z } from "zod";
import { onAbort } from "../../async/abort.js";
import type { HiveCatalogConfig } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import { type Arguments, encodeCall, notThrift, ReplyReader, type Struct, ThriftFault } from "./thrift.js";

const REPLY_TIMEOUT_MS = 15_000;
/** Replicas share this when all are silent. It is inside a call's default time limit, so the caller learns who was slow. */
const ALL_REPLICAS_TIMEOUT_MS = 24_000;
const UNKNOWN_METHOD = 1;

export interface Method<Result> {
  readonly name: string;
  readonly result: z.ZodType<Result>;
  /** The id under which the method throws NoSuchObjectException or UnknownDBException, and the result that this means. */
  readonly missing?: { readonly id: number; readonly result: Result };
}

/** Calls a method over an open connection. One call must end before the next starts. */
export type Invoke = <Result>(method: Method<Result>, fields: Arguments) => Promise<Result>;

/** The metastore answered with an exception. The connection can still be used. */
class RemoteException extends ThriftFault {}

/** The metastore's version has no such method. */
export class UnknownMethod extends RemoteException {}

/** Runs some calls over a connection of their own, and again on the next replica if one fails. So they may only read. */
export type Client = <T>(signal: AbortSignal, work: (invoke: Invoke) => Promise<T>) => Promise<T>;

export function hiveClient({ name, uris, properties }: HiveCatalogConfig, timeoutMs = REPLY_TIMEOUT_MS): Client {
  const subject = `The Hive Metastore of catalog "${name}"`;
  const replyMs = Math.min(timeoutMs, Math.floor(ALL_REPLICAS_TIMEOUT_MS / uris.length));
  /** A replica that fails goes to the back. */
  let order = uris;

  async function overConnection<T>(uri: string, signal: AbortSignal, work: (invoke: Invoke) => Promise<T>) {
    const { hostname, port } = new URL(uri);
    const socket = connect({ host: hostname.replace(/^\[|\]$/g, ""), port: Number(port), noDelay: true });
    // Reading reports a socket's error. Without a listener, one that came between two reads would end the process.
    socket.on("error", () => {});
    const chunks = socket[Symbol.asyncIterator]();
    const stopListening = onAbort(signal, () => socket.destroy());
    let sequence = 0;

    async function exchange(method: string, fields: Arguments): Promise<Struct> {
      const slow = () => new ThriftFault(`did not answer within ${replyMs / 1000} s. Try again shortly`);
      const timer = setTimeout(() => socket.destroy(slow()), replyMs);
      socket.write(encodeCall(method, ++sequence, fields));
      const reply = await new ReplyReader(chunks)
        .read(method, sequence)
        .catch((error: unknown) => Promise.reject(faultOf(error)))
        .finally(() => clearTimeout(timer));
      if (!reply.isException) return reply.fields;
      if (reply.fields[2] !== UNKNOWN_METHOD) throw thrown(subject, reply.fields);
      throw new UnknownMethod(`has no ${method} method. Check that the catalog's uri is not HiveServer2's`);
    }

    const invoke: Invoke = async ({ name: method, result, missing }, fields) => {
      const { 0: success, ...exceptions } = await exchange(method, fields);
      if (missing && missing.id in exceptions) return missing.result;
      const [exception] = Object.values(exceptions);
      if (exception) throw thrown(subject, exception);
      const parsed = result.safeParse(success);
      if (!parsed.success) throw notThrift();
      return parsed.data;
    };

    try {
      const [user, ...groups] = properties.ugi?.split(":") ?? [];
      if (user && !(0 in (await exchange("set_ugi", { 1: user, 2: groups })))) {
        throw new ThriftFault("did not accept the catalog's ugi");
      }
      return await work(invoke);
    } finally {
      stopListening();
      socket.destroy();
    }
  }

  return async (signal, work) => {
    const faults = new Map<string, ThriftFault>();
    for (const uri of order) {
      signal.throwIfAborted();
      try {
        return await overConnection(uri, signal, work);
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof ThriftFault)) throw error;
        faults.set(uri, error);
        order = [...order.filter((other) => other !== uri), uri];
      }
    }
    const what = [...new Set([...faults.values()].map(({ message }) => message))].join(". Another replica ");
    const detail = [...faults].map(([uri, { cause }]) => (cause ? `${uri}: ${cause}` : uri)).join("; ");
    throw new LakehouseError("UNAVAILABLE", `${subject} ${what}.`, { cause: new Error(detail) });
  };
}

function faultOf(error: unknown): ThriftFault {
  if (error instanceof ThriftFault) return error;
  const code = error instanceof Error && "code" in error ? ` (${String(error.code)})` : "";
  return new ThriftFault(`cannot be reached${code}. Try again shortly`);
}

/** An exception's text is for the log alone. It may name other tables, or quote the URL of the metastore's database. */
function thrown(subject: string, exception: unknown): Error {
  const text = String(Object(exception)[1] ?? "no reason given").slice(0, 500);
  const reason = text.replace(/jdbc:\S+/gi, "jdbc:…").replace(/(password|secret|token)\s*[=:]\s*\S+/gi, "$1=…");
  if (/AccessControlException|Permission denied/.test(reason)) {
    return new LakehouseError("DENIED", `${subject} refused the server's request.`, { cause: new Error(reason) });
  }
  return new RemoteException("answered with an error. The server's log has it", { cause: reason });
}
