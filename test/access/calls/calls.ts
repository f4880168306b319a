import type { Arbitrary } from "fast-check";

export type Arguments = Record<string, unknown>;

/** The default export of each file in tools/, which is named after its tool. */
export interface Calls {
  readonly arguments: Arbitrary<Arguments>;
  /** How many calls to make. */
  readonly count: number;
  /** The tool answers alike whatever the lake holds. */
  readonly ignoresLake?: boolean;
  /** Replaces in a reply's JSON what differs from one call to the next on the same lake, such as a random file name. */
  readonly steady?: (json: string) => string;
}
