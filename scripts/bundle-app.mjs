// Makes the MCP App one HTML file, with its script and styles inside, since a host lets it load nothing.
import * as fs from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";
import { licensesOf } from "./bundle.mjs";

const root = fileURLToPath(new URL("../src", import.meta.url));
const source = join(root, "tools/app/ui");
const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

export async function bundleApp(outDir) {
  const { output } = await build({
    input: join(source, "main.ts"),
    platform: "browser",
    write: false,
    output: { format: "iife", minify: true },
  });
  const [{ code, moduleIds }] = output;
  const style = fs.readFileSync(join(source, "style.css"), "utf8").replace(/\/\*.*?\*\/|\n\s*/gs, "");
  const page = `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<title>Result</title><style>${style}</style></head>
<body><main></main><script>${code.replace(/<(?=\/script|!--)/gi, "\\x3c")}</script>
<!-- ${licensesOf(moduleIds.filter((id) => !id.startsWith(root) && id.includes("node_modules")))} --></body></html>
`;
  fs.writeFileSync(join(outDir, "tools/app/result.html"), page);
}
