// The filters live in the address, after its #, so that a link shows what its sender saw.
const chosenVerdicts = new Set();
const searchable = data.rows.map((row) => {
  const present = row.cells.filter(Boolean);
  const text = [row.name, row.title, row.issue, ...new Set(present.flatMap((cell) => cell.remarks))].join("\n").toLowerCase();
  return { ...row, text, verdicts: new Set(present.map((cell) => cell.verdict)) };
});
const SWITCHES = {
  failing: (row) => !row.control && row.cells[data.newest]?.fails,
  differing: (row) => row.verdicts.size > 1,
};

function mentions(row, word) {
  const number = word.match(/^#(\d+)$/)?.[1];
  return row.text.includes(word) || (number && (row.name.split("/")[0] === number || row.issue?.endsWith(`/${number}`)));
}

function applyFilters() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const kept = searchable.filter(
    (row) =>
      words.every((word) => mentions(row, word)) &&
      (!chosenVerdicts.size || [...chosenVerdicts].some((verdict) => row.verdicts.has(verdict))) &&
      Object.entries(SWITCHES).every(([id, holds]) => !byId(id).checked || holds(row)),
  );
  byId("shown").textContent = kept.length === searchable.length ? "" : `${kept.length.toLocaleString("en")} of ${count(searchable.length, "case")}`;
  for (const button of byId("verdicts").children) button.ariaPressed = String(chosenVerdicts.has(button.value));
  draw(kept);
}

function saveFilters() {
  const query = new URLSearchParams();
  if (byId("search").value) query.set("search", byId("search").value);
  for (const verdict of chosenVerdicts) query.append("verdict", verdict);
  for (const id in SWITCHES) if (byId(id).checked) query.set(id, 1);
  history.replaceState(null, "", `#${query}`);
  applyFilters();
}

function loadFilters() {
  const query = new URLSearchParams(location.hash.slice(1));
  byId("search").value = query.get("search") ?? "";
  chosenVerdicts.clear();
  for (const verdict of query.getAll("verdict")) if (verdictsSeen.includes(verdict)) chosenVerdicts.add(verdict);
  for (const id in SWITCHES) byId(id).checked = query.has(id);
  applyFilters();
}

function verdictFilter(verdict) {
  const having = searchable.filter((row) => row.verdicts.has(verdict)).length;
  const button = Object.assign(badge(verdict, "button"), { value: verdict, title: `Show only the ${count(having, "case")} with this verdict` });
  button.append(` ${having.toLocaleString("en")}`);
  button.onclick = () => {
    if (!chosenVerdicts.delete(verdict)) chosenVerdicts.add(verdict);
    saveFilters();
  };
  return button;
}

byId("verdicts").append(...verdictsSeen.map(verdictFilter));
byId("failing").after(` Still fails on ${data.columns[data.newest]} (${searchable.filter(SWITCHES.failing).length.toLocaleString("en")})`);
byId("search").oninput = byId("failing").onchange = byId("differing").onchange = saveFilters;
window.onhashchange = loadFilters;
loadFilters();
