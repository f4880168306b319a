import { createWriteStream } from "node:fs";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { DuckDBConnection, DuckDBResult, DuckDBType } from "@duckdb/node-api";
import { ZipFile } from "yazl";
import type { Written } from "../../../engine.js";
import { raise } from "../fault.js";
import { EXPORT_LIMIT, type ExportJob } from "../protocol.js";
import { cellsOf, HEADER_STYLE, MAX_CELL_LENGTH, NUMBER_FORMATS, QUOTED_STYLE, textCell } from "./xlsx-cells.js";

/** Below the header. */
const MAX_ROWS = 1_048_575;
const MAX_COLUMNS = 16_384;
/** Past 4 GiB a zip entry needs ZIP64, which Excel does not accept from a writer that streams. */
const MAX_SHEET_BYTES = 4e9;
/** Columns are made as wide as their first rows need. */
const ROWS_MEASURED = 100;
/** Pieces end by their length alone: the ends of DuckDB's chunks would reveal how many rows a filter hid. */
const PIECE_LENGTH = 2 ** 17;

const XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const SCHEMAS = "http://schemas.openxmlformats.org";
const MAIN = `xmlns="${SCHEMAS}/spreadsheetml/2006/main"`;
const RELATIONS = `${SCHEMAS}/officeDocument/2006/relationships`;
const SHEET = "xl/worksheets/sheet1.xml";
/** Lower ids belong to the built-in formats, of which 0 is General. */
const formatId = (style: number) => style && 163 + style;

const contentType = (part: string, type: string) =>
  `<Override PartName="/${part}" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${type}+xml"/>`;
const relationships = (targets: Record<string, string>) =>
  `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${Object.entries(targets)
    .map(
      ([type, target], index) => `<Relationship Id="rId${index + 1}" Type="${RELATIONS}/${type}" Target="${target}"/>`,
    )
    .join("")}</Relationships>`;
const counted = (tag: string, items: readonly string[]) => `<${tag} count="${items.length}">${items.join("")}</${tag}>`;
const font = (weight: string) => `<font>${weight}<sz val="11"/><name val="Calibri"/></font>`;
const style = (format: number, fontId: number, more = "") =>
  `<xf numFmtId="${format}" fontId="${fontId}" fillId="0" borderId="0"${more}/>`;

/** All of a workbook but its sheet, by ECMA-376. */
const PARTS = {
  "[Content_Types].xml": [
    `<Types xmlns="${SCHEMAS}/package/2006/content-types">`,
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>',
    '<Default Extension="xml" ContentType="application/xml"/>',
    contentType("xl/workbook.xml", "sheet.main"),
    contentType("xl/styles.xml", "styles"),
    contentType(SHEET, "worksheet"),
    "</Types>",
  ],
  "_rels/.rels": [relationships({ officeDocument: "xl/workbook.xml" })],
  "xl/_rels/workbook.xml.rels": [relationships({ worksheet: "worksheets/sheet1.xml", styles: "styles.xml" })],
  "xl/workbook.xml": [
    `<workbook ${MAIN} xmlns:r="${RELATIONS}"><bookViews><workbookView/></bookViews>`,
    '<sheets><sheet name="Result" sheetId="1" r:id="rId1"/></sheets></workbook>',
  ],
  "xl/styles.xml": [
    `<styleSheet ${MAIN}>`,
    counted(
      "numFmts",
      NUMBER_FORMATS.map((code, index) => `<numFmt numFmtId="${formatId(index)}" formatCode="${code}"/>`).slice(1),
    ),
    counted("fonts", [font(""), font("<b/>")]),
    counted(
      "fills",
      ["none", "gray125"].map((pattern) => `<fill><patternFill patternType="${pattern}"/></fill>`),
    ),
    counted("borders", ["<border><left/><right/><top/><bottom/><diagonal/></border>"]),
    counted("cellStyleXfs", [style(0, 0)]),
    counted("cellXfs", [
      ...NUMBER_FORMATS.map((_, index) => style(formatId(index), 0, ' xfId="0" applyNumberFormat="1"')),
      style(0, 0, ' xfId="0" quotePrefix="1"'),
      style(0, 1, ' xfId="0" quotePrefix="1" applyFont="1"'),
    ]),
    counted("cellStyles", ['<cellStyle name="Normal" xfId="0" builtinId="0"/>']),
    "</styleSheet>",
  ],
};

type Row = readonly (string | null)[];

