// The app's side of the MCP Apps protocol: JSON-RPC over postMessage. The official SDK is many times the app's size.
import type { CallToolResult } from "@modelcontextprotocol/server";

const PROTOCOL_VERSION = "2026-01-26";
const INITIALIZE_ID = 1;
const METHOD_NOT_FOUND = -32601;

export type Arguments = Readonly<Record<string, unknown>>;

interface HostContext {
  readonly theme?: "light" | "dark";
  readonly styles?: { readonly variables?: Readonly<Record<string, string | undefined>> };
}

type Message = { readonly id?: number | string } & (
  | { readonly method?: undefined; readonly result?: { readonly hostContext?: HostContext } }
  | { readonly method: "ui/notifications/tool-input"; readonly params: { readonly arguments?: Arguments } }
  | { readonly method: "ui/notifications/tool-result"; readonly params: CallToolResult }
  | { readonly method: "ui/notifications/host-context-changed"; readonly params: HostContext }
  | { readonly method: "ui/notifications/tool-cancelled" | "ui/resource-teardown" | "ping" }
);

export interface Call {
  readonly args: Arguments;
  readonly result?: CallToolResult;
  readonly cancelled?: boolean;
}

/** Follows the host's theme, tells it the page's height, and reports each step of the tool call. */
export function connect(onChange: (call: Call) => void): void {
  const send = (message: object) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
  let call: Call = { args: {} };
  const update = (news: Partial<Call>) => {
    call = { ...call, ...news };
    onChange(call);
  };
  const sizes = new ResizeObserver(() => {
    const height = Math.ceil(document.body.getBoundingClientRect().height);
    send({ method: "ui/notifications/size-changed", params: { height } });
  });

  addEventListener("message", ({ source, data: message }: MessageEvent<Message>) => {
    if (source !== parent) return;
    const { id } = message;
    switch (message.method) {
      case undefined:
        if (id !== INITIALIZE_ID) return;
        applyContext(message.result?.hostContext ?? {});
        send({ method: "ui/notifications/initialized", params: {} });
        return sizes.observe(document.body);
      case "ui/notifications/tool-input":
        return update({ args: message.params.arguments ?? {} });
      case "ui/notifications/tool-result":
        return update({ result: message.params });
      case "ui/notifications/tool-cancelled":
        return update({ cancelled: true });
      case "ui/notifications/host-context-changed":
        return applyContext(message.params);
      case "ui/resource-teardown":
      case "ping":
        return send({ id, result: {} });
      default:
        if (id !== undefined) send({ id, error: { code: METHOD_NOT_FOUND, message: "Method not found" } });
    }
  });
  const appInfo = { name: "lakehouse-mcp", version: "1" };
  send({
    id: INITIALIZE_ID,
    method: "ui/initialize",
    params: { appInfo, appCapabilities: {}, protocolVersion: PROTOCOL_VERSION },
  });
  onChange(call);
}

/** The host's fonts are left out, since they would have to be loaded. */
function applyContext({ theme, styles }: HostContext): void {
  const { style } = document.documentElement;
  if (theme) style.colorScheme = theme;
  for (const [name, value] of Object.entries(styles?.variables ?? {})) if (value) style.setProperty(name, value);
}
