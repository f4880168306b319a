import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const interop = fileURLToPath(new URL(".", import.meta.url));
export const home = resolve(process.env.LAKEHOUSE_INTEROP_HOME || join(interop, "../.interop"));

/** Runs a script of interop/writers with the Python that install.sh set up. A failure carries the script's stderr. */
export const runWriter = (script: string, args: readonly string[]): Promise<void> =>
  runPython("python", join("writers", script), args);

/** Has delta-rs write a table with the ids 1 to 3. For S3, `properties` give the endpoint and keys, by Iceberg's names. */
export const writeDelta = (location: string, properties: object = {}): Promise<void> =>
  runPython("delta", "writers/delta_table.py", [location, JSON.stringify(properties)]);

/** Runs a script under interop/ in the virtual environment of a component of install.sh. */
export async function runPython(component: string, script: string, args: readonly string[]): Promise<void> {
  const python = join(home, component === "python" ? "venv" : component, "bin/python");
  if (!existsSync(python)) throw new Error(`${python} is missing. Run: interop/install.sh ${component}`);
  await promisify(execFile)(python, [join(interop, script), ...args], {
    timeout: 600_000,
    maxBuffer: 64 * 1024 * 1024,
  });
}
