import { serveOverStdio } from "../server/stdio.js";
import { type LakeFlags, withLake } from "./lake.js";

export async function serve(flags: LakeFlags): Promise<void> {
  await withLake(flags, ({ lakehouse, caller, stop }) => serveOverStdio(lakehouse, caller, stop));
  // Nobody is left to answer, so an open stdin or a lingering socket must not keep the process alive.
  setTimeout(() => process.exit(), 100).unref();
}
