import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { json } from "node:stream/consumers";
import { inspect } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { glueClient } from "../../src/catalog/glue/client.js";
import { hiveClient } from "../../src/catalog/hive/client.js";
import { openCatalogs } from "../../src/catalog/open.js";
import { configFrom } from "../../src/config/load.js";
import { writeFiles } from "../storage/files-on-disk.js";
import { temporaryFolder } from "../support/warehouse.js";

// Faults and versions that the real servers in interop/metastores.test.ts do not produce.

const callWith = (signal) => ({ caller: { roles: [], attributes: {} }, signal, progress() {} });
const call = callWith(new AbortController().signal);
const configOf = (lake) => configFrom({ catalogs: { lake } }, temporaryFolder());
const open = (lake) => openCatalogs(configOf(lake))[0];
const failureOf = (work) =>
  work.then(
    () => expect.unreachable(),
    (error) => error,
  );

async function listening(server) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return `127.0.0.1:${server.address().port}`;
}

function metadataFile() {
  const folder = temporaryFolder();
  const schema = { type: "struct", fields: [{ id: 1, name: "a", type: "int", required: false }] };
  const metadata = { "format-version": 1, location: `${folder}/t`, "last-updated-ms": 1, "last-column-id": 1, schema };
  writeFiles({ "t/metadata/v1.metadata.json": JSON.stringify({ ...metadata, "partition-spec": [] }) }, folder);
  return `${folder}/t/metadata/v1.metadata.json`;
}

