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
  return String(part)
    .replace(/[^\n]+/g, printable)
    .replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A table whose first row is its headings. */
export function table(kind: string, [head = [], ...rows]: readonly (readonly Part[])[]): Markup {
  const body = rows.map(
    ([first, ...cells]) => html`<tr><th scope="row">${first}${cells.map((cell) => html`<td>${cell}`)}`,
  );
  return html`<div class="scroll"><table class="${kind}"><thead><tr>${head.map((cell) => html`<th scope="col">${cell}`)}<tbody>${body}</table></div>`;
}
