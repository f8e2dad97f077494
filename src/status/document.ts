import { createHash } from 'node:crypto';

/** The build puts `page/` here as text, so that a service that bundles its code has no file to find. */
declare const STATUS_PAGE: { readonly script: string; readonly style: string };

const hashOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** The page, which holds no figure and no user's text, and the policy that lets nothing else run in it. */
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
<noscript>This page needs JavaScript. Add ?format=json to its address for the figures.</noscript>
<main></main>
<script>${script}</script>
</html>
`;
  return { html, policy };
}
