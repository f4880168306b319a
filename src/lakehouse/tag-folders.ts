import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type FileTags, type RecordedTag, TagRecord, tagsInForce } from "../access/tag-record.js";
import { Semaphore } from "../async/concurrency.js";
import type { Config, DeclaredTags, TagFault } from "../config/config.js";
import { POLL_MS, SETTLE_MS, versionOf } from "../config/live-config.js";
import { contractTags } from "../contracts/odcs/contract-tags.js";
import { hasCode, messageOf } from "../errors.js";
import type { SqlParser } from "../semantic/metrics/template.js";
import { isModelFile } from "../semantic/model/model-folder.js";
import { readModel } from "../semantic/model/read-model.js";
import { modelTags } from "../semantic/model-tags.js";
import { readTextFile } from "../text-files/text-file.js";
import { WatchedFolder } from "../text-files/watched-folder.js";

interface SeenFile {
  readonly path: string;
  /** Or why it cannot be read. */
  readonly text: string | TagFault;
  /** By `performance.now()`. */
  readonly settlesAt: number;
  tags?: FileTags;
}

export interface FolderTags extends DeclaredTags {
  readonly columns: readonly RecordedTag[];
  /** Those that only the record still has. */
  readonly held: readonly RecordedTag[];
}

type Reader = (text: string, path: string, parser: SqlParser) => FileTags | Promise<FileTags>;

/** Where tags are declared. A default folder counts even while it is missing, since its tags may be on record. */
export function tagFolderPaths({
  file,
  semanticModels,
  contracts,
}: Config): Pick<Config, "semanticModels" | "contracts"> {
  const beside = (name: string) => file && join(dirname(file), name);
  return { semanticModels: semanticModels ?? beside("semantic-models"), contracts: contracts ?? beside("contracts") };
}

/** The tags of the models and contracts. They are access rules: a new one applies at once, and none is lost by accident. */
export class TagFolders {
  private readonly folders: TagFolder[];
  private readonly poll: NodeJS.Timeout;

  constructor(config: Config) {
    const { semanticModels, contracts } = tagFolderPaths(config);
    const folder = (root: string | undefined, accepts: (path: string) => boolean, read: Reader) =>
      root ? [new TagFolder(root, accepts, read, config.coverage && new TagRecord(config.coverage.path, root))] : [];
    this.folders = [
      ...folder(semanticModels, isModelFile, (text, path, parser) => modelTags(readModel(text, path), parser)),
      ...folder(contracts, (path) => /\.ya?ml$/i.test(path), contractTags),
    ];
    this.poll = setInterval(() => this.seen(), POLL_MS).unref();
  }

  async current(parser: SqlParser, signal: AbortSignal): Promise<FolderTags> {
    const parts = await Promise.all(this.folders.map((folder) => folder.current(parser, signal)));
    return {
      columns: parts.flatMap(({ columns }) => columns),
      held: parts.flatMap(({ held }) => held),
      faults: parts.flatMap(({ faults }) => faults),
    };
  }

  /** For commands that report on the rules, and so must not see an edit that is still waiting. */
  async settled(parser: SqlParser, signal: AbortSignal): Promise<FolderTags> {
    const tags = await this.current(parser, signal);
    if (!tags.held.length) return tags;
    await sleep(Math.max(0, ...this.seen().map(({ settlesAt }) => settlesAt + 10 - performance.now())));
    return this.current(parser, signal);
  }

  /** Takes tags off the record. One that a file declares comes straight back. */
  async forget(isMeant: (tag: RecordedTag) => boolean): Promise<void> {
    for (const { record } of this.folders) await record?.write((await record.read()).filter((tag) => !isMeant(tag)));
  }

  close(): void {
    clearInterval(this.poll);
  }

  private seen(): SeenFile[] {
    return this.folders.flatMap(({ files }) => files.current());
  }
}

class TagFolder {
  readonly files: WatchedFolder<SeenFile>;
  private readonly turns = new Semaphore(1);
  private last?: { readonly files: readonly SeenFile[]; readonly state: string; readonly tags: FolderTags };

  constructor(
    root: string,
    accepts: (path: string) => boolean,
    private readonly read: Reader,
    readonly record: TagRecord | undefined,
  ) {
    let isFirstLook = true;
    this.files = new WatchedFolder(root, {
      accepts,
      read(file, path) {
        const text = textOf(file);
        // A file's own time may come from another machine's clock, so it counts only for what was there before us.
        const age = isFirstLook ? Date.now() - (statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? Date.now()) : 0;
        return { path, text, settlesAt: performance.now() + SETTLE_MS - Math.max(0, age) };
      },
    });
    this.files.current();
    isFirstLook = false;
  }

  current(parser: SqlParser, signal: AbortSignal): Promise<FolderTags> {
    return this.turns.run(signal, async () => {
      const { record, last } = this;
      const [files, now] = [this.files.current(), performance.now()];
      const unreadable = [...this.files.unreadable];
      const state = [
        files.filter(({ settlesAt }) => settlesAt <= now).length,
        record && versionOf(record.file),
        unreadable,
      ].join();
      if (last?.files === files && last.state === state) return last.tags;

      const found = [];
      for (const seen of files) {
        seen.tags ??= await this.tagsIn(seen, parser);
        found.push({ ...seen.tags, path: seen.path, isSettled: seen.settlesAt <= now && !seen.tags.faults.length });
      }
      const faults = [
        ...found.flatMap((each) => each.faults),
        ...unreadable.map((path) => everywhere(`${path} cannot be read.`)),
      ];
      try {
        // What this process has seen is written again, should the record be lost while a file is missing.
        const lost = !record || versionOf(record.file) === "unreadable" ? (last?.tags.columns ?? []) : [];
        const recorded = (await record?.read()) ?? [];
        const columns = tagsInForce([...recorded, ...lost], found);
        const text = (tags: readonly RecordedTag[]) =>
          tags
            .map((tag) => JSON.stringify(Object.entries(tag).sort()))
            .sort()
            .join();
        if (text(columns) !== text(recorded)) await record?.write(columns);
        const tags = { columns, faults, held: columns.slice(found.flatMap((each) => each.columns).length) };
        this.last = { files, state, tags };
        return tags;
      } catch (error) {
        return { columns: [], held: [], faults: [everywhere(`${record?.file} cannot be used: ${messageOf(error)}`)] };
      }
    });
  }

  private async tagsIn({ path, text }: SeenFile, parser: SqlParser): Promise<FileTags> {
    if (typeof text !== "string") return { subjects: [], columns: [], faults: [text] };
    try {
      return await this.read(text, path, parser);
    } catch (error) {
      if (!hasCode(error, "INVALID_ARGUMENT")) throw error;
      return { subjects: [], columns: [], faults: [everywhere(error.message)] };
    }
  }
}

function textOf(file: string): string | TagFault {
  try {
    return readTextFile(file) || everywhere(`${file} is empty, as a file is while it is being saved.`);
  } catch (error) {
    return everywhere(messageOf(error));
  }
}

const everywhere = (problem: string): TagFault => ({ table: [], problem });
