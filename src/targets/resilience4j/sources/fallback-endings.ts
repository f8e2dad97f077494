import type { JavaMethod } from './java-file.ts';
import type { Declared, JavaSources } from './java-sources.ts';

/** How a fallback ends: it always answers, it may fail in its turn, or that depends on code that was not read. */
export type Ending = 'answers' | 'may throw' | { readonly needs: string };

/** Libraries whose methods don't throw for the sake of it, unless they are handed the exception. */
const WELL_KNOWN = /^(?:java|javax|jakarta|reactor|lombok|io\.micrometer|org\.(?:slf4j|springframework|apache))\./;
const KEYWORD = /^(?:if|for|while|switch|catch|try|return|synchronized|assert|yield|case|else|do|super|this)$/;
/** Methods that only print an exception. */
const PRINTS = /^(?:print\w*|format\w*|valueOf|append|log|setCause|get\w*(?:Message|StackTrace\w*))$/;
const SOUNDS_FATAL = /throw|raise|fail|propagate|reject|error/i;
const MAX_METHODS = 200;

/** One call, or one method reference, in a body. */
interface CallSite {
  readonly name: string;
  /** The variable or type before the dot. It is empty for the object's own method, and missing after an expression. */
  readonly receiver: string | undefined;
  readonly passesException: boolean;
}

/** Follows a fallback of `owner` through every method that it calls: its own, inherited ones and other classes'. */
export function endingOf(fallback: JavaMethod, owner: Declared, sources: JavaSources): Ending {
  const seen = new Set<JavaMethod>();
  const follow = (method: JavaMethod, self: Declared): Ending => {
    if (method.throws) return 'may throw';
    if (seen.has(method)) return 'answers';
    seen.add(method);
    if (method.words.length === 0 || seen.size > MAX_METHODS) return { needs: `the body of ${method.name}` };
    const home = sources.ancestry(self).known.find(({ type }) => type.methods.includes(method)) ?? self;
    return worst(callSites(method).map((site) => enter(site, method, home, self)));
  };

  const enter = (site: CallSite, method: JavaMethod, home: Declared, self: Declared): Ending => {
    const { name, receiver, passesException } = site;
    const unknown = { needs: `the source of ${name}, which ${method.name} calls, to see if it throws` };
    const isLogged = PRINTS.test(name) || /^(?:log|\w*logger)$/i.test(receiver ?? '');
    const byName = !isLogged && (passesException || SOUNDS_FATAL.test(name)) ? unknown : 'answers';
    if (receiver === undefined) return byName;
    if (exceptionsOf(method).includes(receiver)) return 'answers';

    const { imports, types } = home.file;
    const typeName = receiver === '' ? undefined : typeOf(receiver, method, self, sources);
    const named = imports.filter((each) => each.endsWith(`.${typeName ?? name}`));
    const imported = named.length > 0 ? named : imports.filter((each) => /\.[A-Z]\w*\.\*$/.test(each));
    const holders =
      receiver === ''
        ? [
            self,
            ...types.map((type) => ({ type, file: home.file })),
            ...imported.flatMap((each) => sources.findImported(each.slice(0, each.lastIndexOf('.'))) ?? []),
          ]
        : [(typeName && sources.find(typeName, home.file)) || []].flat();
    for (const holder of holders) {
      const methods = sources
        .ancestry(holder)
        .known.flatMap(({ type }) => type.methods.filter((each) => each.name === name));
      if (methods.length > 0) return worst(methods.map((each) => follow(each, holder)));
    }
    const [holder] = holders;
    const isWellKnown = named.length > 0 && named.every((each) => WELL_KNOWN.test(each));
    if (isWellKnown || isLogged || (holder === undefined && named.length === 0)) return byName;
    // A method that the project's own type neither declares nor inherits is generated, as an accessor or a builder is.
    const isGenerated =
      holder !== undefined &&
      (receiver !== '' || /^(?:get|is)[A-Z]/.test(name)) &&
      sources.ancestry(holder).foreign.every((each) => each === 'Serializable');
    return isGenerated ? 'answers' : unknown;
  };
  return follow(fallback, owner);
}

/** The ending of several methods together, of which any may run. */
export function worst(endings: readonly Ending[]): Ending {
  return endings.includes('may throw') ? 'may throw' : (endings.find((each) => each !== 'answers') ?? 'answers');
}

function exceptionsOf({ parameters, parameterNames }: JavaMethod): string[] {
  return parameterNames.filter((_, index) => /(?:Throwable|Exception|Error)$/.test(parameters[index] ?? ''));
}

function callSites(method: JavaMethod): CallSite[] {
  const { words } = method;
  const exceptions = exceptionsOf(method);
  return words.flatMap((name, index) => {
    const before = words[index - 1];
    const isCall = (words[index + 1] === '(' && before !== 'new' && before !== '@') || before === '::';
    if (!isCall || !/^[a-z_$][\w$]*$/.test(name) || KEYWORD.test(name) || name === 'new') return [];
    const target = before === '.' || before === '::' ? (words[index - 2] ?? '') : 'this';
    const isPlain =
      /^[\w$]+$/.test(target) && (target === 'this' || words[index - 3] !== '.' || words[index - 4] === 'this');

    // The exception counts as passed where it is an argument itself, or its cause is.
    let passesException = false;
    for (let at = index + 2, depth = before === '::' ? 0 : 1; depth > 0 && at < words.length; at++) {
      const word = words[at] ?? '';
      depth += word === '(' ? 1 : word === ')' ? -1 : 0;
      const isWhole =
        words[at + 1] === '.' ? words[at + 2] === 'getCause' && words[at + 5] !== '.' : words[at - 1] !== '+';
      if (depth === 1 && exceptions.includes(word) && isWhole) passesException = true;
    }
    const receiver = /^(?:this|super)$/.test(target) ? '' : isPlain || /^[A-Z]/.test(target) ? target : undefined;
    return [{ name, receiver, passesException }];
  });
}

/** The type of a local variable, a parameter or a field. Any other capitalised name is a type itself. */
function typeOf(name: string, method: JavaMethod, self: Declared, sources: JavaSources): string | undefined {
  const { words, parameters, parameterNames } = method;
  const local = words.findIndex((word, index) => /^[A-Z]/.test(word) && words[index + 1] === name);
  return (
    words[local] ??
    parameters[parameterNames.indexOf(name)] ??
    sources.field(name, self)?.field.type ??
    (/^[A-Z]/.test(name) ? name : undefined)
  );
}
