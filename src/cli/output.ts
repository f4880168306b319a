/** Control characters but newline and tab, other line breaks, the marks that reorder text, and two that YAML forbids. */
const UNPRINTABLE = /[^\P{Cc}\n\t]|[\u2028-\u202e\u2066-\u2069\ufffe\uffff]/gu;

/** Data is written by others, and a terminal would obey the escape sequences in it. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** A value on one line, which a terminal shows as text, and which JSON and YAML read back exactly. */
export const quoted = (value: unknown): string => printable(JSON.stringify(value ?? null));

/** Exact when piped, and made safe for a terminal. */
export function print(text: string, stream: NodeJS.WriteStream = process.stdout): void {
  stream.write(`${stream.isTTY ? printable(text) : text}\n`);
}

export function fail(message: string): void {
  print(message, process.stderr);
  process.exitCode = 1;
}

/** A reader such as `head` may stop listening, which is no failure of ours. */
export function ignoreClosedPipes(): void {
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") fail(`error: the output could not be written: ${error.message}`);
  });
}

/** One word for a POSIX shell, whatever it holds. */
export function shellWord(text: string): string {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
