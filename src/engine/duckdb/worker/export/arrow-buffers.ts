import { raise } from "../fault.js";
import { OUT_OF_MEMORY } from "../protocol.js";

/** Arrow's offsets have 31 bits. */
const MAX_BYTES = 2 ** 31 - 8;

/** A buffer that serves one batch after another. What has not been written is zero. */
export class Bytes {
  bytes = new Uint8Array(64);
  words = new Int32Array(this.bytes.buffer);
  length = 0;

  /** Adds room for `count` bytes, and gives where it starts. Views taken earlier are stale afterwards. */
  extend(count: number): number {
    const start = this.length;
    this.length += count;
    if (this.length > this.bytes.length) {
      if (this.length > MAX_BYTES) raise(OUT_OF_MEMORY, "");
      const larger = new Uint8Array(Math.min(MAX_BYTES, 2 ** Math.ceil(Math.log2(this.length))));
      larger.set(this.bytes);
      [this.bytes, this.words] = [larger, new Int32Array(larger.buffer)];
    }
    return start;
  }

  /** With the padding to eight bytes that Arrow's writer may take along. */
  view(): Uint8Array {
    return this.bytes.subarray(0, (this.length + 7) & ~7);
  }

  clear(): void {
    this.bytes.fill(0, 0, this.length);
    this.length = 0;
  }
}

/** Appends `count` bits to a bitmap that holds `length` already. */
export function appendBits(bitmap: Bytes, length: number, count: number, isSet: (index: number) => boolean): void {
  bitmap.extend(((length + count + 7) >> 3) - bitmap.length);
  const { bytes } = bitmap;
  for (let index = 0, bit = length; index < count; index++, bit++) {
    if (isSet(index)) bytes[bit >> 3] = (bytes[bit >> 3] ?? 0) | (1 << (bit & 7));
  }
}
