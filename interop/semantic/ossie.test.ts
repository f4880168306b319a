import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { LakehouseError } from "../../src/errors.js";
import { queryMetrics } from "../../src/semantic/metrics/query-metrics.js";
import { combineModels, readModel } from "../../src/semantic/model/read-model.js";
import { ModelView } from "../../src/semantic/model-view.js";
import { openLake } from "../../test/support/lake.js";
import { cli, describeCorpus } from "./corpus.js";
import { comparable, twinLake } from "./twin-lake.js";

interface Query {
  dimensions?: string[];
  fields?: string[];
  measures?: { metric: string }[];
  filters?: string[];
  qualify?: string[];
  order_by?: { target?: string; field?: string; direction?: string }[];
  limit?: number;
}

/** Cases that expect rows and are refused: each names a metric with a window function as if it were a field. */
const REFUSED = ["t-027-window-nulls-last", "t-031-running-total-window", "t-036-window-over-1n-fanout-accepted"];

const BUYERS = "orders o LEFT JOIN customers c ON c.id = o.customer_id";

/** Cases that expect an error, and that are answered, with SQL for the answer. */
const ANSWERED: Record<string, string> = {
  "t-002-mixed-query-shape": `SELECT region, c.id, sum(amount) FROM ${BUYERS} GROUP BY ALL`,
  "t-008-non-aggregate-in-having": `SELECT region, sum(amount) FROM ${BUYERS} WHERE region = 'EAST' GROUP BY ALL`,
  "t-013-no-stitching-dimension":
    "SELECT (SELECT sum(amount) FROM orders), (SELECT sum(quantity) FROM inventory_movements)",
  "t-022-fanout-in-scalar-query": `SELECT region, o.id FROM ${BUYERS}`,
  "t-025-scalar-two-unrelated-facts": `SELECT DISTINCT o.amount, r.amount, region FROM ${BUYERS} LEFT JOIN returns r ON r.customer_id = c.id`,
  "t-041-reserved-name": `SELECT region, sum(amount) FROM ${BUYERS} GROUP BY ALL`,
  "t-050-field-dependency-cycle": "SELECT sum(amount) FROM orders",
};

/** Our deliberate differences, as changes to the gold rows. */
const ADJUSTED: Record<string, (gold: string[]) => string[]> = {
  // A count is 0 in a group that only another fact has.
  "t-049-null-dimension-column": (gold) => gold.map((row) => row.replace(/\| null$/, "| 0")),
  // NULLs sort last in either direction.
  "t-062-nulls-first-default-on-desc": (gold) => [...gold.slice(1), ...gold.slice(0, 1)],
};

describeCorpus("Apache Ossie", (corpus) => {
  const suite = join(corpus, "bench/ossie-compliance");
  const read = (...path: string[]) => readFileSync(join(...path), "utf8");
  const cases = readdirSync(join(suite, "tests"), { recursive: true, encoding: "utf8" })
    .filter((path) => basename(path) === "metadata.yaml")
    .map((path) => {
      const folder = join(suite, "tests", dirname(path));
      const metadata: { dataset: string; expected_error?: boolean } = parse(read(folder, "metadata.yaml"));
      return { ...metadata, name: basename(folder), folder };
    });
  let twins: Awaited<ReturnType<typeof twinLake>>;
  let lake: ReturnType<typeof openLake>;

  beforeAll(async () => {
    const schemas = readdirSync(join(suite, "datasets")).map(
      (name) => `CREATE SCHEMA ${name}; USE ${name};\n${read(suite, "datasets", name, "schema.sql")}\n`,
    );
    twins = await twinLake(schemas.join(";"));
    lake = openLake(twins.warehouse);
  });

  // Each case has a model of its own, so they run in this process rather than through a server each.
  async function ask({ folder, dataset }: (typeof cases)[number]): Promise<string[] | "refused"> {
    const text = read(folder, "model.yaml").replace(/\bsource: /g, `$&${dataset}.`);
    const query: Query = JSON.parse(read(folder, "query.json"));
    const all = (conditions?: string[]) => conditions?.map((each) => `(${each})`).join(" AND ");
    const session = lake.session();
    try {
      const { rows } = await queryMetrics(
        session,
        new ModelView(combineModels([readModel(text, "model.yaml")]), session),
        {
          metrics: query.measures?.map(({ metric }) => metric) ?? [],
          by: [...(query.dimensions ?? []), ...(query.fields ?? [])],
          where: all(query.filters),
          having: all(query.qualify),
          orderBy: query.order_by?.map(({ target, field, direction = "" }) => `${target ?? field} ${direction}`) ?? [],
          maxRows: query.limit,
        },
      );
      return query.order_by ? comparable(rows) : comparable(rows).sort();
    } catch (error) {
      if (error instanceof LakehouseError && error.code !== "INTERNAL") return "refused";
      throw error;
    }
  }

  async function gold(sql: string, dataset: string): Promise<string[]> {
    await twins.reference.run(`USE ${dataset}`);
    return comparable((await twins.reference.runAndReadAll(sql)).getRowsJson());
  }

  test("the suite has 35 cases that expect rows and 25 that expect an error", () => {
    expect([cases.filter((each) => !each.expected_error).length, cases.length]).toEqual([35, 60]);
  });

  test.each(cases.filter((each) => !each.expected_error))(
    "$name gives the gold rows, or is known to be refused",
    async (each) => {
      const rows = await ask(each);
      if (REFUSED.includes(each.name)) return expect(rows).toBe("refused");
      const published = await gold(read(each.folder, "gold.sql"), each.dataset);
      const expected = ADJUSTED[each.name]?.(published) ?? published;
      expect(rows).toEqual(read(each.folder, "query.json").includes("order_by") ? expected : expected.sort());
    },
  );

  test.each(cases.filter((each) => each.expected_error))(
    "$name is refused, or is known to have a right answer",
    async (each) => {
      const sql = ANSWERED[each.name];
      expect(await ask(each)).toEqual(sql ? (await gold(sql, each.dataset)).sort() : "refused");
    },
  );

  test.each([
    "ossie/0.1.1/tpcds_semantic_model.yaml",
    "ossie/0.2.0.dev0-2026-07/tpcds_semantic_model.yaml",
    "cube/sales.ossie.yaml",
  ])("%s loads", (file) => {
    const model = combineModels([readModel(read(corpus, file), file)]);
    expect(model.problems).toEqual([]);
    expect(model.metrics.length).toBeGreaterThan(0);
  });

  test("the sample lake's export passes the published schema", async () => {
    const schema = JSON.parse(read(corpus, "ossie/0.2.0.dev0-2026-07/osi-schema.json"));
    const validate = new Ajv2020({ allErrors: true }).compile(schema);
    validate(parse((await cli("model", "export", "--demo")).stdout));
    expect(validate.errors).toBeNull();
  });
});
