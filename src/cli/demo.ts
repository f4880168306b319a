import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { PACKAGE } from "../package-info.js";
import type { QueryResult } from "../query/result.js";
import type { Explanation } from "../tools/explain-change/explain.js";
import { explanationTable } from "../tools/explain-change/table.js";
import { alignedTable } from "./aligned-table.js";
import { clientConfig, launchOf } from "./client-config.js";
import type { LakeFlags } from "./lake.js";
import { print } from "./output.js";

interface Question {
  readonly question: string;
  readonly tool: string;
  readonly args: { readonly sql?: string; readonly [name: string]: unknown };
}

const QUESTIONS: readonly Question[] = [
  { question: "What is in this lake?", tool: "list-tables", args: {} },
  { question: "What does the business mean by revenue?", tool: "get-wiki", args: { topic: "revenue" } },
  {
    question: "What was revenue by month?",
    tool: "run-sql",
    args: {
      sql: `SELECT date_trunc('month', ordered_at)::DATE AS month, sum(total) AS revenue
FROM sales.orders WHERE status <> 'cancelled' GROUP BY 1 ORDER BY 1`,
    },
  },
  {
    question: "Which orders account for the jump in June?",
    tool: "explain-change",
    args: { metric: "revenue", period: "2026-06" },
  },
  {
    question: "What was first-quarter revenue as reported at the close?",
    tool: "run-sql",
    args: {
      as_of: "q1-close",
      sql: "SELECT sum(total) AS revenue FROM sales.orders\nWHERE status <> 'cancelled' AND ordered_at < '2026-04-01'",
    },
  },
  {
    question: "How far have corrections moved it since?",
    tool: "time-travel",
    args: {
      table: "sales.orders",
      since: "q1-close",
      sql: `SELECT sum(CASE _change WHEN 'insert' THEN total ELSE -total END) AS correction
FROM orders WHERE status <> 'cancelled' AND ordered_at < '2026-04-01'`,
    },
  },
  {
    question: "How did each segment do in the second quarter, against the first?",
    tool: "query-metrics",
    args: { metrics: ["revenue"], by: ["customers.segment"], period: "FY2026-Q2", compare: "previous period" },
  },
  {
    question: "Which two channels bring in most from customers with over 40 orders, and what share?",
    tool: "query-metrics",
    args: {
      metrics: ["revenue", "part = round(share(revenue), 2)"],
      by: ["orders.channel"],
      where: "per(customers, order_count) > 40",
      having: "rank() OVER (ORDER BY revenue DESC) <= 2",
      order_by: ["revenue desc"],
    },
  },
  {
    question: "What did the best day bring in, and an average one? (SQL can start from a metric.)",
    tool: "run-sql",
    args: {
      sql: `SELECT max(revenue) AS best, round(avg(revenue), 2) AS average
FROM metrics('{"metrics": ["revenue"], "by": ["time:day"]}')`,
    },
  },
  {
    question: "How much cash has come in? (The newest load of payments is bad.)",
    tool: "run-sql",
    args: { sql: "SELECT count(*) AS payments, sum(amount) AS cash FROM sales.payments" },
  },
];

/** Talks to a second process over stdio, just as a desktop client will. */
export async function demo({ as, config, warehouse, catalog }: LakeFlags): Promise<void> {
  if ((config ?? warehouse ?? catalog) !== undefined) {
    throw new Error("demo asks about the sample lake only. To try your own, use: call list-tables");
  }
  const launch = launchOf(["--demo", ...(as === undefined ? [] : ["--as", as])]);
  const env = Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
  const client = new Client({ name: `${PACKAGE.name}-demo`, version: PACKAGE.version });
  try {
    await client.connect(new StdioClientTransport({ ...launch, env }));
    for (const [index, question] of QUESTIONS.entries()) {
      print(`${index + 1}. ${question.question}\n\n${indented(callText(question))}\n`);
      print(`${indented(await ask(client, question))}\n`);
    }
  } finally {
    await client.close();
  }
  print("To ask your own questions, add this to claude_desktop_config.json or ~/.cursor/mcp.json:\n");
  print(clientConfig(launch));
  print('\nFor your own tables, replace "--demo" with "--warehouse", "/absolute/path/to/warehouse".');
}

async function ask(client: Client, { tool, args }: Question): Promise<string> {
  const { content, structuredContent, isError } = await client.callTool({ name: tool, arguments: args });
  const text = content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
  if (isError) throw new Error(text);
  if (tool === "list-tables" || tool === "get-wiki") return text;
  // Our own server answers the others with one of these.
  const result = structuredContent as QueryResult | Explanation;
  const table = "drivers" in result ? explanationTable(result) : result;
  return [alignedTable(table), ...result.notices.map((notice) => `Notice: ${notice}`)].join("\n");
}

function callText({ tool, args: { sql, ...rest } }: Question): string {
  const heading = [
    tool,
    ...Object.entries(rest).map(
      ([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`,
    ),
  ].join(" ");
  return [heading, ...(sql?.split("\n") ?? [])].map((line) => `> ${line}`).join("\n");
}

function indented(text: string): string {
  return text.replace(/^(?=.)/gm, "   ");
}
