import { messageOf } from "../../errors.js";
import type { Session } from "../../query/session.js";
import { WikiFolder } from "../../semantic/wiki-folder.js";
import { concluding, counted, type Findings, failed } from "./finding.js";
import type { Operator } from "./operator.js";

const HIDDEN = "Until then nobody sees the page, or its caution.";

export function checkWiki(operator: Operator): Findings {
  const folder = new WikiFolder(operator.config.semanticModels);
  const pages = folder.pages();
  async function* findings(): Findings {
    for (const problem of folder.problems()) yield failed(problem, `Correct its front matter. ${HIDDEN}`);
    const problems = await operator.step(async ({ session }) => {
      const names = [...new Set(pages.flatMap(({ tables }) => tables))];
      return new Map(await Promise.all(names.map(async (name) => [name, await problemWith(name, session)] as const)));
    });
    for (const { path, tables } of pages) {
      for (const problem of tables.flatMap((name) => problems.get(name) ?? [])) {
        yield failed(`wiki/${path}.md: ${problem}`, `Correct tables in its front matter. ${HIDDEN}`);
      }
    }
  }
  return concluding(findings(), () => (pages.length ? counted(pages.length, "page") : "none"));
}

async function problemWith(name: string, session: Session): Promise<string | undefined> {
  if (await session.find(name, { shared: true })) return undefined;
  // Only `table` says why: no such table, with the nearest names, or which ones it could mean.
  return session.table(name).then(() => undefined, messageOf);
}
