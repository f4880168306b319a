import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import { type Lakehouse, openLakehouse } from "../../src/lakehouse/lakehouse.js";
import { runCall } from "../../src/lakehouse/run-call.js";
import { runCli } from "../cli/run-cli.js";
import { writeConfig } from "../support/client.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";

const opened: Lakehouse[] = [];
afterAll(() => Promise.all(opened.map((each) => each.close())));

const MODEL = "semantic-models/people.yaml";
const CONTRACT = "contracts/people.yaml";
const model = (fields: object[], source = "sales.customers") => ({ datasets: [{ name: "people", source, fields }] });
const contract = (...properties: object[]) => ({ kind: "DataContract", schema: [{ name: "customers", properties }] });
const EMAIL = model([{ name: "email", tags: ["pii"] }]);
const PHONE = contract({ name: "phone", classification: "PII" });

/** The folders are the default ones beside the config, which may be missing. */
function lake(files: Record<string, object | string> = {}) {
  const config = writeConfig({
    catalogs: { lake: { type: "folder", warehouse: SAMPLE_WAREHOUSE } },
    access: { principals: { ana: {} }, policies: [{ on: "lake", tags: { pii: "redact" } }] },
  });
  const at = (path: string) => join(dirname(config), path);
  function write(path: string, content: object | string) {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), typeof content === "string" ? content : JSON.stringify(content));
  }
  for (const [path, content] of Object.entries(files)) write(path, content);
  function start() {
    const lakehouse = openLakehouse(loadConfig({ config }));
    opened.push(lakehouse);
    const request = { caller: { principal: "ana", roles: [], attributes: {} }, tool: "test", arguments: {} };
    /** The table's masked columns, or why it is refused. */
    return (table = "customers") =>
      runCall(lakehouse, request, async ({ session }) => (await session.table(table)).rights()).then(
        ({ masks }) => [...masks.keys()].sort().join(),
        ({ code }) => code,
      );
  }
  return { at, write, start, cli: (...args: string[]) => runCli(dirname(config), args) };
}

describe("a tag masks the columns behind it", () => {
  const { write, start } = lake({ [MODEL]: {}, [CONTRACT]: contract() });
  const masked = start();
  const tagged = (name: string, expression?: string) => ({ name, expression, tags: "PII" });
  const JOINED = "SELECT o.id, c.email AS mail FROM sales.orders o JOIN sales.customers c ON c.id = o.customer_id";

  test.each([
    ["email", model([tagged("Email")])],
    ["address.street,name", model([tagged("label", "name || address.street")])],
    ["phone", model([{ name: "digits", expression: "phone.trim()" }, tagged("area", "left(people.digits, 3)")])],
    ["ssn", model([tagged("part", "ssn->>'area'")], "customers")],
    ["email", model([tagged("mail")], JOINED)],
    ["phone", model([tagged("b")], "WITH x AS (SELECT phone AS a FROM customers) FROM (SELECT upper(a) AS b FROM x)")],
    ["DENIED", model([tagged("a")], "SELECT name AS a FROM customers UNION SELECT email FROM customers")],
    ["DENIED", model([tagged("a")], "SELECT c AS a FROM customers c")],
    ["DENIED", model([tagged("street")], "SELECT id, address.* FROM customers")],
    ["DENIED", model([tagged("street")], "SELECT id, unnest(address) FROM customers")],
    ["email", model([tagged("email")], "SELECT c.* FROM customers c")],
    ["DENIED", model([tagged("emial")])],
    ["DENIED", model([tagged("label", "name ||")])],
    ["DENIED", model([{ name: "email", tag: "pii" }])],
    ["DENIED", ""],
    ["DENIED", { dataset: EMAIL.datasets }],
    ["DENIED", "datasets: [{ name: people, source: sales.customers, fields: [{ name: email, tags: [p"],
    ["email", { ...EMAIL, metrics: [{ name: "broken" }], tests: [{ broken: true }] }],
  ])("%s, by the model %j", async (expected, content) => {
    expect(await lake({ [MODEL]: content }).start()()).toBe(expected);
  });

  test("a contract's tags apply on the next call, and its mistakes close only its tables", async () => {
    const street = { name: "address", properties: [{ name: "street", tags: ["x", "pii"] }] };
    write(CONTRACT, contract(street, { name: "mail", physicalName: "email", clasification: "pii" }));
    expect([await masked(), await masked("orders")]).toEqual(["address.street,email", ""]);
    write(CONTRACT, contract({ name: "email", requird: true }));
    expect([await masked(), await masked("orders")]).toEqual(["DENIED", ""]);
  });
});

test("only a whole edit that has settled lifts a mask, while running and at a start", async () => {
  const edited = lake({ [MODEL]: EMAIL, [CONTRACT]: PHONE });
  const accidents: ((each: ReturnType<typeof lake>) => void)[] = [
    ({ at }) => [MODEL, CONTRACT].forEach((path) => void rmSync(dirname(at(path)), { recursive: true })),
    ({ at }) => [MODEL, CONTRACT].forEach((path) => void renameSync(at(path), at(`${path}.bak`))),
    ({ at }) => [MODEL, CONTRACT].forEach((path) => void renameSync(at(path), at(path.replace("people", "moved")))),
    ({ write }) => write(MODEL, "# People"),
    ({ write }) => write(MODEL, "datasets:\n  - name: people\n    source: sales.cust"),
  ];
  const lakes = accidents.map(() => lake({ [MODEL]: EMAIL, [CONTRACT]: PHONE }));
  const [running, ...others] = [edited, ...lakes].map(({ start }) => start());
  for (const masked of [running, ...others]) expect(await masked()).toBe("email,phone");

  for (const [index, accident] of accidents.entries()) accident(lakes[index]);
  edited.write(MODEL, model([{ name: "ssn", tags: "pii" }]));
  edited.write(CONTRACT, contract({ name: "phone" }));
  expect([await running(), await edited.start()()]).toEqual(["email,phone,ssn", "email,phone,ssn"]);
  await expect.poll(running, { timeout: 15_000, interval: 250 }).toBe("ssn");
  expect(await edited.start()()).toBe("ssn");
  for (const masked of [...others, ...lakes.map(({ start }) => start())]) expect(await masked()).toBe("email,phone");

  expect((await lakes[0].cli("check")).stdout).toMatch(
    /warn .*column email keeps the tag pii.*release lake.sales.customers/,
  );
  expect((await lakes[0].cli("release", "customers")).stdout).toContain("pii on email, pii on phone");
  expect(await others[0]()).toBe("");
});
