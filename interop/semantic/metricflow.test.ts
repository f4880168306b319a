import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { type Model, named } from "../../src/semantic/model/model.js";
import { combineModels, readModel } from "../../src/semantic/model/read-model.js";
import type { MetricList } from "../../src/tools/list-metrics/metric-list.js";
import type { Connection } from "../../test/support/client.js";
import { temporaryFolder } from "../../test/support/warehouse.js";
import { cli, describeCorpus } from "./corpus.js";
import { beyondInterface, groupsOf, type Request, requestOf } from "./metricflow-request.js";
import { type Case, casesIn, PROJECT_CONFIGURATION, rendered, setupSql } from "./metricflow-suite.js";
import { comparable, serve, twinLake } from "./twin-lake.js";

type Outcome = "same rows" | "same values" | "refused" | "left out" | "cannot be asked";

describeCorpus("MetricFlow's integration cases", (corpus) => {
  const suite = join(corpus, "bench/metricflow");
  const outcomes: Outcome[] = [];
  let twins: Awaited<ReturnType<typeof twinLake>>;
  let server: Connection;
  let model: Model;
  let report: string;

  beforeAll(async () => {
    twins = await twinLake(setupSql(suite));
    const project = temporaryFolder();
    for (const name of readdirSync(join(corpus, "dbt/simple_manifest"), { recursive: true, encoding: "utf8" })) {
      if (name.endsWith(".yaml"))
        writeFileSync(join(project, basename(name)), readFileSync(join(corpus, "dbt/simple_manifest", name)));
    }
    writeFileSync(join(project, "project_configuration.yaml"), PROJECT_CONFIGURATION);
    const { stdout, stderr } = await cli("model", "import", project, "--namespace", "mf");
    [model, report] = [combineModels([readModel(stdout, "imported")]), stderr];
    server = await serve(twins.warehouse, stdout);
  });

  /** In the order of our columns. */
  async function checkRows(each: Case): Promise<string[]> {
    const result = await twins.reference.runAndReadAll(rendered(each.check_query));
    const names = result.columnNames();
    const indexes = [...groupsOf(each), ...(each.metrics ?? [])].map((name) =>
      names.includes(name) ? names.indexOf(name) : names.findIndex((other) => other.startsWith(`${name}__`)),
    );
    expect(indexes).not.toContain(-1);
    const cell = (value: unknown, index: number) =>
      names[index].endsWith("__extract_year") ? `${value}-01-01` : value;
    return comparable(result.getRowsJson().map((row) => indexes.map((index) => cell(row[index], index))));
  }

  async function ask(request: Request): Promise<string[] | undefined> {
    const { data, error } = await server.call("query-metrics", { ...request });
    if (error) expect(error).toMatch(/^INVALID_ARGUMENT: .*(looks back|look back|No relationship leads)/);
    return error ? undefined : comparable(data.rows);
  }

  async function outcomeOf(each: Case): Promise<Outcome> {
    const missing = each.metrics?.filter((name) => !named(model.metrics, name)) ?? [];
    for (const name of missing) expect(report).toContain(`metric "${name}"`);
    if (missing.length) return "left out";
    if (beyondInterface(each)) return "cannot be asked";
    const request = requestOf(each, model);
    const rows = await ask(request);
    if (!rows) return "refused";
    const expected = await checkRows(each);
    const ordered = (all: string[]) => (each.check_order ? all : all.toSorted());
    if (String(ordered(rows)) === String(ordered(expected))) return "same rows";

    // Only a query by time may differ, and only in which empty periods it shows.
    if (!request.by.some((name) => name.includes(":"))) expect(ordered(rows)).toEqual(ordered(expected));
    const isEmpty = (row: string) =>
      row
        .split(" | ")
        .slice(request.by.length)
        .every((cell) => cell === "null" || cell === "0");
    const filled = (all: string[]) => ordered(all.filter((row) => !isEmpty(row)));
    const groupOf = (row: string) => row.split(" | ").slice(0, request.by.length).join();
    const theirs = new Map(expected.map((row) => [groupOf(row), row]));
    // An open range ends with the data, and MetricFlow's runs on to the end of its time spine.
    const to = request.to ?? (request.by.includes("time:hour") ? "2020-01-31" : "2021-12-31");
    const extended = (await ask({ ...request, to })) ?? [];
    // The last period of an open range is valued only up to the newest day.
    const isCut = !request.to && request.by.some((name) => /:(week|month|quarter|year|alien_day)$/.test(name));
    expect(extended).toEqual(expect.arrayContaining(isCut ? rows.slice(0, -1) : rows));
    expect(filled(extended)).toEqual(filled(expected));
    expect(extended).toEqual(extended.map((row) => theirs.get(groupOf(row)) ?? row));
    return "same values";
  }

  test.each(casesIn(suite))("$id", async (each) => {
    outcomes.push(await outcomeOf(each));
  });

  test("every imported metric can be used", async () => {
    const listed = [];
    let cursor: string | undefined;
    do {
      const { data } = await server.call<MetricList>("list-metrics", { cursor });
      listed.push(...data.metrics);
      cursor = data.next_cursor;
    } while (cursor);
    expect(model.problems).toEqual([]);
    expect(listed).toHaveLength(model.metrics.length);
  });

  test("the counts are those in docs/model-import.md", () => {
    const counts = Object.fromEntries(
      outcomes.map((outcome) => [outcome, outcomes.filter((each) => each === outcome).length]),
    );
    expect(counts).toEqual({
      "same rows": 154,
      "same values": 39,
      refused: 10,
      "left out": 4,
      "cannot be asked": 2,
    });
  });
});
