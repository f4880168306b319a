// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the references that configs hold
import { execFileSync } from "node:child_process";
import { symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, test } from "vitest";
import { isolatedEnv, writeConfig } from "../support/client.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { temporaryFolder } from "../support/warehouse.js";
import { runCli } from "./run-cli.js";

const ODD = `it's a "$lake"`;
const folder = temporaryFolder();
symlinkSync(SAMPLE_WAREHOUSE, join(folder, ODD));
const catalogs = { lake: { type: "folder", warehouse: SAMPLE_WAREHOUSE } };
const printed = (args: string[], env?: Record<string, string>) => runCli(folder, ["client-config", ...args], env);

/** Starts the server as a desktop client does: in `/`, with no PATH to speak of. */
async function tablesVia({ command, args }: { command: string; args: string[] }, env: Record<string, string> = {}) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({ command, args, cwd: "/", env: isolatedEnv({ PATH: "/none", ...env }) }),
  );
  try {
    return JSON.stringify((await client.callTool({ name: "list-tables", arguments: {} })).structuredContent);
  } finally {
    await client.close();
  }
}

describe("client-config", { timeout: 30_000 }, () => {
  test.each([
    ["claude-desktop", "mcpServers", ["--warehouse", ODD], "claude_desktop_config.json"],
    ["cursor", "mcpServers", ["--demo", "--as", "admin"], ".cursor/mcp.json"],
    ["vscode", "servers", ["--config", writeConfig({ catalogs })], ".vscode/mcp.json"],
  ])("the config for %s works as pasted", async (client, key, lake, where) => {
    const { stdout, stderr } = await printed([client, ...lake]);
    expect(stderr).toContain(where);
    expect(await tablesVia(JSON.parse(stdout)[key]["lakehouse-mcp"])).toContain("lake.sales.orders");
  });

  test("the line for claude-code survives a shell, and takes variables from it", async () => {
    const config = join(folder, `${ODD}.yaml`);
    writeFileSync(config, 'catalogs: { lake: { type: folder, warehouse: "${WHERE}" } }');
    const { stdout } = await printed(["claude-code", "--config", `${ODD}.yaml`]);
    const script = `claude() { printf '%s\\n' "$@"; }; ${stdout}`;
    const env = { WHERE: join(folder, ODD) };
    const words = execFileSync("/bin/sh", ["-c", script], { env, encoding: "utf8" }).trimEnd().split("\n");
    const [command = "", ...args] = words.splice(words.indexOf("--") + 1);
    expect(words).toEqual(["mcp", "add", "--scope", "user", "lakehouse-mcp", "--env", `WHERE=${env.WHERE}`, "--"]);
    expect(await tablesVia({ command, args }, env)).toContain("lake.sales.orders");
  });

  test.each([
    ["claude-desktop", "<TOKEN>"],
    ["cursor", "${env:TOKEN}"],
    ["vscode", "${input:TOKEN}"],
  ])("%s gets a variable's name, never its value", async (client, placeholder) => {
    const config = writeConfig({ catalogs: { lake: { type: "rest", uri: "http://127.0.0.1:1", token: "${TOKEN}" } } });
    const { stdout, stderr } = await runCli(dirname(config), ["client-config", client], { TOKEN: "hush" });
    expect(stdout).toContain(`"TOKEN": "${placeholder}"`);
    expect(stdout).toContain(JSON.stringify(config));
    expect(stdout + stderr).not.toContain("hush");
  });

  test.each(["postgresql://ana:hush@127.0.0.1/db", "postgresql://ana@127.0.0.1/db?password=hush"])(
    "the password in %s moves to the environment",
    async (uri) => {
      const { args, env } = JSON.parse((await printed(["cursor", "--catalog", uri])).stdout).mcpServers[
        "lakehouse-mcp"
      ];
      expect([args.at(-1), env]).toEqual(["postgresql://ana@127.0.0.1/db", { PGPASSWORD: "${env:PGPASSWORD}" }]);
    },
  );

  test("chatgpt gets the connector's URL", async () => {
    const http = { "public-url": "https://lake.example.com/mcp", auth: "oidc", issuer: "https://login.example.com" };
    const config = writeConfig({ catalogs, http, access: { grants: [{ role: "*", on: "lake", privilege: "read" }] } });
    const { stdout, stderr } = await printed(["chatgpt", "--config", config]);
    expect(stdout).toBe("https://lake.example.com/mcp\n");
    expect(stderr).toContain("serve --http");
  });

  test.each([
    [["emacs", "--demo"], /claude-desktop, claude-code, cursor, vscode, chatgpt/],
    [["chatgpt", "--config", writeConfig({ catalogs })], /lacks:.*public-url.*http\.auth.*issuer.*grants/s],
    [["cursor"], /no lakehouse.yaml/],
    [["cursor", "--warehouse", "nowhere"], /does not exist/],
    [["cursor", "--catalog", "https://ana:hush@127.0.0.1"], /holds a secret/],
    [
      ["cursor", "--config", writeConfig({ catalogs, access: { principals: { ana: {} } } })],
      /--as PRINCIPAL: one of ana/,
    ],
  ])("what cannot work is refused (%#)", async (args, message) => {
    const run = await printed(args);
    expect(run).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(message) });
    expect(run.stderr).not.toContain("hush");
  });
});
