// A generation's tasks: the list, and each one with all its attempts.

const TONES = { fixed: "good", broke: "bad" };
const rounded = (score) => score && +score.toFixed(2);
const said = (attempt) => attempt?.error || attempt?.prediction || "";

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

// Of several attempts, this is the one that explains the change: the worst, unless the task was fixed.
function telling(attempts, isBest) {
  const byScore = [...attempts].sort((a, b) => (a.score ?? -1) - (b.score ?? -1));
  return byScore.at(isBest ? -1 : 0);
}

function tasksTable(tasks, here, otherName) {
  const isFixed = (t) => changeOf(t) === "fixed";
  const columns = [
    { name: "Task", value: (t) => t.id, show: (t) => link(`${here}/task/${t.split}/${t.position}`, short(t.id, 24)) },
    { name: "Split", value: (t) => t.split },
    { name: "Change", value: (t) => changeOf(t) || null, show: (t) => el("span", { class: TONES[changeOf(t)] }, changeOf(t)) },
    { name: "Score", value: (t) => rounded(t.score) },
    { name: "Input", value: (t) => t.input, most: 100 },
    { name: "Expected", value: (t) => t.target, most: 60 },
    { name: "Answered", value: (t) => said(telling(t.attempts, isFixed(t))), most: 60, cut: bothEnds },
    { name: otherName, value: (t) => said(telling(t.attempts_before, !isFixed(t))), most: 60, cut: bothEnds },
  ];
  const rank = (task) => (task.split === "val" ? 0 : 2) + (changeOf(task) ? 0 : 1);
  return table(columns, [...tasks].sort((a, b) => rank(a) - rank(b)), {
    hint: "Filter: fixed, broke, crashed, a split, any text",
    key: (t) => `${t.split} ${t.position}`,
    moreText: (t) => [t.id, ...t.slices, ...t.attempts.flatMap((each) => [each.prediction, each.error, each.feedback])].join(" "),
    keywords: (t) => [changeOf(t), t.split, t.attempts.some((each) => each.error) && "crashed"],
    allKeywords: ["fixed", "broke", "crashed", "not scored", "train", "val", "test"],
  });
}

const countOf = (tasks, change) => tasks.filter((task) => task.split === "val" && changeOf(task) === change).length;

function tasksView(tasks, here, generation) {
  const changes = `On validation it fixed ${countOf(tasks, "fixed")} of its parent's tasks and broke ${countOf(tasks, "broke")}.`;
  return [generation.id > 0 && note(`${changes} Test rows compare with generation 0.`), tasksTable(tasks, here, "Before")];
}

function attemptsView(attempts, here, metric) {
  const columns = [
    { name: "Attempt", value: (t) => t.position, show: (t) => link(`${here}/task/${t.split}/${t.position}`, t.id) },
    { name: "For", value: (t) => ({ train: "a first try", val: "the search", test: "the verdict" })[t.split] },
    { name: metric.name, value: (t) => t.score, show: (t) => figure(t.score) || "failed" },
    { name: "Generation 0, with this seed", value: (t) => t.before, show: (t) => figure(t.before) },
    { name: "All numbers", value: (t) => said(t.attempts[0]), most: 100 },
  ];
  return table(columns, attempts, { key: (t) => `${t.split} ${t.position}` });
}

function labelled(texts) {
  return Object.entries(texts).filter(([, text]) => text).map(([name, text]) => [note(name), el("pre", {}, text)]);
}

const taskAt = (tasks, [split, position]) => tasks.find((t) => t.split === split && t.position === Number(position));

// `own` and `other` are the numbers of the two generations that are shown side by side.
function taskView(task, metric, own, other) {
  if (!task) return note("There is no such task.");
  const scored = (score) => (score == null ? "has no score" : metric ? `had ${metric.name} ${figure(score)}` : `scored ${rounded(score)}`);
  const side = (name, attempts) =>
    attempts.length > 0 &&
    el("div", {}, attempts.map((each, n) => [
      el("h3", {}, `${name}${attempts.length > 1 ? `, attempt ${n + 1},` : ""} ${scored(each.score)}`),
      labelled({ [metric ? "Numbers" : "Answered"]: each.prediction, Error: each.error, [metric ? "Output" : "Feedback"]: each.feedback }),
      note(Object.entries(each.metrics).map(([key, value]) => `${key} ${figure(value, 3)}`).join(" · ")),
    ]));
  const trace = (each, n) => [
    el("h2", {}, task.attempts.length > 1 ? `Trace of attempt ${n + 1}` : "Trace"),
    each.trace ? conversationView(each.trace) : note(NO_ROOM),
  ];
  return [
    el("h2", {}, `${metric ? "Attempt" : "Task"} ${task.id} (${task.split}) ${scored(task.score)}`),
    labelled({ [metric ? "Commands" : "Input"]: task.input, Expected: task.target, Slices: task.slices.join(", ") }),
    el("div", { class: "pair" }, side(`Generation ${own}`, task.attempts), side(`Generation ${other}`, task.attempts_before)),
    task.attempts.map(trace),
  ];
}
