import { describe, expect, test } from "vitest";
import { column, list, struct, writeTable } from "../engine/disk-table.js";
import { openLake } from "../support/lake.js";
import { temporaryFolder } from "../support/warehouse.js";

const warehouse = temporaryFolder();

/** Its rows are written under the first schema, and the last is current. */
function table(name: string, rows: string, ...schemas: object[][]) {
  const metadata = {
    schemas: schemas.map((fields, id) => ({ "schema-id": id, fields })),
    "current-schema-id": schemas.length - 1,
  };
  return writeTable(warehouse, name, { fields: schemas[0], commits: [{ files: [{ rows }] }], metadata });
}

const [ID, TENANT, REGION] = [column(1, "id", "int"), column(2, "tenant", "string"), column(3, "region", "string")];
const TWO = "FROM (VALUES (1, 'acme', 'east'), (2, 'globex', 'east'))";
await table("whole", TWO, [ID, TENANT, REGION]);
await table("upper", TWO, [ID, { ...TENANT, name: "TENANT" }]);
await table("neither", TWO, [ID]);
await table("renamed", TWO, [ID, TENANT], [ID, { ...TENANT, name: "org" }]);
await table("dropped", TWO, [ID, TENANT], [ID]);
await table("added", "FROM (VALUES (1), (2))", [ID], [ID, TENANT]);
await table("twins", "FROM (VALUES (1, 'globex', 'acme'), (2, 'acme', 'globex'))", [
  ID,
  { ...TENANT, name: "TENANT" },
  { ...REGION, name: "tenant" },
]);
const NESTED = "FROM (VALUES (1, {tenant: 'acme'}), (2, {tenant: 'globex'}))";
const meta = (name: string, member: string) => [ID, column(2, name, struct(column(3, member, "string")))];
await table("nested", NESTED, meta("meta", "tenant"));
await table("renamed_member", NESTED, meta("meta", "tenant"), meta("meta", "org"));
await table("renamed_struct", NESTED, meta("meta", "tenant"), meta("info", "tenant"));
await table("numbered", "FROM (VALUES (1, 7), (2, 8))", [ID, { ...TENANT, type: "int" }]);
await table(
  "people",
  "SELECT 1, 'a@b.c', 'born 1990', {kind: 'home', home_email: 'h@b.c'}, 'plain'",
  ...[
    ["old_email", "When [PII, hr]"],
    ["contact", undefined],
  ].map(([name, doc]) => [
    ID,
    column(2, name, "string"),
    column(3, "born", "string", { doc }),
    column(4, "more", struct(column(5, "kind", "string"), column(6, "home_email", "string"))),
    column(7, "note", "string", { doc: "Holds no pii [sic]" }),
  ]),
);
await table(
  "cards",
  `FROM (VALUES ('4111-1111-1111-1234', 5500000000005678, ['12345678'], 'ab'::BLOB), ('1234', 123, [], NULL),
    ('', -12345, NULL, NULL), ('añø日本語😀', NULL, NULL, NULL), (NULL, 10000, NULL, NULL))`,
  [
    column(1, "card", "string"),
    column(2, "number", "long"),
    column(3, "all", list(4, "string")),
    column(5, "raw", "binary"),
  ],
);

const ana = (...policies: object[]) =>
  openLake(warehouse, {
    secret: "a secret that only these tests use",
    access: { principals: { ana: { attributes: { tenant: "acme", tenants: ["acme"] } } }, policies },
  }).as("ana");
const ifPresent = (rows: string, more = {}) => ana({ on: "lake", rows, "if-present": true, ...more });

async function ids(caller: ReturnType<typeof ana>, from: string) {
  return caller.rows(`SELECT id FROM ${from}`).then(String, ({ code }) => code);
}

