import { LeftOut } from "./conversion.js";

const MAX_TOKENS = 1000;

/** A cursor over an expression that is not SQL, for a recursive-descent parser. */
export class Tokens {
  private readonly rest: string[];

  /** `pattern` is global. What it skips is not read, so it must match any character but a space. */
  constructor(
    text: string,
    pattern: RegExp,
    private readonly advice: string,
  ) {
    this.rest = text.match(pattern) ?? [];
    if (this.rest.length > MAX_TOKENS) throw new LeftOut(`Its expression has over ${MAX_TOKENS} parts.`);
  }

  peek(ahead = 0): string {
    return this.rest[ahead] ?? "";
  }

  next(): string {
    return this.rest.shift() ?? "";
  }

  /** The next token, if it is one of these in any letter case. */
  take(...wanted: readonly string[]): string | undefined {
    const found = wanted.find((each) => each === this.peek().toLowerCase());
    if (found !== undefined) this.next();
    return found;
  }

  /** An empty `wanted` is the end of the text. */
  expect(wanted: string): void {
    if (this.take(wanted) === undefined) this.refuse();
  }

  refuse(token = this.peek()): never {
    throw new LeftOut(`Its expression ${token ? `cannot be translated at ${token}` : "ends too soon"}. ${this.advice}`);
  }
}
