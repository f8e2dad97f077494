import { Command, CommanderError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { ConfigError } from '../config/error.ts';
import { printable } from '../config/printable.ts';
import { OutboxError } from '../fallback/outbox/database.ts';
import { ENTRY_STATES } from '../fallback/outbox/entries.ts';
import { TARGETS } from '../targets/targets.ts';
import { LogError } from '../tuner/logs/log-format.ts';
import { profileCommand, replayCommand } from './commands.ts';
import { choices, duration, javaPackage, numberIn, shareIn, text, wholeNumber } from './flag-values.ts';
import { addLintCommand, LintFailure } from './lint-command.ts';
import { changeCommand, listCommand } from './outbox-commands.ts';
import { addReadingFlags, springProfile } from './reading-flags.ts';
import { type Terminal, UsageError } from './terminal.ts';
import { tuneCommand } from './tune-command.ts';

const LINT_ERRORS = 1;
const BAD_INPUT = 2;
const FALLBACK_KINDS = [...new Set(TARGETS.flatMap(({ fallbacks }) => fallbacks))];
const CLIENTS = TARGETS.flatMap(({ clients }) => clients);

/** Runs the command line, and gives its exit code. */
export async function main(args: readonly string[], terminal: Terminal): Promise<number> {
  try {
    await program(terminal).parseAsync(args, { from: 'user' });
    return 0;
  } catch (error) {
    if (error instanceof LintFailure) return LINT_ERRORS;
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_INPUT;
    if (![LogError, ConfigError, UsageError, OutboxError].some((kind) => error instanceof kind)) throw error;
    terminal.err(`error: ${printable((error as Error).message)}`);
    return BAD_INPUT;
  }
}

/** The commands and their flags. */
export function program(terminal: Terminal): Command {
  const root = new Command('switchgear')
    .description("Works out timeouts, breaker and bulkhead settings from a service's own call logs.")
    .version(manifest.version)
    .exitOverride()
    .showHelpAfterError('Add --help to see what is allowed.')
    .configureOutput({
      writeOut: (text) => terminal.out(text.trimEnd()),
      writeErr: (text) => terminal.err(text.trimEnd()),
    });
  const command = (name: string, description: string, example: string): Command =>
    subcommand(root, name, description, example);

  command('demo', 'watch a breaker ride out an outage on loopback, then tune from its calls', '--out demo')
    .option('--out <dir>', 'keep the recorded calls and what tune writes in this folder', text)
    // Only the demo needs undici, which takes longer to load than a small log takes to tune.
    .action(async (flags) => (await import('./demo/demo.ts')).demoCommand(flags, terminal));

  readsLogs(command('profile', "show each dependency's traffic, latency and incidents", 'calls.jsonl')).action(
    (paths, flags) => profileCommand(paths, flags, terminal),
  );

  readsLogs(
    command('tune', 'recommend settings, with the evidence for each', 'calls.jsonl --caller-timeout 3s --out config')
      .option('--out <dir>', 'write report.html, the settings, a fallback, alert rules and a test in this folder', text)
      .addOption(
        new Option('--target <library>', 'the library to tune for; switchgear unless given').choices(
          TARGETS.map(({ name }) => name),
        ),
      )
      .option(
        '--fallback <[name=]kind>',
        `in place of the suggested fallback: ${FALLBACK_KINDS.join(', ')}; repeat it for each name`,
        choices(FALLBACK_KINDS),
      )
      .option(
        '--client <[name=]client>',
        `the client to write it for: ${TARGETS.map(({ name, clients }) => `${clients.join(', ')} (${name})`).join('; ')}`,
        choices(CLIENTS),
      )
      .option('--java-package <name>', 'the package of the Java code, for resilience4j', javaPackage)
      .option('--force', 'replace the settings, rules, tests and report even if they were edited')
      .option('--current <config>', 'also replay the settings in this switchgear.yaml or application.yml', text)
      .addOption(springProfile())
      .option('--caller-timeout <duration>', "how long your service's own caller waits, such as 3s", duration)
      .option('--recovery <duration>', 'how long the dependency takes to come back, such as 45s', duration)
      .option('--probe-early', 'let the cooldown start below the recovery time, and back off')
      .addOption(goodCallWeight())
      .optionsGroup('With no log (give --name too):')
      .option('--p99 <duration>', 'the time within which 99 of 100 healthy calls end', duration)
      .option('--rate <calls>', 'the usual calls a second, of all instances together', numberIn(0.001, 1e6, '20'))
      .option('--error-rate <share>', 'the share of calls that fail in ordinary times, such as 2%', shareIn(0, 0.7))
      .optionsGroup('Options:'),
    '[log...]',
  ).action((paths, flags) => tuneCommand(paths, flags, terminal));

  readsLogs(
    command('replay', 'show what some settings would have done to a log', 'calls.jsonl --config switchgear.yaml')
      .requiredOption('--config <config>', 'the switchgear.yaml or application.yml to replay', text)
      .addOption(springProfile())
      .addOption(goodCallWeight()),
  ).action((paths, flags) => replayCommand(paths, flags, terminal));

  addLintCommand(root, terminal);
  addOutboxCommands(command('outbox', 'list, retry or drop queued writes', 'list outbox.db --state dead'), terminal);
  return root;
}

function subcommand(parent: Command, name: string, description: string, example: string): Command {
  const path = parent.parent === null ? name : `${parent.name()} ${name}`;
  return parent
    .command(name)
    .description(description)
    .addHelpText('after', `\nExample:\n  switchgear ${path} ${example}`);
}

function addOutboxCommands(outbox: Command, terminal: Terminal): void {
  picksEntries(subcommand(outbox, 'list', 'show what an outbox holds, oldest first', 'outbox.db --state in-doubt'))
    .option('--limit <count>', 'show at most this many entries', wholeNumber, 20)
    .option('--args', "also show each write's arguments")
    .action((store, flags) => listCommand(store, flags, terminal));

  const changes = { retry: 'have entries sent again as soon as may be', drop: 'delete entries for good' } as const;
  for (const action of ['retry', 'drop'] as const) {
    picksEntries(subcommand(outbox, action, changes[action], 'outbox.db 17 18'))
      .argument('[id...]', 'the ids that list shows', (id, ids: number[] = []) => [...ids, wholeNumber(id)])
      .option('--all', 'every entry that the flags match, in place of ids; it needs --state')
      .action((store, ids, flags) => changeCommand(action, store, ids, flags, terminal));
  }
}

function picksEntries(command: Command): Command {
  return command
    .argument('<store>', 'a SQLite file, or a postgres:// URL; the password may be in PGPASSWORD')
    .option('--dependency <name>', 'only this dependency', text)
    .option('--operation <name>', 'only this operation', text)
    .addOption(new Option('--state <state>', 'only entries in this state').choices(ENTRY_STATES))
    .option('--key <key>', 'only this idempotency key', text)
    .option('--ordering-key <key>', 'only this ordering key', text)
    .option('--json', 'print one JSON object');
}

function goodCallWeight(): Option {
  const about = 'how many doomed calls sent are as bad as one good call lost; 1 unless given';
  return new Option('--good-call-weight <weight>', about).argParser(numberIn(0.01, 100, '5'));
}

function readsLogs(command: Command, logs = '<log...>'): Command {
  return addReadingFlags(
    command
      .argument(logs, 'logs in any known format, plain or gzip; - is standard input')
      .option('--dependency <name>', 'only this dependency', text)
      .option('--json', 'print one JSON object'),
  );
}
