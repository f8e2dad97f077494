import { CONFIG_FILE } from '../../config/load.ts';
import { stringLiteral } from '../user-text.ts';

/** The fallbacks that `tune` can write. */
export const FALLBACK_KINDS = ['stale', 'default', 'none', 'queue', 'reconcile'] as const;

/** How the service reaches the dependency: over HTTP, or through any other client, such as a database's. */
export const CLIENTS = ['http', 'other'] as const;

/** What a log can't say about the code to write. */
export interface ModuleChoice {
  readonly fallback: (typeof FALLBACK_KINDS)[number];
  readonly client: (typeof CLIENTS)[number];
}

interface Kind {
  readonly imports: readonly string[];
  readonly writes: boolean;
  readonly parameters: readonly string[];
  readonly options: readonly string[];
}

const OUTBOX = [
  "// From sqliteOutbox() in 'switchgear/sqlite', or postgresOutbox() in 'switchgear/postgres'.",
  'outbox: Outbox,',
];
const IDEMPOTENT = [
  '// A write that may have been sent gives its caller WRITE_IN_DOUBT. Make this true only if the upstream',
  '// applies each idempotency key once; then every failed write is queued.',
  'idempotent: false,',
];

const KINDS: Readonly<Record<ModuleChoice['fallback'], Kind>> = {
  stale: {
    imports: ['stale'],
    writes: false,
    parameters: [],
    options: [
      '// The last good value for the same argument. maxAge is assumed: set it to what your users can bear.',
      "fallback: stale({ maxAge: '10m', scope }),",
    ],
  },
  default: {
    imports: [],
    writes: false,
    parameters: [],
    options: [
      '// The answer while the dependency is unwell: any plain value, or a function of the cause.',
      'fallback: null,',
    ],
  },
  none: {
    imports: [],
    writes: false,
    parameters: [],
    options: ['// No fallback: while the breaker is open, a call fails at once with CIRCUIT_OPEN and retryAfterMs.'],
  },
  queue: {
    imports: ['type Outbox', 'queue'],
    writes: true,
    parameters: OUTBOX,
    options: [
      ...IDEMPOTENT,
      '// The caller gets { queued: true } once the write is on disk.',
      'fallback: queue({ outbox, orderingKey }),',
    ],
  },
  reconcile: {
    imports: ['type Outbox', 'reconcile'],
    writes: true,
    parameters: [
      ...OUTBOX,
      '// These hear what became of a queued write. After a crash they may hear it twice.',
      'onResult: (result: unknown, write: { idempotencyKey: string }) => unknown,',
      'onRefusal: (error: Error, write: { idempotencyKey: string }) => unknown,',
    ],
    options: [
      ...IDEMPOTENT,
      'fallback: reconcile({',
      '  outbox,',
      '  orderingKey,',
      "  provisional: ({ idempotencyKey }) => ({ status: 'pending' as const, idempotencyKey }),",
      '  onResult,',
      '  onRefusal,',
      '}),',
    ],
  },
};

const READ_RESPONSE = [
  '  const text = await response.text();',
  "  if (!response.ok) throw Object.assign(new Error('HTTP ' + response.status), { status: response.status });",
  "  return text === '' ? null : JSON.parse(text);",
  '},',
];
const HTTP_READ = [
  'async ({ fetch }, path: string): Promise<unknown> => {',
  '  const response = await fetch(path);',
  ...READ_RESPONSE,
];
const HTTP_WRITE = [
  'async ({ fetch }, path: string, body: unknown): Promise<unknown> => {',
  "  const headers = { 'content-type': 'application/json' };",
  "  const response = await fetch(path, { method: 'POST', headers, body: JSON.stringify(body) });",
  ...READ_RESPONSE,
];

/** The last parameter of the generated function, for the choice that a fallback needs its user to make. */
function choiceOf({ fallback, client }: ModuleChoice): string[] {
  const args = client === 'http' ? `path: string${KINDS[fallback].writes ? ', body: unknown' : ''}` : 'input: Input';
  if (KINDS[fallback].writes) {
    return [
      '// Writes with one key go one at a time, in order. The default keeps all of them in order, which is slow on a',
      '// busy service. Name what a write changes, such as its account, or give false if any order will do.',
      `orderingKey: ((${args}) => string | number) | false = () => 'all',`,
    ];
  }
  if (fallback !== 'stale') return [];
  const scope = `scope: 'shared' | ((${args}) => unknown)`;
  if (client !== 'http') {
    return [
      "// Whose answer it is: 'shared' if it is the same for everyone, or a function that names the caller.",
      `${scope},`,
    ];
  }
  return [
    '// The request below says nothing of who is asking, so everyone shares its answer. If you add a user to it,',
    '// give a function here that names that user.',
    `${scope} = 'shared',`,
  ];
}

const OWN_WORK = [
  '// Give your client context.signal, and context.timeout.read as its own timeout.',
  'work: (context: CallContext, input: Input) => Promise<Output>,',
];

