import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { showCount } from '../../tuner/base/format.ts';
import type { DependencyFindings, Findings } from '../findings.ts';
import { worstFirst } from '../verdicts.ts';
import { legend, showScore } from '../wording.ts';
import { dependencySection, verdictTag } from './dependency-section.ts';
import { html, Markup, table } from './markup.ts';

/** A file that goes with the report, shown in it ready to copy. */
export interface ShownFile {
  readonly file: string;
  readonly about: string;
  readonly text: string;
  /** Shown in place of the text, where that may hold a secret. */
  readonly shown?: string;
  /** The dependency that it is for, unless it is for all. */
  readonly name?: string | undefined;
}

/** More would make a page too large to pass around. */
const MAX_IN_FULL = 30;

/** The findings as one page that needs no network. */
export function htmlReport(findings: Findings, files: readonly ShownFile[]): string {
  const { goodCallWeight, coverage } = findings;
  const dependencies = worstFirst(findings);
  const inFull = dependencies.slice(0, MAX_IN_FULL);
  const shown = files.filter(({ name }) => name === undefined || inFull.some((each) => each.name === name));
  const script = asset('#report-script');
  const hash = createHash('sha256').update(script).digest('base64');
  const only = dependencies.length === 1 ? dependencies[0]?.name : undefined;
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-${hash}'">
<link rel="icon" href="data:,">
<title>Switchgear: ${only ?? `${dependencies.length} dependencies`}</title>
<style>${new Markup(asset('#report-style'))}</style>
<h1>Switchgear tuning report</h1>
${coverage && html`<p class="note">${coverage}</p>`}
${only === undefined && overview({ ...findings, dependencies })}
${inFull.map((each, index) => each.tuning && dependencySection(each, each.tuning, `dependency-${index}`, goodCallWeight))}
<section id="outputs">
<h2>The outputs</h2>
${shown.map(
  ({
    file,
    about,
    text,
    shown = text,
  }) => html`<details><summary><code>${file}</code> ${about}${shown !== text && ', without your other options'}</summary>
<button type="button">Copy</button><pre>${shown}</pre></details>`,
)}
</section>
<footer>${legend(findings).map((line) => html`<p>${line}</p>`)}</footer>
<script>${new Markup(script)}</script>
`.text;
}

function overview({ dependencies, goodCallWeight }: Findings): Markup {
  const rows = dependencies.map(({ name, profile, replay }, index) => [
    index < MAX_IN_FULL ? html`<a href="#dependency-${index}">${name}</a>` : name,
    verdictTag(dependencies[index] as DependencyFindings),
    ...[profile.calls, profile.failures, profile.incidents.length].map((count) => showCount(count)),
    ...[replay?.recommended, replay?.defaults, replay?.noBreaker].map((result) => showScore(result, goodCallWeight)),
  ]);
  const head = [
    'dependency',
    'verdict',
    'calls',
    'failures',
    'incidents',
    'misjudged: recommended',
    'defaults',
    'no breaker',
  ];
  const rest = `The first ${MAX_IN_FULL} are shown in full. For another, tune with --dependency.`;
  return html`${table('figures', [head, ...rows])}${dependencies.length > MAX_IN_FULL && html`<p class="hint">${rest}</p>`}`;
}

/** The build makes these from `report/page`, and package.json says where they are. */
function asset(name: string): string {
  return readFileSync(createRequire(import.meta.url).resolve(name), 'utf8');
}
