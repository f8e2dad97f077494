/** What an element may hold. Text always stays text. */
export type Child = Node | string | false | undefined;

/** Makes an element from a name such as `p` or `span.badge.bad`. */
export function element(name: string, ...children: Child[]): HTMLElement {
  const [tag, ...classes] = name.split('.');
  const made = document.createElement(tag as string);
  if (classes.length > 0) made.className = classes.join(' ');
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

/** Makes a parent's children like these, and touches only what differs, so that focus, selection and open details last. */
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
