import type { Addresses } from "../server/serve.js";
import { type LakeFlags, withLake } from "./lake.js";

export async function serve(flags: LakeFlags, at: Addresses): Promise<void> {
  await ((at.http ?? at.flight) === undefined ? overStdio(flags) : overNetwork(flags, at));
  // Nobody is left to answer, so an open stdin or a lingering socket must not keep the process alive.
  setTimeout(() => process.exit(), 100).unref();
}

async function overStdio(flags: LakeFlags): Promise<void> {
  const { serveOverStdio } = await import("../server/mcp/stdio.js");
  await withLake(flags, ({ lakehouse, caller, stop }) => serveOverStdio(lakehouse, caller, stop));
}

async function overNetwork(flags: LakeFlags, at: Addresses): Promise<void> {
  if (flags.as !== undefined) {
    const flag = at.http === undefined ? "--flight" : "--http";
    throw new Error(`--as cannot be used with ${flag}, where each caller is named by a token or an API key.`);
  }
  const { serveOverNetwork } = await import("../server/serve.js");
  await withLake(flags, ({ lakehouse, stop }) => serveOverNetwork(lakehouse, at, stop), { drain: true });
}
