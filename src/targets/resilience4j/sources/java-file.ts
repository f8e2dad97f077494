import { type CstNode, type IToken, lexAndParse } from 'java-parser';
import type { Place } from '../../../lint/rule.ts';

/**
 * An annotation. Each argument is split into the operands of `+`: string literals with their quotes, or dotted names.
 */
export interface JavaAnnotation {
  /** In full, where the file imports it by name. */
  readonly name: string;
  readonly args: ReadonlyMap<string, readonly string[]>;
  readonly at: Place;
}

/** A method. Its types are erased, and have no package. */
export interface JavaMethod {
  readonly name: string;
  readonly returns: string;
  readonly parameters: readonly string[];
  readonly parameterNames: readonly string[];
  readonly modifiers: readonly string[];
  readonly annotations: readonly JavaAnnotation[];
  /** Whether its body throws, or returns a failed future or publisher. */
  readonly throws: boolean;
  /** Every word and literal of its signature. */
  readonly header: readonly string[];
  /** Every word and literal of its body, without a call's type arguments. It is empty if there is no body. */
  readonly words: readonly string[];
  readonly at: Place;
}

/** A field. Its type is erased, and has no package. */
export interface JavaField {
  readonly name: string;
  readonly type: string;
  /** Every word and literal of its annotations and its initialiser. */
  readonly words: readonly string[];
}

/** A class, interface, record or enum. */
export interface JavaType {
  readonly name: string;
  readonly isAbstract: boolean;
  readonly isInterface: boolean;
  readonly supertypes: readonly string[];
  readonly annotations: readonly JavaAnnotation[];
  readonly methods: readonly JavaMethod[];
  readonly fields: readonly JavaField[];
  /** Every word and literal of its constructors. */
  readonly setUp: readonly string[];
  readonly constants: ReadonlyMap<string, readonly string[]>;
}

/** What the rules need of one source file. */
export interface JavaFile {
  readonly path: string;
  readonly imports: readonly string[];
  readonly types: readonly JavaType[];
  /** The names given to a Spring Cloud factory's `create`. */
  readonly created: readonly { readonly terms: readonly string[]; readonly at: Place }[];
}

/** What each type variable is erased to. */
type Erasures = readonly (readonly [variable: string, erased: string])[];

const TYPE = /^(?:class|interface)Declaration$/;
const METHOD = /^(?:method|interfaceMethod)Declaration$/;

