/** Totals since this process started, over every store and caller. They are for operators, and never part of an answer. */
export const traffic = {
  /** Remote data files that a query found in the disk cache with all the columns it needed, and those it did not. */
  cacheHits: 0,
  cacheMisses: 0,
  /** Of data and metadata, from object stores. */
  fetchedBytes: 0,
};
