import { describe, expect, test } from "vitest";
import { openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { dataset, metricsOf, relationship, writeModels } from "./metric-lake.js";

const lake = openLake(SAMPLE_WAREHOUSE);
const desk = (...metrics: object[]) =>
  metricsOf(lake, {
    datasets: [
      dataset("tickets", "id, owner_id, author_id, minutes, day", "(7, 1, 2, 30, current_date), (8, 1, 1, 10, NULL)", {
        time: "day",
        fields: [{ name: "minutes", synonyms: ["handling time"] }],
      }),
      dataset("staff", "id, name, pay", "(1, 'Ann', 100), (2, 'Bo', 20)"),
      { name: "typo", source: "SELECT id\nFRM sales.orders o" },
      { name: "unbound", source: "SELECT nope FROM sales.orders" },
    ],
    relationships: [
      relationship("staff", "tickets.owner_id", "staff.id"),
      relationship("author", "tickets.author_id", "staff.id"),
    ],
    metrics: [
      { name: "effort", expression: "sum(tickets.minutes)", synonyms: ["time spent"] },
      { name: "payroll", expression: "sum(staff.pay)" },
      ...metrics,
    ],
  });

describe("a mistake in SQL is placed in what its author wrote", () => {
  test.each([
    ["sum(tickets.minutes", /`sum\(tickets.minutes` ends too soon, or its brackets do not match/],
    ["effort +", /`effort \+` ends too soon/],
    ["sum(tickets.minutes))", /ends too soon, or its brackets do not match/],
    ["effort = = 1", /near "=" at column 10 of `effort = = 1`/],
    ["effort\n  = = 1", /at line 2, column 5 of `= = 1`/],
    ["sum(typo.id)", /dataset "typo" .* at line 2, column 5 of `FRM sales.orders o`/],
    ["sum(unbound.id)", /dataset "unbound"(?!.*at line).*nope/],
  ])("%j", async (expression, expected) => {
    expect(await desk({ name: "bad", expression }).error(["bad"])).toMatch(expected);
  });

  test("in a request too", async () => {
    expect(await desk().error(["effort"], { where: "tickets.id >" })).toMatch(/^INVALID_SQL.*`tickets.id >` ends too/);
  });
});

describe("a refusal says what to do", () => {
  test("a synonym leads to its metric or field", async () => {
    expect(await desk().error(["time_spent"])).toMatch(/^NOT_FOUND.*Did you mean "effort"/);
    for (const field of ["tickets.handling_time", "handling time"])
      expect(await desk().error(["effort"], { by: [field] })).toMatch(/Did you mean "tickets.minutes"/);
  });

  test("a metric or time in where is sent to its own argument", async () => {
    expect(await desk().error(["effort"], { where: "effort > 1" })).toMatch(/test it in having/);
    expect(await desk().error(["effort"], { where: "time > '2024-01-01'" })).toMatch(/Use from and to/);
  });

  test("a metric in a file that is not YAML is missed with that file's line", async () => {
    const broken = metricsOf(lake, writeModels({ "desk.yaml": "metrics:\n\t- name: effort" }));
    expect(await broken.error(["effort"])).toMatch(/^NOT_FOUND.*desk.yaml:2/);
  });

  test("a metric that is text cannot be compared", async () => {
    const model = metricsOf(lake, {
      datasets: [{ name: "orders", source: "lake.sales.orders" }],
      metrics: [{ name: "state", expression: "max(orders.status)" }],
    });
    expect(await model.error(["state"], { compareAsOf: "main" })).toMatch(/must be a number or a time/);
  });

  test("a window over a window is laid at the outer metric", async () => {
    const nested = desk(
      { name: "weekly", expression: "effort", window: "7 days" },
      { name: "smooth", expression: "weekly", window: "2 days" },
    );
    expect(await nested.error(["smooth"])).toMatch(/metric "smooth" cannot be used. It puts a window over "weekly"/);
  });

  test("a metric inside an aggregate is not called undefined", async () => {
    expect(await desk({ name: "bad", expression: "sum(effort)" }).error(["bad"])).toMatch(/"effort" is a metric/);
  });

  test.each([
    ["effort", "staff.name", [["Ann", 40]]],
    [
      "payroll",
      "tickets.id",
      [
        [7, 100],
        [8, 100],
        [null, 20],
      ],
    ],
  ])("each path that is offered from %s to %s leads there", async (metric, field, first) => {
    const choices = /writing (.*)\.$/.exec(await desk().error([metric], { by: [field] }))?.[1]?.split(" or ") ?? [];
    const answers = await Promise.all(choices.map((choice) => desk().rows([metric], { by: [choice] })));
    expect(new Set(answers.map(String)).size).toBe(2);
    expect(answers[0]).toEqual(first);
  });
});

describe("what leaves no doubt is answered", () => {
  test("a path may name the dataset that it ends at", async () => {
    expect(await desk().rows(["effort"], { where: "author.staff.name = 'Bo'" })).toEqual([[30]]);
  });

  test("count(*) after an aggregate counts the same rows, and before one is refused", async () => {
    const model = desk(
      { name: "mean", expression: "sum(staff.pay) / count(*)" },
      { name: "each", expression: "count(*) / sum(staff.pay)" },
    );
    expect(await model.rows(["mean"])).toEqual([[60]]);
    expect(await model.error(["each"])).toMatch(/whose rows/);
  });

  test("order_by may leave out a group's quotes, grain or dataset, unless two groups then match", async () => {
    const by = ["author.name", "tickets.day:year"];
    const first = async (order: string) => (await desk().rows(["effort"], { by, orderBy: [order] }))[0]?.[0];
    expect(await Promise.all(["name desc", '"author"."name"', "day", "tickets.day"].map(first))).toEqual([
      "Bo",
      "Ann",
      "Bo",
      "Bo",
    ]);
    const request = { by: ["author.name", "tickets.staff.name"], orderBy: ["name"] };
    expect(await desk().error(["effort"], request)).toMatch(/order_by takes the result's columns/);
  });

  test("count_if of nothing is 0", async () => {
    const model = desk({ name: "long", expression: "count_if(tickets.minutes > 20)" });
    expect(await model.rows(["long"], { where: "tickets.id = 0" })).toEqual([[0]]);
  });
});
