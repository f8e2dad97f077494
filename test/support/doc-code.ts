import { readFileSync } from 'node:fs';
import { compileFunction } from 'node:vm';
import ts from 'typescript';

const compilerOptions = {
  module: 'commonjs',
  target: 'es2022',
  esModuleInterop: true,
  experimentalDecorators: true,
  emitDecoratorMetadata: true,
};

/** Each `ts` example of a page, with the line that it starts on. */
export function examplesOf(page) {
  const text = readFileSync(page, 'utf8');
  return [...text.matchAll(/^```ts\n(.*?)^```/gms)].map(({ 1: code, index }) => ({
    code,
    line: text.slice(0, index).split('\n').length,
  }));
}

/** The code of the one example on a page that has this text in it. */
export function exampleWith(page, text) {
  const found = examplesOf(page).filter(({ code }) => code.includes(text));
  if (found.length !== 1) throw new Error(`${page} has ${found.length} examples with ${text}`);
  return found[0].code;
}

/**
 * Runs an example as it stands, in this process, and gives its exports. `modules` has what it imports, by name, `env` is
 * its `process.env`, and `declared` has a value for each thing that it only declares.
 */
export async function runExample(code, { modules, env = {}, declared = {} }) {
  const require = (name) => {
    if (name.startsWith('node:')) return process.getBuiltinModule(name);
    if (!(name in modules)) throw new Error(`The example imports ${name}, which is not among its modules`);
    return modules[name];
  };
  const scope = { exports: {}, require, process: Object.create(process, { env: { value: env } }), ...declared };
  const { outputText } = ts.transpileModule(code, { compilerOptions });
  await compileFunction(`return (async () => {${outputText}\n})()`, Object.keys(scope))(...Object.values(scope));
  return scope.exports;
}
