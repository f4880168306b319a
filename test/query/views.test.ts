import { describe, expect, test } from "vitest";
import { AMOUNT_REQUIRED, BAD, contract, contractLake, engineRuns, GOOD, MORE } from "../contracts/contract-lake.js";
import { column, struct, writeTable } from "../engine/disk-table.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { type View, viewCatalog } from "../support/views.js";

const folder = contractLake();
await folder.load([GOOD, MORE]);
const HOME = struct(column(7, "city", "string"), column(8, "door_code", "int"));
const PEOPLE = [
  ...["id int", "tenant string", "ssn string", "email string", "code string"].map((each, at) =>
    column(at + 1, ...(each.split(" ") as [string, string])),
  ),
  column(6, "home", HOME),
];
const ROWS = `(1, 'acme', 's1', 'a@x', '10'), (2, 'globex', 's2', 'b@x', 'classified'), (3, 'acme', 's3', 'c@x', '30')`;
const people = `SELECT *, {city: 'Oslo', door_code: 7} AS home FROM (VALUES ${ROWS}) v(id, tenant, ssn, email, code)`;
await writeTable(folder.warehouse, "people", { fields: PEOPLE, commits: [{ files: [{ rows: people }] }] });

const UUID = "0f8fad5b-d9cb-469f-a165-70867728950e";
const keys = [{ rows: `SELECT '${UUID}'::UUID AS id` }];
await writeTable(folder.warehouse, "keys", { fields: [column(1, "id", "uuid")], commits: [{ files: keys }] });

const SPANS = [column(1, "id", "int"), column(2, "t0", struct(column(3, "id", "int")))];
const spans = [{ rows: "SELECT 1 AS id, {id: 9} AS t0" }];
await writeTable(folder.warehouse, "spans", { fields: SPANS, commits: [{ files: spans }] });

const PAYMENTS = "id int; tenant string; amount int";
const chain = (name: string, length: number, sql: (next: string) => string) =>
  Array.from({ length }, (_, at): [string, View] => [
    `deep.${name}${at}`,
    ["id int", at ? sql(`pub.deep.${name}${at - 1}`) : "SELECT id FROM payments"],
  ]);
