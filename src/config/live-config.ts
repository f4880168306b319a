import { existsSync, statSync } from "node:fs";
import { messageOf } from "../errors.js";
import { log } from "../log.js";
import { readTextFile } from "../text-files/text-file.js";
import type { AccessConfig, Config } from "./config.js";
import { type ParsedRules, readRules } from "./read-rules.js";
import { type AccessRules, applyEdit, outageReason } from "./rule-edits.js";

/** How long a file must stand unchanged before it counts as saved in full. */
export const SETTLE_MS = 3000;
/** The wait is timed from when we saw the change, since a file's own times may come from another machine's clock. */
export const POLL_MS = 500;
const UNREADABLE: AccessConfig = { principals: new Map(), grants: [], policies: [], unreadable: true };

/**
 * The settings in force. The access rules and their secret follow edits to the file, which is looked at on every use so
 * that a revoked right is gone on the next call. Everything else is fixed at the start.
 */
export class LiveConfig {
  private readonly file?: string;
  private readonly poll?: NodeJS.Timeout;
  private rules: AccessRules;
  private config: Config;
  private seen?: { version: string; content?: string; parsed: ParsedRules; at: number; settled: boolean };

  constructor(private readonly initial: Config) {
    this.rules = { access: initial.access, secret: initial.secret };
    this.config = initial;
    // A pipe, as in `--config <(…)`, can be read only once.
    const { file } = initial;
    if (!file || /^\/(dev\/(fd|stdin)|proc)\b/.test(file) || (existsSync(file) && statSync(file).isFIFO())) return;
    this.file = file;
    this.poll = setInterval(() => this.reloadIfChanged(file), POLL_MS).unref();
  }

  get current(): Config {
    if (this.file) this.reloadIfChanged(this.file);
    return this.config;
  }

  close(): void {
    clearInterval(this.poll);
  }

  private reloadIfChanged(file: string): void {
    const last = this.seen;
    const version = versionOf(file);
    // Until the file has settled its text is compared too, since two writes within one clock tick leave the same times.
    if (last?.settled && last.version === version) return;
    let content: string | undefined;
    let parsed: ParsedRules;
    try {
      content = readTextFile(file);
      const served = this.initial.catalogs.map(({ name }) => name);
      parsed = content === last?.content ? last.parsed : readRules(content, file, served);
    } catch (error) {
      parsed = { unreadable: messageOf(error) };
    }
    const isNew = !last || last.content !== content;
    const at = isNew || last.version !== version ? performance.now() : last.at;
    const settled = content !== undefined && performance.now() - at >= SETTLE_MS;
    this.seen = { version, content, parsed, at, settled };
    if (!isNew && !settled) return;

    const fault = outageReason(this.rules, parsed);
    const before = this.rules;
    this.rules = applyEdit(before, parsed, settled);
    this.config = { ...this.initial, ...this.rules, ...(fault && { access: UNREADABLE }) };
    if (!isNew) return;
    if (fault) log().error(`No call is answered until the access rules can be read. ${fault}`);
    else if (!("unreadable" in parsed)) {
      const { access, mistakes } = parsed;
      if (mistakes)
        log().error(`The config has mistakes. Its sound rules apply, and the others close access. ${mistakes}`);
      else if (last) log().info("The access rules were reloaded");
      for (const key of ["grants", "policies"] as const) {
        const isKept =
          access && !access[key] && (key === "grants" ? before.access?.grants : before.access?.policies[0]);
        if (isKept) log().error(`${file}: the edit removes the ${key} key, which takes a restart.`);
      }
    }
  }
}

export function versionOf(file: string): string {
  try {
    const { ino, size, mtimeNs, ctimeNs } = statSync(file, { bigint: true });
    return [ino, size, mtimeNs, ctimeNs].join();
  } catch {
    return "unreadable";
  }
}
