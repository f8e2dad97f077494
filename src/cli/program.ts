import { Command, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { ENTRY_STATES } from '../outbox/store/entries.ts';
import { TARGETS } from '../targets/targets.ts';
import { profileCommand, replayCommand } from './commands.ts';
import { choices, duration, numberIn, shareIn, text, wholeNumber } from './flag-values.ts';
import { addHistoryFlags } from './history-flags.ts';
import { changeCommand, listCommand, reassignCommand } from './outbox-commands.ts';
import { packageOption } from './package-flags.ts';
import { addReadingFlags, springProfile } from './reading-flags.ts';
import { subcommand, withExamples } from './subcommand.ts';
import type { Terminal } from './terminal.ts';
import { tuneCommand } from './tune-command.ts';

const FALLBACK_KINDS = [...new Set(TARGETS.flatMap(({ fallbacks }) => fallbacks))];
const CLIENTS = TARGETS.flatMap(({ clients }) => clients);

/** The commands, with their flags and examples. */
export function program(terminal: Terminal): Command {
  const root = new Command('switchgear')
    .description("Works out timeouts, breaker and bulkhead settings from a service's own call logs or metrics.")
    .version(manifest.version)
    .exitOverride()
    .showHelpAfterError('Add --help to see what is allowed.')
    .configureOutput({
      writeOut: (text) => terminal.out(text.trimEnd()),
      // A mistyped flag is repeated with its value, which may be an address with a password.
      writeErr: (text) => terminal.err(text.trimEnd().replace(/(?<=:\/\/)\S*@/g, '***@')),
    });
  for (const add of [addDemo, addProfile, addTune, addReplay, addLint, addOutbox]) add(root, terminal);
  return withExamples(root, [
    ['demo', 'See it work, with nothing to set up'],
    ['tune calls.jsonl --out config', 'Turn a log into settings, a fallback, alert rules, a test and a report'],
    ['lint .', "Check a project's settings"],
    ['tune --help', "Show a command's flags, and more examples"],
  ]);
}

function addDemo(root: Command, terminal: Terminal): void {
  subcommand(root, 'demo', 'watch the self-tuning breaker ride out an outage on loopback, then tune from its calls', [
    '--out demo',
    'Keep the results, to open demo/report.html afterwards',
  ])
    .option('--out <dir>', 'keep the recorded calls and what tune writes in this folder', text)
    // Only the demo needs undici, which takes longer to load than a small log takes to tune.
    .action(async (flags) => (await import('./demo/demo.ts')).demoCommand(flags, terminal));
}

function addProfile(root: Command, terminal: Terminal): void {
  const command = subcommand(
    root,
    'profile',
    "show each dependency's traffic, latency and incidents",
    ['calls.jsonl', 'Every dependency in a log'],
    ['calls.jsonl --dependency payments --json', 'One of them, for a script'],
  );
  readsLogs(command).action((paths, flags) => profileCommand(paths, flags, terminal));
}

function addTune(root: Command, terminal: Terminal): void {
  const command = subcommand(
    root,
    'tune',
    'recommend settings, and say whether to apply them',
    ['calls.jsonl --caller-timeout 3s --out config', 'Write settings for a service whose own caller waits 3 s'],
    ['calls.jsonl --target resilience4j --current application.yml', 'Get a patch for a Spring Boot service'],
    ['calls.jsonl --out config', 'Tune again: your edits, pins and comments stay'],
    ['--prometheus http://localhost:9090 --since 7d --match job=shop', "From a week of one service's metrics"],
    ['--name payments --p99 300ms --rate 20', 'With no log at hand'],
  )
    .option('--out <dir>', 'write report.html, the settings, a fallback, alert rules and a test in this folder', text)
    .addOption(
      new Option('--target <library>', 'the library to tune for; that of --current, or else switchgear').choices(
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
    );
  for (const option of TARGETS.flatMap((target) => packageOption(target) ?? [])) command.addOption(option);
  command
    .addOption(
      new Option('--breaker <mode>', 'self-tuning or fixed numbers, in place of whichever does better').choices([
        'auto',
        'fixed',
      ]),
    )
    .option(
      '--force',
      'also tune the values that you edited, unless # pinned, and replace edited rules, tests and report',
    )
    .option('--current <config>', "today's switchgear.yaml or application.yml, if it isn't the one in --out", text)
    .option('--verbose', 'also show every value with its reason, every warning and the whole comparison')
    .addOption(springProfile())
    .option('--caller-timeout <duration>', "how long your service's own caller waits, such as 3s", duration)
    .option('--recovery <duration>', 'how long the dependency takes to come back, such as 45s', duration)
    .option('--probe-early', 'let the cooldown start below the recovery time, and back off')
    .addOption(goodCallWeight())
    .optionsGroup('With no log (give --name too):')
    .option('--p99 <duration>', 'the time within which 99 of 100 healthy calls end', duration)
    .option('--rate <calls>', 'the usual calls a second, of all instances together', numberIn(0.001, 1e6, '20'))
    .option('--error-rate <share>', 'the share of calls that fail in ordinary times, such as 2%', shareIn(0, 0.7))
    .optionsGroup('Options:');
  readsLogs(command).action((paths, flags) => tuneCommand(paths, flags, terminal));
}

function addReplay(root: Command, terminal: Terminal): void {
  const command = subcommand(
    root,
    'replay',
    'show what some settings would have done to a log',
    ['calls.jsonl --config switchgear.yaml', 'Try a change before it ships'],
    ['calls.jsonl --config switchgear.yaml --check', 'In CI: exit with 1 if they lose good calls needlessly'],
    ['calls.jsonl --config application.yml --profile prod', "The same for a Spring profile's Resilience4j settings"],
  )
    .requiredOption('--config <config>', 'the switchgear.yaml or application.yml to replay', text)
    .option('--check', "exit with 1 if the settings lose good calls that they needn't, and say why")
    .option('--caller-timeout <duration>', 'for --check: a call that outlasts this may be cut off', duration)
    .option('--verbose', 'also show the traffic, the incidents and the trips')
    .addOption(springProfile())
    .addOption(goodCallWeight());
  readsLogs(command).action((paths, flags) => replayCommand(paths, flags, terminal));
}

function addLint(root: Command, terminal: Terminal): void {
  const command = subcommand(
    root,
    'lint',
    "check Resilience4j's settings or a switchgear.yaml against the checklist",
    ['.', "A project's settings, sources and alert rules; it exits with 1 if it finds an error"],
    ['. --profile prod --log calls.jsonl --caller-timeout 3s', 'Also the rules that need real traffic'],
  )
    .argument('<path...>', 'configuration files, or project folders with their sources, build files and alert rules')
    .addOption(springProfile())
    .option('--caller-timeout <duration>', "how long your service's own caller waits, such as 3s", duration)
    .option('--recovery <duration>', 'how long a dependency takes to come back, such as 45s', duration)
    .option('--verbose', "also show each breaker's effective values, and the rules that passed or were not checked")
    .option('--json', 'print one JSON object')
    .addOption(new Option('--sarif', 'print SARIF 2.1.0, for code scanning').conflicts('json'))
    .option(
      '--log <log>',
      'also check the settings against these calls; repeat it for more logs',
      (value, earlier: string[] = []) => [...earlier, text(value)],
    );
  const own = command.options.length;
  addReadingFlags(command).action(async (paths, flags) => {
    const idle = command.options.slice(own).find((option) => flags[option.attributeName()] !== undefined);
    if (flags.log === undefined && idle !== undefined)
      command.error(`error: ${idle.long} is about a log; add --log LOG, or leave it out`);
    // The readers of projects, PromQL and Java sources would slow the start of every other command.
    await (await import('./lint-command.ts')).lintCommand(paths, flags, terminal);
  });
}

function addOutbox(root: Command, terminal: Terminal): void {
  const outbox = subcommand(
    root,
    'outbox',
    'list, retry, drop or reassign queued writes',
    ['list outbox.db --state dead', 'See which writes were given up, and why'],
    ['retry outbox.db 17 18', 'Send two of them again'],
  );
  const list = subcommand(outbox, 'list', 'show what an outbox holds, oldest first', [
    'outbox.db --state in-doubt --args',
    'The writes that may or may not have arrived, with their arguments',
  ]);
  picksEntries(list)
    .option('--limit <count>', 'show at most this many entries', wholeNumber, 20)
    .option('--args', "also show each write's arguments")
    .action((store, flags) => listCommand(store, flags, terminal));

  const changes = { retry: 'have entries sent again as soon as may be', drop: 'delete entries for good' } as const;
  for (const action of ['retry', 'drop'] as const) {
    const change = subcommand(
      outbox,
      action,
      changes[action],
      ['outbox.db 17 18', 'Two entries, by the ids that list shows'],
      ['outbox.db --all --state dead --dependency payments', 'Every write to one dependency that was given up'],
    );
    picksEntries(change)
      .argument('[id...]', 'the ids that list shows', (id, ids: number[] = []) => [...ids, wholeNumber(id)])
      .option('--all', 'every entry that the flags match, in place of ids; it needs --state')
      .action((store, ids, flags) => changeCommand(action, store, ids, flags, terminal));
    if (action === 'retry') change.option('--force', 'even dead letters that a later write has overtaken');
  }

  const reassign = subcommand(outbox, 'reassign', 'hand entries to another operation, as after a rename', [
    'outbox.db --operation pay --to-operation charge',
    'The writes that were queued as pay are sent by charge',
  ]);
  picksEntries(reassign)
    .option('--to-operation <name>', "the operation's new name", text)
    .option('--to-dependency <name>', "the dependency's new name", text)
    .option('--force', 'move ordered writes to another dependency too')
    .action((store, flags) => reassignCommand(store, flags, terminal));
}

function picksEntries(command: Command): Command {
  return command
    .argument('<store>', 'a SQLite file, or a postgres:// URL; the password may be in PGPASSWORD')
    .option('--schema <name>', 'the PostgreSQL schema that holds the outbox', text)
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

function readsLogs(command: Command): Command {
  command
    .argument('[log...]', 'logs in any known format, plain or gzip; - is standard input')
    .option('--dependency <name>', 'only this dependency', text)
    .option('--json', 'print one JSON object');
  return addHistoryFlags(addReadingFlags(command));
}
