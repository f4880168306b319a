import { expect, test } from "vitest";
import { LAKE, load, mistakes } from "./config-file.js";

const access = (text: string) => load(`${LAKE}secret: s\naccess: ${text}`).access;

test("an access key with nothing under it is still an access block", () => {
  expect(access("")).toEqual({ principals: new Map(), policies: [] });
});

test("grants that are absent differ from grants that are empty or commented out", () => {
  expect(access("{}")?.grants).toBeUndefined();
  expect(access("{ grants: [] }")?.grants).toEqual([]);
  expect(access("\n  grants:\n  # - { role: a, on: lake, privilege: read }")?.grants).toEqual([]);
});

test("a grant names its catalog in any letter case, and its role freely", () => {
  expect(access(`{ grants: [{ role: "*", on: 'LAKE."a.b".T', privilege: read }] }`)?.grants).toEqual([
    { role: "*", on: ["lake", "a.b", "T"], privilege: "read" },
  ]);
});

test("a policy has its filter, masks, exceptions and place", () => {
  const policy = "    - on: lake.t\n      rows: a = 1\n      columns: { email: hash, address.street: redact }";
  expect(access(`\n  policies:\n${policy}\n      except: admin`)?.policies).toEqual([
    {
      on: ["lake", "t"],
      rows: "a = 1",
      columns: [
        { path: ["email"], mask: "hash" },
        { path: ["address", "street"], mask: "redact" },
      ],
      except: ["admin"],
      source: expect.stringMatching(/lakehouse\.yaml:5$/),
    },
  ]);
});

test("an attribute is never rounded or stripped of its zeros", () => {
  const attributes = "{ a: 007, b: 12345678901234567890, c: 7, d: no, e: [1, x], f: true }";
  expect(access(`{ principals: { ana: { attributes: ${attributes} } } }`)?.principals.get("ana")?.attributes).toEqual({
    a: "007",
    b: "12345678901234567890",
    c: 7,
    d: "no",
    e: [1, "x"],
    f: true,
  });
});

test("__proto__ and constructor are names like any other", () => {
  const rules = access(`
  principals: { __proto__: { attributes: { __proto__: x } }, ana: }
  policies: [{ on: lake, columns: { __proto__: hide } }]`);
  expect(Object.entries(rules?.principals.get("__proto__")?.attributes ?? {})).toEqual([["__proto__", "x"]]);
  expect(rules?.principals.get("ana")?.attributes.constructor).toBeUndefined();
  expect(rules?.policies[0]?.columns).toEqual([{ path: ["__proto__"], mask: "hide" }]);
});

const KEY = `{ api-key-sha256: ${"ab".repeat(32)} }`;

test.each([
  ["{ policies: [{ on: lake.t, columns: { a: hash } }] }", '"secret" must be set'],
  ["{ policies: [{ on: sales.orders, rows: a }] }", "must start with the name of a configured catalog (lake)"],
  ["{ policies: [{ on: lake..t, rows: a }] }", "is malformed"],
  ["{ policies: [{ on: lake.t, columns: { a..b: hide } }] }", "is malformed"],
  ["{ policies: [{ on: lake.t }] }", "restricts nothing"],
  ["{ policies: [{ on: lake.t, rows: , columns: { a: hide } }] }", "rows has no value"],
  ["{ policies: [{ on: lake.t, columns: { a: hidden } }] }", 'Did you mean "hide"?'],
  ["{ polices: [] }", 'Did you mean "policies"?'],
  ["{ __proto__: { grants: [] } }", "is an unknown key"],
  ["{ grants: [{ role: a, on: lake }] }", "privilege is required"],
  ["{ principals: { a: { credentials: { prod: x } } } }", "configured catalog"],
  [`{ principals: { a: ${KEY}, b: ${KEY} } }`, 'is also the key of "a"'],
  ["false", "must be a mapping"],
])("access: %s is refused", (text, cause) => {
  expect(mistakes(`${LAKE}access: ${text}`)).toContain(cause);
});
