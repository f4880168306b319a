import { BlockList, isIP, isIPv6 } from "node:net";
import { LakehouseError } from "../../errors.js";

export interface Address {
  /** A name or an IP address, without brackets. */
  readonly host: string;
  readonly port: number;
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

/** Reads `[HOST:]PORT`. */
export function parseAddress(text: string, flag = "http"): Address {
  const [, ipv6, name, port] = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]+)):)?(\d{1,5})$/i.exec(text) ?? [];
  const address = { host: (ipv6 ?? name ?? "127.0.0.1").toLowerCase(), port: Number(port) };
  if (port === undefined || (ipv6 !== undefined && !isIPv6(ipv6)) || !URL.canParse(originOf(address))) {
    throw new LakehouseError(
      "INVALID_ARGUMENT",
      `--${flag} takes [HOST:]PORT, such as 8080, 0.0.0.0:8080 or [::1]:8080, and not "${text}".`,
    );
  }
  return address;
}

export function originOf({ host, port }: Address): string {
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** In lower case and without brackets. Empty for what is not a URL. */
export function hostOf(url: string): string {
  return URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, "") : "";
}

export function isLoopback(host: string): boolean {
  return isIP(host) ? LOOPBACK.check(host, isIPv6(host) ? "ipv6" : "ipv4") : host === "localhost";
}
