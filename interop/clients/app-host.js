// A chat's side of an MCP App, on the official bridge. It runs in the browser.
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

/** Puts the app in a sandboxed frame that is as tall as it asks to be, and hands it one tool call. */
globalThis.showApp = async ({ html, hostContext, args, result }) => {
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.sandbox = "allow-scripts";
  frame.style = "display: block; width: 100%; height: 100px; border: 0";
  const bridge = new AppBridge(null, { name: "host", version: "1" }, {}, { hostContext });
  globalThis.bridge = bridge;
  bridge.onsizechange = ({ height }) => {
    frame.style.height = `${height}px`;
  };
  const initialized = new Promise((resolve) => {
    bridge.oninitialized = resolve;
  });
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = html;
  await initialized;
  await bridge.sendToolInput({ arguments: args });
  await bridge.sendToolResult(result);
};
