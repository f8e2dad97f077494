import { simpleName } from '../config/exceptions.ts';
import { resolveText, type Scope } from '../config/placeholders.ts';
import { dottedId, relaxed } from '../config/property.ts';
import type { GuardedCall } from './guarded-calls.ts';
import type { Declared, JavaSources } from './java-sources.ts';
import type { Service } from './service.ts';

// Works out which upstream a call goes to. The results are only compared, never shown.

const URL_START = /^(?:https?|lb|grpc):\/\/(?:[^/@]*@)?([\w.:-]+)(?:\/([\w-]+))?/;
/** A name that says that it holds an address. */
const ADDRESS = /url|uri|endpoint|host/i;
const CLIENT_TYPE = /^(?:RestClient|RestTemplate|WebClient)$/;

/**
 * The upstream of a call, if the code shows exactly one: by its Feign client, or by the URL that it writes out or takes
 * from a constant or a property. It looks in the method, then in the helpers and fields that it uses, then in its class.
 */
export function upstreamOf(call: GuardedCall, service: Service): string | undefined {
  const { feign, method, type, file } = call;
  if (feign !== undefined) return feign.name;
  const { sources } = service;
  const helpers = type.methods.filter(({ name }) => method.words.includes(name) && name !== method.name);
  const used = [method, ...helpers].flatMap(({ words }) => words);
  const fields = [...new Set(used)].flatMap((word) => sources.field(word, call) ?? []);
  const searches = [
    () => addressesIn(method.words, call, service),
    () => addressesIn(used, call, service),
    () => fields.flatMap(({ field, owner }) => feignNameOf(sources.find(field.type, owner.file), sources) ?? []),
    () =>
      fields.flatMap(({ field }) =>
        CLIENT_TYPE.test(field.type) ? addressesOfBean(field.name, field.words, service) : [],
      ),
    () => addressesIn(type.setUp, { type, file }, service),
  ];
  for (const search of searches) {
    const found = new Set(search());
    if (found.size > 0) return found.size === 1 ? [...found][0] : undefined;
  }
  return undefined;
}

/**
 * The upstream that a URL stands for: its host. Services behind one proxy differ by the first part of their path, so
 * that counts too where the property is named for it, as in `services.cart=http://proxy/cart`.
 */
export function upstreamAt(text: string, scope: Scope, key: string = ''): string | undefined {
  const resolved = resolveText(text, scope);
  if ('needs' in resolved) return ADDRESS.test(`${key} ${text.split('}')[0]}`) ? resolved.needs : undefined;
  const [, host, first = ''] = URL_START.exec(resolved.text) ?? [];
  const isNamedForPath = first.length > 2 && first !== 'api' && relaxed(key).includes(relaxed(first));
  return host && (isNamedForPath ? `${host}/${first}` : host);
}

function addressesIn(words: readonly string[], owner: Declared, service: Service): string[] {
  const { sources, environment } = service;
  const ofLiteral = (word: string): string[] =>
    /^"(?:\$\{|\w+:\/\/)/.test(word)
      ? [upstreamAt(word.slice(1, -1), environment, /^"\$\{([^:}]*)/.exec(word)?.[1]) ?? []].flat()
      : [];
  return words.flatMap((word, index) => {
    if (word.startsWith('"')) return ofLiteral(word);
    const isMember = words[index - 1] === '.' && words[index - 2] !== 'this';
    if (/^[A-Z][A-Z\d_]+$/.test(word)) {
      const value = sources.evaluate([isMember ? `${words[index - 2]}.${word}` : word], owner.file);
      if (value !== undefined) return ofLiteral(`"${value}"`);
    }
    const found = isMember ? undefined : sources.field(word, owner);
    const written = found?.field.words.flatMap(ofLiteral) ?? [];
    if (written.length > 0 || isMember) return written;
    const holder = found?.field.type ?? (/^[A-Z]/.test(words[index - 1] ?? '') ? words[index - 1] : undefined);
    const declared = holder ?? words[words.indexOf(word) - 1] ?? '';
    return /(?:Config\w*|Prop\w*|Settings|Urls?|Endpoints)$/.test(declared)
      ? ofAccessors(accessorsAfter(words, index), declared, environment)
      : [];
  });
}

/** The properties that `config.getCart().url()` reads: `cart` and `url`. */
function accessorsAfter(words: readonly string[], index: number): string[] {
  const [dot, name = '', open, close] = words.slice(index + 1, index + 5);
  if (dot !== '.' || open !== '(' || close !== ')') return [];
  return [relaxed(name.replace(/^get(?=[A-Z])/, '')), ...accessorsAfter(words, index + 4)];
}

function ofAccessors(ids: readonly string[], holder: string, scope: Scope): string[] {
  if (ids.length === 0) return [];
  const path = ids.join('.');
  const properties = scope.sources.flat().filter((each) => dottedId(each).endsWith(`.${path}`));
  // The first property of each name is the one in effect.
  const inEffect = new Map(properties.toReversed().map((each) => [dottedId(each), each]));
  const found = [...inEffect].flatMap(([key, { text }]) => upstreamAt(text, scope, key) ?? []);
  if (found.length === 1) return found;
  // With no such property in the files, only the accessors of a class of addresses are known to differ.
  return found.length === 0 && ADDRESS.test(holder) ? [`${holder}.${path}`] : [];
}

function feignNameOf(declared: Declared | undefined, sources: JavaSources): string | undefined {
  const args = declared?.type.annotations.find(({ name }) => simpleName(name) === 'FeignClient')?.args;
  const terms = args?.get('name') ?? args?.get('value');
  return declared && terms && sources.evaluate(terms, declared.file);
}

/** The addresses in the `@Bean` method that a client's field or its `@Qualifier` names. */
function addressesOfBean(field: string, declaration: readonly string[], service: Service): string[] {
  const name = /^"([\w]+)"$/.exec(declaration[declaration.indexOf('Qualifier') + 2] ?? '')?.[1] ?? field;
  return service.sources
    .parsedWith('@Bean', ` ${name}(`)
    .flatMap((file) =>
      file.types.flatMap((type) =>
        type.methods
          .filter((method) => method.name === name)
          .flatMap(({ header, words }) => addressesIn([...header, ...words], { type, file }, service)),
      ),
    );
}
