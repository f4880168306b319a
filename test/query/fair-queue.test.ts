import { expect, test } from "vitest";
import { FairQueue, MAX_WAITING_PER_CALLER } from "../../src/query/fair-queue.js";

function harness(slots: number) {
  const queue = new FairQueue(slots);
  const started: string[] = [];
  const finishers: (() => void)[] = [];
  const submit = (principal: string, signal = new AbortController().signal) =>
    queue.run({ principal, verified: true, roles: [], attributes: {} }, signal, () => {
      started.push(principal);
      return new Promise<void>((resolve) => finishers.push(resolve));
    });
  const settle = () => new Promise(setImmediate);
  const finishOldest = async () => {
    finishers.shift()?.();
    await settle();
  };
  return { queue, started, submit, settle, finishOldest };
}

test("one caller's flood leaves a slot for a newcomer", async () => {
  const { started, submit, settle } = harness(3);
  for (let n = 0; n < 10; n++) submit("flood");
  submit("ana");
  await settle();
  expect(started).toEqual(["flood", "flood", "ana"]);
});

test("waiting callers take turns, however many queries each has sent", async () => {
  const { started, submit, settle, finishOldest } = harness(1);
  for (const name of ["a", "a", "a", "a", "b", "b", "c"]) submit(name);
  await settle();
  for (let n = 0; n < 6; n++) await finishOldest();
  expect(started.join("")).toBe("abcabaa");
});

test("a caller's line is bounded, and that does not stop another's", async () => {
  const { queue, submit } = harness(1);
  for (let n = 0; n <= MAX_WAITING_PER_CALLER; n++) submit("flood");
  await expect(submit("flood")).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
  submit("ana");
  expect(queue.waiting).toBe(MAX_WAITING_PER_CALLER + 1);
});

test("a query cancelled while it waits never runs and frees its place", async () => {
  const { queue, started, submit, settle, finishOldest } = harness(1);
  const cancel = new AbortController();
  submit("a");
  const cancelled = submit("b", cancel.signal);
  await settle();
  cancel.abort(new Error("gone"));
  await expect(cancelled).rejects.toThrow("gone");
  await finishOldest();
  expect([started, queue.running, queue.waiting]).toEqual([["a"], 0, 0]);
});
