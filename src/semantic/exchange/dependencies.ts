import { LeftOut, type Losses } from "./losses.js";

/** Converts entries that refer to each other, each once. One that is left out takes with it those that need it. */
export class Dependencies<Entry extends { readonly name: string; readonly place: string }, Result> {
  private readonly done = new Map<Entry, Result | undefined>();
  private readonly open: Entry[] = [];

  constructor(
    private readonly what: string,
    private readonly losses: Losses,
    private readonly convert: (entry: Entry) => Promise<Result>,
  ) {}

  async get(entry: Entry): Promise<Result | undefined> {
    if (!this.done.has(entry)) {
      this.open.push(entry);
      this.done.set(entry, await this.losses.attempt(this.what, entry, () => this.convert(entry)));
      this.open.pop();
    }
    return this.done.get(entry);
  }

  /** For use inside `convert`. */
  async require(name: string, entry: Entry | undefined): Promise<Result> {
    if (!entry) throw new LeftOut(`It depends on "${name}", which is left out or not defined.`);
    if (this.open.includes(entry)) {
      const cycle = [...this.open.slice(this.open.indexOf(entry)), entry];
      throw new LeftOut(`It depends on itself: ${cycle.map((each) => each.name).join(" → ")}.`);
    }
    const result = await this.get(entry);
    if (result === undefined) throw new LeftOut(`It depends on "${name}", which is left out.`);
    return result;
  }
}
