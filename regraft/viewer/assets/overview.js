// A run's page, which opens on the answer, and the comparison of several runs.

const VERDICTS = {
  better: ["The agent got better", "good"],
  worse: ["The agent got worse", "bad"],
  "no demonstrated gain": ["No demonstrated gain", ""],
  "cheaper, and not worse": ["The agent got cheaper, and not worse", "good"],
  "cheaper, but perhaps worse": ["The agent got cheaper, but perhaps worse", ""],
  "cheaper, but worse": ["The agent got cheaper, but worse", "bad"],
  "better, but out of bounds": ["Better, but it breaks a requirement", "bad"],
  "cheaper, but out of bounds": ["Cheaper, but it breaks a requirement", "bad"],
  "better, but perhaps out of bounds": ["Better, but not shown to meet a requirement", ""],
  "cheaper, but perhaps out of bounds": ["Cheaper, but not shown to meet a requirement", ""],
  suspect: ["The gain is suspect", "bad"],
  "awaiting review": ["Nobody has read the winner's diff", ""],
  "no demonstrated saving": ["No demonstrated saving", ""],
};
const statusOf = (g) => (g.activity ?? g.status.replace("_", " ")) + (g.edited_outside ? ", edited outside" : "");
const addressOf = (g, base) => `${base}/gen/${g.id}${g.is_made ? "" : "/chat"}`;
const faultsOf = (g) => [g.crashes, g.reason].filter(Boolean).join("\n");
const nameOf = (g, run, base) => [link(addressOf(g, base), `gen ${g.id}`), g.id === run.best && el("span", { class: "winner" }, " ★")];

function answer(run, base) {
  const { test, metric } = run;
  const { score, change, interval } = scaleOf(run, test && run.best ? test.ci95 : null);
  const picture = ["wide", "narrow"].map((kind) => chart(run.charts[kind], "Each generation's number, the best so far, and the ideas that took the lead", kind));
  const winner = run.best != null && link(`${base}/gen/${run.best}`, `generation ${run.best}`);
  const about = [
    ...run.notices.map((notice) => (notice.count ? el("p", { class: "bad" }, prose(notice.message)) : note(notice.message))),
    run.spend_text && note(`Spent on ${run.spend_text}`),
    note([run.label && `Label ${run.label}`, `Seed ${run.seed}`, !metric && Object.keys(run.domains).join(", "), run.models.join(", ")].filter(Boolean).join(" · ")),
  ];
  const blocked = run.blocked_hosts.length > 0 && el("p", { class: "bad" }, `Connections were blocked to: ${run.blocked_hosts.join(", ")}`);
  const explanation = run.explanation.map((line) => el("p", { class: "beside" }, prose(line)));
  if (!test) {
    const title = { running: "Still running", finished: "No verdict" }[run.state] ?? "Stopped";
    const facts = { "Best so far": winner, [`Its ${metric?.name ?? "validation score"}`]: score(run.generations[run.best]?.val), Spent: run.spent_text };
    const caveat = el("p", {}, "There is no test score yet. Validation picks the winner, so its scores flatter it.");
    return card("", el("h1", {}, title), caveat, figures(facts), picture, explanation, blocked, about);
  }
  const [title, tone] = test.in_sample ? ["In-sample result", ""] : VERDICTS[test.verdict];
  const tasks = test.in_sample ? "tasks that the agent could see, with their answers" : "held-out test tasks";
  const attempts = `fresh attempts, ${test.metric?.held_out ? "held out" : "measured again, not held out"}`;
  const domains = Object.entries(test.domains);
  return card(
    "",
    el("h1", { class: tone }, title.replace("The agent", () => metric?.name ?? "The agent")),
    el("p", {}, "The winner is ", winner, run.seeks_a_record ? ". Its kept solution was graded again, and so was generation 0's." : `, ${run.best ? "compared here with generation 0" : "scored here"} on ${test.n} ${metric ? attempts : tasks}.`),
    figures({
      [metric?.name ?? "Score"]: run.best ? `${score(test.baseline)} → ${score(test.best)}` : score(test.best),
      Difference: run.best && change(test.delta),
      "95% interval": run.best && interval,
      "As a share": run.best && test.metric?.varied && test.metric.relative && withInterval(test.metric.relative.map((share) => 100 * share), "%"),
      Spent: run.spent_text,
    }),
    picture,
    domains.length > 1 && domains.map(([name, d]) => [name, d, scaleOf(run, d.ci95)]).map(([name, d, own]) => note(`${name}: ${own.score(d.baseline)} → ${own.score(d.best)} (${own.interval})`)),
    explanation,
    blocked,
    about,
  );
}

function progressCards({ by_generation, by_spend }) {
  const titled = (title, svg) => svg && card(title, chart(svg, title));
  return el("div", { class: "pair" }, titled("The best by generation", by_generation), titled("The best by spend", by_spend));
}

function underWay(run, base) {
  const line = (g) => el("div", { "data-key": `gen ${g.id}` }, el("p", {}, link(addressOf(g, base), `Generation ${g.id}`), ` is ${g.activity}.`), g.last_words && el("pre", {}, g.last_words));
  const busy = run.generations.filter((g) => g.activity);
  return (busy.length > 0 || run.testing) && card("Now", busy.map(line), run.testing && el("p", {}, `${run.testing}.`));
}

