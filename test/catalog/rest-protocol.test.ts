import { describe, expect, test } from "vitest";
import { errorOf } from "../support/lake.js";
import { callBy, failure, mockCatalog, ORDERS, tableResult } from "./rest-mock.js";

const NAMESPACES = "/v1/namespaces";
const TABLES = "/v1/namespaces/sales/tables";
const named = (...names: string[]) => ({ identifiers: names.map((name) => ({ namespace: ["sales"], name })) });

describe("configuration", () => {
  test("our settings beat the server's defaults, and its overrides beat both", async () => {
    const defaults = { prefix: "default", "header.A": "default", "header.B": "default" };
    const mock = await mockCatalog({ "/v1/config": { body: { defaults, overrides: { prefix: "main%7Cwh/x" } } } });
    await mock.open({ prefix: "ours", "header.B": "ours", warehouse: "a b&c" }).orders();
    expect(mock.seen[0]?.url.search).toBe("?warehouse=a%20b%26c");
    expect(mock.seen[1]).toMatchObject({
      path: "/v1/main%7Cwh/x/namespaces/sales/tables/orders",
      headers: { a: "default", b: "ours" },
    });
  });

  test("a server may move the client to another of its paths, but not to another host", async () => {
    const [mock, other] = await Promise.all([mockCatalog(), mockCatalog()]);
    for (const uri of [`${mock.uri}/moved/`, other.uri]) {
      mock.routes["/v1/config"] = { body: { overrides: { uri } } };
      await mock.open({ token: "secret" }).orders();
    }
    expect(mock.seen.map(({ path }) => path)).toEqual(["/v1/config", `/moved${ORDERS}`, "/v1/config", ORDERS]);
    expect(other.seen).toEqual([]);
  });

  test.each([
    [{}, "a%1Fb"],
    [{ "namespace-separator": "%7C" }, "a%7Cb"],
  ])("levels are joined with the server's separator: %o", async (overrides, joined) => {
    const mock = await mockCatalog({ "/v1/config": { body: { overrides } } });
    await mock.open().list(["a", "b"], callBy());
    expect(mock.to(`/v1/namespaces/${joined}/tables`)).toHaveLength(1);
    expect(mock.to(NAMESPACES)[0]?.url.search).toContain(`parent=${joined}&`);
  });
});

describe("listing", () => {
  test("2,000 tables are listed from every page, and none is loaded", async () => {
    const mock = await mockCatalog({
      [TABLES]: ({ url }) => {
        const page = Number(url.searchParams.get("pageToken"));
        const names = Array.from({ length: 100 }, (_, index) => `t${page}_${index}`);
        return { body: { ...named(...names), "next-page-token": page < 19 ? String(page + 1) : null } };
      },
    });
    expect(await mock.open().list(["sales"], callBy())).toHaveProperty("tables.length", 2000);
    expect(new Set(mock.seen.map(({ path }) => path))).toEqual(new Set(["/v1/config", NAMESPACES, TABLES]));
  });

  test("a page token that comes round again is a fault, not a short list", async () => {
    const mock = await mockCatalog({ [TABLES]: { body: { ...named("t"), "next-page-token": "same" } } });
    expect(await errorOf(mock.open().list(["sales"], callBy()))).toMatch(/^UNAVAILABLE.*pages never end/);
  });

  test("a server that ignores parent still gives a tree", async () => {
    const namespaces = [["sales"], ["sales", "eu", "de"], ["hr"]];
    const catalog = (await mockCatalog({ [NAMESPACES]: { body: { namespaces } } })).open();
    expect(await catalog.list([], callBy())).toEqual({ namespaces: ["hr", "sales"], tables: [] });
    expect(await catalog.list(["sales", "eu"], callBy())).toEqual({ namespaces: ["de"], tables: [] });
    expect(await catalog.list(["sales", "eu", "de", "x"], callBy())).toBe("missing");
  });

  test.each([
    [failure(400), { body: named("t") }, { namespaces: [], tables: ["t"] }],
    [failure(403), { body: named("t") }, { namespaces: [], tables: ["t"], partial: true }],
    [{ body: { namespaces: [["sales", "eu"]] } }, failure(403), { namespaces: ["eu"], tables: [], partial: true }],
    [failure(403), failure(403), "forbidden"],
    [failure(404), failure(404), "missing"],
  ])("namespaces and tables are refused apart (%#)", async (namespaces, tables, expected) => {
    const mock = await mockCatalog({ [NAMESPACES]: namespaces, [TABLES]: tables });
    expect(await mock.open().list(["sales"], callBy())).toEqual(expected);
  });
});