/** In each, the rows too depend on the column that is shown. */
const MAIL = {
  filtered: ["email string", "SELECT email FROM people WHERE email IS NOT NULL"],
  grouped: ["email string; n long", "SELECT email, count(*) FROM people GROUP BY ROLLUP (email)"],
  joined: ["id int; email string", "SELECT a.id, email FROM people a FULL JOIN people b USING (email)", "trino"],
  united: ["email string", "SELECT email FROM people UNION SELECT email FROM pub.v.mail"],
  windowed: ["email string", "SELECT email FROM people QUALIFY rank() OVER (PARTITION BY email) = 1", "duckdb"],
  matched: [
    "email string",
    "WITH p AS (SELECT * FROM pub.v.mail) SELECT email FROM p a WHERE EXISTS (SELECT 1 FROM p b WHERE a.email = b.email)",
  ],
} satisfies Record<string, View>;
const pub = viewCatalog({
  "v.pay": [PAYMENTS, "SELECT * FROM payments"],
  "v.totals": ["tenant string; total long", "SELECT tenant, sum(amount) FROM pub.v.pay GROUP BY 1", "trino"],
  "v.duck": [
    "id long",
    "WITH pay AS (FROM payments) SELECT id FROM pay QUALIFY rank() OVER (ORDER BY id) = 1",
    "duckdb",
  ],
  "v.large": ["id int", "SELECT id FROM payments WHERE amount > 15"],
  "case.Twin": ["n int", "SELECT 1"],
  "case.twin": ["n int", "SELECT 2"],
  "v.of_twin": ["n int", 'SELECT n FROM pub."case"."Twin"', "duckdb"],
  "v.today": ["day date", "SELECT current_date", "duckdb"],
  "v.spanned": ["n long", "SELECT (SELECT count(*) FROM spans b WHERE b.id = a.id) FROM spans a"],
  "v.key_texts": ["id string", "SELECT * FROM keys"],
  "v.staff": [PEOPLE, "SELECT * FROM people"],
  "v.tax": ["id int; prefix string", "SELECT id, substr(ssn, 1, 1) FROM pub.v.staff"],
  "v.by_ssn": ["id int", "SELECT id FROM people WHERE ssn > 's1'"],
  "v.headcount": ["n long", "SELECT count(*) FROM pub.v.staff"],
  "v.mail": ["id int; email string", "SELECT id, email FROM people"],
  ...Object.fromEntries(Object.entries(MAIL).map(([name, view]) => [`both.${name}`, view])),
  "gated.grouped": MAIL.grouped,
  "gated.mixed": ["id int; email string", "SELECT id, concat(email, tenant) FROM people"],
  "gated.nested": ["email string", "SELECT label FROM pub.v.labels"],
  "gated.beside": ["email string; n long", "SELECT tenant, count(*) FROM people GROUP BY tenant, email"],
  "v.mail_labels": ["id int; label string", "SELECT id, concat(email, id) FROM pub.v.mail"],
  "v.over_labels": ["id int; tag string", "SELECT * FROM pub.v.mail_labels", "duckdb"],
  "v.mailed": ["id int", "SELECT id FROM pub.v.mail WHERE email LIKE 'a%'"],
  "v.labels": ["label string", "SELECT concat(email, tenant) FROM people"],
  "own.codes": [
    "id int; tenant string; code string; email string; ssn string",
    "SELECT id, tenant, code, email, ssn FROM people",
  ],
  "own.numbers": ["tenant string; n int", "SELECT tenant, CAST(code AS int) FROM people WHERE CAST(code AS int) > 0"],
  "own.ranked": ["tenant string; n long", "SELECT tenant, sum(code::INT) OVER () FROM people", "duckdb"],
  "own.marked": ["tenant string; __Visible_In_View boolean", "SELECT tenant, true FROM people"],
  "bad.barrier": [
    "id int",
    "SELECT id FROM (SELECT id, id > 1 AS __visible_in_view FROM people) WHERE __visible_in_view",
    "duckdb",
  ],
  "v.over_codes": ["code string", "SELECT code FROM pub.own.codes"],
  "v.sales": ["id long; placed timestamptz; tenant string", "SELECT id, ordered_at, tenant FROM sample.sales.orders"],
  "own.sales": ["id long; placed timestamptz; tenant string", "SELECT * FROM pub.v.sales"],
  "bad.file": ["id int", "FROM read_csv('/etc/passwd')", "duckdb"],
  "bad.variable": ["id string", "SELECT getvariable('hash_inner')", "duckdb"],
  "bad.outer": ["id int", "SELECT amount", "duckdb"],
  "bad.hash": ["id int", "SELECT hash(ssn) FROM people"],
  "bad.interval": ["day date", "SELECT DATE '2020-06-15' - INTERVAL 1 YEAR -2 MONTHS"],
  "bad.syntax": ["id int", "SELECT {id} FROM payments"],
  "bad.dremio": ["id int", "SELECT 1", "DremioSQL"],
  "bad.gone": ["id int", "SELECT id FROM gone"],
  "bad.moved": ["id int; amount int", "SELECT * FROM payments"],
  "bad.catalog": ["id int", "SELECT id FROM hive.test.payments", "trino"],
  "bad.a": ["id int", "SELECT id FROM pub.bad.b"],
  "bad.b": ["id int", "SELECT id FROM pub.bad.a"],
  ...Object.fromEntries(chain("long", 18, (next) => `SELECT id FROM ${next}`)),
  ...Object.fromEntries(chain("wide", 4, (next) => Array(8).fill(`SELECT id FROM ${next}`).join(" UNION ALL "))),
});
const catalogs = {
  lake: { type: "folder", warehouse: folder.warehouse },
  pub,
  sample: { type: "folder", warehouse: SAMPLE_WAREHOUSE },
};
const ROLES = ["root", "filtered", "masked", "own", "viewer", "tabler", "redacted"];
const GRANTED: Record<string, string[]> = {
  viewer: ["pub"],
  tabler: ["lake", "pub.v.totals", "pub.v.of_twin", "pub.case.twin"],
};
const only = (...roles: string[]) => ({ except: ROLES.filter((role) => !roles.includes(role)) });
const access = {
  principals: Object.fromEntries(ROLES.map((role) => [role, { roles: [role], attributes: { tenant: "acme" } }])),
  grants: ROLES.flatMap((role) =>
    (GRANTED[role] ?? Object.keys(catalogs)).map((on) => ({ role, on, privilege: "read" })),
  ),
  policies: [
    { on: "lake.test", rows: "tenant = principal('tenant')", ...only("filtered") },
    { on: "lake.test.people", columns: { ssn: "hide", email: "hash", "home.door_code": "hide" }, ...only("masked") },
    { on: "pub.v.mail", columns: { email: "hash" }, ...only("masked") },
    { on: "pub.both", columns: { email: "hash" }, ...only("masked") },
    { on: "pub.gated", rows: "email NOT LIKE 'b@%'", ...only("masked") },
    { on: "pub.own", rows: "tenant = principal('tenant')", ...only("own") },
    { on: "pub.own.codes", columns: { email: "hash", ssn: "hide" }, ...only("own") },
    { on: "pub.v.mail", columns: { email: "last4" }, ...only("own") },
    { on: "pub.v.staff", columns: { email: "last4" }, ...only("masked") },
    { on: "lake.test.payments", columns: { amount: "redact" }, ...only("redacted") },
    { on: "lake.test.people", columns: { home: "redact", "home.door_code": "hide" }, ...only("redacted") },
    { on: "pub.v.pay", columns: { amount: "hash" }, ...only("redacted") },
  ],
};
folder.write("models/pay.yaml", {
  name: "pay",
  datasets: [
    { name: "pay", source: "pub.v.pay" },
    { name: "large", source: "pub.v.large" },
  ],
  metrics: [
    { name: "paid", expression: "sum(pay.amount)" },
    { name: "large_count", expression: "count(large.id)" },
  ],
});
folder.write("models/mail.yaml", {
  datasets: [
    { name: "addresses", source: "SELECT email AS address FROM pub.v.mail" },
    { name: "tagged", source: "pub.v.over_labels" },
    { name: "renamed", source: "SELECT a, b FROM pub.v.mail AS t(a, b)" },
    { name: "mailed", source: "pub.v.mailed" },
  ],
  metrics: [{ name: "recipients", expression: "count(DISTINCT addresses.address)" }],
});
const lake = folder.start({ catalogs, access, secret: "a secret that only these tests use" });
const [root, filtered, masked, own, viewer] = [
  lake.as("root"),
  lake.as("filtered"),
  lake.as("masked"),
  lake.as("own"),
  lake.as("viewer"),
];
const redacted = lake.as("redacted");
const rows = async (who: typeof root, sql: string, request = {}) => (await who.query(sql, request)).rows;

