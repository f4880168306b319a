import { z } from "zod";
import { messageOf } from "../errors.js";
import { nearest } from "../suggest.js";
import { splitName } from "../table/names.js";
import { isRecord, listOf, named, section, text } from "../text-files/validation.js";
import { parseYaml, type YamlFile } from "../text-files/yaml-file.js";
import { entrySchemas } from "./access.js";
import type { Grant, Policy, Principal } from "./config.js";
import { substitute } from "./environment.js";
import { configOf, isVersionOne } from "./load.js";

/** The access rules as an edited file has them. A key that the file lacks is undefined. */
export interface WrittenRules {
  readonly access?: {
    /** Undefined for one whose entry has a mistake. */
    readonly principals: ReadonlyMap<string, Principal | undefined>;
    readonly grants?: readonly Grant[];
    readonly policies?: readonly Policy[];
  };
  readonly secret?: string;
  /** The top-level key that a save caught half-way may have cut short: the last one, unless braces close the file. */
  readonly lastKey?: string;
  /** What would keep a server from starting with this file, for the operator. */
  readonly mistakes?: string;
}

export type ParsedRules = WrittenRules | { readonly unreadable: string };

const ACCESS_KEYS = ["principals", "grants", "policies"];

/**
 * Reads each principal, grant and policy by itself, so that a mistake costs only the entry that holds it, and always
 * toward less access. `served` are the running server's catalogs.
 */
export function readRules(content: string, file: string, served: readonly string[]): ParsedRules {
  let yaml: YamlFile;
  try {
    yaml = parseYaml(content, file, { numbersAsWritten: true });
  } catch (error) {
    return { unreadable: messageOf(error) };
  }
  const mistakes = mistakesIn(yaml);
  const top = yaml.value;
  const unreadable = { unreadable: mistakes ?? file };
  if (!isRecord(top) || !isVersionOne(substitute(top.version, process.env).value)) return unreadable;
  // A misspelt or misplaced key may hold any rule at all, so the whole file counts as unreadable.
  const keys = yaml.keysOf([]);
  if (keys.some((key) => key !== "access" && nearest(key, ["access", ...ACCESS_KEYS]).length)) return unreadable;
  const entries = listOf(z.unknown()).optional();
  const block = section({ principals: named(z.unknown()), grants: entries, policies: entries }).safeParse(top.access);
  if (!block.success) return unreadable;

  const listed = yaml.keysOf(["catalogs"]);
  const schemas = entrySchemas([...served, ...listed], true);
  const { principals, grants, policies } = block.data;
  const brokenPolicy = (on: readonly string[], source: string): Policy => ({
    on,
    columns: [],
    except: [],
    source,
    broken: true,
  });

  function policy(entry: unknown, index: number): Policy[] {
    const source = yaml.placeOf(["access", "policies", index]);
    const sound = valid(schemas.policy, entry);
    if (sound) return [{ ...sound, source }];
    const written = isRecord(entry) ? entry : {};
    const on = valid(schemas.on, written.on);
    const except = valid(listOf(text), written.except) ?? [];
    const columns = Object.entries(isRecord(written.columns) ? written.columns : {})
      .filter(([name, mask]) => !["last4", "hash", "redact"].includes(String(mask)) && valid(schemas.column, name))
      .map(([name]) => ({ path: splitName(name), mask: "hide" as const }));
    return (on ? [on] : served.map((name) => [name])).map((path) => ({
      ...brokenPolicy(path, source),
      except,
      columns,
    }));
  }

  // A catalog that the edit renames is still served under its old name, which no policy names now. So it is closed.
  const isListed = (name: string) => listed.some((other) => other.toLowerCase() === name.toLowerCase());
  const gone = listed.length && policies?.length ? served.filter((name) => !isListed(name)) : [];
  const access = {
    principals: withoutSharedKeys([...principals].map(([name, entry]) => [name, valid(schemas.principal, entry)])),
    grants: grants?.flatMap((entry) => valid(schemas.grant, entry) ?? []),
    policies: policies?.flatMap(policy).concat(gone.map((name) => brokenPolicy([name], yaml.placeOf(["catalogs"])))),
  };
  return {
    access: "access" in top ? access : undefined,
    secret: valid(text, top.secret),
    lastKey: content.trimStart().startsWith("{") ? undefined : keys.at(-1),
    mistakes: mistakes ?? (gone.length ? `${file}: renaming or removing a catalog takes a restart.` : undefined),
  };
}

function mistakesIn(yaml: YamlFile): string | undefined {
  try {
    configOf(yaml);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

function valid<T>(schema: z.ZodType<T>, written: unknown): T | undefined {
  const { value, problems } = substitute(written, process.env);
  return problems.length ? undefined : schema.safeParse(value).data;
}

/** Principals who share an API key all count as broken, since the key cannot tell them apart. */
function withoutSharedKeys(principals: readonly [string, Principal | undefined][]): Map<string, Principal | undefined> {
  const holders = new Map<string | undefined, number>();
  for (const [, each] of principals) holders.set(each?.apiKeySha256, (holders.get(each?.apiKeySha256) ?? 0) + 1);
  const isShared = (key?: string) => key !== undefined && holders.get(key) !== 1;
  return new Map(principals.map(([name, each]) => [name, isShared(each?.apiKeySha256) ? undefined : each]));
}
