import { yamlText } from "./files.js";
import type { Survey } from "./survey.js";

// A page is shown to everyone who may see its tables, whatever policies hide. So a stub names no column and no other
// table, and the overview names none at all. Hints to the author are comments, which no agent is shown.

const OVERVIEW_HINT = `Every caller reads this page first. Say what the business does, what period the data covers and how often it
is loaded, and which currency and time zone it uses.`;

const TABLE_HINT = `Below, say what one row is, which rows to leave out, and what people call things. Optional keys:
synonyms: [other, names]
caution: One sentence, attached to every answer from this table.`;

const page = (front: object, hint: string, body: string) => `---\n${yamlText(front, hint)}---\n\n${body}\n`;

export function overviewText(): string {
  return page(
    { title: "Overview" },
    OVERVIEW_HINT,
    "The metrics here were drafted from column names. Each counts or sums every row of its table, with no business\n" +
      "rule applied, so say which metric an answer uses.",
  );
}

export function tablePageText({ table, description }: Survey): string {
  const about = description?.replace(/\s+/g, " ").trim();
  const body = about ? asText(about) : `Nobody has described ${asText(table.name)} yet.`;
  return page({ title: table.name, tables: [table.name] }, TABLE_HINT, body);
}

function asText(text: string): string {
  return text.replace(/\s+/g, " ").replace(/[\\`*[\]<>]|^[#|~+=-]/g, "\\$&");
}