test("a caller's rights on a view have its tables' masks, and need a grant on those", async () => {
  const rights = async (who: typeof root) => (await (await who.enter()).session.table("pub.v.staff")).rights();
  expect(Object.fromEntries((await rights(masked)).masks)).toEqual({
    ssn: "hide",
    email: "hash",
    home: "hide",
  });
  expect((await rights(viewer)).refusal?.code).toBe("DENIED");
});

describe("a view is read like a table", () => {
  test.each([
    [
      "FROM totals ORDER BY 1",
      [
        ["acme", 40],
        ["globex", 20],
      ],
    ],
    ["SELECT pub.v.pay.id FROM pub.v.pay JOIN duck USING (id)", [[1]]],
    ['WITH payments AS (SELECT 9 AS id), "pub.v.pay" AS (SELECT 8 AS id) SELECT max(id) FROM pub.v.pay', [[3]]],
    [
      "SELECT (SELECT count(*) FROM pay WHERE id < p.id) FROM pay p WHERE id = 3 UNION ALL SELECT 7 ORDER BY 1",
      [[2], [7]],
    ],
    ["SELECT day > '2020-01-01' FROM (SELECT DATE '2000-01-01' AS current_date), today", [[true]]],
    ["SELECT column_type FROM (DESCRIBE duck)", [["BIGINT"]]],
    ["DESCRIBE duck", [["id", "BIGINT", "YES", null, null, null]]],
    ["SUMMARIZE SELECT amount FROM pay", [expect.arrayContaining(["amount", "10", "30"])]],
    ["FROM spanned", [[1]]],
    ["FROM key_texts", [[UUID]]],
    ["PIVOT totals ON tenant USING max(total)", [[40, 20]]],
    ["SELECT count(*) FROM pub.deep.long15", [[3]]],
  ])("%s", async (sql, expected) => expect(await rows(root, sql)).toEqual(expected));

  test("a name like a stand-in's stays as it is, and tells nothing of the view's SQL", async () => {
    const { columns } = await root.query("SELECT 1 AS __table0, 2 AS __with1, (SELECT max(id) FROM duck)");
    expect(columns.map(({ name }) => name)).toEqual(["__table0", "__with1", expect.stringContaining("pub.v.duck")]);
    expect(await filtered.error("SELECT error('__with0 __with1') FROM duck")).not.toContain("pay");
  });

  test("its result names its tables' snapshots, at which it can be read again", async () => {
    const total = "SELECT sum(total)::INT FROM totals";
    expect((await root.query(total)).snapshots).toEqual(["lake.test.payments@2"]);
    expect(await rows(root, total, { snapshots: ["lake.test.payments@1"] })).toEqual([[30]]);
    expect(await root.query(total, { asOf: "1" })).toMatchObject({
      rows: [[30]],
      notices: [expect.stringContaining("today's definition")],
    });
    expect(await rows(root, `${total} AT (VERSION => 1) UNION ALL ${total} ORDER BY 1`)).toEqual([[30], [60]]);
  });

  test.each([
    ["describe", { table: "totals" }, /About v\.totals.*This view reads lake\.test\.payments.*total BIGINT/s],
    ["describe", { table: "pub.bad.hash" }, /Its rows cannot be read.*hash\(\)/],
    ["list-tables", { pattern: "own" }, /codes/],
    ["profile", { table: "totals" }, /globex/],
    ["query-metrics", { metrics: ["paid"] }, /60/],
    ["query-metrics", { metrics: ["paid"], compare_as_of: "1" }, /60.*30.*snapshots_before: lake\.test\.payments@1$/s],
    [
      "run-sql",
      { sql: `FROM metrics('{"metrics": ["paid"], "snapshots": ["lake.test.payments@1"]}')`, as_of: "2" },
      /^INVALID_ARGUMENT.*is a view/,
    ],
    ["export", { sql: "FROM totals", format: "csv" }, /\.csv/],
    ["check-health", { table: "totals" }, /pub\.v\.totals/],
    ["time-travel", { table: "totals" }, /is a view/],
    ["time-travel", { table: "totals", since: "1" }, /^UNSUPPORTED: Changes cannot be read through/],
  ])("by %s %j", async (tool, args, expected) => expect(await root.call(tool, args)).toMatch(expected));

  test("it reads no more files than the same query of its table", async () => {
    for (const sql of [
      "SELECT max(tenant) FROM % WHERE @ >= '2026-06-01'",
      "SELECT count(*) FROM %",
      "SELECT id FROM % LIMIT 1",
    ]) {
      const direct = await root.query(sql.replace("%", "sample.sales.orders").replace("@", "ordered_at"));
      const { scan } = await root.query(sql.replace("%", "pub.own.sales").replace("@", "placed"));
      expect(scan, sql).toEqual(direct.scan);
    }
  });
});

