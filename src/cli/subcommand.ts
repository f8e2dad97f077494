import type { Command } from 'commander';

/** What to type after a command's name, and what that does. */
export type Example = readonly [args: string, about: string];

/** Adds a command whose help ends in examples. */
export function subcommand(parent: Command, name: string, description: string, ...examples: Example[]): Command {
  return withExamples(parent.command(name).description(description), examples);
}

/** Ends a command's help with examples, each under a comment so that both lines can be pasted. */
export function withExamples(command: Command, examples: readonly Example[]): Command {
  const lines = examples.map(([args, about]) => `  # ${about}\n  ${`${pathOf(command)} ${args}`.trimEnd()}`);
  return command.addHelpText('after', `\nExamples:\n${lines.join('\n\n')}`);
}

function pathOf(command: Command): string {
  return command.parent === null ? command.name() : `${pathOf(command.parent)} ${command.name()}`;
}
