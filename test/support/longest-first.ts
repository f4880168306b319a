import { BaseSequencer, type TestSpecification } from "vitest/node";

/**
 * Starts these files before the rest, so that no long one is left to run alone at the end. In a fresh clone Vitest knows
 * no durations, and goes by the size of each file's text.
 */
export function longestFirst(files: readonly string[]) {
  function rank({ moduleId }: TestSpecification): number {
    const index = files.findIndex((file) => moduleId.endsWith(`/${file}`));
    return index < 0 ? files.length : index;
  }
  return class extends BaseSequencer {
    override async sort(specifications: TestSpecification[]) {
      return (await super.sort(specifications)).sort((a, b) => rank(a) - rank(b));
    }
  };
}
