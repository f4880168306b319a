import { z } from "zod";
import { ERROR_CODES, messageOf } from "../../errors.js";
import { readTextFile } from "../../text-files/text-file.js";
import { check, isRecord, type KeyPath, listOf, refuse, text } from "../../text-files/validation.js";
import { WatchedFolder } from "../../text-files/watched-folder.js";
import { isModelFile } from "./model-folder.js";
import { modelsIn } from "./read-model.js";

export const testSchema = z
  .strictObject({
    name: text,
    description: z.string().nullish(),
    as: text.optional(),
    ask: z.record(z.string(), z.unknown()).optional(),
    sql: text.optional(),
    as_of: text.optional(),
    snapshots: listOf(text).optional(),
    rows: z.array(z.array(z.unknown())).optional(),
    error: z.enum(ERROR_CODES).optional(),
  })
  .superRefine(({ ask, sql, rows, error }, context) => {
    if (!ask === !sql) refuse(context, "must have either ask or sql.");
    if (!rows === !error) refuse(context, "must have either rows or error.");
  });

export type ModelTest = z.output<typeof testSchema> & { readonly place: string };

/** They are no part of `Model`, so nothing that serves a caller can show a test, or a mistake in one. */
export function readTests(folder: string | undefined): { tests: ModelTest[]; problems: string[] } {
  const [tests, problems]: [ModelTest[], string[]] = [[], []];
  function read(file: string, path: string): void {
    try {
      const { yaml, models } = modelsIn(readTextFile(file), path);
      for (const { value, at } of models) {
        const written = (isRecord(value) && value.tests) || [];
        for (const [index, item] of [written].flat().entries()) {
          const here: KeyPath = [...at, "tests", index];
          const result = check(testSchema, item);
          if (result.ok) tests.push({ ...result.value, place: yaml.placeOf(here) });
          for (const { path, message } of result.ok ? [] : result.problems) {
            problems.push(`${yaml.placeOf([...here, ...path])}: ${message.replace(/^the file/, "a test")}`);
          }
        }
      }
    } catch (error) {
      problems.push(`The tests of ${path} were not run. ${messageOf(error)}`);
    }
  }
  new WatchedFolder(folder, { accepts: isModelFile, read }).current();
  return { tests, problems };
}
