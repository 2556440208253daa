// Shows the panel for one cell. The URL says which cell is open, so each has a link and the Back button works.
const panel = document.getElementById("cell");

const versionsOf = (indices) => new Map(indices.map((index) => releases[index]));
const tile = (key) => make("span", { className: `tile ${marks[key].tone}`, ariaHidden: "true" }, marks[key].symbol);
const faint = (text) => make("p", { className: "faint" }, text);
const heading = (text) => make("h3", {}, text);
const pinList = (pins) => [...pins].map((pin) => pin.join(" ")).join(", ");

function copyable(text) {
  return make("span", { className: "copyable" }, make("code", {}, text), make("button", {}, "Copy"));
}

function verdictOf({ mark, outcome }) {
  return mark === "known" ? `known issue (${outcome})` : marks[mark].label;
}

// Lists the packages whose versions differ, each with the positions of its two releases in version order.
function differences(before, after) {
  const [was, now] = [before, after].map((lock) => new Map(lock.map((index) => [releases[index][0], index])));
  return [...new Set([...was.keys(), ...now.keys()])]
    .map((name) => [name, was.get(name), now.get(name)])
    .filter(([, a, b]) => a !== b);
}

// The nearest cell differs in the fewest pins. Ties go to the fewest releases between, then the fewest locked packages.
function nearestPassing(cell) {
  const fewest = (candidates, measure) => {
    const scores = candidates.map(measure);
    const least = scores.reduce((a, b) => Math.min(a, b), Infinity);
    return candidates.filter((_, n) => scores[n] === least);
  };
  const sameWriter = (other) => JSON.stringify(other.writer) === JSON.stringify(cell.writer);
  const pins = (other) => differences(other.pins, cell.pins);
  return [
    (other) => pins(other).length + (other.device !== cell.device) + !sameWriter(other),
    (other) => pins(other).reduce((sum, [, a, b]) => sum + (Math.abs(a - b) || 0), 0),
    (other) => differences(other.lock, cell.lock).length,
  ].reduce(
    fewest,
    cells.filter((o) => o.target === cell.target && o.outcome === "pass" && !o.writer === !cell.writer),
  )[0];
}

function differenceView(cell) {
  const other = nearestPassing(cell);
  if (!other) return faint("No cell of this scenario passes.");
  const version = (index) => releases[index]?.[1] ?? "absent";
  const pinned = versionsOf(cell.pins);
  const side = cell.locked ? "lock" : "pins";
  const rows = differences(other[side], cell[side])
    .map(([name, was, now]) => [name, version(was), version(now)])
    .sort(([a], [b]) => pinned.has(b) - pinned.has(a));
  if (other.device !== cell.device) rows.unshift(["Device", other.device, cell.device]);
  const writers = [other, cell].map((each) => pinList(Object.entries(each.writer ?? {})));
  if (writers[0] !== writers[1]) rows.unshift(["Writer", ...writers]);
  const row = (tag) => (texts) => make("tr", {}, texts.map((text) => make(tag, {}, text)));
  const table = make("table", {}, row("th")(["Differs in", "There", "Here"]), rows.map(row("td")));
  const link = make("p", {}, make("a", { href: linkTo(other) }, make("code", {}, other.id)));
  return make("div", { id: "difference" }, link, rows.length ? table : faint("The locks are the same."));
}

function checkView(check, index) {
  const { issue, detail } = check;
  const repeats = Object.entries(check.repeats).map(([outcome, times]) => `${times} ${outcome}`);
  const label = make("span", { className: "faint" }, verdictOf(check));
  const address = issue?.link ? make("a", { href: issue.link, rel: "noreferrer" }, issue.url) : issue?.url;
  const traceback = [make("summary", {}, "Traceback"), make("pre", {}, detail)];
  return make(
    "div",
    { className: "check" },
    make("div", { className: "check-name" }, tile(check.mark), make("code", {}, check.name), label),
    check.signature && make("p", {}, make("code", {}, check.signature)),
    check.reason !== check.signature && check.reason && make("p", {}, check.reason),
    issue && make("p", {}, `${issue.label}: `, address, " ", issue.note),
    repeats.length && faint(`Repeats: ${repeats.join(", ")}`),
    detail && make("details", { open: index === 0 }, traceback),
  );
}

function lockView(cell) {
  const lines = [...versionsOf(cell.lock)].filter(([name]) => name !== "Python").map((pin) => pin.join("=="));
  const title = make("summary", {}, `${lines.length} ${lines.length === 1 ? "package" : "packages"}`);
  return make("details", { id: "lock" }, title, make("pre", {}, lines.join("\n")));
}

function cellView(cell) {
  const urgency = (check) => Object.keys(marks).indexOf(check.mark);
  const own = cell.checks.map((index) => checks[index]).sort((a, b) => urgency(a) - urgency(b));
  const close = make("button", { autofocus: true, onclick: () => panel.close() }, "Close");
  const title = make("h2", { id: "cell-id" }, make("a", { href: linkTo(cell) }, cell.id));
  const change = ([kind, check, text]) => make("p", {}, make("strong", {}, kind), check && ` ${check}`, `: ${text}`);
  return make(
    "div",
    {},
    make("header", {}, tile(cell.mark), title, close),
    make("p", {}, make("strong", {}, verdictOf(cell)), ` with ${pinList(versionsOf(cell.pins))}, ${cell.device}`),
    cell.writer && make("p", {}, `It read files written with ${pinList(Object.entries(cell.writer))}.`),
    cell.notes.map((note) => make("p", {}, note)),
    cell.changes.length && [heading("Against the baseline"), ...cell.changes.map(change)],
    [heading("Reproduce"), copyable(cell.reproduce), cell.log && make("p", {}, make("a", { href: cell.log }, "Log"))],
    cell.outcome !== "pass" && [heading("Nearest passing cell"), differenceView(cell)],
    [heading("Checks"), ...own.map(checkView)],
    [heading("Lock"), cell.locked ? lockView(cell) : faint("No packages are recorded."), faint(cell.facts)],
  );
}

function followAddress() {
  const cell = cellAt(location.hash);
  if (!cell) return panel.close();
  panel.replaceChildren(cellView(cell));
  if (panel.open) panel.querySelector("button").focus();
  else panel.showModal();
  panel.scrollTop = 0;
  // The end of a traceback names the error, so scroll to it.
  for (const traceback of panel.querySelectorAll(".check [open] pre")) traceback.scrollTop = traceback.scrollHeight;
}

panel.addEventListener("close", () => {
  if (!panel.open && cellAt(location.hash)) history.pushState(null, "", location.href.split("#")[0]);
});
panel.addEventListener("click", ({ target }) => target === panel && panel.close());
addEventListener("hashchange", followAddress);
followAddress();
