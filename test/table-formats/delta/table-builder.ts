import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { bareDuckDb } from "../../support/lake.js";

const duckdb = await bareDuckDb();

export const HOUR_MS = 3_600_000;
/** Version N is committed N hours after this, unless a test says otherwise. */
export const START_MS = Date.UTC(2026, 0, 1);

export const protocol = (...readerFeatures: string[]) => ({
  protocol: readerFeatures.length
    ? { minReaderVersion: 3, minWriterVersion: 7, readerFeatures }
    : { minReaderVersion: 1, minWriterVersion: 2 },
});

/** A column is a name and a type, or with mapping by name, also a physical name. */
export function metaData(columns: [string, unknown, string?][], more: object = {}) {
  const fields = columns.map(([name, type, physicalName], id) => ({
    name,
    type,
    nullable: true,
    metadata: physicalName ? { "delta.columnMapping.id": id, "delta.columnMapping.physicalName": physicalName } : {},
  }));
  const configuration = { "delta.columnMapping.mode": columns[0]?.[2] ? "name" : "none" };
  const schemaString = JSON.stringify({ type: "struct", fields });
  return {
    metaData: { id: "", format: { provider: "parquet" }, schemaString, partitionColumns: [], configuration, ...more },
  };
}

/** A file that is only listed. */
export const add = (path: string, more: object = {}) => ({
  add: { path, size: 1, modificationTime: 1, dataChange: true, stats: '{"numRecords":1}', ...more },
});
export const remove = ({ add: { path, deletionVector } }) => ({ remove: { path, deletionVector, dataChange: true } });

/** Writes one file of deletion vectors, each of a few low positions, and gives their descriptors. */
export function writeVectors(folder: string, ...vectors: number[][]) {
  let file = Buffer.of(1);
  const descriptors = vectors.map((positions) => {
    // The magic number, one bucket with its key, and in it a Roaring bitmap of one array container.
    const head = Uint32Array.of(1681511377, 1, 0, 0, 12346, 1, (positions.length - 1) << 16, 16);
    const bitmap = Buffer.concat([head, Uint16Array.from(positions)].map(({ buffer }) => Buffer.from(buffer)));
    const [size, checksum] = [bitmap.length, crc32(bitmap)].map((n) => Buffer.from(Uint32Array.of(n).buffer).swap32());
    const place = { offset: file.length, sizeInBytes: bitmap.length, cardinality: positions.length };
    file = Buffer.concat([file, size, bitmap, checksum]);
    return { storageType: "u", pathOrInlineDv: "0".repeat(20), ...place };
  });
  writeFileSync(join(folder, "deletion_vector_00000000-0000-0000-0000-000000000000.bin"), file);
  return descriptors;
}

/** Writes a table's log by hand, as the protocol describes it, for what real writers will not do on demand. */
export function deltaTable(warehouse: string, name: string) {
  const folder = join(warehouse, "test", name);
  const logFile = (version: number, suffix = "json") =>
    join(folder, "_delta_log", `${String(version).padStart(20, "0")}.${suffix}`);
  const lines = (actions: object[]) => actions.map((action) => JSON.stringify(action)).join("\n");
  mkdirSync(join(folder, "_delta_log"), { recursive: true });
  let next = 0;
  const table = {
    folder,
    logFile,
    commit(...actions: object[]) {
      writeFileSync(logFile(next), lines(actions));
      table.date(next, START_MS + next++ * HOUR_MS);
      return table;
    },
    date: (version: number, ms: number) => utimesSync(logFile(version), new Date(ms), new Date(ms)),
    /** Of the last commit. `suffix` follows the version in its name. */
    async checkpoint(actions: object[], suffix = "checkpoint.parquet") {
      const json = join(folder, "actions.json");
      writeFileSync(json, lines(actions));
      const columns = `{
        protocol: 'STRUCT(minReaderVersion INT, readerFeatures TEXT[])',
        metaData: 'STRUCT(id TEXT, schemaString TEXT, partitionColumns TEXT[], configuration MAP(TEXT, TEXT))',
        add: 'STRUCT(path TEXT, size BIGINT, modificationTime BIGINT, partitionValues MAP(TEXT, TEXT), stats TEXT)',
        sidecar: 'STRUCT(path TEXT)'}`;
      await duckdb.run(`COPY (FROM read_json('${json}', columns = ${columns})) TO '${logFile(next - 1, suffix)}'`);
    },
    forget: (...versions: number[]) => versions.map((version) => rmSync(logFile(version))),
    /** Writes the rows of a query, and gives their `add`, with true statistics. */
    async file(sql: string, more: object = {}) {
      const path = `${randomUUID()}.parquet`;
      await duckdb.run(`COPY (${sql}) TO '${join(folder, path)}'`);
      const each = (figure: string) => `(SELECT to_json(t) FROM (SELECT ${figure} FROM (${sql})) t)`;
      const figures = await duckdb.runAndReadAll(`SELECT json_object('numRecords', count(*),
        'minValues', ${each("min(COLUMNS(*))")}, 'maxValues', ${each("max(COLUMNS(*))")},
        'nullCount', ${each("count_if(COLUMNS(*) IS NULL)::INT")}) FROM (${sql})`);
      const { size } = statSync(join(folder, path));
      return add(path, { size, modificationTime: next, stats: figures.getRows()[0][0], ...more });
    },
  };
  return table;
}
