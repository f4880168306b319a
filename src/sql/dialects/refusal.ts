/** Why a view's SQL is not run. The message follows "The view's SQL", and names no table, column or value. */
export class Untranslatable extends Error {
  /** `quoted` may name any of those. */
  constructor(
    message: string,
    readonly quoted?: string,
  ) {
    super(message);
  }
}

/** For a construct that is not known to give here what it gives in the view's own engine. */
export function refuse(construct: string, quoted?: string): never {
  throw new Untranslatable(`uses ${construct}, which cannot be translated faithfully`, quoted);
}
