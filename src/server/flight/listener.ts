import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { promisify } from "node:util";
import * as grpc from "@grpc/grpc-js";
import type { FlightConfig } from "../../config/config.js";
import { type ErrorCode, LakehouseError, messageOf } from "../../errors.js";
import type { Lakehouse } from "../../lakehouse/lakehouse.js";
import { log } from "../../log.js";
import { Refusal } from "../auth/refusal.js";
import { type Address, isLoopback, originOf } from "../http/address.js";
import type { Gate } from "../http/gate.js";
import type { Listener } from "../http/listener.js";
import type { RefusalAudit } from "../http/refusal-audit.js";
import { ActionType, FlightData, Wrapper } from "./messages.js";
import { ACTIONS, FlightSqlService, type Request } from "./service.js";
import { Cancelled } from "./streams.js";

const MAX_REQUEST_BYTES = 2 ** 20;
/** An error travels in a header, of which clients take 8 KiB, and each byte can take three there. */
const MAX_ERROR_BYTES = 2000;
const OPTIONS: grpc.ServerOptions = {
  "grpc.enable_channelz": 0,
  "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
  "grpc.max_concurrent_streams": 128,
  // Finds a client that has vanished without closing its connection.
  "grpc.keepalive_time_ms": 30_000,
  "grpc.max_connection_idle_ms": 600_000,
};

const STATUS: Readonly<Record<ErrorCode, grpc.status>> = {
  INVALID_ARGUMENT: grpc.status.INVALID_ARGUMENT,
  INVALID_SQL: grpc.status.INVALID_ARGUMENT,
  QUERY_FAILED: grpc.status.INVALID_ARGUMENT,
  NOT_ALLOWED: grpc.status.PERMISSION_DENIED,
  DENIED: grpc.status.PERMISSION_DENIED,
  NOT_FOUND: grpc.status.NOT_FOUND,
  UNSUPPORTED: grpc.status.UNIMPLEMENTED,
  CONTRACT_BLOCKED: grpc.status.FAILED_PRECONDITION,
  LIMIT_EXCEEDED: grpc.status.RESOURCE_EXHAUSTED,
  TIMEOUT: grpc.status.DEADLINE_EXCEEDED,
  UNAVAILABLE: grpc.status.UNAVAILABLE,
  INTERNAL: grpc.status.INTERNAL,
};

type Call = Pick<grpc.ServerUnaryCall<Buffer, Uint8Array>, "metadata" | "getPeer" | "getPath"> & {
  once(event: "cancelled", listener: () => void): unknown;
};

/** Serves Flight SQL over gRPC. `gate` and `refusals` are those of HTTP, where that is served too. */
export async function listenForFlight(
  lakehouse: Lakehouse,
  wanted: Address,
  gate: Gate,
  refusals: RefusalAudit,
): Promise<Listener> {
  const { flight } = lakehouse.config;
  const credentials = credentialsFor(flight, wanted);
  const service = new FlightSqlService(lakehouse);
  const server = new grpc.Server(OPTIONS);

  async function signedIn<T>(call: Call, work: (request: Request) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    call.once("cancelled", () => controller.abort());
    const caller = await gate.signIn(bearerOf(call)).catch((error) => {
      if (error instanceof Refusal)
        refusals.record(error, { route: call.getPath(), address: call.getPeer().replace(/:\d+$/, "") });
      throw error;
    });
    return work({ caller, client: call.metadata.get("user-agent").at(-1)?.toString(), signal: controller.signal });
  }
  function register(name: string, kind: "unary" | "serverStream" | "bidi", handler: grpc.UntypedHandleCall): void {
    const asIs = (bytes: Buffer) => bytes;
    server.register(`/arrow.flight.protocol.FlightService/${name}`, handler, asIs, asIs, kind);
  }
  const unary = (name: string, work: (message: Buffer, request: Request) => Promise<Uint8Array>) =>
    register(name, "unary", (call: grpc.ServerUnaryCall<Buffer, Uint8Array>, reply: grpc.sendUnaryData<Uint8Array>) => {
      signedIn(call, (request) => work(call.request, request)).then(
        (message) => reply(null, message),
        (error) => reply(statusOf(error)),
      );
    });
  /** `work` gives the messages that it has not written itself. */
  const streaming =
    <C extends grpc.ServerWritableStream<Buffer, Uint8Array> | grpc.ServerDuplexStream<Buffer, Uint8Array>>(
      work: (call: C, request: Request) => Promise<readonly Uint8Array[]>,
    ) =>
    async (call: C) => {
      try {
        for (const message of await signedIn(call, (request) => work(call, request))) call.write(message);
        call.end();
      } catch (error) {
        call.emit("error", statusOf(error));
      }
    };
  const replying = streaming<grpc.ServerWritableStream<Buffer, Uint8Array>>;
  const duplex = streaming<grpc.ServerDuplexStream<Buffer, Uint8Array>>;

  unary("GetFlightInfo", (...request) => service.getFlightInfo(...request));
  unary("GetSchema", (...request) => service.getSchema(...request));
  register(
    "DoGet",
    "serverStream",
    replying((call, request) => service.doGet(call.request, call, request).then(() => [])),
  );
  register(
    "DoPut",
    "bidi",
    duplex(async (call, request) => [await service.doPut(dataIn(call), request)]),
  );
  register(
    "DoAction",
    "serverStream",
    replying(async (call, request) =>
      (await service.doAction(call.request, request)).map((bytes) => Wrapper.encode({ bytes })),
    ),
  );
  register(
    "ListFlights",
    "serverStream",
    replying(async () => []),
  );
  register(
    "ListActions",
    "serverStream",
    replying(async () =>
      Object.entries(ACTIONS).map(([type, description]) => ActionType.encode({ type, description })),
    ),
  );
  // A client that signs in with a password is told to send that as its token, so no replica keeps a session.
  register(
    "Handshake",
    "bidi",
    duplex(async (call) => {
      const [headers, authorization] = [new grpc.Metadata(), bearerOf(call)];
      if (authorization) headers.set("authorization", authorization);
      call.sendMetadata(headers);
      return [Buffer.of()];
    }),
  );

  const port = await promisify(server.bindAsync.bind(server))(
    new URL(originOf(wanted)).hostname.concat(`:${wanted.port}`),
    credentials,
  ).catch((cause) => {
    throw new LakehouseError("UNAVAILABLE", `Cannot listen on ${urlOf(wanted, flight)}: ${messageOf(cause)}`, {
      cause,
    });
  });
  const address = { ...wanted, port };
  log().info({ url: urlOf(address, flight) }, `Listening on ${urlOf(address, flight)}`);
  return {
    address,
    async drain(graceMs) {
      const cutOff = setTimeout(() => server.forceShutdown(), graceMs);
      await new Promise((resolve) => server.tryShutdown(resolve));
      clearTimeout(cutOff);
    },
  };
}

