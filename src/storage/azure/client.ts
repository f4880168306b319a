import { createHmac } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { parseXML } from "@aws-sdk/xml-builder";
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
import { type HttpRequest, objectReply, queryOf, send } from "../objects/http.js";
import type { FileStatus } from "../store.js";
import type { AzureSettings } from "./settings.js";

const API_VERSION = "2021-08-06";

/** In XML, a list of one looks like its only item. */
const properties = z.object({ "Last-Modified": z.string() }).optional().catch(undefined);
const named = z
  .preprocess((found) => [found].flat(), z.array(z.object({ Name: z.string(), Properties: properties })))
  .default([]);
// Half a listing could pass an old metadata file off as the newest, so the closing NextMarker must be there.
const listing = z.object({
  EnumerationResults: z.object({
    Blobs: z.preprocess(
      (blobs) => (typeof blobs === "string" ? {} : blobs),
      z.object({ Blob: named, BlobPrefix: named }),
    ),
    NextMarker: z.string(),
  }),
});

/** The Blob service's REST API. */
export class Client implements ObjectClient {
  #tokens: Promise<() => Promise<string>> | undefined;

  constructor(private readonly settings: AzureSettings) {}

  async head(name: ObjectName, attempt: Attempt): Promise<FileStatus> {
    const { body, contentLength: size, version } = objectReply(await this.#send("HEAD", name, "", attempt), "etag");
    body.resume();
    if (size === undefined || !version) throw nonsense();
    return { size, version };
  }

  async get(name: ObjectName, attempt: Attempt, range?: ByteRange): Promise<ObjectReply> {
    return objectReply(await this.#send("GET", name, "", attempt, range), "etag");
  }

  async list({ bucket, key }: ObjectName, attempt: Attempt, { delimiter, token }: ListRequest): Promise<ListPage> {
    const query = queryOf({
      restype: "container",
      comp: "list",
      prefix: key,
      delimiter,
      marker: token,
      maxresults: "1000",
    });
    const body = await collect(await this.#send("GET", { bucket, key: "" }, query, attempt), undefined, attempt);
    try {
      const { Blobs, NextMarker } = listing.parse(parseXML(new TextDecoder().decode(body))).EnumerationResults;
      return {
        keys: Blobs.Blob.map(({ Name }) => Name),
        times: Blobs.Blob.map(({ Properties }) => Properties?.["Last-Modified"]),
        prefixes: Blobs.BlobPrefix.map(({ Name }) => Name),
        token: NextMarker.trim() || undefined,
      };
    } catch {
      throw nonsense();
    }
  }

  async #send(
    method: HttpRequest["method"],
    { bucket, key }: ObjectName,
    query: string,
    attempt: Attempt,
    range?: ByteRange,
  ): Promise<IncomingMessage> {
    const { endpoint, identity } = this.settings;
    const [container = ""] = bucket.split("@");
    const url = new URL([endpoint, ...[container, ...(key ? key.split("/") : [])].map(encodeURIComponent)].join("/"));
    url.search = [query, identity.kind === "sas" && identity.sas].filter(Boolean).join("&");
    const headers = {
      "x-ms-date": new Date().toUTCString(),
      "x-ms-version": API_VERSION,
      ...(range && { range: rangeHeader(range) }),
    };
    const authorization = await this.#authorization({ method, url, headers });
    const response = await send(
      { method, url, headers: { ...headers, ...(authorization && { authorization }) } },
      attempt,
    );

    const {
      statusCode: status = 0,
      headers: { "x-ms-error-code": code = "", "retry-after": retryAfter },
    } = response;
    const page = faultOfWebPage(status, response.headers);
    if (!page && status < 300) return response;
    response.destroy();
    throw page ?? faultOfStatus(status, String(code), retryAfter);
  }

  async #authorization(request: HttpRequest): Promise<string | undefined> {
    const { account, identity } = this.settings;
    switch (identity.kind) {
      case "sas":
      case "anonymous":
        return undefined;
      case "key":
        return `SharedKey ${account}:${signature(request, account, identity.key)}`;
      case "token":
        return `Bearer ${identity.token}`;
      case "service-principal":
      case "default-chain":
        this.#tokens ??= import("./entra.js").then(({ entraTokens }) => entraTokens(identity));
        return `Bearer ${await (await this.#tokens)()}`;
    }
  }
}

/** "Authorize with Shared Key", in Azure's REST reference. Of the eleven standard headers, we send only the last. */
function signature({ method, url, headers }: HttpRequest, account: string, key: string): string {
  const lines = [
    method,
    ...Array<string>(10).fill(""),
    headers.range ?? "",
    `x-ms-date:${headers["x-ms-date"]}`,
    `x-ms-version:${API_VERSION}`,
    `/${account}${url.pathname}`,
    ...[...url.searchParams].map((pair) => pair.join(":")).sort(),
  ];
  return createHmac("sha256", Buffer.from(key, "base64")).update(lines.join("\n")).digest("base64");
}
