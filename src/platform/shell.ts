/** `text` as one word of a shell line, for the commands that hints suggest. */
export function quote(text: string): string {
  return /^[\w.:@/=+-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
