import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageFolders, sourcesOf } from './support/built.ts';

/** The licences under which code may be bundled. Read the terms of any other before adding it. */
const ACCEPTED = ['MIT', 'Apache-2.0', 'BlueOak-1.0.0'];
const LICENCE_FILE = /^(?:licen[cs]e|copying)/i;
const NOTICE_FILE = /^(?:notice|third-?party)/i;

/** The text of each file in a folder whose name matches. */
const textsIn = (folder, pattern) =>
  readdirSync(folder)
    .filter((file) => pattern.test(file))
    .sort()
    .map((file) => readFileSync(join(folder, file), 'utf8'))
    .map((text) => text.replace(/[ \t\r]+$/gm, '').replace(/^\n+|\n+$/g, ''));

const packages = packageFolders(sourcesOf()).map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  return { name, version, license, licences: textsIn(folder, LICENCE_FILE), notices: textsIn(folder, NOTICE_FILE) };
});

test.each(packages)('$name has an accepted licence, and ships its text', ({ license, licences }) => {
  expect(ACCEPTED).toContain(license);
  expect(licences).not.toEqual([]);
});

test('THIRD-PARTY.md covers what is bundled; if the change is meant, run `npm run notices:update`', async () => {
  // Packages with the same texts share one section.
  const namesByText = new Map();
  for (const { name, licences, notices } of packages) {
    const text = [...licences, ...notices].map((each) => `\`\`\`\`text\n${each}\n\`\`\`\`\n`).join('\n');
    namesByText.set(text, [...(namesByText.get(text) ?? []), name]);
  }
  await expect(
    [
      '# Third-party code\n',
      'The built package includes code from these packages. uPlot is also in each `report.html`. The licence of each package follows the table, with its NOTICE file if it ships one.\n',
      '`npm run notices:update` writes this file from the build.\n',
      '| Package | Version | Licence |\n|---|---|---|',
      `${packages.map(({ name, version, license }) => `| ${name} | ${version} | ${license} |`).join('\n')}\n`,
      ...[...namesByText].map(([text, names]) => `## ${names.join(', ')}\n\n${text}`),
    ].join('\n'),
  ).toMatchFileSnapshot('../THIRD-PARTY.md');
});
