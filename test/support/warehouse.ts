import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { extract } from "tar";
import { afterAll } from "vitest";

const folders: string[] = [];

// Registered on import, so that a warehouse may be unpacked from a file's top level, a hook or a test alike.
afterAll(() => {
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

/** A new empty folder, removed when the test file ends. */
export function temporaryFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "lakehouse-test-")));
  folders.push(folder);
  return folder;
}

/** The folder of a corpus under test/fixtures. */
export function fixtureFolder(name: string): string {
  return fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));
}

/**
 * Unpacks a corpus into a temporary folder and returns its warehouse. Each of `metadataFiles` becomes its table's only
 * metadata file, and so the current one.
 */
export function unpackCorpus(corpus: string, metadataFiles: Iterable<string>): string {
  const folder = temporaryFolder();
  extract({ file: join(corpus, "warehouse.tar.gz"), cwd: folder, sync: true, preserveOwner: false });
  const warehouse = join(folder, "warehouse");
  for (const file of metadataFiles) {
    const metadata = join(warehouse, dirname(file));
    for (const name of readdirSync(metadata)) {
      if (/metadata\.json|^version-hint/.test(name) && name !== basename(file)) rmSync(join(metadata, name));
    }
  }
  return warehouse;
}

/** A fresh copy of a fixture's warehouse, with each table at the metadata file that tables.json names. */
export function unpack(fixtureName: string): string {
  const corpus = fixtureFolder(fixtureName);
  const tables: { metadata: string }[] = JSON.parse(readFileSync(join(corpus, "tables.json"), "utf8"));
  const metadataFiles = tables.map((table) => table.metadata);
  return unpackCorpus(corpus, metadataFiles);
}

/** The tables that Trino and PyIceberg wrote. */
export function unpackWritten(): string {
  return unpack("iceberg-written");
}
