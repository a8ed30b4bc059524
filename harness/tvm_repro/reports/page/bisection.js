const MOST_TICKS = 300;
const OPEN_BISECTIONS = 3;

function commitItem(commit) {
  const reasons = commit.reasons?.length > 0 && quiet(` (${commit.reasons.join("; ")})`);
  return make("div", {}, code(commit.sha.slice(0, 10)), " ", linked(commit.pull_request, commit.subject), reasons);
}

const probeStyle = (probe) => (probe.outcome === probe.verdict ? probe.verdict : "different");

// Commits that ran sit above the line, and transplants below it. Close marks stack.
function commitLine(found) {
  const percent = (position) => (100 * position) / found.span;
  const line = make("div", { className: "line" });
  const put = (element, position) => {
    element.style.left = `${percent(position)}%`;
    line.append(element);
    return element;
  };
  const step = Math.ceil(found.span / MOST_TICKS);
  for (let position = 0; position <= found.span; position += step) put(make("i", { className: "tick" }), position);

  const placed = found.probes.map((probe, index) => ({ ...probe, number: index + 1 })).filter((probe) => probe.position !== null);
  const named = placed.find((probe) => found.commits.includes(probe.commits.at(-1)));
  const lastOld = Math.max(0, ...placed.filter((probe) => probe.kind === "commit" && probe.side === "old").map((probe) => probe.position));
  if (named || (found.evidence === "range" && found.commits.length)) {
    const first = named ? Math.max(named.position - found.commits.indexOf(named.commits.at(-1)) - 1, 0) : lastOld;
    const band = put(make("i", { className: `band ${found.proven ? "proven" : ""}`, title: found.finding }), first);
    band.style.width = `${percent(Math.min(found.commits.length, found.span - first))}%`;
  }
  const lanes = { bottom: [], top: [] };
  for (const probe of placed.sort((a, b) => a.position - b.position)) {
    const edge = probe.kind === "apply" || probe.kind === "revert" ? "top" : "bottom";
    const free = lanes[edge].findIndex((last) => percent(probe.position) - last > 5);
    const lane = free < 0 ? lanes[edge].length : free;
    lanes[edge][lane] = percent(probe.position);
    const title = `${probe.kind} ${probe.tvm}: ${probe.outcome}`;
    const mark = make("span", { className: `verdict mark ${probeStyle(probe)} ${edge}`, title }, String(probe.number));
    put(mark, probe.position).style.setProperty("--lane", lane);
  }
  line.style.margin = `${lanes.bottom.length * 26 + 14}px 24px ${lanes.top.length * 26 + 12}px`;
  const legend = `${count(found.span, "commit")} · probes by number${lanes.top.length ? ", transplants below the line" : ""}`;
  return make("figure", {}, line, make("figcaption", {}, code(found.old), quiet(legend), code(found.new)));
}

function probeTable(found) {
  const rows = found.probes.map((probe, index) => {
    const outcome = make("span", { className: `verdict ${probeStyle(probe)}` }, probe.outcome);
    return tableRow("td", [String(index + 1), probe.kind, code(probe.tvm), outcome, probe.side, String(probe.runs), probe.reason ?? probe.signature]);
  });
  const heading = tableRow("th", ["", "kind", "TVM", "outcome", "side", "runs", ""]);
  return folded(count(rows.length, "probe"), make("table", {}, heading, rows));
}

function bisectionCard(found, open, titled = true) {
  const fact = ([label, text]) => [label, label === "Check" ? copyable(text) : ["Before", "After"].includes(label) ? code(text) : text];
  const range = found.evidence === "range" ? found.details : [];
  return make(
    "details",
    { className: "card", open },
    make("summary", {}, make("b", {}, found.name), ": ", titled ? sentence(found.headline) : found.finding),
    definitions([["Leads", found.leads.length > 0 && found.leads.map(commitItem)], ...found.facts.map(fact)]),
    found.span > 0 && commitLine(found),
    range.length > 0 && folded(`${count(range.length, "commit")} in the range`, range.map(commitItem)),
    found.probes.length > 0 && probeTable(found),
  );
}

byId("bisections").hidden = !data.bisections.length;
byId("bisections").append(...data.bisections.map((found) => bisectionCard(found, data.bisections.length <= OPEN_BISECTIONS, !data.saysAll)));
