import { stringify } from "yaml";
import { newApiKey } from "../server/auth/api-key.js";
import { print } from "./output.js";

export function createKey(principal: string, options: { json?: boolean }): void {
  if (principal.trim() === "") throw new Error("Name the principal that the key is for, such as: key create nightly");
  const { key, sha256 } = newApiKey();
  if (options.json) {
    print(JSON.stringify({ principal, key, sha256 }));
    return;
  }

  const lines = stringify({ access: { principals: { [principal]: { "api-key-sha256": sha256 } } } }, { lineWidth: 0 });
  print(`The key is shown only this once. Send it as a bearer token:\n\n${key}\n`);
  print(`Merge this into lakehouse.yaml, and list api-key under http.auth:\n\n${lines.trimEnd()}`);
}
