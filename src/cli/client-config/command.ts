import { didYouMean, nearest } from "../../suggest.js";
import { launchOf } from "../client-config.js";
import type { LakeFlags } from "../lake.js";
import { print } from "../output.js";
import { chatGptConnector } from "./chatgpt.js";
import { lakeLaunch } from "./lake-launch.js";
import { LOCAL_CLIENTS } from "./local-clients.js";

const CLIENTS = [...LOCAL_CLIENTS.keys(), "chatgpt"];

/** Stdout is only what is to be pasted, so that it can be piped. What to do with it goes to stderr. */
export function printClientConfig(flags: LakeFlags, name: string | undefined): void {
  if (name === "chatgpt") {
    const { url, steps } = chatGptConnector(flags);
    print(`${steps}\n`, process.stderr);
    print(url);
    return;
  }
  const client = LOCAL_CLIENTS.get(name ?? "");
  if (!client) {
    const mistake = name ? `There is no client "${name}".${didYouMean(nearest(name, CLIENTS, 1))}` : "Name a client.";
    throw new Error(`${mistake} The clients are ${CLIENTS.join(", ")}.`);
  }
  const { args, variables } = lakeLaunch(flags);
  const supply = variables.length ? `\n${client.supply}: ${variables.join(", ")}.` : "";
  print(`${client.where}${supply}\n`, process.stderr);
  print(client.config(launchOf(args), variables));
}
