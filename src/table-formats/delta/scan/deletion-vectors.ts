import { crc32 } from "node:zlib";
import { damaged } from "../../../file-formats/damage.js";
import type { DeletionVector } from "../../../table/scan-task.js";
import { decodePath, resolvePath, type VectorDescriptor } from "../log/actions.js";

const WHAT = "A deletion vector";
const Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
const UUID_CHARACTERS = 20;
/** In a file, a bitmap stands between its length and its checksum, just as Iceberg's does. */
const FRAME_BYTES = 8;

/** Where a vector's bytes are. */
export function locateVector(
  vector: VectorDescriptor,
  root: string,
): Pick<DeletionVector, "path" | "range" | "inline"> {
  // A file starts with one byte for its version.
  const { storageType, pathOrInlineDv: text, offset = 1, sizeInBytes } = vector;
  const range = { offset, length: sizeInBytes + FRAME_BYTES };
  switch (storageType) {
    case "p":
      return { path: resolvePath(root, decodePath(text)), range };
    case "u": {
      const hex = decodeZ85(text.slice(-UUID_CHARACTERS), 16).toString("hex");
      const name = `deletion_vector_${hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-")}.bin`;
      return { path: [root, text.slice(0, -UUID_CHARACTERS), name].filter(Boolean).join("/"), range };
    }
    case "i": {
      const bitmap = decodeZ85(text, sizeInBytes);
      const inline = Buffer.concat([Buffer.alloc(4), bitmap, Buffer.alloc(4)]);
      inline.writeUInt32BE(sizeInBytes);
      inline.writeUInt32BE(crc32(bitmap), inline.length - 4);
      return { path: text, range, inline };
    }
    default:
      throw damaged(WHAT, "it is stored in an unknown way");
  }
}

/** Five characters give four bytes, so the text may be padded beyond `length`. */
function decodeZ85(text: string, length: number): Buffer {
  if (text.length !== Math.ceil(length / 4) * 5) throw damaged(WHAT, "its length is wrong");
  const bytes = Buffer.alloc((text.length / 5) * 4);
  for (let at = 0; at < text.length; at += 5) {
    const digits = [...text.slice(at, at + 5)].map((character) => Z85.indexOf(character));
    const word = digits.reduce((sum, digit) => sum * 85 + digit, 0);
    if (digits.includes(-1) || word >= 2 ** 32) throw damaged(WHAT, "it is not in Z85");
    bytes.writeUInt32BE(word, (at / 5) * 4);
  }
  return bytes.subarray(0, length);
}
