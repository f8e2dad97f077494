import { printable } from '../../config/printable.ts';

/** Text that is HTML already. */
export class Markup {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

type Part = Markup | string | number | false | undefined | readonly Part[];

/** A template tag that escapes every interpolated value, except `Markup`. */
export function html(literals: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(String.raw({ raw: literals }, ...parts.map(render)));
}

function render(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (part === undefined || part === false) return '';
  if (typeof part === 'object') return part.map(render).join('');
  return verbatim(String(part).replace(/[^\n]+/g, printable)).text;
}

/** Text that the page must hold character for character, as a file to be copied. */
export function verbatim(text: string): Markup {
  return new Markup(text.replace(/[&<>"'\r]/g, (character) => `&#${character.charCodeAt(0)};`));
}

/** A table. On a narrow screen each row becomes a card, in which each cell is labelled with its column's heading. */
export function table(kind: string, head: readonly string[], rows: readonly (readonly Part[])[]): Markup {
  const body = rows.map(([first, ...cells]) => {
    const labelled = cells.map((cell, index) => html`<td data-label="${head[index + 1]}">${cell}`);
    return html`<tr><th scope="row">${first}${labelled}`;
  });
  return html`<table class="${kind}"><thead><tr>${head.map((cell) => html`<th scope="col">${cell}`)}<tbody>${body}</table>`;
}

/** A word or two as a label, which the style sheet colours by the word. */
export function tag(word: string): Markup {
  return html`<span class="tag" data-word="${word}">${word}</span>`;
}

/** A list of names, each with its value or its meaning. */
export function definitions(kind: string, entries: readonly (readonly [name: Part, meaning: Part])[]): Markup {
  return html`<dl class="${kind}">${entries.map(([name, meaning]) => html`<div><dt>${name}<dd>${meaning}</div>`)}</dl>`;
}

/** A clause as a sentence. */
export function sentence(clause: string): string {
  return `${clause.replace(/^[a-z]/, (first) => first.toUpperCase())}.`;
}