describe("if-present", () => {
  const caller = ifPresent("tenant = principal('tenant')");

  test.each([
    ["whole", /^1$/],
    ["upper", /^1$/],
    ["neither", /^1,2$/],
    ["renamed", /^DENIED$/],
    ["dropped", /^DENIED$/],
    ["dropped AT (VERSION => 1)", /^DENIED$/],
    ["added", /^$/],
    ["added AT (VERSION => 1)", /^DENIED$/],
    ["twins", /^DENIED$/],
    ["numbered", /^(DENIED)?$/],
  ])("%s gives %s", async (from, expected) => expect(await ids(caller, from)).toMatch(expected));

  test("a table that it skips is as if there were no policy", async () => {
    const session = caller.session();
    expect(await (await session.table("neither")).facts()).toMatchObject({ rowCount: 2, notices: [] });
    expect([...session.trail.policies]).toEqual([]);
  });

  test.each([
    ["tenant = 'acme' AND region = 'east'", ["1", "DENIED", "1,2"]],
    ["len(list_filter(principal('tenants'), lambda id: id = tenant.lower())) > 0", ["1", "1", "1,2"]],
    ["whole.tenant = 'acme'", ["1", "DENIED", "1,2"]],
    ["test.whole.tenant = 'acme'", ["DENIED", "DENIED", "1,2"]],
    ["tenent = 'acme'", ["DENIED", "DENIED", "1,2"]],
    ["tenant = = 1", ["DENIED", "DENIED", "DENIED"]],
    ["false", ["", "", ""]],
  ])("%s fails closed", async (rows, expected) => {
    const bound = ifPresent(rows);
    expect([await ids(bound, "whole"), await ids(bound, "upper"), await ids(bound, "neither")]).toEqual(expected);
  });

  test("a filter on a member binds the tables that ever had its struct", async () => {
    const bound = ifPresent("meta.tenant = principal('tenant')");
    const got = ["nested", "renamed_member", "renamed_struct", "whole"].map((name) => ids(bound, name));
    expect(await Promise.all(got)).toEqual(["1", "DENIED", "DENIED", "1,2"]);
  });

  test("the masks of its policy apply where its filter does not", async () => {
    expect(await ifPresent("tenant = 'acme'", { columns: { id: "redact" } }).rows("FROM neither")).toEqual([
      [null],
      [null],
    ]);
  });
});

test("patterns and tags in comments reach members, former names and former comments", async () => {
  const caller = ana({ on: "lake", columns: { "*EMAIL*": "redact" }, tags: { pii: "hide" } });
  const expected = [[1, null, { kind: "home", home_email: null }, "plain"]];
  expect(await caller.rows("FROM people")).toEqual(expected);
  expect(await caller.rows("FROM people AT (VERSION => 1)")).toEqual(expected);
});

describe("last4", () => {
  test("shows four characters of a longer value, and nothing of a shorter one or of one that is no text", async () => {
    const columns = { card: "last4", number: "last4", "all.element": "last4", raw: "last4" };
    expect(await ana({ on: "lake.test.cards", columns }).rows("FROM cards")).toEqual([
      ["1234", "5678", ["5678"], null],
      ["****", "****", [], null],
      ["****", "2345", null, null],
      ["日本語😀", null, null, null],
      [null, "0000", null, null],
    ]);
  });

  test("shows nothing of a boolean, whose last letters would tell all", async () => {
    await table("flags", "FROM (VALUES (true), (false))", [column(1, "ill", "boolean")]);
    expect(await ana({ on: "lake", columns: { ill: "last4" } }).rows("FROM flags")).toEqual([[null], [null]]);
  });

  test("is the weakest mask, in either order", async () => {
    const [weak, strong] = [
      { on: "lake", columns: { card: "last4" } },
      { on: "lake", columns: { "car*": "hash" } },
    ];
    for (const caller of [ana(weak, strong), ana(strong, weak)]) {
      expect(await caller.rows("SELECT DISTINCT length(card) FROM cards WHERE card NOTNULL")).toEqual([[64]]);
    }
  });
});
