// Runs `npm ci` when node_modules lacks something that the lock file names. It needs nothing but Node itself.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const readJson = (...path) => JSON.parse(readFileSync(join(root, ...path), "utf8"));

// Versions are compared rather than file times, which a checkout or `npm install NAME` changes without harm.
function isInstalled([folder, { version, optional }]) {
  if (!existsSync(join(root, folder, "package.json"))) return optional === true;
  return readJson(folder, "package.json").version === version;
}

function isFresh() {
  // npm writes this file last, so an interrupted install lacks it.
  if (!existsSync(join(root, "node_modules", ".package-lock.json"))) return false;
  const locked = Object.entries(readJson("package-lock.json").packages);
  return locked.filter(([folder]) => folder !== "").every(isInstalled);
}

if (!isFresh()) {
  console.error("Installing dependencies…");
  // Through a shell, because npm is a .cmd file on Windows. Its output goes to stderr, to leave stdout to the command.
  const { status } = spawnSync("npm ci --include=dev --include=optional", { cwd: root, shell: true, stdio: [0, 2, 2] });
  process.exitCode = status ?? 1;
}
