// Elements are only ever built from text nodes, so no name or value can become markup.

import morphdom from "./morphdom-esm.js";

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value || value === 0) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Changes only what differs, so that the text selection, the focus and each scroll stay. An `id` follows its element. */
export function fill(id, ...children) {
  const focused = document.activeElement;
  morphdom(document.getElementById(id), html("div", {}, children), {
    childrenOnly: true,
    onBeforeElUpdated: (shown, wanted) => !shown.isEqualNode(wanted),
  });
  // An element that moves loses the focus.
  if (focused !== document.activeElement && focused?.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
}
