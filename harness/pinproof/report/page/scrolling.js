// A table that is wider than the screen says that it scrolls, and starts where the outcomes change.
function boundaryIn(box) {
  const differsFromLast = (tile) => {
    const last = tile.parentElement.previousElementSibling?.querySelector("a.tile");
    return last && last.matches(".good") !== tile.matches(".good");
  };
  const edges = box.querySelectorAll(".edge");
  return edges[1] ?? edges[0] ?? box.querySelector(".regressed") ?? [...box.querySelectorAll("a.tile")].find(differsFromLast);
}

const placed = new WeakSet();
const resizing = new ResizeObserver((entries) => {
  for (const { target: box } of entries) {
    const overflows = box.scrollWidth > box.clientWidth + 1;
    box.nextElementSibling.hidden = !overflows;
    const boundary = overflows && !placed.has(box) && boundaryIn(box);
    if (!boundary) continue;
    placed.add(box);
    // The rows' labels stay in view, so the middle of what is left lies beyond them.
    const labels = box.querySelector("th[scope=row]")?.offsetWidth ?? 0;
    const offset = boundary.getBoundingClientRect().left - box.getBoundingClientRect().left;
    box.scrollLeft += offset - (box.clientWidth + labels) / 2;
  }
});
for (const box of document.querySelectorAll(".scroll")) {
  box.after(make("p", { className: "faint sideways", hidden: true }, "← Scrolls sideways →"));
  resizing.observe(box);
}
