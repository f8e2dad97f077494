import { resolve } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { ENTRIES } from './support/installed.ts';

const typesOf = (files) => resolve(files.import.replace(/mjs$/, 'd.mts'));
const program = ts.createProgram(
  ENTRIES.map(([, files]) => typesOf(files)),
  { module: ts.ModuleKind.NodeNext, types: [] },
);
const checker = program.getTypeChecker();
const printer = ts.createPrinter({ removeComments: true });

const unaliased = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
const byName = (a, b) => a.name.localeCompare(b.name, 'en');

/** The statements of the build that declare a symbol. Another package's symbols, and members, have none. */
function statementsOf(symbol) {
  return (symbol.declarations ?? [])
    .map((node) => (ts.isVariableDeclaration(node) ? node.parent.parent : node))
    .filter(({ parent }) => parent && ts.isSourceFile(parent) && parent.fileName.startsWith(resolve('dist')));
}

/** A declaration without what users can't see: private members, and the suffix by which the bundler tells names apart. */
function declarationOf(symbol) {
  return statementsOf(symbol)
    .map((node) => printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()))
    .join('\n')
    .replace(/^ +(?:#private|private (?!constructor)).*\n|^declare |(?<=\w)\$\d+\b/gm, '');
}

/** The other declarations of the build that these mention, however indirectly. */
function mentionedBy(symbols) {
  const found = new Set(symbols);
  const visit = (node) => {
    const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
    if (symbol) found.add(unaliased(symbol));
    ts.forEachChild(node, visit);
  };
  for (const symbol of found) statementsOf(symbol).forEach(visit);
  return [...found].filter((symbol) => !symbols.includes(symbol) && statementsOf(symbol).length > 0);
}

test('the public API is as api.md has it; if the change is meant, run `npm run api:update`', async () => {
  const section = (title, ...parts) => `## ${title}\n\n\`\`\`ts\n${parts.join('\n\n')}\n\`\`\`\n`;
  const shown = [];
  const sections = ENTRIES.map(([specifier, files]) => {
    const module = checker.getSymbolAtLocation(program.getSourceFile(typesOf(files)));
    const exported = checker.getExportsOfModule(module).sort(byName);
    const fresh = exported.map(unaliased).filter((symbol) => !shown.includes(symbol));
    shown.push(...fresh);
    const names = exported.map(
      (each) => `    ${unaliased(each).flags & ts.SymbolFlags.Value ? '' : 'type '}${each.name},\n`,
    );
    return section(specifier, `export {\n${names.join('')}};`, ...fresh.map(declarationOf));
  });
  const others = mentionedBy(shown).sort(byName).map(declarationOf);
  await expect(
    [
      '# Public API\n',
      '`npm run api:update` writes this file from the built declarations. Each declaration stands under the first entry point that exports it.\n',
      ...sections,
      section('Mentioned above, but not exported', ...others),
    ].join('\n'),
  ).toMatchFileSnapshot('../api.md');
});
