import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** A webhook on the loopback address, for one test. `statusFor` gives its nth answer, or undefined for none ever. */
export async function startWebhook(statusFor: (n: number) => number | undefined = () => 200) {
  const heard: unknown[] = [];
  const server = createServer(async (request, response) => {
    const status = statusFor(heard.push(await json(request)));
    if (status) response.writeHead(status).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { heard, url: `http://127.0.0.1:${Object(server.address()).port}/hooks/s3cret` };
}
