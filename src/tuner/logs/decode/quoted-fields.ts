/** Splits a line at spaces outside double quotes, and drops those quotes. Only a quote before a space closes a field. */
export function quotedFields(line: string): string[] {
  const fields: string[] = [];
  for (let from = 0; from < line.length; ) {
    const quoted = line[from] === '"';
    const found = quoted ? line.indexOf('" ', from + 1) : line.indexOf(' ', from);
    const to = found !== -1 ? found : line.length - Number(quoted && line.endsWith('"'));
    fields.push(line.slice(from + Number(quoted), to));
    from = to + 1 + Number(quoted);
  }
  return fields;
}