const urlOf = (address: Address, flight: FlightConfig | undefined): string =>
  originOf(address).replace("http", flight?.tls ? "grpc+tls" : "grpc");

export function credentialsFor(flight: FlightConfig | undefined, { host }: Address): grpc.ServerCredentials {
  if (!flight?.tls) {
    if (flight?.tlsProxy || isLoopback(host)) return grpc.ServerCredentials.createInsecure();
    throw new LakehouseError(
      "INVALID_ARGUMENT",
      `--flight on ${host} would send tokens and rows unencrypted. Set flight.cert and flight.key, or flight.tls-proxy: true if a proxy in front ends TLS.`,
    );
  }
  try {
    const [cert, key] = [readFileSync(flight.tls.cert), readFileSync(flight.tls.key)];
    createSecureContext({ cert, key });
    return grpc.ServerCredentials.createSsl(null, [{ cert_chain: cert, private_key: key }]);
  } catch (cause) {
    throw new LakehouseError(
      "INVALID_ARGUMENT",
      `flight.cert and flight.key must be a certificate and its key, in PEM: ${messageOf(cause)}`,
      { cause },
    );
  }
}

/** Database tools ask for a user and a password. The password is the token or API key, and says who the user is. */
function bearerOf({ metadata }: Call): string | undefined {
  const header = metadata.get("authorization").at(-1)?.toString();
  const [, basic] = /^Basic +(.+)$/i.exec(header ?? "") ?? [];
  const password = basic && /^[^:]*:([!-~]+)$/.exec(Buffer.from(basic, "base64").toString())?.[1];
  return basic ? password && `Bearer ${password}` : header;
}

async function* dataIn(call: grpc.ServerDuplexStream<Buffer, Uint8Array>) {
  let bytes = 0;
  // The default would destroy the stream at the end of the request, before the reply.
  for await (const message of call.iterator({ destroyOnReturn: false })) {
    bytes += message.length + 8;
    if (bytes > MAX_REQUEST_BYTES) throw new LakehouseError("LIMIT_EXCEEDED", "The parameters take more than 1 MiB.");
    yield FlightData.decode(message);
  }
}

function statusOf(error: unknown): Pick<grpc.StatusObject, "code" | "details"> {
  if (error instanceof Refusal) {
    const code = error.status === 401 ? grpc.status.UNAUTHENTICATED : STATUS[error.outcome];
    return { code, details: `${error.outcome}: ${error.message}` };
  }
  if (error instanceof Cancelled) return { code: grpc.status.CANCELLED, details: error.message };
  if (error instanceof LakehouseError) {
    const details = Buffer.from(`${error.code}: ${error.message}`).toString("utf8", 0, MAX_ERROR_BYTES);
    return { code: STATUS[error.code], details };
  }
  log().error({ err: error }, "A Flight call failed unexpectedly");
  return { code: grpc.status.INTERNAL, details: "INTERNAL: This is a bug in the server. Its log has the details." };
}
