import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import { temporaryFolder } from "../../test/support/warehouse.js";
import { home } from "../servers/server-process.js";

/** Loads what `interop/install.sh browser` installed. */
export const browserPackages = createRequire(join(home, "browser", "package.json"));

/** Playwright's handle on the Chromium that is on PATH, with a new profile and none of its own traffic. */
export function launchChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const executablePath = folders.map((folder) => join(folder, "chromium")).find(existsSync);
  if (!executablePath) throw new Error("chromium is not on PATH. Run: interop/install.sh browser");
  const noBus = `unix:path=${temporaryFolder()}/no-bus`;
  return browserPackages("playwright-core").chromium.launch({
    executablePath,
    args: [
      ...["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
      ...["--disable-background-networking", "--disable-component-update"],
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
    env: { ...process.env, DBUS_SYSTEM_BUS_ADDRESS: noBus, DBUS_SESSION_BUS_ADDRESS: noBus },
  });
}
