const ROWS_AT_ONCE = 100;
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const MARKS = {
  shims: ["*", "ran with shims for a renamed API"],
  doubtful: ["?", "doubtful: a control fails here too"],
  effect: ["Δ", "the patch changed this"],
};
let undrawn = [];

function releaseHistory(row) {
  const [only, ...later] = row.history;
  if (!only) return "";
  if (!later.length) return only[1] === only[2] ? "" : `${only[0]} throughout`;
  return [only[0], ...later.map(([verdict, first]) => `${verdict} from ${first}`)].join(" → ");
}

function gridCell(row, cell, column) {
  if (!cell) return make("td", {});
  const button = badge(cell.verdict, "button");
  const marks = Object.keys(MARKS).filter((name) => cell[name]);
  button.append(...marks.map((name) => make("b", { className: `sign ${name}` }, MARKS[name][0])));
  button.title = [data.meanings[cell.verdict], ...marks.map((name) => MARKS[name][1]), ...cell.remarks].join("\n");
  button.tabIndex = -1;
  button.onclick = () => openPanel(row, column, button);
  return make("td", {}, button);
}

function gridRow(row) {
  const tags = [row.control && "control", row.neverFailed && "never seen to fail"].filter(Boolean);
  const name = make(
    "th",
    { scope: "row", title: `${row.name}\n${row.title}` },
    make("div", {}, linked(row.issue, row.name), tags.flatMap((tag) => [" ", make("span", { className: "tag" }, tag)])),
    make("div", { className: "quiet title" }, row.title),
  );
  const cells = row.cells.map((cell, column) => gridCell(row, cell, column));
  return make("tr", {}, name, cells, make("td", { className: "history quiet" }, releaseHistory(row)));
}

// Laying out 10,000 cells takes seconds, so rows are drawn as they come near.
function drawMore(number = ROWS_AT_ONCE) {
  byId("grid").tBodies[0].append(...undrawn.splice(0, number).map(gridRow));
  byId("more").hidden = !undrawn.length;
}

function draw(rows) {
  undrawn = rows;
  byId("grid").tBodies[0].replaceChildren();
  drawMore();
  byId("grid").querySelector("button")?.setAttribute("tabindex", 0);
}

function moveFocus(event) {
  const start = event.target.closest("td");
  if (!start || !STEPS[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  const [down, right] = STEPS[event.key];
  const body = byId("grid").tBodies[0];
  if (start.parentElement === body.lastChild) drawMore();
  let [row, column] = [start.parentElement.sectionRowIndex, start.cellIndex];
  for (let cell; (cell = body.rows[(row += down)]?.cells[(column += right)]); ) {
    const button = cell.querySelector("button");
    if (!button) continue;
    button.focus();
    return byId("panel").hidden || button.click();
  }
}

// The Tab key stops at one cell: the last that had the focus.
function holdTabStop(event) {
  if (!event.target.matches("button")) return;
  byId("grid").querySelector("button[tabindex='0']")?.setAttribute("tabindex", -1);
  event.target.tabIndex = 0;
}

const allCells = data.rows.flatMap((row) => row.cells).filter(Boolean);
const verdictsSeen = Object.keys(data.meanings).filter((verdict) => allCells.some((cell) => cell.verdict === verdict));
const controls = data.rows.filter((row) => row.control).length;
const cases = count(data.rows.length - controls, "case") + (controls ? ` and ${count(controls, "control")}` : "");
byId("totals").textContent = data.rows.length ? `${cases} on ${count(data.columns.length, "TVM")} · choose a cell for its log and script` : "";
byId("legend").append(
  definitions([
    ...verdictsSeen.map((verdict) => [badge(verdict), data.meanings[verdict]]),
    ...Object.keys(MARKS).filter((name) => allCells.some((cell) => cell[name])).map((name) => MARKS[name]),
    ["never seen to fail", data.rows.some((row) => row.neverFailed) && "no TVM here fails, so the case may not show its bug"],
  ]),
);
byId("shifts").hidden = !data.shifts.length;
byId("shifts").append(
  definitions(
    data.shifts.map(([trend, name, old, before, now, after]) => [
      trend,
      [make("b", {}, name), " ", code(before), ` on ${old} → `, code(after), ` on ${now}`],
    ]),
  ),
);
byId("matrix").hidden = !data.rows.length;
const columnHeads = data.columns.map((column, index) => linked(data.pulls[index], column));
byId("grid").tHead.append(tableRow("th", ["Case", ...columnHeads, data.rows.some(releaseHistory) && "History"]));
byId("grid").onkeydown = moveFocus;
byId("grid").addEventListener("focusin", holdTabStop);
new IntersectionObserver((entries) => entries.at(-1).isIntersecting && drawMore(), { root: byId("scroller"), rootMargin: "1000px" }).observe(byId("more"));
window.addEventListener("beforeprint", () => drawMore(Infinity));
