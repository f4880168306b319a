import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Client } from "@modelcontextprotocol/client";
import { build } from "rolldown";
import { afterAll } from "vitest";
import { serveOnLoopback } from "../../test/support/issuer.js";
import { home } from "../servers/server-process.js";
import { launchChromium } from "./browser.js";

/** Chromium with a page that shows tool calls as a chat would. It ends with the test file. */
export async function startChat() {
  const { output } = await build({
    input: fileURLToPath(new URL("app-host.js", import.meta.url)),
    resolve: { modules: [join(home, "browser/node_modules")] },
    write: false,
    output: { format: "iife" },
  });
  const origin = await serveOnLoopback(({ url }, response) => {
    response.setHeader("content-type", `text/${url === "/host.js" ? "javascript" : "html"}; charset=utf-8`);
    response.end(
      url === "/host.js"
        ? output[0].code
        : '<!doctype html><link rel="icon" href="data:,"><body style="margin: 0"><script src="host.js"></script>',
    );
  });
  const browser = await launchChromium();
  afterAll(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  /** Errors, blocked loads and requests, of which the app should cause none. */
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on(
    "request",
    (request) => [`${origin}/`, `${origin}/host.js`].includes(request.url()) || faults.push(request.url()),
  );

  /** Calls a tool, finds its app as a host does, and gives the app's `main` element once the result is in it. */
  async function show(
    client: Client,
    name: string,
    args: Record<string, unknown>,
    { theme = "light", width = 720 } = {},
  ) {
    const tool = (await client.listTools()).tools.find((each) => each.name === name);
    const [resource] = (await client.readResource({ uri: tool._meta.ui.resourceUri })).contents;
    const result = await client.callTool({ name, arguments: args });
    await page.setViewportSize({ width, height: 1400 });
    await page.goto(origin);
    await page.evaluate((call) => showApp(call), { html: resource.text, hostContext: { theme }, args, result });
    const app = page.frameLocator("iframe").locator("main");
    await app.locator("details, [role=alert]").waitFor();
    return app;
  }
  return { page, faults, show };
}
