import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client, type ClientOptions } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { afterAll } from "vitest";
import type { QueryResult } from "../../src/query/result.js";
import { temporaryFolder } from "./warehouse.js";

/** The built entry point. */
export const BIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

export interface Reply<Data> {
  /** The structured result. Undefined, whatever its type says, when `error` is set. */
  readonly data: Data;
  readonly text: string;
  /** The text of a tool error. */
  readonly error: string | undefined;
}

export interface Connection {
  readonly client: Client;
  readonly pid: number;
  call<Data = QueryResult>(name: string, args?: Record<string, unknown>): Promise<Reply<Data>>;
  /** What the server has logged so far. */
  stderr(): string;
  close(): Promise<void>;
}

const clients: Client[] = [];

afterAll(async () => {
  await Promise.all(clients.splice(0).map((client) => client.close()));
});

/** An environment whose home is a temporary folder, so that default cache and audit paths are not the user's own. */
export function isolatedEnv(extra: Record<string, string> = {}): Record<string, string> {
  const home = temporaryFolder();
  return {
    PATH: process.env.PATH ?? "",
    HOME: home,
    USERPROFILE: home,
    LOCALAPPDATA: home,
    XDG_CACHE_HOME: join(home, "cache"),
    XDG_STATE_HOME: join(home, "state"),
    AWS_EC2_METADATA_DISABLED: "true",
    ...extra,
  };
}

/** Writes a config into a new temporary folder, with `cache/`, `exports/` and `audit.jsonl` beside it. */
export function writeConfig(config: object): string {
  const path = join(temporaryFolder(), "lakehouse.yaml");
  const local = { cache: { path: "./cache" }, audit: { path: "./audit.jsonl" }, exports: { path: "./exports" } };
  writeFileSync(path, JSON.stringify({ ...local, ...config }, null, 2));
  return path;
}

/** Starts the built server and connects a real client to it. It is closed when the test file ends, at the latest. */
export async function connect(
  args: readonly string[],
  env: Record<string, string> = {},
  options?: ClientOptions,
): Promise<Connection> {
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [BIN, "serve", ...args],
    env: isolatedEnv(env),
    stderr: "pipe",
  });
  let stderr = "";
  transport.stderr?.on("data", (chunk) => {
    stderr += chunk;
  });
  const client = new Client({ name: "test", version: "1" }, options);
  clients.push(client);
  await client.connect(transport).catch((cause) => {
    throw new Error(`The server did not start: ${stderr}`, { cause });
  });
  if (transport.pid === null) throw new Error(`The server exited: ${stderr}`);

  return {
    client,
    pid: transport.pid,
    async call<Data>(name: string, args: Record<string, unknown> = {}) {
      const { content, structuredContent, isError } = await client.callTool({ name, arguments: args });
      const text = content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
      // The test names the shape that it expects, and its assertions check it.
      return { data: structuredContent as Data, text, error: isError ? text : undefined };
    },
    stderr: () => stderr,
    close: () => client.close(),
  };
}

/** The options of a client that shows MCP Apps. */
export const SHOWS_APPS = {
  capabilities: { extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } } },
};
