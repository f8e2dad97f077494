import { basename } from 'node:path';
import { showCount } from '../../tuner/base/format.ts';
import { html, type Markup, sentence, tag, verbatim } from './markup.ts';
import type { Ranked } from './ranked.ts';

/** A file that goes with the report. */
export interface ShownFile {
  /** Its path within the folder. */
  readonly file: string;
  readonly about: string;
  /** The file to the byte, unless there is an `excerpt`. */
  readonly text: string;
  /** Set if `text` is not the file. It says what it is. */
  readonly excerpt?: string | undefined;
  /** Why `tune` left the file that was there, if it did. */
  readonly kept?: string | undefined;
  /** The dependency that it is for, unless it is for all. */
  readonly name?: string | undefined;
  /** Set on the files that the reader is told to apply. */
  readonly role?: 'settings' | 'patch';
  readonly notes?: readonly string[];
}

/** A link to one of the files. */
export function fileLink(file: ShownFile, files: readonly ShownFile[]): Markup {
  return html`<a href="#file-${files.indexOf(file)}"><code>${file.file}</code></a>`;
}

/** The files, ready to copy. Of a dependency that isn't shown in full, only the edited ones are there. */
export function outputs(files: readonly ShownFile[], dependencies: readonly Ranked[]): Markup {
  const inFull = new Set(dependencies.filter(({ isInFull }) => isInFull).map(({ name }) => name));
  const shown = files.filter(({ name, excerpt }) => name === undefined || inFull.has(name) || excerpt !== undefined);
  const others = files.length - shown.length;
  return html`<section id="outputs"><h2>The files</h2>
<p class="hint">These are in the folder with this report. Copy and Save give a file exactly as it is there.
${files.some(({ kept }) => kept) && html`${tag('kept')} marks one that was there already, and that this tuning left alone.`}</p>
${shown.map((each) => output(each, files.indexOf(each)))}
${others > 0 && html`<p class="hint">The folder has ${showCount(others, 'more file')}, for the other dependencies.</p>`}
</section>`;
}

function output({ file, about, text, excerpt, kept, notes = [] }: ShownFile, index: number): Markup {
  const actions = html`<p class="actions"><button type="button" data-copy>Copy</button>
<button type="button" data-save="${basename(file)}">Save</button> <span role="status"></span></p>`;
  // HTML drops a line end that follows <pre>, so there is one for it to drop.
  return html`<details id="file-${index}"><summary><code>${file}</code> ${kept && tag('kept')} ${excerpt && tag('not the file')}
<small>${about}${kept && `. ${sentence(`kept: ${kept}`)}`}</small></summary>
${notes.map((note) => html`<p class="note">${note}</p>`)}
${excerpt ? html`<p class="note">${excerpt} Take the file itself from the folder.</p>` : actions}
${text !== '' && html`<pre>\n${verbatim(text)}</pre>`}</details>`;
}
