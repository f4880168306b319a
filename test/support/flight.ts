import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import * as grpc from "@grpc/grpc-js";
import { type Table, tableFromIPC } from "apache-arrow";
import { afterAll } from "vitest";
import { parse } from "yaml";
import {
  Action,
  FlightData,
  FlightDescriptor,
  FlightInfo,
  pack,
  Statement,
  toIpc,
  Wrapper,
} from "../../src/server/flight/messages.js";
import { writeConfig } from "./client.js";
import { keyHash } from "./http-server.js";
import { SAMPLE_WAREHOUSE } from "./sample-lake.js";

const inRepository = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** The sample lake under its own rules, where the API keys are `admin` and `acme`. */
export function sampleConfigWithKeys(settings: Record<string, object> = {}): string {
  const { access, secret } = parse(readFileSync(inRepository("demo/lakehouse.yaml"), "utf8"));
  access.principals.admin["api-key-sha256"] = keyHash("admin");
  access.principals["acme-analyst"]["api-key-sha256"] = keyHash("acme");
  for (const name of Object.keys(settings.catalogs ?? {}))
    access.grants.push({ role: "admin", on: name, privilege: "read" });
  return writeConfig({
    catalogs: { lake: { type: "folder", warehouse: SAMPLE_WAREHOUSE } },
    "semantic-models": inRepository("semantic-models"),
    http: { auth: "api-key" },
    secret,
    access,
    ...settings,
  });
}

const clients: grpc.Client[] = [];
afterAll(() => {
  for (const client of clients.splice(0)) client.close();
});

export const statement = (query: string) => ({ name: "CommandStatementQuery", body: Statement.encode({ query }) });

/** A bare client, on a connection of its own. It shares the server's codecs, which interop/ checks against ADBC. */
export function flightClient(url: string, key?: string) {
  const options = { "grpc.use_local_subchannel_pool": 1, "grpc.enable_http_proxy": 0 };
  const client = new grpc.Client(new URL(url).host, grpc.credentials.createInsecure(), options);
  clients.push(client);
  const headers = new grpc.Metadata();
  if (key) headers.set("authorization", `Bearer ${key}`);
  const asIs = (bytes: Buffer) => bytes;
  const call = (name: string, request: Uint8Array) =>
    client.makeServerStreamRequest(
      `/arrow.flight.protocol.FlightService/${name}`,
      asIs,
      asIs,
      Buffer.from(request),
      headers,
    );

  const info = async (command: Parameters<typeof pack>[0]): Promise<Buffer> =>
    (await call("GetFlightInfo", FlightDescriptor.encode({ type: 2, command: pack(command) })).toArray())[0];
  const open = (flight: Buffer) =>
    call("DoGet", Wrapper.decode(FlightInfo.decode(flight).endpoints?.[0]).bytes ?? Buffer.of());
  const ipc = async (flight: Buffer): Promise<Buffer> =>
    Buffer.concat((await open(flight).toArray()).map((message) => toIpc(FlightData.decode(message))));
  const table = async (command: Parameters<typeof pack>[0]): Promise<Table> =>
    tableFromIPC(await ipc(await info(command)));
  return {
    call,
    info,
    open,
    ipc,
    table,
    rows: async (sql: string) => (await table(statement(sql))).toArray().map((row) => row.toArray()),
    cancel: (flight: Buffer) =>
      call("DoAction", Action.encode({ type: "CancelFlightInfo", body: Wrapper.encode({ bytes: flight }) })).toArray(),
  };
}
