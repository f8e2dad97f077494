import { type Command, InvalidArgumentError, Option } from 'commander';
import { UNIT_MS } from '../tuner/logs/log-format.ts';
import { faultOfMapping } from '../tuner/logs/renaming.ts';
import { list, shareIn, text, wholeNumber } from './flag-values.ts';

/** Adds the flags that say what a log doesn't say itself. They arrive as `LogOptions` and `LogCoverage`. */
export function addReadingFlags(command: Command): Command {
  const units = Object.keys(UNIT_MS);
  return command
    .optionsGroup('Reading a log:')
    .option('--instances <count>', "how many instances' calls are merged in a log that doesn't name them", wholeNumber)
    .option('--instance-column <column>', "the column that names each call's pod or instance, or none", text)
    .option('--sample-rate <share>', 'the share of calls that the log holds, such as 10%', shareIn(0.0001, 1))
    .option('--name <name>', 'take all calls as one dependency of this name', text)
    .option(
      '--dependency-column <column>',
      "the column, field or span attribute that names each call's dependency",
      text,
    )
    .option(
      '--rename <from=to>',
      'your own name for a dependency of the log; repeatable, and * matches any text',
      mapping,
    )
    .option('--operation-column <column>', "the column with each call's operation or path, or none", text)
    .option('--log-format <format>', "nginx's log_format or Apache's LogFormat, if it is a custom one", text)
    .option('--time-column <column>', "the column with each call's time", text)
    .addOption(new Option('--time-unit <unit>', 'the unit of a time that is a number').choices(units))
    .addOption(
      new Option('--time-marks <moment>', "whether that time is the call's start (the default) or end").choices([
        'start',
        'end',
      ]),
    )
    .addOption(
      new Option('--date-order <order>', 'how to read a date such as 01/02/2025').choices(['dmy', 'mdy', 'ymd']),
    )
    .option('--duration-column <column>', "the column with each call's duration", text)
    .addOption(new Option('--duration-unit <unit>', 'the unit of that duration').choices(units))
    .addOption(new Option('--decimal <mark>', 'the decimal mark in a number such as 1,234').choices(['point', 'comma']))
    .option(
      '--status-column <column>',
      "the column with each call's HTTP status or result, or none if all succeeded",
      text,
    )
    .option('--success <statuses>', 'more statuses that mean success, separated by commas', list)
    .option('--failure <statuses>', 'more statuses that mean failure, separated by commas', list)
    .option('--skip-unreadable', 'go on past many rows with one fault');
}

/** Adds one `FROM=TO` to those before it. */
function mapping(value: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = value.lastIndexOf('=');
  const [from, to] = [value.slice(0, Math.max(0, equals)).trim(), value.slice(equals + 1).trim()];
  const fault = faultOfMapping(from, to);
  if (fault !== undefined) throw new InvalidArgumentError(fault);
  if (Object.hasOwn(earlier, from) && earlier[from] !== to)
    throw new InvalidArgumentError('That name is renamed twice. Keep one of the two.');
  return { ...earlier, [from]: to };
}

/** The flag that says which of a Spring configuration's profiles are active. */
export function springProfile(): Option {
  const about = 'the Spring profiles to read, in place of spring.profiles.active';
  return new Option('--profile <names>', about).argParser((value, earlier?: string[]) =>
    list(text(value), earlier).map((name) => name.trim()),
  );
}
