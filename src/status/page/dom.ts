/** A child of an element. A string is always inserted as text, never as HTML. */
export type Child = Node | string | false | undefined;

/** Makes an element from a name such as `p` or `span.badge.trouble`. */
export function element(name: string, ...children: Child[]): HTMLElement {
  const [tag, ...classes] = name.split('.');
  const made = document.createElement(tag as string);
  if (classes.length > 0) made.className = classes.join(' ');
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

/** Sets some attributes of an element, and returns it. */
export function withAttributes<Made extends Element>(made: Made, attributes: Record<string, string>): Made {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** Gives an element an identity among its siblings, so that `patch` moves it and doesn't rewrite it as another. */
export function keyed(key: string, made: HTMLElement): HTMLElement {
  return withAttributes(made, { 'data-key': key });
}

/** Places an element within its parent's width, by shares of that width. */
export function placed(made: HTMLElement, shares: { left?: number; width?: number }): HTMLElement {
  for (const [side, share] of Object.entries(shares)) made.style.setProperty(side, `${(share * 100).toFixed(1)}%`);
  return made;
}