const MATCHES = `
/**
 * Whether a request belongs to an operation that is named for its path, such as /items/:id or POST /orders. A plain
 * word fills no placeholder, since /items/search may be another endpoint. It keeps the dependency's timeouts.
 */
function matches(operation: string, method: string, path: string): boolean {
  const request = (method === 'GET' ? '' : method + ' ') + path.replace(/[?#].*/s, '').replace(/(.)\\/$/, '$1');
  const [wanted, segments] = [operation.split('/'), request.split('/')];
  const fits = (want: string, segment = '') => want === segment || (/^[:{<[*$]/.test(want) && !/^[a-z_.-]*$/i.test(segment));
  return segments.length === wanted.length && wanted.every((want, at) => fits(want, segments[at]));
}
`;

/** The lines that send each call through the operation that has its timeouts, under the name `usual`. */
function routing(usual: 'read' | 'write', http: boolean): string[] {
  const method = usual === 'read' ? 'GET' : 'POST';
  const operation = http ? `tuned().find((name) => matches(name, '${method}', path))` : 'operationOf(input)';
  const [first, all] = http ? ['path: string', usual === 'read' ? '' : ', body: unknown'] : ['input: Input', ''];
  const [own, args] = [first, first + all].map((each) => each.replace(/: \w+/g, ''));
  const parameters = first + all;
  return [
    '',
    `// Each name under \`operations\` in ${CONFIG_FILE} has timeouts of its own. Each call goes through the operation\n  // of its name, or else through '${usual}'.`,
    'const tuned = () => Object.keys(guarded.settings.operations ?? {});',
    `const declared = new Map([...new Set(['${usual}', ...tuned()])].map((name) => [name, declare(name)]));`,
    'const named = (name: string) => declared.get(name) ?? declared.set(name, declare(name)).get(name)!;',
    `const pick = (${first}) => named(${operation} ?? '${usual}');`,
    '// Calls like a single operation.',
    'type Call = ReturnType<typeof declare>;',
    "const routed = (limits: Parameters<Call['with']>[0]): Call =>",
    `  Object.assign((${parameters}) => pick(${own}).with(limits)(${args}), {`,
    `    sourced: (${parameters}) => pick(${own}).with(limits).sourced(${args}),`,
    `    invalidate: (${parameters}) => pick(${own}).invalidate(${args}),`,
    "    with: (more: Parameters<Call['with']>[0]) => routed({ ...limits, ...more }),",
    '  });',
    '',
  ];
}

const OPERATION_OF = [
  `// Names a call's operation, so that it gets any timeouts under \`operations\` in ${CONFIG_FILE}.`,
  'operationOf: (input: Input) => string | undefined = () => undefined,',
];

/** A TypeScript module with the guarded dependency and one operation, whose fallback is of the chosen kind. */
export function guardModule(name: string, { fallback, client }: ModuleChoice): string {
  const kind = KINDS[fallback];
  const http = client === 'http';
  const operation = kind.writes ? 'write' : 'read';
  const literal = stringLiteral(name);
  const imports = [...(http ? [] : ['type CallContext', 'dependency']), ...kind.imports];
  const indented = (depth: number, lines: readonly string[]): string[] =>
    lines.map((line) => line && '  '.repeat(depth) + line);
  return [
    `// This file is yours to edit. The timeouts, the breaker and the bulkhead come from ${CONFIG_FILE}.`,
    ...(imports.length === 0 ? [] : [`import { ${imports.join(', ')} } from 'switchgear';`]),
    "import type { Config } from 'switchgear/config';",
    ...(http ? ["import { httpDependency } from 'switchgear/http';"] : []),
    '',
    "/** Call it once, with loadConfig(path) from 'switchgear/config', and share what it returns. */",
    `export function guard${http ? '' : '<Input, Output>'}(`,
    ...indented(1, [
      'config: Config,',
      ...(http
        ? [`// Give undefined if ${CONFIG_FILE} has the origin or a baseUrl.`, 'origin: string | undefined,']
        : OWN_WORK),
      ...kind.parameters,
      ...choiceOf({ fallback, client }),
      ...(http ? [] : OPERATION_OF),
    ]),
    ') {',
    `  const name = ${literal};`,
    `  const guarded = ${http ? 'httpDependency(name, config.httpOptions(name, origin === undefined ? {} : { origin }))' : 'dependency(name, config.options(name))'};`,
    '  const declare = (operation: string) => guarded.operation(',
    ...indented(2, ['operation,', ...(http ? (kind.writes ? HTTP_WRITE : HTTP_READ) : ['work,']), '{']),
    ...indented(3, kind.options),
    '    },',
    '  );',
    ...indented(1, routing(operation, http)),
    '  // Give `dependency` to exportToPrometheus() or exportToOpenTelemetry(): the alert rules need its metrics.',
    `  return { dependency: guarded, ${operation}: routed({}) };`,
    '}',
    http ? MATCHES : '',
  ].join('\n');
}
