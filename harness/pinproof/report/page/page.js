// Holds shared helpers, the copy buttons and the arrow keys. It runs as one module with filters.js and cell.js.
const { marks, releases, checks, cells } = JSON.parse(document.getElementById("data").textContent);
const cellsById = new Map(cells.map((cell) => [cell.id, cell]));

const linkTo = (cell) => `#cell=${encodeURIComponent(cell.id)}`;

function cellAt(hash) {
  if (!hash.startsWith("#cell=")) return undefined;
  try {
    return cellsById.get(decodeURIComponent(hash.slice("#cell=".length)));
  } catch {
    return undefined; // A link that was cut in the middle of an escape.
  }
}

// Strings become text nodes, so nothing in a result is ever read as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copyable button")) return;
  const code = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(code);
    target.textContent = "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

// Each grid is one tab stop, so that Tab does not have to pass through every cell.
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
for (const body of document.querySelectorAll(".grid tbody")) {
  const links = body.querySelectorAll("a");
  let stop = links[0];
  for (const link of links) link.tabIndex = link === stop ? 0 : -1;
  body.addEventListener("focusin", ({ target }) => {
    stop.tabIndex = -1;
    stop = target;
    stop.tabIndex = 0;
  });
  body.addEventListener("keydown", (event) => {
    if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    neighbour(body, event.target, ARROWS[event.key])?.focus();
  });
}

// Finds the next cell in a direction. Up and down take the closest cell of the next row, so gaps do not block them.
function neighbour(body, link, [down, across]) {
  const column = (each) => each.parentElement.cellIndex;
  const row = body.rows[link.closest("tr").sectionRowIndex + down];
  const offset = (each) => column(each) - column(link);
  return [...(row?.querySelectorAll("a") ?? [])]
    .filter((each) => down || offset(each) * across > 0)
    .sort((a, b) => Math.abs(offset(a)) - Math.abs(offset(b)))[0];
}