/** Parses a source file; `undefined` if it is not valid Java. */
export function parseJava(path: string, text: string): JavaFile | undefined {
  let parsed: ReturnType<typeof lexAndParse>;
  try {
    parsed = lexAndParse(text);
  } catch {
    // The parser's message quotes the source, which may hold a secret.
    return undefined;
  }
  const { cst, tokens } = parsed;
  const at = (node: CstNode): Place => ({ file: path, line: node.location.startLine });
  const imports = outermost(cst, /^importDeclaration$/).map((node) =>
    wordsOf(node)
      .filter((word) => !/^(?:import|static|;)$/.test(word))
      .join(''),
  );

  const annotationsOf = (declaration: CstNode): JavaAnnotation[] =>
    modifiersOf(declaration)
      .flatMap((modifier) => nodesOf(modifier))
      .map((node) => {
        const written = wordsOf(child(node, 'typeName')).join('');
        const pairs = nodesOf(child(node, 'elementValuePairList')).map(
          (pair) => [wordsOf(pair)[0] ?? '', termsOf(wordsOf(child(pair, 'elementValue')))] as const,
        );
        const lone = child(node, 'elementValue');
        const args = new Map(lone === undefined ? pairs : [['value', termsOf(wordsOf(lone))]]);
        return { name: imports.find((each) => each.endsWith(`.${written}`)) ?? written, args, at: at(node) };
      });

  const methodOf = (node: CstNode, outer: Erasures): JavaMethod => {
    const header = child(node, 'methodHeader');
    const declarator = child(header, 'methodDeclarator');
    const variables = new Map([...outer, ...typeVariablesOf(header)]);
    const erased = (type: CstNode | undefined): string =>
      erasure(type).replace(/^\w+/, (name) => variables.get(name) ?? name);
    const words = wordsOf(child(child(node, 'methodBody'), 'block'), /^typeArguments$/);
    const parameters = outermost(declarator, /^variable(?:ParaRegular|Arity)Parameter$/);
    return {
      name: wordsOf(declarator)[0] ?? '',
      returns: erased(child(header, 'result')),
      parameters: parameters.map((parameter) => {
        const dimensions = wordsOf(child(parameter, 'variableDeclaratorId')).slice(1).join('');
        return (
          erased(child(parameter, 'unannType')) + (parameter.name === 'variableArityParameter' ? '[]' : dimensions)
        );
      }),
      parameterNames: parameters.map((each) => wordsOf(each).findLast((word) => /^[\w$]+$/.test(word)) ?? ''),
      modifiers: keywordsOf(node),
      annotations: annotationsOf(node),
      throws:
        /\bthrow\b|\b(?:Mono|Flux|Single|Maybe|Flowable|Observable|Completable) (?:\.|::) error\b|\b(?:failedFuture|failedStage|completeExceptionally|sneakyThrow|orElseThrow) \(/.test(
          words.filter((word) => !word.startsWith('"')).join(' '),
        ),
      header: wordsOf(header),
      words,
      at: at(declarator ?? node),
    };
  };

  const typesOf = (declaration: CstNode): JavaType[] => {
    const type = nodesOf(declaration).find(({ name }) => name.endsWith('Declaration'));
    const body = nodesOf(type).find(({ name }) => name.endsWith('Body'));
    const members = outermost(
      body,
      /^(?:class|interface|method|interfaceMethod|field|constant|constructor)Declaration$/,
    );
    const clauses = nodesOf(type).filter(({ name }) => /Extends$|Implements$/.test(name));
    const fields = members.filter(({ name }) => /^(?:field|constant)Declaration$/.test(name));
    const finals = fields.filter((node) => node.name === 'constantDeclaration' || keywordsOf(node).includes('final'));
    const own: JavaType = {
      name: wordsOf(child(type, 'typeIdentifier')).join(''),
      isAbstract: keywordsOf(declaration).includes('abstract'),
      isInterface: declaration.name === 'interfaceDeclaration',
      supertypes: clauses.flatMap((clause) => outermost(clause, /^classType$/)).map(erasure),
      annotations: annotationsOf(declaration),
      methods: members.filter(({ name }) => METHOD.test(name)).map((node) => methodOf(node, typeVariablesOf(type))),
      fields: fields.flatMap((field) =>
        outermost(field, /^variableDeclarator$/).map((each) => ({
          name: wordsOf(each)[0] ?? '',
          type: erasure(child(field, 'unannType')),
          words: [...modifiersOf(field), each].flatMap((part) => wordsOf(part)),
        })),
      ),
      setUp: members.filter(({ name }) => name === 'constructorDeclaration').flatMap((each) => wordsOf(each)),
      constants: new Map(
        finals
          .flatMap((field) => outermost(field, /^variableDeclarator$/))
          .map((each) => [wordsOf(each)[0] ?? '', termsOf(wordsOf(each).slice(2))]),
      ),
    };
    return [own, ...members.filter(({ name }) => TYPE.test(name)).flatMap(typesOf)];
  };

  const images = tokens.map(({ image }) => image);
  const factories = images.flatMap((word, index) =>
    word.endsWith('CircuitBreakerFactory')
      ? [images[images[index + 1] === '<' ? images.indexOf('>', index) + 1 : index + 1]]
      : [],
  );
  const created = tokens.flatMap(({ image, startLine }, index) => {
    if (image !== 'create' || images[index - 1] !== '.' || !factories.includes(images[index - 2])) return [];
    return [
      { terms: termsOf(images.slice(index + 2, images.indexOf(')', index))), at: { file: path, line: startLine } },
    ];
  });
  return { path, imports, types: outermost(cst, TYPE).flatMap(typesOf), created };
}

function partsOf(node: CstNode | undefined): (CstNode | IToken)[] {
  return Object.values(node?.children ?? {}).flat();
}

function nodesOf(node: CstNode | undefined): CstNode[] {
  return partsOf(node).filter((part) => 'children' in part);
}

function child(node: CstNode | undefined, name: string): CstNode | undefined {
  return nodesOf(node).find((each) => each.name === name);
}

function outermost(node: CstNode | undefined, names: RegExp): CstNode[] {
  return nodesOf(node).flatMap((each) => (names.test(each.name) ? [each] : outermost(each, names)));
}

/** A node's tokens in the order of the source. */
function wordsOf(node: CstNode | undefined, skipped?: RegExp): string[] {
  const tokensOf = (each: CstNode | undefined): IToken[] =>
    partsOf(each).flatMap((part) => (!('children' in part) ? [part] : skipped?.test(part.name) ? [] : tokensOf(part)));
  return tokensOf(node)
    .sort((a, b) => a.startOffset - b.startOffset)
    .map(({ image }) => image);
}

function termsOf(words: readonly string[]): string[] {
  const terms = [''];
  for (const word of words) terms.push(word === '+' ? '' : `${terms.pop()}${word}`);
  return terms;
}

function modifiersOf(declaration: CstNode): CstNode[] {
  return nodesOf(declaration).filter(({ name }) => name.endsWith('Modifier'));
}

function keywordsOf(declaration: CstNode): string[] {
  return modifiersOf(declaration).flatMap((modifier) => wordsOf(modifier, /^annotation$/));
}

function typeVariablesOf(declaration: CstNode | undefined): Erasures {
  return outermost(child(declaration, 'typeParameters'), /^typeParameter$/).map((each) => [
    wordsOf(each)[0] ?? '',
    erasure(nodesOf(child(each, 'typeBound'))[0]) || 'Object',
  ]);
}

function erasure(type: CstNode | undefined): string {
  return wordsOf(type, /^(?:typeArguments|annotation)$/)
    .join('')
    .replace(/.*\./, '');
}