test.each([
  ["FROM pub.bad.file", /^UNSUPPORTED.*read_csv\(\) is not available/],
  ["FROM pub.bad.variable", /^UNSUPPORTED.*getvariable\(\) is not available/],
  ["FROM test.payments, pub.bad.outer", /^UNSUPPORTED.*does not fit its tables/],
  ["FROM pub.bad.hash", /^UNSUPPORTED: pub\.bad\.hash: .*the function hash\(\)/],
  ["FROM pub.bad.interval", /^UNSUPPORTED.*an interval that is not a whole number of one unit/],
  ["FROM pub.bad.dremio", /^UNSUPPORTED.*DremioSQL/],
  ["FROM pub.bad.moved", /^UNSUPPORTED.*create it again/],
  ["FROM pub.bad.catalog", /^UNSUPPORTED.*catalog that is not configured/],
  ["FROM pub.bad.a", /circle: pub\.bad\.a reads pub\.bad\.b reads pub\.bad\.a/],
  ["FROM pub.deep.long17", /^LIMIT_EXCEEDED.*16 deep/],
  ["FROM pub.deep.wide3", /^LIMIT_EXCEEDED/],
  ["SELECT totl FROM totals", /^INVALID_SQL.*line 1, column 8.*total/],
])("%s is refused", async (sql, expected) => expect(await root.error(sql)).toMatch(expected));