describe("Hive", () => {
  const MANY = Array.from({ length: 250 }, (_, index) => `t${String(index).padStart(3, "0")}`);
  // Thrift's binary protocol, by its specification, with one character for each byte.
  const i32 = (value) => String.fromCharCode(...[24, 16, 8, 0].map((shift) => (value >> shift) & 255));
  const string = (text) => i32(text.length) + text;
  const field = (type, id, value) => String.fromCharCode(type, 0, id) + value;
  const list = (type, items) => String.fromCharCode(type) + i32(items.length) + items.join("");
  const names = (...items) => `${field(15, 0, list(11, items.map(string)))}\0`;
  const thrown = (id, message) => `${field(12, id, `${field(11, 1, string(message))}\0`)}\0`;
  const table = (location, name = "t") =>
    `${field(11, 1, string(name))}${field(11, 2, string("db"))}${field(13, 9, `\x0b\x0b${i32(2)}`)}` +
    `${["table_type", "ICEBERG", "metadata_location", location].map(string).join("")}\0`;

  /** `answer` gets the method, and `reply` to put the message's header before a body. */
  async function metastore(answer) {
    const server = createServer({ noDelay: true }, (socket) =>
      socket.on("data", async (request) => {
        const end = 8 + request.readInt32BE(4);
        const reply = (body, kind = "\x02") => `\x80\x01\0${kind}${request.toString("latin1", 4, end + 4)}${body}`;
        const bytes = await answer(request.toString("latin1", 8, end), reply, socket, request.toString("latin1"));
        if (typeof bytes === "string") socket.write(bytes, "latin1");
      }),
    );
    return `thrift://${await listening(server)}`;
  }

  test.each([
    ["a huge list", (reply) => reply(field(15, 0, `\x0b${i32(2 ** 31 - 1)}`)), "too large"],
    ["a huge string", (reply) => reply(field(15, 0, list(11, [i32(2 ** 30)]))), "too large"],
    ["a negative length", (reply) => reply(field(15, 0, list(11, [i32(-5)]))), "damaged"],
    ["endless nesting", (reply) => reply(field(12, 0, "").repeat(100)), "damaged"],
    ["a huge method name", () => `\x80\x01\0\x02${i32(2 ** 20)}`, "not a Hive Metastore's"],
    ["an unknown type", (reply) => reply(field(99, 0, "")), "not a Hive Metastore's"],
    ["a result of the wrong type", (reply) => reply(`${field(8, 0, i32(1))}\0`), "not a Hive Metastore's"],
    ["no result", (reply) => reply("\0"), "not a Hive Metastore's"],
    ["another call's reply", () => `\x80\x01\0\x02${string("get_all_databases")}${i32(9)}${names()}`, "not a Hive"],
    ["HTTP", () => "HTTP/1.1 400 Bad Request\r\n\r\n", "not a Hive Metastore's"],
    ["a cut reply", (reply, socket) => socket.end(reply(names("a", "b")).slice(0, -3), "latin1"), "cut its reply"],
    ["a closed connection", (_, socket) => socket.end(), "without a reply"],
    ["a reset", (_, socket) => socket.resetAndDestroy(), "ECONNRESET"],
    ["SASL's error", () => `\x04${string("Invalid status -128")}`, "Kerberos.*not supported"],
    ["a TLS alert", () => "\x15\x03\x03\0\x02\x02\x50", "TLS.*not supported"],
    ["an exception", (reply) => reply(thrown(1, "jdbc:mysql://u:hush@db/hive, password=hush")), "with an error"],
  ])("%s is UNAVAILABLE at once, with the cause", async (_, answer, cause) => {
    const uri = await metastore((_method, ...rest) => answer(...rest));
    const error = await failureOf(open({ type: "hive", uri }).list([], call));
    expect(error).toMatchObject({ code: "UNAVAILABLE", message: expect.stringMatching(cause) });
    expect(inspect(error)).not.toContain("hush");
  });

  test("a reply may arrive a byte at a time", async () => {
    const uri = await metastore(async (_, reply, socket) => {
      for (const byte of reply(names("b", "caf\xc3\xa9"))) {
        socket.write(byte, "latin1");
        await new Promise(setImmediate);
      }
    });
    expect(await open({ type: "hive", uri }).list([], call)).toEqual({ namespaces: ["b", "café"], tables: [] });
  });

  test("a silent metastore times out, and a cancel closes the connection", async () => {
    const arrived = vi.fn();
    const uri = await metastore((_method, _reply, socket) => void arrived(socket));
    const stop = new AbortController();
    const listing = failureOf(open({ type: "hive", uri }).list([], callWith(stop.signal)));
    await vi.waitFor(() => expect(arrived).toHaveBeenCalled(), 20_000);
    stop.abort(new Error("cancelled"));
    await once(arrived.mock.calls[0][0], "close");
    expect(await listing).toBe(stop.signal.reason);

    const client = hiveClient(configOf({ type: "hive", uri }).catalogs[0], 50);
    const asking = client(call.signal, (invoke) => invoke({ name: "get_all_databases", result: z.unknown() }, {}));
    await expect(asking).rejects.toThrow("did not answer within 0.05 s");
  });

  test("a replica that fails is passed over from then on", async () => {
    const broken = vi.fn(() => "nonsense");
    const uri = `${await metastore(broken)}, ${await metastore((_, reply) => reply(names("db")))}`;
    const catalog = open({ type: "hive", uri });
    for (const _ of [1, 2]) expect(await catalog.list([], call)).toEqual({ namespaces: ["db"], tables: [] });
    expect(broken).toHaveBeenCalledOnce();
  });

  test("a metastore older than 2.3 is asked by the older methods, and a table has one spelling", async () => {
    const entry = table(metadataFile());
    const results = {
      get_all_tables: names("t"),
      get_database: `${field(12, 0, `${field(11, 1, string("db"))}\0`)}\0`,
      get_table: `${field(12, 0, entry)}\0`,
      get_table_objects_by_name: `${field(15, 0, list(12, [entry]))}\0`,
    };
    const unknownMethod = `${field(8, 2, i32(1))}\0`;
    const uri = await metastore((method, reply) =>
      results[method] ? reply(results[method]) : reply(unknownMethod, "\x03"),
    );
    const catalog = open({ type: "hive", uri });
    expect(await catalog.list(["db"], call)).toEqual({ namespaces: [], tables: ["t"] });
    expect(await catalog.load(["db"], "t", call)).toBeDefined();
    expect(await catalog.list(["DB"], call)).toBe("missing");
    for (const [database, name] of [
      ["DB", "t"],
      ["db", "T"],
      ["db ", "t"],
      ["db", " t"],
    ]) {
      expect(await catalog.load([database], name, call)).toBeUndefined();
    }
  });

  test("a large database is listed in batches", async () => {
    const batches = [];
    const uri = await metastore((method, reply, _socket, request) => {
      if (method === "get_all_tables") return reply(names(...MANY));
      const asked = request.match(/t\d{3}/g).map((name) => table("", name));
      batches.push(asked.length);
      return reply(`${field(12, 0, `${field(15, 1, list(12, asked))}\0`)}\0`);
    });
    expect(await open({ type: "hive", uri }).list(["db"], call)).toEqual({ namespaces: [], tables: MANY });
    expect(batches).toEqual([100, 100, 50]);
  });

  test("a database that the server may not read is forbidden, not an outage", async () => {
    const uri = await metastore((_, reply) =>
      reply(thrown(1, "java.security.AccessControlException: Permission denied")),
    );
    expect(await open({ type: "hive", uri }).list(["hr"], call)).toBe("forbidden");
  });
});

