// A generation's page: its diff, the conversation that made it, and its tasks.

const NO_ROOM = "This file had no room for it. `regraft view` shows everything.";

function diffView(patch) {
  if (patch == null) return note(NO_ROOM);
  const lines = [];
  let inHunk = false;
  for (const line of patch.replace(/\n$/, "").split("\n")) {
    if (line.startsWith("diff --git ")) {
      inHunk = false;
      lines.push(el("span", { class: "file" }, line.replace(/^diff --git a\/(.*) b\/\1$/, "$1")));
    } else if (line.startsWith("@@") || /^(GIT binary|(new|deleted) file|(old|new) mode|\[\d)/.test(line)) {
      inHunk ||= line.startsWith("@@");
      lines.push(el("span", { class: "hunk" }, line));
    } else if (inHunk) {
      lines.push(el("span", { class: { "+": "added", "-": "removed" }[line[0]] }, line));
    }
  }
  return patch ? el("pre", { class: "diff" }, lines) : note("No change.");
}

function folded(title, ...children) {
  return el("details", {}, el("summary", {}, short(title, 200)), children);
}

function conversationView(turns) {
  const text = (content) => (content.length > 1200 ? folded(content, el("pre", {}, content)) : content && el("pre", {}, content));
  const call = (made) =>
    folded(`${made.name} ${made.arguments}`, el("pre", {}, made.arguments), note("Result"), el("pre", {}, made.result ?? "The model was not shown one."));
  const turn = (each) => el("div", { class: `turn ${each.role}` }, el("div", { class: "role" }, each.role), text(each.text), each.calls.map(call));
  return turns.length ? turns.map(turn) : note("No model was called.");
}

function changeOf(task) {
  if (task.score == null) return "not scored";
  if (task.before == null || task.before === task.score) return "";
  return task.score > task.before ? "fixed" : "broke";
}

function tasksView(tasks, here) {
  const tone = { fixed: "good", broke: "bad" };
  const columns = [
    { name: "Task", value: (t) => t.id, show: (t) => link(`${here}/task/${t.split}/${t.position}`, short(t.id, 24)) },
    { name: "Split", value: (t) => t.split },
    { name: "Change", value: (t) => changeOf(t) || null, show: (t) => el("span", { class: tone[changeOf(t)] }, changeOf(t)) },
    { name: "Score", value: (t) => t.score && +t.score.toFixed(2) },
    { name: "Input", value: (t) => short(t.input, 100), long: true },
    { name: "Expected", value: (t) => short(t.target, 60), long: true },
    { name: "Answered", value: (t) => short(t.error || t.prediction, 60), long: true },
  ];
  const count = (kind) => tasks.filter((task) => task.split === "val" && changeOf(task) === kind).length;
  const rank = (task) => (task.split === "val" ? 0 : 2) + (changeOf(task) ? 0 : 1);
  return [
    note(`On validation it fixed ${count("fixed")} of its parent's tasks and broke ${count("broke")}. Test rows compare with generation 0.`),
    table(columns, [...tasks].sort((a, b) => rank(a) - rank(b)), "Filter: fixed, broke, a split, any text"),
  ];
}

function attemptsView(attempts, here, metric) {
  const columns = [
    { name: "Attempt", value: (t) => t.position, show: (t) => link(`${here}/task/${t.split}/${t.position}`, t.id) },
    { name: "For", value: (t) => ({ train: "a first try", val: "the search", test: "the verdict" })[t.split] },
    { name: metric.name, value: (t) => t.score, show: (t) => figure(t.score) || "failed" },
    { name: "Generation 0, with this seed", value: (t) => t.before, show: (t) => figure(t.before) },
    { name: "All numbers", value: (t) => short(t.error || t.prediction, 100), long: true },
  ];
  return table(columns, attempts);
}

function taskView(task, metric) {
  if (!task) return note("There is no such task.");
  const parts = metric
    ? { Commands: task.input, Numbers: task.prediction, Error: task.error, Output: task.feedback }
    : { Input: task.input, Expected: task.target, Answered: task.prediction, Error: task.error, Feedback: task.feedback };
  const scored = () => (metric ? `had ${metric.name} ${figure(task.score)}` : `scored ${+task.score.toFixed(2)}`);
  return [
    el("h2", {}, `${metric ? "Attempt" : "Task"} ${task.id} (${task.split}) ${task.score == null ? "has no score" : scored()}`),
    ...Object.entries(parts).filter(([, text]) => text).map(([name, text]) => [note(name), el("pre", {}, text)]),
    el("h2", {}, "Trace"),
    task.trace ? conversationView(task.trace) : note(NO_ROOM),
  ].flat();
}

function generationPage(run, base, generation, details, [view = "diff", ...rest]) {
  const here = `${base}/gen/${generation.id}`;
  const views = {
    diff: ["Diff from its parent", () => diffView(details.diffs.parent)],
    total: ["Diff from generation 0", () => diffView(details.diffs.first)],
    chat: ["Conversation", () => conversationView(details.chat)],
    tasks: run.metric ? ["Attempts", () => attemptsView(details.tasks, here, run.metric)] : ["Tasks", () => tasksView(details.tasks, here)],
  };
  const task = () => taskView(details.tasks.find((t) => t.split === rest[0] && t.position === Number(rest[1])), run.metric);
  const relative = (id) => link(`${base}/gen/${id}`, `gen ${id}`);
  const children = run.generations.filter((g) => g.parent === generation.id).map((g) => [relative(g.id), " "]);
  const choices = Object.entries(views).map(([name, [title]]) => [`${here}/${name}`, title, name === view]);
  return [
    card(
      "",
      el("h1", {}, `Generation ${generation.id}`, generation.id === run.best && el("span", { class: "winner" }, " ★")),
      generation.reason && el("pre", { class: "bad" }, generation.reason),
      generation.hypothesis && el("p", {}, generation.hypothesis),
      figures({
        Status: statusOf(generation),
        Validation: generation.measured ?? (generation.val != null && `${percent(generation.val)} on ${generation.val_n} tasks`),
        "A task takes": generation.per_task && `${generation.per_task}, ${generation.seconds_per_task.toFixed(1)} s`,
        Trouble: generation.troubles,
        Spent: generation.spent_text,
        Parent: generation.parent != null && relative(generation.parent),
      }),
      children.length > 0 && note("Children: ", ...children.flat()),
      details.brief && note("In brief, to keep this file small: texts are cut, and only tasks that changed are listed."),
    ),
    card("", tabs(choices), ...[Object.hasOwn(views, view) ? views[view][1]() : task()].flat()),
  ];
}
