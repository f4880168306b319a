// Installs the peers and writes the data, each once, under LAKEHOUSE_BENCH_HOME (default .interop/bench).
import { execFileSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const here = (path) => fileURLToPath(new URL(path, import.meta.url));
export const HOME = resolve(process.env.LAKEHOUSE_BENCH_HOME ?? here("../.interop/bench"));

export function once(name, make) {
  const folder = join(HOME, name);
  if (!existsSync(join(folder, ".done"))) {
    console.error(`Preparing ${name}`);
    rmSync(folder, { recursive: true, force: true });
    make(folder);
    writeFileSync(join(folder, ".done"), "");
  }
  return folder;
}

const run = (program, ...args) => execFileSync(program, args, { stdio: ["ignore", 2, 2] });

function environment(name, ...requirements) {
  return once(name, (folder) => {
    run("python3", "-m", "venv", folder);
    run(join(folder, "bin/pip"), "install", "--quiet", "--disable-pip-version-check", ...requirements);
  });
}

export const python = () => join(environment("venv", "--requirement", here("requirements.txt")), "bin/python");

/** In an environment of its own, since it needs an older DuckDB. */
export const motherduck = () =>
  join(environment("motherduck", "mcp-server-motherduck==1.1.0"), "bin/mcp-server-motherduck");

/** Likewise: an extension loads only into the DuckDB that it was built for. */
export function pythonWithExtensions() {
  const packages = ["duckdb", ...["iceberg", "avro", "httpfs"].map((name) => `duckdb-extension-${name}`)];
  return join(environment("extensions", ...packages.map((name) => `${name}==1.5.5`)), "bin/python");
}

export const pythonWithAdbc = () =>
  join(environment("adbc", "adbc-driver-flightsql==1.13.0", "pyarrow==27.0.0"), "bin/python");

export const remoteLake = () => once("remote", (folder) => run(python(), here("data/remote.py"), folder));

export const tpchLake = (scale) =>
  once(`tpch-${scale}`, (folder) => run(python(), here("data/tpch.py"), folder, `${scale}`));

export const eventsLake = (files, tables) =>
  once(`events-${files}-${tables}`, (folder) => run(python(), here("data/events.py"), folder, `${files}`, `${tables}`));

export const rowsLake = (rows) =>
  once(`rows-${rows}`, (folder) => run(python(), here("data/rows.py"), folder, `${rows}`));

export const pythonWithDelta = () => join(environment("delta-rs", "deltalake==1.7.0", "pyarrow==27.0.0"), "bin/python");

export const deltaLake = () =>
  once("delta", (folder) => run(pythonWithDelta(), here("data/delta.py"), folder, tpchLake(1)));

export const salesLake = (rows) =>
  once(`sales-${rows}`, (folder) => run(python(), here("data/sales.py"), folder, `${rows}`));
