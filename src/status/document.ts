import { createHash } from 'node:crypto';

/** The build inlines `page/` here as text, so that a service that bundles its code needs no file at run time. */
declare const STATUS_PAGE: { readonly script: string; readonly style: string };

const hashOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/**
 * The page's HTML, and a Content-Security-Policy that lets only its own script and style run. The HTML is static: it
 * has no figures and no text from users.
 */
export function statusDocument(): { html: string; policy: string } {
  const { script, style } = STATUS_PAGE;
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Dependencies</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<header><h1>Dependencies</h1><p id="summary" role="status"></p><p id="source">Loading…</p></header>
<p id="lost" role="alert" hidden></p>
<aside id="process" aria-label="This process" hidden></aside>
<nav aria-label="Dependencies to look at" hidden></nav>
<noscript>This page needs JavaScript. Add ?format=json to its address for the figures.</noscript>
<main></main>
<script>${script}</script>
</html>
`;
  return { html, policy };
}
