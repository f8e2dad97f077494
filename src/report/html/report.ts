import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Findings } from '../findings.ts';
import { dependencySection } from './dependency-section.ts';
import { html, Markup } from './markup.ts';
import { firstVerdicts, headline, whatToDo } from './opening.ts';
import { outputs, type ShownFile } from './outputs.ts';
import { overview } from './overview.ts';
import { ranked } from './ranked.ts';
import { type Inputs, source } from './source.ts';
import { firstTerms } from './terms.ts';

/** The findings of `tune` as one page that needs no network. */
export function htmlReport(findings: Findings, inputs: Inputs, files: readonly ShownFile[]): string {
  const dependencies = ranked(findings);
  const script = asset('#report-script');
  const hash = createHash('sha256').update(script).digest('base64');
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-${hash}'">
<link rel="icon" href="data:,">
<title>Switchgear: ${headline(dependencies)}</title>
<style>${new Markup(asset('#report-style'))}</style>
<header>
<p class="masthead">Switchgear tuning report</p>
<h1>${headline(dependencies)}</h1>
${firstVerdicts(dependencies)}
<div class="pair"><div>${whatToDo(dependencies, files)}</div><div><h2>What this is</h2>${source(findings, inputs)}</div></div>
${firstTerms(findings.goodCallWeight)}
</header>
<main>
${dependencies.length > 1 && overview(dependencies, findings.goodCallWeight)}
${dependencies.map((each) => each.id && dependencySection(each, findings))}
${outputs(files, dependencies)}
</main>
<script>${new Markup(script)}</script>
`.text;
}

/** The build makes these from `report/page`, and package.json says where they are. */
function asset(name: string): string {
  return readFileSync(createRequire(import.meta.url).resolve(name), 'utf8');
}
