const DIRECTIVE = /%%|%[<>!\d,]*(?:\{([^}]*)\})?[<>]?(\^?[a-z]{2}(?<=\^..)|[a-z])/gi;
/** One time may be put together from several directives, as in `%{%FT%T}t.%{msec_frac}t%{%z}t`. */
const TIME = /%\{[^}]*\}t(?:[., ]?%\{(?:(?:begin|end):)?(?:[mu]sec_frac|%z|%T|%H:%M:%S)\}t)*/;
const PASTED = /^(?:LogFormat|CustomLog\s+\S+)\s+"(.*)"(?:\s+[\w=!-]+)?$/is;
const VARIABLES: Readonly<Record<string, string>> = {
  r: 'request',
  s: 'status',
  D: 'duration_us',
  v: 'vhost',
  V: 'vhost',
  m: 'method',
  U: 'path',
  h: 'remote_addr',
  a: 'remote_addr',
};

/** Whether a `--log-format` is in Apache's notation and not nginx's. */
export function isApacheFormat(format: string): boolean {
  return !/\$\{?[a-z]/i.test(format) && /%[>{a-z]/i.test(format);
}

/** An Apache `LogFormat`, bare or as it stands in the configuration, in the notation that `compileTemplate` takes. */
export function templateOf(pasted: string): { format: string; marksEnd: boolean } {
  const bare = (PASTED.exec(pasted.trim())?.[1] ?? pasted.trim()).replaceAll('\\"', '"').replaceAll('\\t', '\t');
  const time = TIME.exec(bare)?.[0];
  const timed =
    time === undefined ? bare : bare.replace(time, `\${${time.includes('%d/%b/%Y:') ? 'time_local' : 'time'}}`);
  // A query follows its path with nothing between them.
  const format = timed.replace('%U%q', '%U').replace(DIRECTIVE, (directive, argument = '', letter = '') => {
    if (directive === '%%') return '%';
    return directive === '%t' ? `[\${time_local}]` : `\${${variableOf(letter, argument)}}`;
  });
  return { format, marksEnd: time?.includes('{end:') === true };
}

function variableOf(letter: string, argument: string): string {
  if (letter === 'T') return `duration_${argument || 's'}`;
  const name = argument.toLowerCase().replace(/\W/g, '_');
  if (letter === 'i' && name === 'host') return 'vhost';
  return VARIABLES[letter] ?? (letter === 't' || name === '' ? 'other' : name);
}
