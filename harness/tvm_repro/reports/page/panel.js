let chosenButton = null;

function closePanel() {
  byId("panel").hidden = true;
  chosenButton?.classList.remove("chosen");
  chosenButton?.focus();
}

function panelContent(row, column) {
  const cell = row.cells[column];
  const stretches = row.history.map(([verdict, first, last]) =>
    make("li", {}, badge(verdict), first === last ? ` on ${first}` : ` from ${first} to ${last}`),
  );
  return make(
    "div",
    {},
    make("button", { className: "plain close", onclick: closePanel }, "Close"),
    make("h2", {}, linked(row.issue, row.name), " on ", linked(data.pulls[column], data.columns[column])),
    make("p", {}, row.title),
    make("p", {}, badge(cell.verdict), ` ${data.meanings[cell.verdict]}`, cell.effect && `; ${cell.effect} by the patch`),
    make("p", {}, quiet(cell.facts)),
    cell.remarks.map((remark) => make("p", {}, code(remark))),
    stretches.length > 0 && [make("h3", {}, "History over releases"), make("ul", {}, stretches)],
    data.bisections.filter((found) => found.name === row.name).map((found) => bisectionCard(found, false)),
    cell.command && [make("h3", {}, "Repeat"), copyable(cell.command)],
    cell.log && [make("h3", {}, "Log ", make("a", { href: cell.link }, "whole file")), make("pre", { className: "log" }, cell.log)],
    row.scripts.flatMap(([name, text]) => [make("h3", {}, name), copyable(text, "script")]),
  );
}

// The focus stays in the grid, so that the arrow keys go on from there.
function openPanel(row, column, button) {
  byId("panel").replaceChildren(panelContent(row, column));
  byId("panel").hidden = false;
  byId("panel").scrollTo(0, 0);
  chosenButton?.classList.remove("chosen");
  chosenButton = button;
  button.classList.add("chosen");
  byId("scroller").scrollIntoView({ block: "nearest" });
  button.closest("td").scrollIntoView({ block: "nearest", inline: "nearest" });
}

document.addEventListener("keydown", (event) => event.key === "Escape" && !byId("panel").hidden && closePanel());
