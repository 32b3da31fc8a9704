// A run's page, which opens on the answer, and the comparison of several runs.

const VERDICTS = {
  better: ["The agent got better", "good"],
  worse: ["The agent got worse", "bad"],
  "no demonstrated gain": ["No demonstrated gain", ""],
  "cheaper, and not worse": ["The agent got cheaper, and not worse", "good"],
  "cheaper, but perhaps worse": ["The agent got cheaper, but perhaps worse", ""],
  "cheaper, but worse": ["The agent got cheaper, but worse", "bad"],
  "better, but out of bounds": ["Better, but it breaks a requirement", "bad"],
  "no demonstrated saving": ["No demonstrated saving", ""],
};
const statusOf = (generation) => generation.status.replace("_", " ") + (generation.edited_outside ? ", edited outside" : "");

function answer(run, base) {
  const { test, metric } = run;
  const { score, change, interval } = scaleOf(run);
  const winner = run.best != null && link(`${base}/gen/${run.best}`, `generation ${run.best}`);
  const about = [
    ...run.notices.map((notice) => (notice.count ? el("p", { class: "bad" }, notice.message) : note(notice.message))),
    note(run.spend_text),
    note([metric?.name ?? Object.keys(run.domains).join(", "), run.models.join(", ")].filter(Boolean).join(" · ")),
  ];
  const blocked = run.blocked_hosts.length > 0 && el("p", { class: "bad" }, `Connections were blocked to: ${run.blocked_hosts.join(", ")}`);
  const explanation = run.explanation.map((line) => el("p", { class: "beside" }, line));
  if (!test) {
    const title = { running: "Still running", finished: "No verdict" }[run.state] ?? `Stopped (${run.stop_reason?.replaceAll("_", " ")})`;
    const facts = { "Best so far": winner, [`Its ${metric?.name ?? "validation score"}`]: score(run.generations[run.best]?.val), Spent: run.spent_text };
    const caveat = el("p", {}, "There is no test score yet. Validation picks the winner, so its scores flatter it.");
    return card("", el("h1", {}, title), caveat, figures(facts), explanation, blocked, about);
  }
  const [title, tone] = test.in_sample ? ["In-sample result", ""] : VERDICTS[test.verdict];
  const tasks = test.in_sample ? "tasks that the agent could see, with their answers" : "held-out test tasks";
  const attempts = `fresh attempts, ${test.metric?.held_out ? "held out" : "measured again, not held out"}`;
  const domains = Object.entries(test.domains);
  return card(
    "",
    el("h1", { class: tone }, title.replace("The agent", () => metric?.name ?? "The agent")),
    el("p", {}, "The winner is ", winner, `, ${run.best ? "compared here with generation 0" : "scored here"} on ${test.n} ${metric ? attempts : tasks}.`),
    figures({
      [metric?.name ?? "Score"]: run.best ? `${score(test.baseline)} → ${score(test.best)}` : score(test.best),
      Difference: run.best && change(test.delta),
      "95% interval": run.best && interval(test.ci95),
      Spent: run.spent_text,
    }),
    domains.length > 1 && domains.map(([name, d]) => note(`${name}: ${percent(d.baseline)} → ${percent(d.best)} (${interval(d.ci95)})`)),
    explanation,
    blocked,
    about,
  );
}

function progressCards([byGeneration, bySpend]) {
  const titled = (title, svg) => card(title, chart(svg, title));
  return el("div", { class: "pair" }, titled("Best score by generation", byGeneration), titled("Best score by spend", bySpend));
}

function runPage(run, base) {
  const name = (g) => [link(`${base}/gen/${g.id}`, `gen ${g.id}`), g.id === run.best && el("span", { class: "winner" }, " ★")];
  const columns = [
    { name: "Generation", value: (g) => g.id, show: name },
    { name: "Parent", value: (g) => g.parent },
    { name: "Status", value: statusOf },
    { name: run.metric?.name ?? "Validation", value: (g) => g.val, show: (g) => scaleOf(run).score(g.val) },
    { name: run.metric ? "Attempts" : "Tasks", value: (g) => g.val_n || null },
    { name: "Cost a task", value: (g) => (run.cost_usd ? g.cost_per_task : g.tokens_per_task), show: (g) => g.per_task },
    { name: "Trouble", value: (g) => g.troubles || null },
    { name: "Changed", value: (g) => short(g.changed_files.join(", "), 80), long: true },
    { name: "Reason", value: (g) => short(g.reason ?? "", 100), long: true },
  ];
  const key = note("The orange line leads to the winner. A cross has no score. Click a dot to open it.");
  return [
    answer(run, base),
    card("Lineage", chart(run.charts[0], "The family tree, coloured by score"), key),
    progressCards(run.charts.slice(1)),
    card("Generations", table(columns, run.generations, "Filter by status, file or reason")),
  ];
}

function comparisonPage(data) {
  const { score, change: gain, interval } = scaleOf(data.runs[0]);
  const arms = [
    { name: "Arm", value: (arm) => arm.label },
    { name: "Runs tested", value: (arm) => arm.tested, show: (arm) => `${arm.tested} of ${arm.runs.length}` },
    { name: "Mean test score", value: (arm) => arm.best, show: (arm) => score(arm.best) },
    { name: "Mean gain", value: (arm) => arm.delta, show: (arm) => gain(arm.delta) },
    { name: "95% interval over runs", value: (arm) => arm.ci95?.[0], show: (arm) => interval(arm.ci95) || "needs two runs" },
  ];
  const runs = [
    { name: "Run", value: (run) => run.name, show: (run) => link(`#/run/${data.runs.indexOf(run)}`, run.name) },
    { name: "Label", value: (run) => run.label },
    { name: "Gain", value: (run) => run.test?.delta, show: (run) => gain(run.test?.delta) },
    { name: "95% interval", value: (run) => run.test?.ci95[0], show: (run) => interval(run.test?.ci95) },
    { name: "Verdict", value: (run) => (run.test?.in_sample ? "in-sample" : (run.test?.verdict ?? run.state)) },
    { name: "Spent", value: (run) => run.tokens, show: (run) => run.spent_text },
  ];
  const caveat = note("An arm's interval covers the spread between its runs. Runs that share a test split share its luck.");
  return [
    card("", el("h1", {}, `${data.runs.length} runs`), table(arms, data.arms), caveat),
    progressCards(data.charts),
    card("Runs", table(runs, data.runs, "Filter the runs")),
  ];
}
