import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../../src/config/config.js";
import { loadConfig } from "../../src/config/load.js";
import { hasCode } from "../../src/errors.js";
import { temporaryFolder } from "../support/warehouse.js";

/** One line, so that whatever follows starts on line 2. */
export const LAKE = "catalogs: { lake: { type: folder, warehouse: ./warehouse } }\n";

export function load(text: string, folder = temporaryFolder()): Config {
  const config = join(folder, "lakehouse.yaml");
  writeFileSync(config, text);
  return loadConfig({ config });
}

/** The refusal of a config, with its file's name left out. */
export function mistakes(text: string): string {
  const folder = temporaryFolder();
  try {
    load(text, folder);
  } catch (error) {
    if (hasCode(error, "INVALID_ARGUMENT")) return error.message.replaceAll(`${join(folder, "lakehouse.yaml")}:`, "");
    throw error;
  }
  throw new Error("The config was accepted.");
}
