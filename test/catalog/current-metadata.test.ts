import { expect, test } from "vitest";
import { currentMetadataFile } from "../../src/catalog/folder/current-metadata.js";

const STAGED = "99999999-1234-4abc-8def-0123456789ab";
const file = (stem: string) => (stem.includes(".json") ? stem : `${stem}.metadata.json`);
const current = (stems: string, hint?: string) => currentMetadataFile(stems.split(" ").map(file), hint);

test.each([
  ["versions compare as numbers", "v9 v10 v2", undefined, "v10"],
  ["a catalog's names count too", "00009-a 00010-b", undefined, "00010-b"],
  ["gzip may be named before the suffix", "v1 v2.gz", "2", "v2.gz"],
  ["gzip may be named after the suffix", "00000-a 00001-b.metadata.json.gz", undefined, "00001-b.metadata.json.gz"],
  ["a lone file needs no number", "vfinal", undefined, "vfinal"],
  ["a hint may have a mark and a newline", "v1 v2 vfinal", "\ufeff2\r\n", "v2"],
  ["an empty hint is ignored", "v1 v2", "", "v2"],
  ["a nonsense hint is ignored", "v1 v2", "../../x", "v2"],
  ["a stale hint does not hide a commit", "v1 v2", "1", "v2"],
  ["a stale stem does not hide a commit", "v1 v2", "v1", "v2"],
  ["a stale hint may name an expired file", "v7 v8", "1", "v8"],
  ["a stale number does not hide a catalog's commit", "00001-a 00002-b", "1", "00002-b"],
  ["a stem settles a tie", "00001-a 00001-b", "00001-a\n", "00001-a"],
  ["a whole file name settles a tie", "00001-a 00001-b", "00001-b.metadata.json", "00001-b"],
  ["a stem wins over a file that may never have been committed", "00001-a 00002-b", "00001-a", "00001-a"],
  ["a stem is stale once a later file has been built on", "00001-a 00002-b 00003-c", "00001-a", "00003-c"],
  ["a stem may name a file with no number", "00001-a vfinal", "vfinal", "vfinal"],
  ["a stem may name a bare UUID", STAGED, STAGED, STAGED],
  ["staged files are ignored", `v1 ${STAGED} .v2.metadata.json.crc v2.metadata.json.tmp ._v3 tmp-v4`, undefined, "v1"],
  ["a tie below the top does not matter", "00001-a 00001-b 00002-c", undefined, "00002-c"],
])("%s", (_, stems, hint, expected) => {
  expect(current(stems, hint)).toBe(file(expected));
});

test.each([
  ["two files at the highest version", "00001-a 00002-b 00002-c", undefined, "ambiguous"],
  ["a number that fits two files", "00002-b 00002-c", "2", "ambiguous"],
  ["a file both plain and compressed", "v2 v2.gz", "2", "ambiguous"],
  ["a file with no number among others", "00001-a vfinal", undefined, "ambiguous"],
  ["two styles of name", "v5 00001-a", undefined, "ambiguous"],
  ["a hint beyond the newest file", "v1 v2", "3", "missing"],
  ["a hint whose file lost to a leftover", "00002-b", "00002-a", "missing"],
  ["only a staged file", STAGED, undefined, "missing"],
])("%s is refused", (_, stems, hint, word) => {
  expect(() => current(stems, hint)).toThrow(
    expect.objectContaining({ code: "UNAVAILABLE", message: expect.stringContaining(word) }),
  );
});
