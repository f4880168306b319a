import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { TOOLS } from "../src/tools/tools.js";
import { TENANTS, tenantConfig } from "../test/server/http/tenants.js";
import { startHttpServer } from "../test/support/http-server.js";
import { sampleConfig } from "../test/support/sample-lake.js";
import { temporaryFolder } from "../test/support/warehouse.js";

const interop = fileURLToPath(new URL(".", import.meta.url));
const home = resolve(process.env.LAKEHOUSE_INTEROP_HOME || join(interop, "../.interop"));

function installed(component: string, path: string): string {
  const file = join(home, component, path);
  if (!existsSync(file)) throw new Error(`${file} is missing. Run: interop/install.sh ${component}`);
  return file;
}

async function run(program: string, args: readonly string[], env: Record<string, string> = {}): Promise<string> {
  const options = { cwd: temporaryFolder(), env: { ...process.env, NO_COLOR: "1", ...env }, timeout: 60_000 };
  const { stdout } = await promisify(execFile)(program, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

// The conformance runner cannot send a token.
const open = await startHttpServer(sampleConfig({ http: { auth: "none" } }));
const guarded = await startHttpServer(tenantConfig());

/** The others need a test server's own tools, sessions, or capabilities that we do not declare. */
test.each(["server-initialize", "ping", "tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"])(
  "the official conformance scenario %s passes",
  async (scenario) => {
    const runner = installed("mcp-conformance", "node_modules/.bin/conformance");
    const args = [runner, "server", "--url", open.url, "--scenario", scenario];
    expect(await run(installed("node", "bin/node"), args)).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
  },
);

test.each([
  ["2025", "legacy"],
  ["2026", "auto"],
])("the Python SDK gets its tenant's rows and a coded error in the %s revision", async (year, mode) => {
  const args = [join(interop, "clients/mcp_client.py"), guarded.url, mode, TENANTS, "FROM supply.products"];
  const printed = await run(installed("mcp-python", "bin/python"), args, { API_KEY: "key-of-gus" });
  expect(JSON.parse(printed)).toEqual({
    revision: expect.stringMatching(`^${year}-`),
    tools: expect.arrayContaining(["run-sql"]),
    answers: [[["globex"]], expect.stringMatching(/^NOT_FOUND/)],
  });
});

const newerNode = (args: readonly string[], env?: Record<string, string>) =>
  run(installed("node", "bin/node"), args, env);

test.each([
  ["the OpenAI Agents SDK", "openai"],
  ["the AI SDK", "ai"],
])("%s takes every tool, and gives its model the tenant's rows and a coded error", async (_, sdk) => {
  const args = [join(interop, "clients/agent-sdks.mjs"), installed("mcp-clients", ""), sdk, guarded.url];
  const env = { API_KEY: "key-of-gus", OPENAI_AGENTS_DISABLE_TRACING: "1" };
  expect(JSON.parse(await newerNode([...args, TENANTS, "FROM supply.products"], env))).toEqual({
    tools: TOOLS.length,
    answers: [expect.stringContaining("tenant\\nglobex\\n#"), expect.stringContaining("NOT_FOUND")],
  });
});

test("the MCP Inspector finds the schemas portable, reads the app, and gets its tenant's rows", async () => {
  const inspector = [installed("mcp-clients", "node_modules/.bin/mcp-inspector"), "--cli", guarded.url];
  const inspect = async (...args: string[]) =>
    JSON.parse(
      await newerNode([...inspector, "--header", "Authorization: Bearer key-of-gus", ...args], {
        HOME: temporaryFolder(),
        MCP_INSPECTOR_SECRET_STORE: "memory",
      }),
    );
  const runSql = ["--method", "tools/call", "--tool-name", "run-sql"];
  expect((await inspect("--method", "tools/list", "--strict")).tools).toHaveLength(TOOLS.length);
  expect(await inspect(...runSql, "--app-info")).toMatchObject({
    hasApp: true,
    resourceMimeType: "text/html;profile=mcp-app",
  });
  expect((await inspect(...runSql, "--tool-arg", `sql=${TENANTS}`)).structuredContent.rows).toEqual([["globex"]]);
});
