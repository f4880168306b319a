export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** The parser stops at a NUL, so one is spelled out. */
export function quoteText(text: string): string {
  const quoted = `'${text.replaceAll("'", "''")}'`;
  return text.includes("\0") ? `(${quoted.replaceAll("\0", "' || chr(0) || '")})` : quoted;
}

/** DuckDB ignores the case of ASCII letters in names, and of no others. */
export function foldName(name: string): string {
  return name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}
