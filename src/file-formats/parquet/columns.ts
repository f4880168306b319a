import { crc32 } from "node:zlib";
import { type ColumnMetaData, type FileMetaData, parquetMetadata, type SchemaTree } from "hyparquet";
import { parquetHeader, readPage } from "hyparquet/src/column.js";
import { convert, DEFAULT_PARSERS } from "hyparquet/src/convert.js";
import { getMaxDefinitionLevel, getMaxRepetitionLevel, getSchemaPath } from "hyparquet/src/schema.js";
import { compressors } from "hyparquet-compressors";
import type { ByteRange } from "../../table/table-files.js";
import { asBuffer } from "../byte-cursor.js";
import { damaged } from "../damage.js";
import { parseFooter } from "./footer.js";

/** Most of the files that are read this way fit, and so take one request. */
const TAIL_BYTES = 2 ** 20;
const TRAILER_BYTES = 8;
const MAX_PAGE_BYTES = 2 ** 30;
const MAX_GROUP_ROWS = 2 ** 25;

type Read = (range: ByteRange) => Promise<Uint8Array>;

/** One leaf column of one row group. */
export interface Leaf {
  readonly path: readonly string[];
  /** For each row, its value, or the array of them inside a list or a map. Null where there is none. */
  readonly values: readonly unknown[];
}

const parsers = { ...DEFAULT_PARSERS, stringFromBytes: (bytes: Uint8Array) => asBuffer(bytes).toString() };

/**
 * Reads chosen leaves of a Parquet file that holds a table's metadata. The engine reads all data. hyparquet decodes the
 * pages, but its own row reader takes whole top-level columns and trusts every size, so the walk over them is ours.
 */
export class ParquetColumns {
  private constructor(
    private readonly what: string,
    private readonly metadata: FileMetaData,
    private readonly read: Read,
  ) {}

  /** `what` names the file in errors. */
  static async open(what: string, size: number, fromStore: Read): Promise<ParquetColumns> {
    const start = Math.max(0, size - TAIL_BYTES);
    const tail = asBuffer(await fromStore({ offset: start, length: size - start }));
    const read: Read = async ({ offset, length }) => {
      if (!(offset >= 0 && length >= 0 && offset + length <= size)) throw damaged(what, "it is cut short");
      return offset >= start ? tail.subarray(offset - start, offset - start + length) : fromStore({ offset, length });
    };
    if (size < TRAILER_BYTES || tail.toString("latin1", tail.length - 4) !== "PAR1") {
      throw damaged(what, "it is cut short, or is not Parquet");
    }
    const length = tail.readUInt32LE(tail.length - TRAILER_BYTES) + TRAILER_BYTES;
    const footer = new Uint8Array(await read({ offset: size - length, length }));
    try {
      // Our own parser checks every length first.
      const { rows } = parseFooter(asBuffer(footer).subarray(0, -TRAILER_BYTES));
      const metadata = parquetMetadata(footer.buffer, { geoparquet: false });
      const counts = metadata.row_groups.map(({ num_rows }) => Number(num_rows));
      if (counts.some((count) => !(count >= 0 && count <= MAX_GROUP_ROWS))) throw new Error("too many rows");
      if (counts.reduce((sum, count) => sum + count, 0) !== rows) throw new Error("row counts differ");
      if (!metadata.row_groups.every(({ columns }) => columns.every((each) => each.meta_data?.path_in_schema)))
        throw new Error("a chunk has no path");
      return new ParquetColumns(what, metadata, read);
    } catch (error) {
      throw damaged(what, "its footer is not valid", error);
    }
  }

  get rowGroups(): number[] {
    return [...this.metadata.row_groups.keys()];
  }

  /** The wanted leaves, without those that hold only nulls. */
  async leaves(group: number, wanted: (path: readonly string[]) => boolean): Promise<Leaf[]> {
    const { columns = [], num_rows = 0 } = this.metadata.row_groups[group] ?? {};
    const chunks = columns.flatMap(({ meta_data: chunk }) => (chunk && wanted(chunk.path_in_schema) ? chunk : []));
    const leaves = chunks.map(async (chunk) => {
      const { dictionary_page_offset: dictionary, data_page_offset: data, total_compressed_size: length } = chunk;
      // Some writers record a zero for the kind of page that the chunk lacks.
      const offset = Math.min(Number(dictionary || data), Number(data || dictionary));
      const bytes = await this.read({ offset, length: Number(length) });
      try {
        const values = decode(
          bytes,
          chunk,
          getSchemaPath(this.metadata.schema, chunk.path_in_schema),
          Number(num_rows),
        );
        return values ? [{ path: chunk.path_in_schema, values }] : [];
      } catch (error) {
        throw damaged(this.what, "a page cannot be decoded", error);
      }
    });
    return (await Promise.all(leaves)).flat();
  }
}

function decode(bytes: Uint8Array, chunk: ColumnMetaData, schemaPath: SchemaTree[], rowCount: number) {
  const element = schemaPath.at(-1)?.element;
  if (!element) throw new Error("no such column");
  const decoder = { ...chunk, pathInSchema: chunk.path_in_schema, element, schemaPath, parsers, compressors };
  const defined = getMaxDefinitionLevel(schemaPath);
  const repeats = getMaxRepetitionLevel(schemaPath) > 0;
  const repeated = schemaPath.findIndex((step) => step.element.repetition_type === "REPEATED");
  const hasItem = getMaxDefinitionLevel(schemaPath.slice(0, repeated + 1));

  const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
  let rows: unknown[] | undefined;
  let items: unknown[] = [];
  let dictionary: ReturnType<typeof convert> | undefined;
  let row = -1;
  for (let left = Number(chunk.num_values); left > 0; ) {
    const header = parquetHeader(reader);
    const { crc, compressed_page_size: size, uncompressed_page_size: fullSize } = header;
    const count = (header.data_page_header ?? header.data_page_header_v2 ?? header.dictionary_page_header)?.num_values;
    const stored = bytes.subarray(reader.offset, reader.offset + size);
    const fits = fullSize <= Math.min(Number(chunk.total_uncompressed_size), MAX_PAGE_BYTES) && stored.length === size;
    if (!fits || count === undefined || !(count >= 0 && count <= left)) throw new Error("impossible sizes");
    if (crc !== undefined && crc >>> 0 !== crc32(stored)) throw new Error("wrong checksum");
    const { data = [], definitionLevels, repetitionLevels } = readPage(reader, header, decoder, dictionary, 0);
    if (header.type === "DICTIONARY_PAGE") {
      dictionary = convert(data, decoder);
      continue;
    }
    left -= count;
    if (data.length === 0 && !repeats) {
      row += count;
      continue;
    }
    for (let at = 0, next = 0; at < count; at++) {
      const level = definitionLevels?.[at] ?? defined;
      const startsRow = !repetitionLevels?.[at];
      if (startsRow) row++;
      if (level < (repeats ? hasItem : defined)) continue;
      const value = level === defined ? data[next++] : null;
      if (value === undefined) throw new Error("a value is missing");
      rows ??= new Array(rowCount).fill(null);
      if (repeats && startsRow) items = [value];
      else if (repeats) items.push(value);
      rows[row] = repeats ? items : value;
    }
  }
  if (row + 1 !== rowCount) throw new Error("row counts differ");
  return rows;
}