function story(run, base) {
  const step = (g) => el("li", {}, link(`${base}/gen/${g.id}`, `gen ${g.id}`), ` (${valueOf(run, g)}) `, prose(short(g.hypothesis ?? "It stated no hypothesis.", 400)), note(short(g.changed_files.join(", "), 200)));
  return run.why_it_won && card(run.test ? "Why it won" : "Why it leads", el("p", {}, run.why_it_won), el("ol", {}, run.path.slice(1).map((id) => step(run.generations[id]))));
}

function runPage(run, base) {
  const columns = [
    { name: "Generation", value: (g) => g.id, show: (g) => nameOf(g, run, base) },
    { name: "Parent", value: (g) => g.parent },
    { name: "Status", value: statusOf },
    { name: run.metric?.name ?? "Validation", value: (g) => g.val, show: (g) => valueOf(run, g) },
    { name: run.metric ? "Attempts" : "Tasks", value: (g) => g.val_n || null },
    !run.metric && { name: "Cost a task", value: (g) => (run.cost_usd ? g.cost_per_task : g.tokens_per_task), show: (g) => g.per_task },
    { name: "Reason", value: (g) => faultsOf(g) || g.troubles, most: 240, cut: bothEnds },
    { name: "Hypothesis", value: (g) => g.hypothesis?.replace(/^Hypothesis: /, ""), most: 100 },
    { name: "Changed", value: (g) => g.changed_files.join(", "), most: 80 },
  ];
  const options = { hint: "Filter by status, error, hypothesis or file", key: (g) => g.id, moreText: (g) => g.troubles };
  return [
    underWay(run, base),
    answer(run, base),
    story(run, base),
    secondLookCard(run, base),
    pruningCard(run),
    card("Lineage", lineage(run, base)),
    improversCard(run, base),
    auditCard(run),
    notebookCard(run, base),
    progressCards(run.charts),
    card("Generations", table(columns.filter(Boolean), run.generations, options)),
  ];
}

function comparisonPage(data) {
  const scale = (bounds) => scaleOf(data.runs[0], bounds);
  const bar = intervalBars(data.differences.map((pair) => pair.ci95 && [pair.gain, ...pair.ci95]));
  const arms = [
    { name: "Arm", value: (arm) => arm.label },
    { name: "Runs tested", value: (arm) => arm.tested, show: (arm) => `${arm.tested} of ${arm.runs.length}` },
    { name: "Mean test score", value: (arm) => arm.best, show: (arm) => scale(arm.ci95).score(arm.best) },
    { name: "Mean gain", value: (arm) => arm.gain, show: (arm) => scale(arm.ci95).change(arm.gain) },
    { name: "95% interval over runs", value: (arm) => arm.ci95?.[0], show: (arm) => scale(arm.ci95).interval || "needs two runs" },
  ];
  const differences = [
    { name: "Arm", value: (pair) => pair.arm },
    { name: "Against", value: (pair) => pair.against },
    { name: "Difference in gain", value: (pair) => pair.gain, show: (pair) => scale(pair.ci95).change(pair.gain) },
    { name: "95% interval", value: (pair) => pair.ci95?.[0], show: (pair) => scale(pair.ci95).interval || "needs two runs of each" },
    { name: "Beside zero", value: (pair) => pair.ci95?.[0], show: (pair) => bar(pair.ci95 && [pair.gain, ...pair.ci95]) },
    { name: "Verdict", value: (pair) => pair.verdict ?? "" },
  ];
  const signOf = (run) => (run.metric?.minimize ? -1 : 1);
  const gainOf = (run) => run.test && signOf(run) * run.test.delta;
  const verdictOf = (run) => (run.problem ? "cannot be read" : run.test?.in_sample ? "in-sample" : (run.test?.verdict ?? run.state));
  const intervalOf = (run) => (run.best ? run.test?.ci95.map((bound) => signOf(run) * bound).sort((a, b) => a - b) : null);
  const isPriced = data.runs.some((run) => run.cost_usd);
  const runs = [
    { name: "Run", value: (run) => run.name, show: (run) => link(`#/run/${data.runs.indexOf(run)}`, run.name) },
    { name: "Label", value: (run) => run.label },
    { name: "Seed", value: (run) => run.seed },
    { name: "Gain", value: gainOf, show: (run) => (run.test && !run.best ? "no child won" : scale(intervalOf(run)).change(gainOf(run))) },
    { name: "95% interval", value: (run) => intervalOf(run)?.[0], show: (run) => scale(intervalOf(run)).interval },
    { name: "Verdict", value: verdictOf },
    { name: "Spent", value: (run) => (isPriced ? run.cost_usd : run.tokens), show: (run) => run.spent_text },
  ];
  return [
    card("", el("h1", {}, `${data.runs.length} runs`), table(arms, data.arms, { name: "arms-", key: (arm) => arm.label }), data.notes.map((text) => note(text))),
    data.differences.length > 0 && card("Differences", table(differences, data.differences, { name: "differences-", key: (pair) => `${pair.arm} ${pair.against}` })),
    progressCards(data.charts),
    card("Runs", table(runs, data.runs, { hint: "Filter the runs" })),
  ];
}
