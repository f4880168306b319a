import { codeOf, outsideQuotes, tidied } from "../sql-text.js";

const STANDARD = new Set(
  `abs avg cast ceil ceiling char_length coalesce count dense_rank exp extract first_value floor lag last_value lead ln
  lower max min mod nullif position power rank row_number sqrt stddev_pop stddev_samp substring sum trim upper var_pop
  var_samp decimal`.split(/\s+/),
);

/** SQL as DuckDB prints it, in the standard's spelling. There `/` cuts a quotient of integers, so it is given a float. */
export function ansi(sql: string): string {
  return outsideQuotes(tidied(sql), (code) =>
    code
      .replace(/(?<! \* 1e0) \/ /g, " * 1e0 / ")
      .replaceAll(" != ", " <> ")
      .replaceAll(" !~~ ", " NOT LIKE ")
      .replaceAll(" ~~ ", " LIKE "),
  );
}

/** The functions and operators in it that another engine may lack or read differently. */
export function beyondAnsi(sql: string): string[] {
  const code = codeOf(sql);
  const functions = [...code.matchAll(/(\w+)\(/g)].map(([, name = ""]) => name.toLowerCase());
  return [
    ...new Set([
      ...functions.filter((name) => !STANDARD.has(name)),
      ...(code.match(/\/\/|!?~~\*|->>?|\*\*|\^/g) ?? []),
    ]),
  ];
}

export const dialects = (expression: string) => ({ dialects: [{ dialect: "ANSI_SQL", expression }] });