describe("under the rules of its tables", () => {
  test("a table without a grant looks like one that is gone, whoever owns the view", async () => {
    const error = await viewer.error("FROM pub.v.pay");
    expect(error).toMatch(/^DENIED/);
    expect(error.replace("v.pay", "bad.gone")).toBe(await viewer.error("FROM pub.bad.gone"));
    expect(await viewer.call("describe", { table: "totals" })).not.toContain("payments");
  });

  test("SQL that cannot be parsed is quoted only to a caller who may read everything", async () => {
    expect(await root.error("FROM pub.bad.syntax")).toContain("payments");
    expect(await viewer.error("FROM pub.bad.syntax")).toMatch(/^UNSUPPORTED(?!.*payments)/);
  });

  test("a grant on its tables is none on the view, nor on one beneath a granted view", async () => {
    expect(await lake.as("tabler").error("FROM pub.v.pay")).toMatch(/^NOT_FOUND/);
    expect(await lake.as("tabler").error("FROM pub.v.totals")).toMatch(/^DENIED(?!.*v\.pay)/);
  });

  test("a granted look-alike does not take the place of what the view reads", async () => {
    expect(await rows(root, "FROM of_twin")).toEqual([[1]]);
    expect(await lake.as("tabler").error("FROM of_twin")).toMatch(/^DENIED/);
  });

  test("rows are filtered before the view sums them", async () => {
    // Another caller's result is in the cache by then.
    expect(await rows(root, "FROM totals")).toHaveLength(2);
    expect(await rows(filtered, "FROM totals")).toEqual([["acme", 40]]);
    expect(await rows(filtered, "FROM totals", { asOf: "1" })).toEqual([["acme", 10]]);
    expect(await filtered.call("query-metrics", { metrics: ["paid"] })).toMatch(/^paid\n40\n/);
  });

  test("what is made of a hidden column is hidden, and a view whose rows need one is refused", async () => {
    expect((await masked.query("FROM staff")).columns.map(({ name }) => name)).toEqual([
      "id",
      "tenant",
      "email",
      "code",
    ]);
    expect(await rows(masked, "FROM tax, headcount WHERE id = 1")).toEqual([[1, 3]]);
    expect(await masked.error("FROM by_ssn")).toMatch(/^DENIED/);
    const said = [
      ...(await Promise.all(["staff", "tax", "pub.bad.hash"].map((table) => masked.call("describe", { table })))),
      ...(await Promise.all(
        ["SELECT sn FROM staff", "SELECT prefx FROM tax", "FROM pub.bad.hash"].map((sql) => masked.error(sql)),
      )),
      await masked.call("profile", { table: "staff" }),
    ];
    expect(said.join()).not.toMatch(/ssn|door_code|prefix/);
  });

  test("a hidden member of a redacted struct is not named", async () => {
    expect(await redacted.call("describe", { table: "staff" })).toMatch(/^(?!.*door_code).*email VARCHAR/s);
  });

  test("a metric is refused where the view needs a redacted column for it, and only there", async () => {
    expect(await root.call("query-metrics", { metrics: ["large_count"] })).toMatch(/^large_count\n2\n/);
    expect(await redacted.call("query-metrics", { metrics: ["large_count"] })).toMatch(/^DENIED.*amount.*redacted/);
    expect(await redacted.error(`FROM metrics('{"metrics": ["large_count"]}')`)).toMatch(/^DENIED/);
    expect(await redacted.call("query-metrics", { metrics: ["ids = sum(pay.id)"] })).toMatch(/^ids\n6\n/);
  });

  test("a value that both hash is hashed once, so it still joins", async () => {
    expect(await rows(masked, "SELECT count(*), min(length(email)) FROM mail JOIN people USING (email)")).toEqual([
      [3, 64],
    ]);
  });

  test("a table's mask beats a weaker one on the view", async () => {
    expect(await rows(masked, "SELECT count(*) FROM staff JOIN people USING (email)")).toEqual([[3]]);
    expect(await rows(redacted, "SELECT count(*), count(total) FROM totals")).toEqual([[2, 0]]);
  });

  test.each(Object.keys(MAIL))("also where the view is %s by it", async (name) => {
    expect(await rows(masked, `SELECT count(*) FROM pub."both".${name} JOIN people USING (email)`)).toEqual([[3]]);
  });

  test.each(["grouped", "mixed", "nested"])("a view's filter does not judge masked values: %s", async (name) => {
    expect(await masked.error(`FROM pub.gated.${name}`)).toMatch(/^DENIED.*needs a column that is masked/);
  });

  test("it judges the values beside them", async () => {
    expect(await rows(masked, "SELECT count(*) FROM pub.gated.beside")).toEqual([[3]]);
  });
});

