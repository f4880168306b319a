import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { log } from "../../src/log.js";
import { WikiFolder } from "../../src/semantic/wiki-folder.js";
import { writeWiki } from "../support/sample-lake.js";
import { temporaryFolder } from "../support/warehouse.js";

const warned = vi.spyOn(log(), "warn").mockImplementation(() => {});
beforeEach(() => void warned.mockClear());

const pagesOf = (files: Record<string, string | Buffer>) => new WikiFolder(writeWiki(files)).pages();
const PAGE = "---\ntitle: Pay\nroles: hr\ntables: [hr.people]\n---\n\nWhat people\nearn.\n";

test.each([
  ["plainly", "pay.md", PAGE],
  ["with a byte order mark and CRLF", "pay.md", `\ufeff${PAGE.replaceAll("\n", "\r\n")}`],
  ["as UTF-16", "pay.md", Buffer.from(`\ufeff${PAGE}`, "utf16le")],
  ["with an upper-case extension", "pay.MD", PAGE],
  ["after a blank line", "pay.md", `\n${PAGE}`],
])("a page saved %s loads the same", (_, name, content) => {
  expect(pagesOf({ [name]: content })).toEqual([
    {
      path: "pay",
      title: "Pay",
      roles: ["hr"],
      tables: ["hr.people"],
      synonyms: [],
      summary: "What people earn.",
      markdown: "# Pay\n\nWhat people\nearn.",
    },
  ]);
});

test("with no title, a page takes its heading, or else its file name", () => {
  const pages = pagesOf({ "a.md": "# Heading\nText", "deep/b.md": "Text", "c.md": "---\n---\n", "d.txt": "" });
  expect(pages.map(({ title }) => title)).toEqual(["Heading", "c", "b"]);
});

test.each([
  ["a misspelt key", "---\ntitle: A\nrole: hr\n---\n", ':3: role is an unknown key. Did you mean "roles"?'],
  ["broken YAML", "---\nroles: [hr\n---\n", ":2:"],
  ["no closing line", "---\nroles: [hr]\n", ":1: the front matter is never closed"],
  ["no opening line", "roles: [hr]\n---\n", ":1: front matter must be"],
  ["a short fence", "--\nroles: [hr]\n--\n", ":1: front matter must be"],
  ["TOML", '+++\nroles = ["hr"]\n+++\n', ":1: front matter must be"],
  ["blank roles", "---\nroles:\n---\n", ":2: roles has no value"],
  ["an empty list of roles", "---\nroles: []\n---\n", ":2: roles cannot be empty"],
  ["a malformed table name", "---\ntables: a..b\n---\n", ":2: tables must be a table's name"],
])("a page with %s is withheld, and logged once with its line", (_, content, message) => {
  const folder = new WikiFolder(writeWiki({ "bad.md": content, "good.md": "Fine" }));
  folder.pages();
  expect(folder.pages().map(({ path }) => path)).toEqual(["good"]);
  expect(warned.mock.calls).toEqual([[expect.stringContaining(`bad.md${message}`)]]);
});

test("edits, new pages and deletions show at once, and a broken edit withdraws the page", () => {
  const root = writeWiki({ "a.md": "One", "b.md": "Two", "c.md": "Three" });
  const folder = new WikiFolder(root);
  folder.pages();
  writeWiki({ "a.md": "Edited", "c.md": "---\nrole: hr\n---\nThree", "d.md": "New" }, root);
  rmSync(join(root, "wiki/b.md"));
  expect(folder.pages().map(({ summary }) => summary)).toEqual(["Edited", "New"]);
});

test("a link that leads back up does not repeat pages", () => {
  const root = writeWiki({ "a.md": "One" });
  symlinkSync(join(root, "wiki"), join(root, "wiki/loop"));
  expect(new WikiFolder(root).pages()).toHaveLength(1);
});

test("a missing folder is an empty wiki", () => {
  expect(new WikiFolder(temporaryFolder()).pages()).toEqual([]);
  expect(new WikiFolder(undefined).pages()).toEqual([]);
  expect(warned).not.toHaveBeenCalled();
});
