import type { ByteRange, RecordedFile } from "../../table/table-files.js";
import type { ParquetFetcher, RemoteFile } from "../cache/parquet-cache.js";
import type { Arrived } from "../cache/transfer.js";
import type { Credentials } from "../credentials.js";
import { type FetchContext, type FileStatus, type ObjectStore, type StoreEntry, StoreError } from "../store.js";
import { traffic } from "../traffic.js";
import { bareTag, bytesOf, type ListRequest, type ObjectName } from "./client.js";
import { nonsense } from "./faults.js";
import type { ClientSettings, Requests } from "./requests.js";

interface Parts<Settings extends ClientSettings> {
  readonly id: string;
  /** `scheme://bucket/key` in the store's one spelling, or undefined for a location in some other store. */
  spell(location: string): string | undefined;
  readonly credentials: Credentials<Settings>;
  readonly requests: Requests<Settings>;
  readonly fetcher: ParquetFetcher;
}

/** Every bucket of one endpoint, in any cloud. A path is `scheme://bucket/key`. */
export function objectStore<Settings extends ClientSettings>(parts: Parts<Settings>): ObjectStore {
  const { credentials, requests, fetcher } = parts;

  async function status(path: string, signal: AbortSignal): Promise<FileStatus> {
    const { size, version } = await requests.send(`HEAD ${path}`, credentials, signal, (client, attempt) =>
      client.head(nameOf(path), attempt),
    );
    return { size, version: bareTag(version) };
  }

  async function get(path: string, signal: AbortSignal, range?: ByteRange, version?: string, arrived?: Arrived) {
    if (range && ![range.offset, range.length].every((number) => Number.isSafeInteger(number) && number >= 0)) {
      throw new StoreError("truncated", new Error(`${path} has no ${range.length} bytes at ${range.offset}`));
    }
    const reply = await requests.send(`GET ${path}`, credentials, signal, async (client, attempt) =>
      bytesOf(await client.get(nameOf(path), attempt, range), attempt, range, version, arrived),
    );
    traffic.fetchedBytes += reply.bytes.length;
    return reply;
  }

  async function remote(file: RecordedFile, { signal }: FetchContext): Promise<RemoteFile> {
    return {
      ...file,
      endpoint: (await credentials.current(signal)).endpoint,
      status: (until) => status(file.path, until),
      read: (range, until, ...rest) => get(file.path, until, range, ...rest),
    };
  }

  async function page(folder: string, signal: AbortSignal, { after, ...request }: ListRequest) {
    const name = nameOf(`${folder}/`);
    const { keys, times, prefixes, token } = await requests.send(
      `LIST ${folder}`,
      credentials,
      signal,
      async (client, attempt) => {
        const found = await client.list(name, attempt, { ...request, after: after ? name.key + after : undefined });
        if (found.token !== undefined && found.token === request.token) throw nonsense();
        return found;
      },
    );
    const relative = (all: readonly string[]) =>
      all.flatMap((key) => (key.startsWith(name.key) ? key.slice(name.key.length) : []));
    const dated = keys.map((key, at) => [key.slice(name.key.length), new Date(times[at] ?? "").getTime()] as const);
    const modifiedMs = new Map(dated.filter(([, ms]) => ms > 0));
    return { keys: relative(keys), modifiedMs, prefixes: relative(prefixes), token };
  }

  return {
    id: parts.id,
    kind: "objects",
    status,
    get,
    // HTTP cannot ask for an empty range.
    read: async (path, signal, range) =>
      range?.length === 0 ? new Uint8Array() : (await get(path, signal, range)).bytes,
    realPath: async (path) => path,

    pathOf(location) {
      const path = parts.spell(location)?.replace(/\/+$/, "");
      // Keys are literal, but a proxy or a store may resolve dots, and so leave the table's folder.
      return path === undefined || /[/\\]\.\.?([/\\]|$)/.test(path) ? undefined : path;
    },

    async list(folder, signal) {
      const entries: StoreEntry[] = [];
      let token: string | undefined;
      do {
        const found = await page(folder, signal, { delimiter: "/", token });
        for (const name of found.keys) entries.push({ name, kind: "file", isLink: false });
        for (const name of found.prefixes) entries.push({ name: name.slice(0, -1), kind: "folder", isLink: false });
        token = found.token;
      } while (token !== undefined);
      // An object named like the folder itself marks it as present, though empty.
      return entries.length > 0 ? entries.filter(({ name }) => name !== "") : undefined;
    },

    keys: (folder, signal, from) => page(folder, signal, from),

    footer: async (file, context) => fetcher.footer(await remote(file, context), context),
    parquet: async (file, context, ...wanted) => fetcher.fetch(await remote(file, context), context, ...wanted),
  };
}

function nameOf(path: string): ObjectName {
  const [, bucket = "", key = ""] = /^\w+:\/\/([^/]+)(?:\/(.*))?$/s.exec(path) ?? [];
  return { bucket, key };
}