describe("under its own policies", () => {
  test("it is filtered and masked, also beneath another view", async () => {
    const [[hash] = []] = await rows(masked, "SELECT email FROM people WHERE id = 1");
    expect(await own.query("FROM codes WHERE id < 3")).toMatchObject({
      rows: [[1, "acme", "10", hash]],
      scan: { engine: "duckdb" },
    });
    expect(await rows(own, "FROM over_codes ORDER BY 1")).toEqual([["10"], ["30"]]);
    expect(await rows(own, "SELECT count(*) FROM codes WHERE email = 'a@x'")).toEqual([[0]]);
    expect(await own.error("SELECT sn FROM codes")).not.toContain("ssn");
  });

  test("a metric does not count values that last4 has merged", async () => {
    expect(await own.call("query-metrics", { metrics: ["recipients"] })).toMatch(/^DENIED.*masked for you/);
  });

  test.each([
    ["count(DISTINCT tagged.tag)", /^DENIED.*pub\.v\.mail\.email/],
    ["count(mailed.id)", /^DENIED.*pub\.v\.mail\.email/],
    ["count(DISTINCT renamed.b)", /^DENIED.*pub\.v\.mail\.email/],
    ["sum(renamed.a)", /^n\n6\n/],
    ["sum(tagged.id)", /^n\n6\n/],
  ])("nor use them under another name: %s", async (metric, expected) => {
    expect(await own.call("query-metrics", { metrics: [`n = ${metric}`] })).toMatch(expected);
  });

  test.each([
    "SELECT sum(code::INT)::INT FROM codes",
    "SELECT sum(code::INT)::INT FROM over_codes WHERE code::INT > 0",
    "SELECT sum(amount)::INT FROM codes JOIN test.payments ON code::INT = amount",
    "SELECT 40 FROM codes WHERE CASE WHEN tenant <> 'acme' THEN error(code) ELSE id = 1 END",
    "SELECT sum(n)::INT FROM numbers",
  ])("a filtered row causes no error in %s", async (sql) => expect(await rows(own, sql)).toEqual([[40]]));

  test("a view that fails before it has rows to filter quotes none", async () => {
    expect(await root.error("FROM ranked")).toContain("classified");
    expect(await own.error("FROM ranked")).toMatch(/^QUERY_FAILED(?!.*classified)/);
  });

  test("a caller's SQL that looks like a view's filter prunes nothing", async () => {
    const marked = "SELECT *, (id < 0 OR id > 0) AS __visible_in_view FROM sample.sales.orders";
    const sql = `WITH unused AS (FROM codes) SELECT sum(id) FROM (SELECT id FROM (${marked}) WHERE __visible_in_view)`;
    expect(await rows(own, sql)).toEqual(await rows(own, "SELECT sum(id) FROM sample.sales.orders"));
  });

  test.each(["own.marked", "bad.barrier"])("a column of the view's cannot pass for its filter: %s", async (name) => {
    expect(await own.error(`FROM pub.${name}`)).toMatch(/^UNSUPPORTED.*reserved name/);
  });

  test("a query's conditions still prune", async () => {
    const june = "SELECT sum(id) FROM pub.own.sales WHERE placed >= '2026-06-01'";
    const expected = await rows(root, `${june} AND tenant = 'acme'`);
    expect(await rows(own, june)).toEqual(expected);
    expect(engineRuns.mock.lastCall?.[0].relations[0]?.tasks).toHaveLength(1);
  });
});

test("contracts bind through a view, and one on a view follows its tables' data", async () => {
  const checked = contractLake();
  const server = () => checked.start({ catalogs: { lake: { type: "folder", warehouse: checked.warehouse }, pub } });
  await checked.load([GOOD]);
  checked.agree(contract("block", { ...AMOUNT_REQUIRED, name: "pub.v.pay" }));
  const first = server();
  expect(await first.error("FROM totals")).toBe("no error");
  await checked.load([GOOD, BAD]);
  expect(await first.error("FROM totals")).toMatch(/^CONTRACT_BLOCKED.*pub\.v\.pay/);
  expect(await first.error("FROM totals", { asOf: "1" })).toBe("no error");

  checked.agree(contract("pin", AMOUNT_REQUIRED));
  expect((await server().query("FROM totals")).snapshots).toEqual(["lake.test.payments@1"]);
});
