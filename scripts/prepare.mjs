// npm runs this after it installs a clone's dependencies, before it packs, and when it installs from a git URL.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));

if (existsSync(join(root, "node_modules", "typescript"))) {
  // Unchecked, so that a type error in work under way does not fail an install.
  const build = [join(root, "scripts", "build.mjs"), "--noCheck"];
  process.exitCode = spawnSync(process.execPath, build, { stdio: "inherit" }).status ?? 1;
} else if (!existsSync(join(root, "dist"))) {
  console.error(
    "lakehouse-mcp cannot be built without its dev dependencies. In a clone, run `npm pack`, and install the tarball.",
  );
  process.exitCode = 1;
}
