import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import pg from "pg";
import { freePorts, installed, launch } from "./server-process.js";

const NOBODY = 65534;

export interface Postgres {
  readonly port: number;
  /** Of the superuser, `postgres`. */
  readonly password: string;
  uri(database?: string): string;
  run(sql: string, database?: string): Promise<unknown>;
  stop(): Promise<void>;
}

export async function startPostgres(): Promise<Postgres> {
  const folder = mkdtempSync(join(tmpdir(), "postgres-"));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(folder, NOBODY, NOBODY);
  const options = { ...user, cwd: folder, env: { PATH: process.env.PATH, TZ: "UTC0" } };
  let bin = dirname(installed("postgres", "postgres"));
  if (spawnSync(join(bin, "postgres"), ["--version"], options).status !== 0) {
    // The installation lies under a folder that only root may enter, and a plain copy would still point there.
    execFileSync("micromamba", [
      "create",
      "--quiet",
      "--yes",
      "--prefix",
      join(folder, "installation"),
      "--clone",
      dirname(bin),
    ]);
    bin = join(folder, "installation/bin");
  }

  const password = randomBytes(16).toString("hex");
  writeFileSync(join(folder, "password"), password);
  const setUp = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"];
  execFileSync(join(bin, "initdb"), [...setUp, "data"], { ...options, stdio: "pipe" });

  const { port } = await freePorts("port");
  const uri = (database = "postgres") => `postgresql://postgres:${password}@127.0.0.1:${port}/${database}`;
  async function run(sql: string, database?: string) {
    const client = new pg.Client(uri(database));
    await client.connect();
    return client.query(sql).finally(() => client.end());
  }
  const settings = ["listen_addresses=127.0.0.1", `port=${port}`, "unix_socket_directories=", "fsync=off"];
  const stop = await launch(join(bin, "postgres"), ["-D", "data", ...settings.map((setting) => `--${setting}`)], {
    ...options,
    // Its fast shutdown, which also ends its children.
    stopSignal: "SIGINT",
    ready: () => run("SELECT 1"),
  });
  return {
    port,
    password,
    uri,
    run,
    async stop() {
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