/** Streams a query into a workbook of one sheet. */
export async function writeXlsx(
  connection: DuckDBConnection,
  { sql, file: { path, names } }: ExportJob,
  types: readonly DuckDBType[],
): Promise<Written> {
  if (types.length > MAX_COLUMNS) refuse(`A sheet holds ${MAX_COLUMNS} columns, and the result has ${types.length}.`);
  const columns = types.map((type, index) => ({ ...cellsOf(`c${index}`, type), letters: lettersOf(index) }));
  // One value a row crosses the binding several times faster than one a cell.
  const result = await connection.stream(`SELECT json_array(${columns.map((column) => column.sql).join(", ")})
    FROM (${sql}) AS q(${columns.map((_, index) => `c${index}`).join(", ")})`);
  const asText = new Set<number>();
  let rows = 0;

  function rowXml(row: Row, number: number): string {
    const cells = columns.map(({ cell, letters }, index) => {
      const text = row[index] ?? null;
      if (text === null) return `<c r="${letters}${number}"/>`;
      if (text.length > MAX_CELL_LENGTH) {
        refuse(`A cell holds ${MAX_CELL_LENGTH} characters, and the column "${names[index]?.slice(0, 100)}" has more.`);
      }
      const content = number === 1 ? textCell(text, HEADER_STYLE) : cell(text);
      if (!content) asText.add(index);
      return `<c r="${letters}${number}"${content ?? textCell(text, QUOTED_STYLE)}`;
    });
    return `<row r="${number}">${cells.join("")}</row>`;
  }

  async function* sheet(): AsyncGenerator<Buffer> {
    const batches = batchesOf(result);
    const first: Row[] = [];
    for (let more = true; more && first.length < ROWS_MEASURED; ) {
      const { done, value = [] } = await batches.next();
      first.push(...value);
      more = !done;
    }
    let [piece, bytes] = [sheetStart([names, ...first.slice(0, ROWS_MEASURED)]) + rowXml(names, 1), 0];
    for (let batch: Row[] | undefined = first; batch; batch = (await batches.next()).value) {
      for (const row of batch) {
        if (++rows > MAX_ROWS) refuse(`A sheet holds ${MAX_ROWS} rows below its header, and the result has more.`);
        piece += rowXml(row, rows + 1);
        if (piece.length < PIECE_LENGTH) continue;
        const encoded = Buffer.from(piece);
        [piece, bytes] = ["", bytes + encoded.length];
        if (bytes > MAX_SHEET_BYTES) refuse("A sheet holds 4 GB before compression, and the result needs more.");
        yield encoded;
      }
    }
    yield Buffer.from(`${piece}</sheetData></worksheet>`);
  }

  const zip = new ZipFile();
  // With no date of its own, the same rows always make the same file.
  const entry = { mtime: new Date(1980, 0, 1), forceDosTimestamp: true };
  for (const [name, lines] of Object.entries(PARTS)) zip.addBuffer(Buffer.from(XML + lines.join("")), name, entry);
  const target = createWriteStream(path);
  const source = Readable.from(sheet()).on("error", (error) => target.destroy(error));
  zip.addReadStream(source, SHEET, { ...entry, compressionLevel: 3 });
  zip.end();
  await pipeline(zip.outputStream, target).finally(() => source.destroy());
  return { rows, asText: [...asText] };
}

async function* batchesOf(result: DuckDBResult): AsyncGenerator<Row[], undefined> {
  for (let chunk = await result.fetchChunk(); chunk?.rowCount; chunk = await result.fetchChunk()) {
    yield chunk.getColumnValues(0).map((line): Row => JSON.parse(String(line)));
  }
}

/** The header stays in view, and no column is so narrow that its numbers show as ####. */
function sheetStart(rows: readonly Row[]): string {
  const columns = (rows[0] ?? []).map((_, index) => {
    const width = Math.min(60, Math.max(10, ...rows.map((row) => row[index]?.length ?? 0)) + 4);
    return `<col min="${index + 1}" max="${index + 1}" width="${width}" customWidth="1"/>`;
  });
  const pane = '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>';
  const views = `<sheetViews><sheetView workbookViewId="0">${pane}</sheetView></sheetViews>`;
  return `${XML}<worksheet ${MAIN}>${views}<cols>${columns.join("")}</cols><sheetData>`;
}

/** A, B, … Z, AA and so on. */
function lettersOf(index: number): string {
  return (index >= 26 ? lettersOf(Math.floor(index / 26) - 1) : "") + String.fromCharCode(65 + (index % 26));
}

function refuse(why: string): never {
  return raise(EXPORT_LIMIT, `${why} Select less, or export as csv or parquet.`);
}
