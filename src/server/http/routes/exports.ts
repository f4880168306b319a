import type { FileHandle } from "node:fs/promises";
import { extname } from "node:path";
import { LakehouseError } from "../../../errors.js";
import type { Lakehouse } from "../../../lakehouse/lakehouse.js";
import { AuditedCall } from "../../../lakehouse/run-call.js";
import { log } from "../../../log.js";
import { Refusal } from "../../auth/refusal.js";
import { browserSignIn } from "../browser-sign-in.js";
import { EXPORTS_PATH, type ExportLink, isStillAllowed, linkAt } from "../export-links.js";
import type { HttpRoute } from "../route.js";
import type { HttpSettings } from "../settings.js";

/** In the audit record's `tool`. No tool's name has brackets. */
const DOWNLOAD = "(download)";

const CHUNK_BYTES = 128 * 1024;

const MEDIA_TYPES: Readonly<Record<string, string>> = {
  ".arrow": "application/vnd.apache.arrow.file",
  ".parquet": "application/vnd.apache.parquet",
  ".csv": "text/csv; charset=utf-8",
  ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
};

/** Hands an export to the caller who made it. A link that is another's, altered or expired is the same as none. */
export function exportsRoute(lakehouse: Lakehouse, settings: HttpSettings): HttpRoute {
  return {
    path: EXPORTS_PATH,
    methods: ["GET"],
    signIn: browserSignIn(settings, lakehouse.config.secret),
    async handle(request, { caller }) {
      const { principal } = caller;
      const { secret } = lakehouse.config;
      const none = new Refusal("not_found", "There is no such export. It may have expired, or be someone else's.", {
        principal,
      });
      const link = secret && linkAt(new URL(request.url), caller, secret);
      if (!link) throw none;
      const call = new AuditedCall(lakehouse, { caller, signal: request.signal });
      await authorise(call, link, secret, principal);
      const { name } = link;
      const file = await (await lakehouse.exports()).open(name);
      if (!file) throw none;
      try {
        call.audit({ tool: DOWNLOAD, arguments: { file: name, bytes: file.bytes }, outcome: "ok" });
      } catch (err) {
        await file.handle.close();
        log().error({ err }, "A download was refused because it could not be audited");
        throw new Refusal("temporarily_unavailable", "The audit log cannot be written.", { principal });
      }
      return new Response(contentOf(file.handle), {
        headers: {
          "content-type": MEDIA_TYPES[extname(name)] ?? "application/octet-stream",
          "content-length": String(file.bytes),
          "content-disposition": `attachment; filename="${name}"`,
        },
      });
    },
  };
}

/** Closes the file however the download ends. Not `Readable.toWeb`, which can throw outside any handler once cancelled. */
function contentOf(file: FileHandle): ReadableStream<Uint8Array> {
  const chunks = file.createReadStream({ highWaterMark: CHUNK_BYTES });
  const reader = chunks[Symbol.asyncIterator]();
  chunks.on("error", (err) => log().error({ err }, "An export could not be read to its end"));
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await reader.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => void chunks.destroy(),
  });
}

/** The file is a copy of rows, so it takes the same rights as reading them now would. */
async function authorise(
  call: AuditedCall,
  link: ExportLink,
  secret: string,
  principal: string | undefined,
): Promise<void> {
  const allowed = await call
    .run(({ session }) => isStillAllowed(link, session, secret))
    .catch((err) => {
      if (!(err instanceof LakehouseError)) throw err;
      log().error({ err }, "A download was refused because access to its tables could not be checked");
      throw new Refusal("temporarily_unavailable", "Your access to its tables cannot be checked now.", { principal });
    });
  if (allowed) return;
  throw new Refusal("access_changed", "Your access to its tables has changed. Export again.", { principal });
}
