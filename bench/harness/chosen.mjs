/** The case and the contender that a measuring script was given on its command line. */
export function chosen({ cases }) {
  const [id, contender] = process.argv.slice(2);
  const found = cases.find((each) => each.id === id && each.contenders.includes(contender));
  if (found !== undefined) return { ...found, contender };
  const choices = cases.map((each) => `  ${each.id} ${each.contenders.join('|')}`);
  console.error(`Give a case and a contender:\n${choices.join('\n')}`);
  process.exit(2);
}
