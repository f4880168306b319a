import { statSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../errors.js";
import { log } from "../log.js";
import type { Config } from "./config.js";
import { loadConfig } from "./load.js";

/**
 * The settings in force. The access rules and their secret follow edits to the file, which is looked at on every use so
 * that a revoked right is gone on the next call. Everything else is fixed at the start.
 */
export class LiveConfig {
  private accepted: Config;
  private latest: Config;
  private seen: string | undefined;

  constructor(private readonly initial: Config) {
    this.accepted = initial;
    this.latest = initial;
  }

  /** Not yet put through `verified`, so fit only for telling who is calling. */
  get current(): Config {
    const { file } = this.initial;
    const version = file && versionOf(file);
    if (file && version !== this.seen) {
      this.seen = version;
      this.reload(file);
    }
    return this.latest;
  }

  /** The current settings, once an edit has also passed `problemIn`, which may need the engine. */
  async verified(problemIn: (edited: Config) => Promise<string | undefined>): Promise<Config> {
    const candidate = this.current;
    if (candidate === this.accepted) return candidate;
    const problem = await problemIn(candidate);
    if (candidate === this.latest && candidate !== this.accepted) {
      if (problem) this.refuse(problem);
      else log().info("The access rules were reloaded");
      this.accepted = this.latest;
    }
    return problem ? this.accepted : candidate;
  }

  private reload(file: string): void {
    try {
      const edited = loadConfig({ config: file });
      const reason = needsRestart(this.accepted, edited);
      if (reason) this.refuse(`${file}: ${reason}, which takes a restart.`);
      else if (sameRules(edited, this.accepted)) this.latest = this.accepted;
      else this.latest = { ...this.initial, access: edited.access, secret: edited.secret };
    } catch (error) {
      this.refuse(messageOf(error));
    }
  }

  private refuse(reason: string): void {
    this.latest = this.accepted;
    log().error(`The edited config was not loaded, and the last good access rules stay in force. ${reason}`);
  }
}

function versionOf(file: string): string {
  try {
    const { ino, size, mtimeNs, ctimeNs } = statSync(file, { bigint: true });
    return [ino, size, mtimeNs, ctimeNs].join();
  } catch {
    return "unreadable";
  }
}

/** A half-saved file can look like any of these, and each would open what the rules keep closed. */
function needsRestart(running: Config, edited: Config): string | undefined {
  if (running.access && !edited.access) return "it removes the access block";
  if (running.access?.grants && !edited.access?.grants) return "it removes the grants key";
  const names = new Set(edited.catalogs.map(({ name }) => name));
  return running.catalogs.every(({ name }) => names.has(name)) ? undefined : "it renames or removes a catalog";
}

function sameRules(a: Config, b: Config): boolean {
  return a.secret === b.secret && isDeepStrictEqual(a.access, b.access);
}
