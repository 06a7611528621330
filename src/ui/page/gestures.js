// Dragging the graph, and the keys that the browser does not already handle.

export function panByDragging(pane) {
  pane.addEventListener("pointerdown", (down) => {
    if (down.pointerType === "mouse" && down.target.closest("svg") && !down.target.closest("a")) {
      pane.setPointerCapture(down.pointerId);
      down.preventDefault();
    }
  });
  pane.addEventListener("pointermove", (move) => {
    if (pane.hasPointerCapture(move.pointerId)) pane.scrollBy(-move.movementX, -move.movementY);
  });
}

/** Scrolls only the pane, and only if its chosen item is not all in view. */
export function reveal(pane) {
  const chosen = pane.querySelector("[aria-current]")?.getBoundingClientRect();
  const view = pane.getBoundingClientRect();
  const toCentre = (start, end) =>
    chosen[start] < view[start] || chosen[end] > view[end] ? (chosen[start] + chosen[end] - view[start] - view[end]) / 2 : 0;
  if (chosen) pane.scrollBy(toCentre("left", "right"), toCentre("top", "bottom"));
}

/** `/` goes to the search, the arrows go through the list, and Enter in the search opens the first match. */
export function listKeys(search, list) {
  addEventListener("keydown", (key) => {
    const stops = [search, ...list.querySelectorAll("a")];
    const place = stops.indexOf(document.activeElement);
    const step = { ArrowDown: 1, ArrowUp: -1 }[key.key];
    if (key.key === "/" && place !== 0) search.focus();
    else if (key.key === "Enter" && place === 0) stops[1]?.click();
    else if (step && place >= 0) stops[place + step]?.focus();
    else return;
    key.preventDefault();
  });
}
