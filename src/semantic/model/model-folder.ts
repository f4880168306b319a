import { messageOf } from "../../errors.js";
import { log } from "../../log.js";
import { readTextFile } from "../../text-files/text-file.js";
import { WatchedFolder } from "../../text-files/watched-folder.js";
import type { Entry, Model } from "./model.js";
import { combineModels, readModel } from "./read-model.js";

export const isModelFile = (path: string): boolean => /\.ya?ml$/i.test(path) && !path.startsWith("wiki/");

/** The model that the folder's YAML files form now, for any caller. */
export class ModelFolder {
  private readonly files: WatchedFolder<Model>;
  private parts: readonly Model[] | undefined;
  private combined = combineModels([]);

  constructor(semanticModels: string | undefined) {
    this.files = new WatchedFolder(semanticModels, {
      accepts: isModelFile,
      read(file, path, previous = combineModels([])) {
        try {
          return readModel(readTextFile(file), path);
        } catch (error) {
          // What the file last said may be out of date. Its entries stay, disabled, so that no other join path replaces one.
          const problem = messageOf(error);
          const disabled = <T extends Entry>(entries: readonly T[]) => entries.map((each) => ({ ...each, problem }));
          return {
            ...combineModels([]),
            calendar: previous.calendar && { place: previous.calendar.place, weekStarts: 1, problem },
            datasets: disabled(previous.datasets),
            relationships: disabled(previous.relationships),
            metrics: disabled(previous.metrics),
            problems: [problem],
          };
        }
      },
    });
  }

  /** The same object for as long as no file changes. */
  current(): Model {
    const parts = this.files.current();
    if (parts !== this.parts) {
      this.parts = parts;
      this.combined = combineModels(parts);
      for (const problem of this.combined.problems) log().warn(`The semantic model has a mistake. ${problem}`);
    }
    return this.combined;
  }
}
