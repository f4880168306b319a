import { extname } from "node:path";
import { Readable } from "node:stream";
import type { Lakehouse } from "../../../lakehouse.js";
import { log } from "../../../log.js";
import { Refusal } from "../../refusal.js";
import { EXPORTS_PATH, linkedName } from "../export-links.js";
import type { Route } from "../route.js";

/** In the audit record's `tool`. No tool's name has brackets. */
const DOWNLOAD = "(download)";

const MEDIA_TYPES: Readonly<Record<string, string>> = {
  ".arrow": "application/vnd.apache.arrow.file",
  ".parquet": "application/vnd.apache.parquet",
  ".csv": "text/csv; charset=utf-8",
};

/** Hands an export to the caller who made it. A link that is another's, altered or expired is the same as none. */
export function exportsRoute(lakehouse: Lakehouse): Route {
  return {
    path: EXPORTS_PATH,
    methods: ["GET"],
    async handle(request, { caller }) {
      const startedAt = new Date();
      const { principal } = caller;
      const name = linkedName(new URL(request.url), caller, lakehouse.config.secret);
      const file = name && (await (await lakehouse.exports()).open(name));
      if (!file) throw new Refusal("not_found", "There is no such export. It may have expired.", { principal });
      try {
        lakehouse.audit({
          startedAt,
          caller,
          tool: DOWNLOAD,
          arguments: { file: name, bytes: file.bytes },
          tables: [],
          snapshots: [],
          policies: [],
          outcome: "ok",
          durationMs: Date.now() - startedAt.getTime(),
        });
      } catch (err) {
        await file.handle.close();
        log().error({ err }, "A download was refused because it could not be audited");
        throw new Refusal("temporarily_unavailable", "The audit log cannot be written.", { principal });
      }
      const content = file.handle.createReadStream({ signal: request.signal, highWaterMark: 256 * 1024 });
      // Counted in chunks, where the default of Node 20 would queue as many chunks as one has bytes.
      const body = Readable.toWeb(content, { strategy: { highWaterMark: 2 } });
      return new Response(body, {
        headers: {
          "content-type": MEDIA_TYPES[extname(name)] ?? "application/octet-stream",
          "content-length": String(file.bytes),
          "content-disposition": `attachment; filename="${name}"`,
        },
      });
    },
  };
}
