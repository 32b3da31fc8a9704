// The cards that say how far a result can be trusted, and what else the run came to know.

// One line for each estimate, on a shared scale with zero marked.
function intervalBars(estimates) {
  const reach = Math.max(...estimates.flatMap((each) => each ?? []).map(Math.abs), Number.MIN_VALUE);
  const at = (value) => `${50 + (46 * value) / reach}%`;
  return (estimate) => {
    if (!estimate) return "";
    const [value, low, high] = estimate;
    const marks = [drawn("line", { class: "zero", x1: at(0), x2: at(0), y2: 16 }), drawn("line", { x1: at(low), x2: at(high), y1: 8, y2: 8 }), drawn("circle", { cx: at(value), cy: 8, r: 3.5 })];
    return drawn("svg", { class: "interval", "aria-hidden": "true" }, marks);
  };
}

function challengesCard(generation) {
  const { objections, review, accepted } = generation;
  const finding = review && (review.is_fair == null ? "gave no answer" : review.is_fair ? "found it fair" : "found it unfair");
  const parts = [
    objections.map((sentence) => el("p", { class: "bad" }, prose(`Objection: ${sentence}`))),
    accepted && [el("p", {}, `A person accepted it: "${accepted.reason}"`), accepted.overruled.map((sentence) => note(`Overruled: ${sentence}`))],
    review && [el("p", {}, prose(`The reviewer, ${review.model}, ${finding}. ${review.reason}`)), review.lines.length > 0 && [note("The lines that it cites"), el("pre", {}, review.lines.join("\n"))]],
  ];
  return (objections.length > 0 || review || accepted) && card("Challenges", parts);
}

function secondLookCard(run, base) {
  const { score } = scaleOf(run);
  const finalists = run.generations.filter((g) => g.second_look);
  const columns = [
    { name: "Generation", value: (g) => g.id, show: (g) => nameOf(g, run, base) },
    { name: "First", value: (g) => g.val, show: (g) => `${score(g.val)} on ${g.val_n}` },
    { name: "Again", value: (g) => g.second_look.score, show: (g) => `${score(g.second_look.score)} on ${g.second_look.n}` },
    { name: "Mean", value: (g) => g.second_look.n === g.val_n && (g.val + g.second_look.score) / 2, show: (g) => (g.second_look.n === g.val_n ? score((g.val + g.second_look.score) / 2) : "") },
  ];
  const why = "Leaders that were close ran on the validation tasks again, so that one lucky score would not decide.";
  return finalists.length > 0 && card("The leaders, run again", note(why), table(columns, finalists, { name: "again-" }));
}

function pruningCard({ pruning }) {
  if (!pruning) return null;
  const estimateOf = (change) => change.ci95 && [change.worth, ...change.ci95];
  const bar = intervalBars(pruning.changes.map(estimateOf));
  const worth = (change) => (change.ci95 ? withInterval(estimateOf(change).map((share) => 100 * share), "%") : change.fate === "needed" ? "the rest fails without it" : "not weighed");
  const columns = [
    { name: "Change", value: (change) => change.name, most: 100 },
    { name: "Lines", value: (change) => change.added + change.removed, show: (change) => `+${change.added} −${change.removed}` },
    { name: "Fate", value: (change) => change.fate },
    { name: "Share of the gain", value: (change) => change.worth, show: worth },
    { name: "95% interval", value: (change) => change.ci95?.[0], show: (change) => bar(estimateOf(change)) },
  ];
  const size = ([added, removed]) => `+${added} −${removed}`;
  const summary = `Generation ${pruning.winner}'s diff went from ${size(pruning.lines_before)} to ${size(pruning.lines_after)} lines. A change's share is what is lost when it alone is taken out.`;
  return card("Pruning", note(summary), table(columns, pruning.changes, { name: "pruning-" }));
}

function improversCard(run, base) {
  const holder = (each) => run.generations[each.id];
  const name = (each) => [each.id ? link(`${base}/gen/${each.id}/self`, `improver ${each.id}`) : "improver 0", each.id === run.best_improver && el("span", { class: "winner" }, " ★")];
  const columns = [
    { name: "Improver", value: (each) => each.id, show: name },
    { name: "From", value: (each) => (each.id ? holder(each).given_improver : null) },
    { name: "Edits", value: (each) => each.edits },
    { name: "Gains", value: (each) => each.gains },
    { name: "Suspect", value: (each) => each.suspects },
    { name: "Tokens an edit", value: (each) => each.tokens / each.edits, show: (each) => (each.tokens ? figure(each.tokens / each.edits, 2) : "") },
    { name: "Its self-edit", value: (each) => holder(each).self_edit.join(", "), most: 100 },
  ];
  const why = "Each is a version of the meta agent. A record guides the search, and only an audit can show that one is better.";
  return run.improvers.length > 1 && card("Improvers", note(why), table(columns, run.improvers, { name: "improvers-" }));
}

function auditCard({ audit }) {
  if (!audit) return null;
  if (audit.problem) return card("The audit", el("p", { class: "bad" }, audit.problem));
  const answer = ({ question, estimates, remarks }, number) => {
    const isOneScale = new Set(estimates.map((each) => each.unit)).size === 1;
    const bar = (each) => intervalBars((isOneScale ? estimates : [each]).map((other) => other.found))(each.found);
    const columns = [
      { name: "What", value: (each) => each.name, most: 100 },
      { name: "Gain", value: (each) => each.found[0], show: (each) => withInterval(each.found, each.unit) },
      { name: "95% interval", value: (each) => each.found[1], show: bar },
      { name: "Verdict", value: (each) => each.verdict },
    ];
    return [el("h3", {}, question), estimates.length > 0 && table(columns, estimates, { name: `audit-${number}-` }), remarks.map((text) => note(text))];
  };
  return card("The audit", audit.is_current || el("p", { class: "bad" }, "The run has gone on since this audit."), audit.answers.map(answer));
}

function notebookCard(run, base) {
  const entry = (g) => el("div", { "data-key": `notes ${g.id}` }, note(link(addressOf(g, base), `Generation ${g.id}`), `, ${statusOf(g)}`), el("pre", {}, g.notes));
  const written = run.generations.filter((g) => g.notes).reverse();
  const earlier = written.slice(3);
  return written.length > 0 && card("The editors' notebook", written.slice(0, 3).map(entry), earlier.length > 0 && folded(`${earlier.length} earlier`, earlier.map(entry)));
}

function outputsView(outputs, run) {
  const content = (file) => (file.picture ? el("img", { class: "kept", src: file.picture, alt: file.path }) : file.text != null && el("pre", {}, file.text, file.is_cut && "…"));
  return [
    note(`From its best attempt, which had ${run.metric.name} ${figure(outputs.value, 12)} with the seed ${outputs.seed}. It kept ${counted(outputs.count, "file")}, which an export with --as artifacts has whole.`),
    outputs.files.map((file) => [el("h3", {}, `${file.path} (${counted(file.bytes, "byte")})`), content(file)]),
  ];
}
