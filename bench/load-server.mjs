// The server that load.mjs drives: the sample lake behind API keys, with one row policy for all of sales.
import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const inPackage = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

function configFor(callers) {
  const principals = callers.map(({ name, tenant, key }) => [
    name,
    { attributes: { tenant }, "api-key-sha256": createHash("sha256").update(key).digest("hex") },
  ]);
  return {
    catalogs: { lake: { type: "folder", warehouse: inPackage("demo/warehouse") } },
    cache: { path: "./cache" },
    audit: { path: "./audit.jsonl" },
    // The callers never pause, and the rate limit is not what is measured.
    http: { auth: "api-key", "rate-limit": { requests: 1_000_000 } },
    access: {
      principals: Object.fromEntries(principals),
      grants: [{ role: "*", on: "lake.sales", privilege: "read" }],
      policies: [{ on: "lake.sales", rows: "tenant = principal('tenant')" }],
    },
  };
}

/** The numbers that a command prints. `ps` and `pgrep` exit with 1 when no process matches. */
async function numbersFrom(command, args) {
  const { stdout } = await promisify(execFile)(command, args).catch((error) => {
    if (error.code === 1) return error;
    throw error;
  });
  return (stdout.match(/\d+/g) ?? []).map(Number);
}

async function residentMb(pids) {
  const kilobytes = pids.length ? await numbersFrom("ps", ["-o", "rss=", "-p", pids.join()]) : [];
  return kilobytes.reduce((sum, size) => sum + size, 0) / 1024;
}

export async function startServer(callers) {
  const folder = mkdtempSync(join(tmpdir(), "lakehouse-load-"));
  const config = join(folder, "lakehouse.yaml");
  writeFileSync(config, JSON.stringify(configFor(callers)));
  const child = spawn(process.execPath, [inPackage("dist/cli/main.js"), "serve", "--config", config, "--http", "0"], {
    env: { ...process.env, AWS_EC2_METADATA_DISABLED: "true", LAKEHOUSE_LOG_LEVEL: "info" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  process.once("exit", () => {
    child.kill("SIGKILL");
    rmSync(folder, { recursive: true, force: true });
  });

  const exited = once(child, "close");
  let log = "";
  const url = await new Promise((resolve, reject) => {
    child.stderr.on("data", (chunk) => {
      log += chunk;
      const [, bound] = /"Listening on ([^"]+)"/.exec(log) ?? [];
      if (bound) resolve(bound);
    });
    exited.then(() => reject(new Error(`The server did not start: ${log}`)));
  });
  const workers = () => numbersFrom("pgrep", ["-P", String(child.pid)]);

  return {
    url,
    memory: async () => ({ server: await residentMb([child.pid]), workers: await residentMb(await workers()) }),
    /** Whether there was one to kill. */
    async killWorker() {
      const pids = await workers();
      try {
        return pids.length > 0 && process.kill(pids[Math.floor(Math.random() * pids.length)], "SIGKILL");
      } catch (error) {
        if (error.code === "ESRCH") return false;
        throw error;
      }
    },
    async stop() {
      child.kill("SIGTERM");
      const [exitCode] = await exited;
      const lines = readFileSync(join(folder, "audit.jsonl"), "utf8").split("\n").filter(Boolean);
      return { exitCode, records: lines.map((line) => JSON.parse(line)) };
    },
  };
}
