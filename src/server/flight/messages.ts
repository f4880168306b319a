import protobuf from "protobufjs/light.js";
import { LakehouseError } from "../../errors.js";

// The Protocol Buffers messages of Arrow Flight and Flight SQL, with only the fields that we read or write.

interface Kinds {
  string: string;
  bytes: Uint8Array;
  bool: boolean;
  uint32: number;
  int64: number;
}
/** A field's number and kind. A message within a message is kept as its bytes, which are the same on the wire. */
type Fields = Record<string, readonly [id: number, kind: keyof Kinds, rule?: "repeated"]>;
type Value<F extends Fields> = {
  readonly [K in keyof F]?: F[K][2] extends "repeated" ? readonly Kinds[F[K][1]][] : Kinds[F[K][1]];
};

export interface Codec<T> {
  encode(value: T): Buffer;
  decode(bytes: Uint8Array | undefined): T;
}
export type Decoded<C> = C extends Codec<infer T> ? T : never;

function message<const F extends Fields>(fields: F): Codec<Value<F>> {
  const type = new protobuf.Type("Message");
  for (const [name, [id, kind, rule]] of Object.entries(fields)) type.add(new protobuf.Field(name, id, kind, rule));
  return {
    encode(value) {
      const { buffer, byteOffset, length } = type.encode(value).finish();
      return Buffer.from(buffer, byteOffset, length);
    },
    decode(bytes = Buffer.of()) {
      try {
        // The type was built from the same fields as `Value` is.
        return type.toObject(type.decode(bytes), { longs: Number }) as Value<F>;
      } catch {
        throw new LakehouseError("INVALID_ARGUMENT", "The request is not a valid Flight SQL message.");
      }
    },
  };
}

/** Many messages are one field of bytes: a ticket, an action's result, a schema, a prepared statement's handle. */
export const Wrapper = message({ bytes: [1, "bytes"] });
export const Statement = message({ query: [1, "string"] });
/** The results of the actions that cancel and close. 1 means that it is done. */
export const Status = message({ status: [1, "uint32"] });

export const FlightDescriptor = message({ type: [1, "uint32"], command: [2, "bytes"] });
export const FlightInfo = message({
  schema: [1, "bytes"],
  descriptor: [2, "bytes"],
  endpoints: [3, "bytes", "repeated"],
  totalRecords: [4, "int64"],
  totalBytes: [5, "int64"],
  ordered: [6, "bool"],
});
export const FlightData = message({ descriptor: [1, "bytes"], header: [2, "bytes"], body: [1000, "bytes"] });
export const Action = message({ type: [1, "string"], body: [2, "bytes"] });
export const ActionType = message({ type: [1, "string"], description: [2, "string"] });

export const PreparedStatement = message({ handle: [1, "bytes"], schema: [2, "bytes"], parameters: [3, "bytes"] });
export const GetSqlInfo = message({ info: [1, "uint32", "repeated"] });
/** The commands for namespaces and for keys have its first fields. For keys, the names are not patterns. */
export const GetTables = message({
  catalog: [1, "string"],
  schema: [2, "string"],
  table: [3, "string"],
  types: [4, "string", "repeated"],
  includeSchema: [5, "bool"],
});

// Ours, within a ticket and a handle. `bound` is the SQL with the values of its parameters.
export const Ticket = message({ id: [1, "string"], command: [2, "bytes"] });
export const BoundStatement = message({ sql: [1, "string"], bound: [2, "string"] });

const Any = message({ typeUrl: [1, "string"], value: [2, "bytes"] });
const SQL_TYPES = "type.googleapis.com/arrow.flight.protocol.sql.";

/** Flight SQL sends each of its messages with the name of its type. */
export interface Command {
  readonly name: string;
  readonly body?: Uint8Array;
}

export const pack = ({ name, body }: Command): Buffer => Any.encode({ typeUrl: SQL_TYPES + name, value: body });

export function unpack(bytes: Uint8Array | undefined): Command {
  const { typeUrl = "", value } = Any.decode(bytes);
  if (typeUrl.startsWith(SQL_TYPES)) return { name: typeUrl.slice(SQL_TYPES.length), body: value };
  throw new LakehouseError(
    "INVALID_ARGUMENT",
    "This server speaks Flight SQL, and the request is none of its commands.",
  );
}

/** An IPC message starts with a marker and its header's length. Flight sends its header and body without them. */
const PREFIX_BYTES = 8;

export function toFlightData(ipc: Uint8Array): Buffer {
  const end = PREFIX_BYTES + new DataView(ipc.buffer, ipc.byteOffset).getInt32(4, true);
  return FlightData.encode({ header: ipc.subarray(PREFIX_BYTES, end), body: ipc.subarray(end) });
}

export function toIpc({ header, body = Buffer.of() }: Decoded<typeof FlightData>): Buffer {
  if (!header?.length) return Buffer.of();
  const framed = Buffer.alloc(PREFIX_BYTES + Math.ceil(header.length / 8) * 8);
  framed.writeInt32LE(-1);
  framed.writeInt32LE(framed.length - PREFIX_BYTES, 4);
  framed.set(header, PREFIX_BYTES);
  return Buffer.concat([framed, body]);
}