describe("Glue", () => {
  const KEYS = {
    "client.access-key-id": "AKID",
    "client.secret-access-key": "hush-1",
    "client.session-token": "hush-2",
  };
  const refusal = (type, message = "", status = 400) => [status, { __type: type, message }];

  /** `answer` gives a status and a body, or nothing to leave the request waiting. */
  async function glue(answer) {
    const server = createHttpServer(async (request, response) => {
      const operation = request.headers["x-amz-target"].replace("AWSGlue.", "");
      const [status, body] = answer(operation, await json(request), request, response) ?? [];
      if (status) response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));
    });
    const endpoint = `http://${await listening(server)}`;
    return { type: "glue", "glue.endpoint": endpoint, "glue.region": "eu-west-1", "glue.max-retries": 0, ...KEYS };
  }

  test("follows every page, past an empty one and a throttle, signed as the glue.* keys say", async () => {
    const iceberg = (Name) => ({ Name, DatabaseName: "db", Parameters: { table_type: "iceberg" } });
    const view = { ...iceberg("view"), TableType: "VIRTUAL_VIEW" };
    const pages = {
      GetDatabases: [{ DatabaseList: [{ Name: "db" }], NextToken: "1" }, { DatabaseList: [{ Name: "a" }] }],
      GetTables: [
        { TableList: [iceberg("z"), view, { Name: "csv", DatabaseName: "db" }], NextToken: "1" },
        { TableList: [], NextToken: "2" },
        { TableList: [iceberg("y")] },
      ],
    };
    const seen = [];
    const settings = await glue((operation, { NextToken = 0, CatalogId }, { headers }) => {
      seen.push(`${CatalogId} ${/Credential=(\w+)\/\d+\/([^,]+)/.exec(headers.authorization).slice(1)}`);
      return seen.length === 2 ? refusal("ThrottlingException") : [200, pages[operation][NextToken]];
    });
    const own = { "glue.id": "012345678901", "glue.access-key-id": "OWN", "glue.max-retries": 1 };
    const catalog = open({ ...settings, ...own, "client.region": "us-east-2" });
    expect(await catalog.list([], call)).toEqual({ namespaces: ["a", "db"], tables: [] });
    expect(await catalog.list(["db"], call)).toEqual({ namespaces: [], tables: ["y", "z"] });
    expect([...new Set(seen)]).toEqual(["012345678901 OWN,eu-west-1/glue/aws4_request"]);
  });

  test("a table has one spelling, also in a database that is a link to another", async () => {
    const Table = {
      Name: "t",
      DatabaseName: "target",
      Parameters: { table_type: "ICEBERG", metadata_location: metadataFile() },
    };
    const catalog = open(await glue(() => [200, { Table, TableList: [Table], Database: { Name: "link" } }]));
    expect(await catalog.list(["link"], call)).toEqual({ namespaces: [], tables: ["t"] });
    expect(await catalog.load(["link"], "t", call)).toBeDefined();
    expect(await catalog.list(["Link"], call)).toBe("missing");
    expect(await catalog.load(["Link"], "t", call)).toBeUndefined();
    expect(await catalog.load(["link"], "T", call)).toBeUndefined();
  });

  test.each([
    [refusal("InvalidSignatureException", "The Canonical String: x-amz-security-token:hush-2"), "did not accept"],
    [refusal("ExpiredTokenException"), "did not accept.*ExpiredToken"],
    [refusal("InvalidInputException", "token hush-2"), "InvalidInputException"],
    [refusal("InternalServiceException", "", 500), "InternalServiceException. Try again"],
    [refusal("EntityNotFoundException"), "glue.id"],
    [[502, "<html>hush-2</html>"], "HTTP 502"],
    [[200, "<html>hush-2</html>"], "not Glue's"],
    [[200, {}], "not Glue's"],
    [[200, { DatabaseList: [{}] }], "not Glue's"],
    [[200, { DatabaseList: [], NextToken: "again" }], "same page"],
  ])("%j is UNAVAILABLE, with the cause and no key", async (answer, cause) => {
    const error = await failureOf(open(await glue(() => answer)).list([], call));
    expect(error).toMatchObject({ code: "UNAVAILABLE", message: expect.stringMatching(cause) });
    expect(inspect(error)).not.toContain("hush");
  });

  test.each([
    [
      "ECONNRESET",
      (response) => response.writeHead(200, { "content-length": 99 }).write("{", () => response.destroy()),
    ],
    ["too large", (response) => response.end(Buffer.alloc(65 * 2 ** 20))],
  ])("a body that cannot be read is UNAVAILABLE: %s", async (cause, send) => {
    const catalog = open(await glue((_operation, _input, _request, response) => void send(response)));
    await expect(catalog.list([], call)).rejects.toMatchObject({
      code: "UNAVAILABLE",
      message: expect.stringMatching(cause),
    });
  });

  test("what IAM refuses is kept from the caller, and its reason is for the operator", async () => {
    const catalog = open(await glue(() => refusal("AccessDeniedException", "arn:role/x may not glue:Get")));
    const error = await failureOf(catalog.list([], call));
    expect([error.code, error.message.includes("arn"), error.cause.message]).toEqual([
      "DENIED",
      false,
      "arn:role/x may not glue:Get",
    ]);
    expect(await catalog.list(["hr"], call)).toBe("forbidden");
    expect(await catalog.load(["hr"], "t", call)).toBeUndefined();
    expect(await catalog.mayHaveTable(["hr"], "t", call)).toBe(true);
  });

  test("a cancel ends a request, and so does the time limit", async () => {
    const stop = new AbortController();
    const settings = await glue(() => stop.abort(new Error("cancelled")));
    await expect(open(settings).list([], callWith(stop.signal))).rejects.toThrow("cancelled");
    const { send } = await glueClient(configOf(settings).catalogs[0], 50);
    await expect(send(z.unknown(), call.signal, () => new Promise(() => {}))).rejects.toThrow("within 0.05 s");
  });

  test("goes through the proxy, unless NO_PROXY names the host", async () => {
    const named = (Name) => glue(() => [200, { DatabaseList: [{ Name }] }]);
    const [settings, proxy] = [await named("direct"), await named("proxied")];
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv("http_proxy", proxy["glue.endpoint"]);
    for (const [exempt, route] of [
      ["other.example", "proxied"],
      ["127.0.0.1", "direct"],
    ]) {
      vi.stubEnv("no_proxy", exempt);
      expect((await open(settings).list([], call)).namespaces).toEqual([route]);
    }
  });
});

test.each([
  [{ type: "hive", uri: "thrift://a:9083", "hive.kerberos-authentication": true }, "Kerberos, which is not supported"],
  [{ type: "hive", uri: "thrift://a:9083,http://b" }, "must look like thrift://"],
  [{ type: "hive", uri: "thrift://a:99999" }, "must look like thrift://"],
  [{ type: "glue", "glue.access-key-id": "AKID" }, "both"],
  [{ type: "glue", "glue.endpoint": "glue.example" }, "https://"],
  [{ type: "glue", "glue.regoin": "eu-west-1" }, "glue.region"],
])("the settings %j are refused", (settings, message) => {
  expect(() => configOf(settings)).toThrow(message);
});
