import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import { Readable } from "node:stream";
import {
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  S3Client,
  type S3ClientConfig,
} from "@aws-sdk/client-s3";
import { LakehouseError } from "../../errors.js";
import type { ByteRange } from "../../table/table-files.js";
import {
  type Attempt,
  type ListPage,
  type ListRequest,
  type ObjectClient,
  type ObjectName,
  type ObjectReply,
  rangeHeader,
} from "../objects/client.js";
import {
  faultOf,
  faultOfStatus,
  faultOfWebPage,
  field,
  noCredentials,
  nonsense,
  RequestFault,
} from "../objects/faults.js";
import type { RequestSigner } from "../provider.js";
import type { FileStatus } from "../store.js";
import type { S3Identity, S3Settings } from "./settings.js";

// The SDK warns that its later releases will drop Node 20. Ours is pinned, and a user can do nothing about it.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

/** A connection carries no identity, so all clients share them, and a client that is dropped needs no closing. */
const direct = { httpAgent: new HttpAgent({ keepAlive: true }), httpsAgent: new HttpsAgent({ keepAlive: true }) };

/** The only user of the SDK. */
export class Client implements ObjectClient {
  readonly #sdk: S3Client;

  constructor({ endpoint, region, pathStyle, identity, signer }: S3Settings, agents = direct) {
    const profile = identity.kind === "default-chain" ? identity.profile : undefined;
    this.#sdk = new S3Client({
      endpoint,
      region: region ?? defaultRegion(profile),
      forcePathStyle: pathStyle,
      followRegionRedirects: true,
      // The SDK would retry only up to the headers, and a body can fail too.
      maxAttempts: 1,
      responseChecksumValidation: "WHEN_REQUIRED",
      requestHandler: agents,
      ...signing(identity),
      ...(signer && { signer: remoteSigning(signer) }),
    });
    this.#sdk.middlewareStack.add(
      (next) => async (request) => {
        const result = await next(request);
        refuseWebPage(result.response);
        return result;
      },
      { step: "deserialize", priority: "low" },
    );
  }

  async head({ bucket, key }: ObjectName, { signal }: Attempt): Promise<FileStatus> {
    const reply = await this.#sdk
      .send(new HeadObjectCommand({ Bucket: bucket, Key: key }), { abortSignal: signal })
      .catch(asFault);
    if (reply.ContentLength === undefined || !reply.ETag) throw nonsense();
    return { size: reply.ContentLength, version: reply.ETag };
  }

  async get({ bucket, key }: ObjectName, { signal }: Attempt, range?: ByteRange): Promise<ObjectReply> {
    const command = new GetObjectCommand({ Bucket: bucket, Key: key, Range: range && rangeHeader(range) });
    const {
      Body: body,
      ContentLength,
      ContentRange,
      ETag,
    } = await this.#sdk.send(command, { abortSignal: signal }).catch(asFault);
    if (!(body instanceof Readable)) throw nonsense();
    return { body, version: ETag, contentLength: ContentLength, contentRange: ContentRange };
  }

  async list({ bucket, key }: ObjectName, { signal }: Attempt, request: ListRequest): Promise<ListPage> {
    const { delimiter, after, token } = request;
    const command = new ListObjectsV2Command({
      Bucket: bucket,
      Prefix: key,
      Delimiter: delimiter,
      StartAfter: after,
      ContinuationToken: token,
    });
    const reply = await this.#sdk.send(command, { abortSignal: signal }).catch(asFault);
    // Half a listing could pass an old metadata file off as the newest.
    const next = reply.IsTruncated ? reply.NextContinuationToken : undefined;
    if (reply.IsTruncated === undefined || (reply.IsTruncated && !next)) throw nonsense();
    return {
      keys: reply.Contents?.flatMap(({ Key }) => Key ?? []) ?? [],
      times: reply.Contents?.flatMap(({ Key, LastModified }) => (Key === undefined ? [] : [LastModified])) ?? [],
      prefixes: reply.CommonPrefixes?.flatMap(({ Prefix }) => Prefix ?? []) ?? [],
      token: next,
    };
  }
}

function signing(identity: S3Identity): S3ClientConfig {
  switch (identity.kind) {
    case "keys": {
      const { accessKeyId, secretAccessKey, sessionToken } = identity;
      return { credentials: { accessKeyId, secretAccessKey, sessionToken } };
    }
    case "default-chain":
      return { profile: identity.profile };
    case "anonymous":
      return { credentials: { accessKeyId: "", secretAccessKey: "" }, signer: { sign: async (request) => request } };
  }
}

/** Only the signature is taken from the signer. The request keeps its host and path. */
function remoteSigning(signer: RequestSigner): NonNullable<S3ClientConfig["signer"]> {
  return {
    async sign(request, options) {
      const { method, protocol, hostname, port, path, headers } = request;
      // `x-id` is this SDK's own addition, which S3 does not need and a signer may not expect.
      const query = Object.entries(request.query ?? {})
        .filter(([name]) => name !== "x-id")
        .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
      const url = `${protocol}//${hostname}${port ? `:${port}` : ""}${path}${query.length ? `?${query.join("&")}` : ""}`;
      const signed = await signer({ method, region: options?.signingRegion ?? "us-east-1", url, headers });
      return Object.assign(request, { query: signed.query, headers: { ...headers, ...signed.headers } });
    },
  };
}

/** The SDK's own choice where it has one. Other stores accept us-east-1, and AWS redirects from it. */
function defaultRegion(profile: string | undefined): () => Promise<string> {
  const region = new S3Client({ profile }).config.region().catch(() => process.env.AWS_DEFAULT_REGION || "us-east-1");
  return () => region;
}

function refuseWebPage(response: unknown): void {
  const fault = faultOfWebPage(Number(field(response, "statusCode")), field(response, "headers"));
  if (!fault) return;
  const body = field(response, "body");
  if (body instanceof Readable) body.destroy();
  throw fault;
}

function asFault(error: unknown): never {
  if (error instanceof LakehouseError) throw error;
  const name = String(field(error, "name"));
  if (name === "CredentialsProviderError") throw noCredentials();
  const status = field(field(error, "$metadata"), "httpStatusCode");
  if (error instanceof RequestFault || typeof status !== "number") throw faultOf(error);
  const retryAfter = field(field(field(error, "$response"), "headers"), "retry-after");
  throw faultOfStatus(status, name, typeof retryAfter === "string" ? retryAfter : undefined);
}
