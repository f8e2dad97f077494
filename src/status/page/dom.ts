/** A child of an element. A string is always inserted as text, never as HTML. */
export type Child = Node | string | false | undefined;

/** Makes an element from a name such as `p` or `span.badge.bad`. */
export function element(name: string, ...children: Child[]): HTMLElement {
  const [tag, ...classes] = name.split('.');
  const made = document.createElement(tag as string);
  if (classes.length > 0) made.className = classes.join(' ');
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

/**
 * Updates a parent's children to match `wanted`. Only nodes that differ are touched, so that focus, selection and open
 * `<details>` survive.
 */
export function patch(parent: Node, wanted: readonly Node[]): void {
  wanted.forEach((next, index) => {
    const old = parent.childNodes[index];
    if (old === undefined) parent.appendChild(next);
    else if (isSameKind(old, next)) patch(old, [...next.childNodes]);
    else if (!old.isEqualNode(next)) old.replaceWith(next);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

function isSameKind(old: Node, next: Node): boolean {
  if (!(old instanceof HTMLElement && next instanceof HTMLElement)) return false;
  return old.tagName === next.tagName && old.className === next.className && old.style.cssText === next.style.cssText;
}
