// Compiles src/ into dist/. A server may be running from dist/, so files are swapped in whole, and only when they differ.
// Arguments go to tsc. The cloud SDKs and DuckDB's API are copied in by bundle.mjs. bundle-app.mjs makes the MCP App.
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { bundle } from "./bundle.mjs";
import { bundleApp } from "./bundle-app.mjs";
import { filesIn, importsIn } from "./imports.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = join(root, "dist");
const require = createRequire(import.meta.url);

function compile(outDir) {
  const manifest = require.resolve("typescript/package.json");
  const tsc = join(dirname(manifest), require(manifest).bin.tsc);
  return (
    spawnSync(process.execPath, [tsc, "--outDir", outDir, ...process.argv.slice(2)], { cwd: root, stdio: [0, 2, 2] })
      .status ?? 1
  );
}

/** Users can import only index.js, so they need only the declarations that it leads to. */
function dropPrivateDeclarations(outDir) {
  const reached = new Set([join(outDir, "index.d.ts")]);
  for (const file of reached) {
    for (const { specifier } of fs.existsSync(file) ? importsIn(fs.readFileSync(file, "utf8")) : []) {
      if (specifier.startsWith(".")) reached.add(join(dirname(file), specifier.replace(/\.js$/, ".d.ts")));
    }
  }
  for (const file of filesIn(outDir, ".d.ts")) if (!reached.has(join(outDir, file))) fs.rmSync(join(outDir, file));
}

function publish(from, to) {
  fs.mkdirSync(to, { recursive: true });
  const entries = fs.readdirSync(from, { withFileTypes: true });
  for (const entry of entries) {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    if (entry.isDirectory()) publish(source, target);
    else if (!fs.existsSync(target) || !fs.readFileSync(target).equals(fs.readFileSync(source))) {
      fs.renameSync(source, target);
    }
  }
  const current = new Set(entries.map(({ name }) => name));
  for (const name of fs.readdirSync(to)) {
    if (!current.has(name)) fs.rmSync(join(to, name), { recursive: true, force: true });
  }
}

// Beside dist/, since a rename cannot cross file systems.
fs.mkdirSync(join(root, ".cache"), { recursive: true });
const staging = fs.mkdtempSync(join(root, ".cache", "build-"));
try {
  process.exitCode = compile(staging);
  // tsc still emits after a type error. When it emitted nothing, the last build stays.
  if (fs.readdirSync(staging).length > 0) {
    await Promise.all([bundle(staging), bundleApp(staging)]);
    dropPrivateDeclarations(staging);
    publish(staging, dist);
  }
  for (const bin of Object.values(require("../package.json").bin)) {
    if (fs.existsSync(join(root, bin))) fs.chmodSync(join(root, bin), 0o755);
  }
} finally {
  fs.rmSync(staging, { recursive: true, force: true });
}
