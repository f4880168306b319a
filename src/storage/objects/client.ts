import type { Readable } from "node:stream";
import type { ByteRange } from "../../table/table-files.js";
import type { Arrived } from "../cache/transfer.js";
import type { FileStatus, ObjectBytes } from "../store.js";
import { cutShort, faultOfStatus, nonsense, RequestFault } from "./faults.js";

const MAX_READ_BYTES = 1024 ** 3;

/** All that differs between clouds: three requests, one attempt each. Whatever they throw is a `RequestFault`. */
export interface ObjectClient {
  head(name: ObjectName, attempt: Attempt): Promise<FileStatus>;
  get(name: ObjectName, attempt: Attempt, range?: ByteRange): Promise<ObjectReply>;
  /** `name.key` is the prefix. */
  list(name: ObjectName, attempt: Attempt, request: ListRequest): Promise<ListPage>;
}

export interface ObjectName {
  readonly bucket: string;
  readonly key: string;
}

export interface Attempt {
  readonly signal: AbortSignal;
  /** Reports that bytes have arrived. */
  alive(): void;
}

export interface ObjectReply {
  readonly body: Readable;
  readonly version?: string;
  readonly contentLength?: number;
  readonly contentRange?: string;
}

export interface ListRequest {
  readonly delimiter?: string;
  /** Keys up to this one may be left out. */
  readonly after?: string;
  readonly token?: string;
}

export interface ListPage {
  readonly keys: readonly string[];
  /** When each of `keys` was written. */
  readonly times: readonly (Date | string | undefined)[];
  readonly prefixes: readonly string[];
  readonly token?: string;
}

export const rangeHeader = ({ offset, length }: ByteRange) => `bytes=${offset}-${offset + length - 1}`;

/** The bytes of a reply, if they are exactly the range and the version that were wanted. */
export async function bytesOf(
  reply: ObjectReply,
  attempt: Attempt,
  range?: ByteRange,
  version?: string,
  arrived?: Arrived,
): Promise<ObjectBytes> {
  const { body, contentRange } = reply;
  try {
    if (!reply.version) throw nonsense();
    if (version !== undefined && bareTag(reply.version) !== bareTag(version)) throw faultOfStatus(412, "");
    if (range && !contentRange?.startsWith(`${rangeHeader(range).replace("=", " ")}/`)) {
      if (contentRange?.startsWith(`bytes ${range.offset}-`)) throw faultOfStatus(416, "");
      throw new RequestFault("does not serve ranges of an object", "failed", "none");
    }
    const bytes = await collect(body, range?.length ?? reply.contentLength, attempt, arrived);
    return { bytes, size: range ? Number(contentRange?.split("/")[1]) : bytes.length, version: bareTag(reply.version) };
  } finally {
    body.destroy();
  }
}

export async function collect(
  body: AsyncIterable<Uint8Array>,
  expected: number | undefined,
  attempt: Attempt,
  arrived?: Arrived,
) {
  const tooLarge = () => new RequestFault("has too large an object", "too-large", "none");
  if ((expected ?? 0) > MAX_READ_BYTES) throw tooLarge();
  const parts: Uint8Array[] = [];
  let length = 0;
  for await (const part of body) {
    attempt.alive();
    parts.push(part);
    arrived?.(parts);
    length += part.length;
    if (length > MAX_READ_BYTES) throw tooLarge();
  }
  if (length !== (expected ?? length)) throw cutShort();
  return Buffer.concat(parts, length);
}

/** A store may quote one version in several ways. */
export const bareTag = (etag: string): string => etag.replace(/^W\/|"/g, "");