describe("loading", () => {
  test("a snapshot id keeps all its digits", async () => {
    const { metadata } = tableResult();
    const snapshots = [{ "snapshot-id": "ID", "timestamp-ms": 1, "sequence-number": 1, "manifest-list": "m" }];
    const body = JSON.stringify({ metadata: { ...metadata, snapshots } }).replace('"ID"', "8491250313635402827");
    const loaded = await (await mockCatalog({ [ORDERS]: { body } })).open().orders();
    expect([...(loaded?.metadata.snapshots.keys() ?? [])]).toEqual(["8491250313635402827"]);
  });

  test.each([
    [["sales"], ".."],
    [[".."], "config"],
    [["sales"], ""],
    [["sales\x1feu"], "returns"],
    [["sales"], "\ud800"],
    [[], "orders"],
  ])("a name that would lead elsewhere is never sent: %j %j", async (namespace, table) => {
    const mock = await mockCatalog();
    expect(await mock.open().load(namespace, table, callBy())).toBeUndefined();
    expect(mock.seen.map(({ path }) => path)).toEqual(["/v1/config"]);
  });

  test("an unusual name is loaded if it is listed, or if no server would read it as another", async () => {
    const table = { body: tableResult() };
    const mock = await mockCatalog({ [`${ORDERS}%40main`]: table, [`${TABLES}/d%C3%ADa`]: table });
    const loads = async (name: string) => (await mock.open().load(["sales"], name, callBy())) !== undefined;
    mock.routes[TABLES] = { body: named("orders") };
    expect(await loads("orders@main")).toBe(false);
    mock.routes[TABLES] = { body: named("orders@main") };
    expect(await loads("orders@main")).toBe(true);
    mock.routes[TABLES] = failure(403);
    expect([await loads("orders@main"), await loads("día")]).toEqual([false, true]);
  });

  test.each([
    [{ "read-restrictions": { "required-row-filter": { type: "eq", term: "secret", value: 1 } } }, "read-restrictions"],
    [{ "read-restrictions": { "required-row-filter": false } }, "read-restrictions"],
    [{ "read-restrictions": { "required-column-projections": [{ "field-id": 1 }] } }, "read-restrictions"],
    [{ "read-restrictions": { "some-future-duty": "secret" } }, "read-restrictions"],
    [{ config: { "scan-planning-mode": "server" } }, "scan-planning-mode"],
  ])("a duty that is not carried out refuses the table, even to describe it (%#)", async (duty, name) => {
    const body = tableResult(duty);
    const mock = await mockCatalog({ [ORDERS]: { body } });
    const refusal = await errorOf(mock.open().orders());
    expect(refusal).toMatch(new RegExp(`^UNSUPPORTED.*${name}`));
    expect(refusal).not.toContain("secret");
    mock.routes[ORDERS] = ({ headers }) => (headers["x-iceberg-access-delegation"] ? failure(403) : { body });
    expect(await errorOf(mock.open().orders())).toBe(refusal);
  });

  test("server-side planning is refused when the whole catalog requires it", async () => {
    const mock = await mockCatalog({ "/v1/config": { body: { overrides: { "scan-planning-mode": "server" } } } });
    expect(await errorOf(mock.open().orders())).toMatch(/^UNSUPPORTED/);
  });

  test.each([{}, null, { "required-column-projections": [], "required-row-filter": true }])(
    "empty restrictions restrict nothing: %j",
    async (restrictions) => {
      const mock = await mockCatalog({ [ORDERS]: { body: tableResult({ "read-restrictions": restrictions }) } });
      expect(await mock.open().orders()).toHaveProperty("files");
    },
  );

  test("a name that the catalog calls a bad request is missing, if its listings agree", async () => {
    const mock = await mockCatalog({
      [NAMESPACES]: ({ url }) =>
        url.searchParams.has("parent") ? failure(400) : { body: { namespaces: [["sales"]] } },
      [`${TABLES}/Orders`]: failure(400),
      [`${NAMESPACES}/sales%1Feu/tables`]: failure(400),
      [ORDERS]: failure(400),
    });
    const catalog = mock.open();
    expect(await catalog.load(["sales"], "Orders", callBy())).toBeUndefined();
    expect(await catalog.list(["sales", "eu"], callBy())).toBe("missing");
    expect(await errorOf(catalog.orders())).toMatch(/^UNAVAILABLE/);
  });

  test("a forbidden table and a missing one load alike, and only mayHaveTable tells them apart", async () => {
    const catalog = (await mockCatalog({ [ORDERS]: failure(403) })).open();
    expect([await catalog.orders(), await catalog.load(["sales"], "gone", callBy())]).toEqual([undefined, undefined]);
    expect(await catalog.mayHaveTable?.(["sales"], "orders", callBy())).toBe(true);
    expect(await catalog.mayHaveTable?.(["sales"], "gone", callBy())).toBe(false);
  });

  test("an ETag spares the body but never the question, and belongs to one identity", async () => {
    const mock = await mockCatalog({
      [ORDERS]: ({ headers }) =>
        headers["if-none-match"] ? { status: 304 } : { body: tableResult(), headers: { etag: '"1"' } },
    });
    const catalog = mock.open({ identity: "per-user" });
    const as = (user: string) => catalog.orders(callBy({ credentials: { prod: `${user}:secret` } }));
    expect((await as("a"))?.metadata).toBe((await as("a"))?.metadata);
    await as("b");
    expect(mock.to(ORDERS).map(({ headers }) => headers["if-none-match"])).toEqual([undefined, '"1"', undefined]);
    mock.routes[ORDERS] = failure(403);
    expect(await as("a")).toBeUndefined();
  });
});
