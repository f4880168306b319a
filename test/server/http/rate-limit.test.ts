import { expect, test } from "vitest";
import { RateLimiter } from "../../../src/async/rate-limit.js";

test("the allowance comes back evenly, a refusal costs nothing, and idle time does not pile up", () => {
  let now = 0;
  const limiter = new RateLimiter({ requests: 10, perMs: 1000 }, () => now);
  expect([limiter.spend("ana", 10), limiter.spend("ana", 1), limiter.spend("ana", 1)]).toEqual([0, 100, 100]);
  now = 100;
  expect([limiter.spend("ana", 1), limiter.spend("ana", 1)]).toEqual([0, 100]);
  now = 1_000_000;
  expect([limiter.spend("ana", 10), limiter.spend("ana", 1)]).toEqual([0, 100]);
});
