import { styleText } from 'node:util';

const STYLES = { heading: 'bold', error: 'red', warning: 'yellow', good: 'green' } as const;

/** Why some text should catch the eye. Its words must say so too, for a reader without colour. */
export type Emphasis = keyof typeof STYLES;

/** Marks text on one line, or leaves it alone where there is no emphasis. */
export type Paint = (emphasis: Emphasis | undefined, text: string) => string;

/** For pipes, files and readers who want no colour. */
export const plain: Paint = (_, text) => text;

/** For a terminal. The caller has already checked the stream, so Node's own check of stdout is turned off. */
export const coloured: Paint = (emphasis, text) =>
  emphasis === undefined ? text : styleText(STYLES[emphasis], text, { validateStream: false });
