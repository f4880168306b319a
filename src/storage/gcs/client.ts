import type { IncomingMessage } from "node:http";
import { z } from "zod";
import type { ByteRange } from "../../table/table-files.js";
import {
  type Attempt,
  collect,
  type ListPage,
  type ListRequest,
  type ObjectClient,
  type ObjectName,
  type ObjectReply,
  rangeHeader,
} from "../objects/client.js";
import { faultOfStatus, faultOfWebPage, nonsense } from "../objects/faults.js";
import { objectReply, queryOf, send } from "../objects/http.js";
import type { FileStatus } from "../store.js";
import type { GcsSettings } from "./settings.js";

const digits = z.string().regex(/^\d+$/);
const object = z.object({ size: digits.default("0"), generation: digits });
const listing = z.object({
  kind: z.literal("storage#objects"),
  items: z.array(z.object({ name: z.string(), timeCreated: z.string().optional() })).default([]),
  prefixes: z.array(z.string()).default([]),
  nextPageToken: z.string().optional(),
});

type Query = Parameters<typeof queryOf>[0];

/** Cloud Storage's JSON API. An object's version is its generation. */
export class Client implements ObjectClient {
  #tokens: Promise<() => Promise<string>> | undefined;

  constructor(private readonly settings: GcsSettings) {}

  async head(name: ObjectName, attempt: Attempt): Promise<FileStatus> {
    const { size, generation } = await this.#json(object, name, { fields: "size,generation" }, attempt);
    return { size: Number(size), version: generation };
  }

  async get(name: ObjectName, attempt: Attempt, range?: ByteRange): Promise<ObjectReply> {
    // Otherwise Google unzips an object that is stored zipped, and ignores the range.
    const headers = { "accept-encoding": "gzip", ...(range && { range: rangeHeader(range) }) };
    return objectReply(await this.#send(name, { alt: "media" }, attempt, headers), "x-goog-generation");
  }

  async list(
    { bucket, key }: ObjectName,
    attempt: Attempt,
    { delimiter, after, token }: ListRequest,
  ): Promise<ListPage> {
    const fields = "kind,items(name,timeCreated),prefixes,nextPageToken";
    const query = { prefix: key, delimiter, startOffset: after, pageToken: token, fields };
    const { items, prefixes, nextPageToken } = await this.#json(listing, { bucket, key: "" }, query, attempt);
    const times = items.map(({ timeCreated }) => timeCreated);
    return { keys: items.map(({ name }) => name), times, prefixes, token: nextPageToken || undefined };
  }

  async #json<T>(schema: z.ZodType<T>, name: ObjectName, query: Query, attempt: Attempt): Promise<T> {
    const body = await collect(await this.#send(name, query, attempt), undefined, attempt);
    try {
      return schema.parse(JSON.parse(body.toString()));
    } catch {
      throw nonsense();
    }
  }

  async #send({ bucket, key }: ObjectName, query: Query, attempt: Attempt, more = {}): Promise<IncomingMessage> {
    const { endpoint, userProject } = this.settings;
    const url = new URL(`${endpoint}/storage/v1/b/${bucket}/o${key && `/${encodeURIComponent(key)}`}`);
    url.search = queryOf({ ...query, userProject });
    const token = await this.#token();
    const headers = { ...more, ...(token && { authorization: `Bearer ${token}` }) };
    const response = await send({ method: "GET", url, headers }, attempt);

    const status = response.statusCode ?? 0;
    // Google labels the plain text of a failed download as HTML.
    const page = response.headers["x-guploader-uploadid"] ? undefined : faultOfWebPage(status, response.headers);
    if (page) {
      response.destroy();
      throw page;
    }
    if (status < 300) return response;
    const text = String(await collect(response, undefined, attempt));
    const [, reason = ""] = /"reason":\s*"(\w+)"/.exec(text) ?? [];
    const lacksBucket = status === 404 && (!key || text.includes("specified bucket does not exist"));
    const code = lacksBucket ? "NoSuchBucket" : reason.replace(/^./, (first) => first.toUpperCase());
    throw faultOfStatus(status, code, response.headers["retry-after"]);
  }

  async #token(): Promise<string | undefined> {
    const { identity } = this.settings;
    if (identity.kind !== "default-chain") return identity.kind === "token" ? identity.token : undefined;
    this.#tokens ??= import("./default-credentials.js").then(({ defaultTokens }) => defaultTokens());
    return (await this.#tokens)();
  }
}
