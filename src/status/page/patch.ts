/**
 * Updates a parent's children to match `wanted`. Nodes are kept and changed as little as possible, so that the focus,
 * the selection and open `<details>` survive.
 */
export function patch(parent: Node, wanted: readonly Node[]): void {
  const spare = new Map<string, ChildNode[]>();
  for (const child of parent.childNodes) spare.set(identityOf(child), [...(spare.get(identityOf(child)) ?? []), child]);
  const children = wanted.map((next) => {
    const old = spare.get(identityOf(next))?.shift();
    if (old !== undefined) update(old, next);
    return old ?? next;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  if (children.some((child, index) => parent.childNodes[index] !== child)) arrange(parent, children);
}

function identityOf(node: Node): string {
  return node instanceof Element
    ? `${node.tagName} ${node.getAttribute('data-key') ?? node.getAttribute('class')}`
    : 'text';
}

function update(old: Node, next: Node): void {
  if (old.isEqualNode(next)) return;
  if (old instanceof Text) updateText(old, (next as Text).data);
  else {
    updateAttributes(old as HTMLElement, next as HTMLElement);
    patch(old, [...next.childNodes]);
  }
}

/** Replaces only the part that differs, so that a selection in the rest of the text stays. */
function updateText(old: Text, text: string): void {
  const { data } = old;
  const shared = Math.min(data.length, text.length);
  let [head, tail] = [0, 0];
  while (head < shared && data[head] === text[head]) head++;
  while (head + tail < shared && data.at(-1 - tail) === text.at(-1 - tail)) tail++;
  old.replaceData(head, data.length - head - tail, text.slice(head, text.length - tail));
}

function updateAttributes(old: HTMLElement, next: HTMLElement): void {
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    // It is the reader who opens and closes `<details>`.
    if (name === 'open' || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    // The Content-Security-Policy forbids setting a style as an attribute.
    else if (name === 'style') old.style.cssText = value;
    else old.setAttribute(name, value);
  }
}

/** A node that is moved loses the focus and the selection. So the child in use stays, and the others move around it. */
function arrange(parent: Node, children: readonly Node[]): void {
  const selection = getSelection() as Selection;
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = selection;
  const holding = (node: Node | null): number => children.findIndex((child) => child.contains(node));
  const focused = holding(document.activeElement);
  const fixed = focused >= 0 ? focused : holding(anchorNode);

  let following: Node | null = null;
  for (let index = children.length - 1; index >= 0; index--) {
    const child = children[index] as Node;
    const isInPlace = child.parentNode === parent && child.nextSibling === following;
    if (index !== fixed && !isInPlace) parent.insertBefore(child, following);
    following = child;
  }
  // The selection may be in another child than the focus.
  const hasMoved = selection.anchorNode !== anchorNode || selection.focusNode !== focusNode;
  if (hasMoved && !isCollapsed && anchorNode && focusNode) {
    selection.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  }
}
