// Opens and closes the panel. The address says which cell is open, so each cell has a link. The panel takes one entry
// in the history and gives it back on closing, so Back closes it and never opens it again.
const panel = document.getElementById("cell");

function followAddress() {
  const id = idAt(location.hash);
  if (id === null) return panel.close();
  const cell = cellsById.get(id);
  const title = make("h2", { id: "cell-id" }, cell ? make("a", { href: linkTo(cell) }, id) : id);
  const close = make("button", { autofocus: true, onclick: () => panel.close() }, "Close");
  const missing = make("p", { className: "notice" }, "This report has no such cell. The link may be to another run.");
  const header = make("header", {}, cell && tile(cell.mark), title, close);
  panel.replaceChildren(make("div", {}, header, cell ? cellView(cell) : missing));
  if (panel.open) close.focus();
  else panel.showModal();
  panel.scrollTop = 0;
  // The end of a traceback names the error, so scroll to it.
  for (const traceback of panel.querySelectorAll(".check [open] pre")) traceback.scrollTop = traceback.scrollHeight;
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#cell=']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (panel.open) history.replaceState(history.state, "", link.href);
  else history.pushState({ openedHere: true }, "", link.href);
  followAddress();
});

panel.addEventListener("close", () => {
  if (panel.open || idAt(location.hash) === null) return;
  if (history.state?.openedHere) history.back();
  else history.replaceState(null, "", location.href.split("#")[0]);
});

// A selection that is dragged out of the panel also ends in a click on the backdrop.
let pressedOnBackdrop = false;
panel.addEventListener("pointerdown", ({ target }) => (pressedOnBackdrop = target === panel));
panel.addEventListener("click", ({ target }) => target === panel && pressedOnBackdrop && panel.close());
addEventListener("hashchange", followAddress);
followAddress();
