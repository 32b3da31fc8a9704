// A generation's page, and the page that sets any two side by side.

function validationOf(generation) {
  return generation.measured ?? (generation.val != null && `${percent(generation.val)} on ${counted(generation.val_n, "task")}`);
}

function picker(run, label, chosen, addressFor) {
  const option = (g) => el("option", { value: `gen-${g.id}`, selected: g.id === chosen }, `gen ${g.id}`);
  const onchange = (event) => (location.hash = addressFor(event.target.value.slice("gen-".length)));
  const options = run.generations.filter((g) => g.is_made).map(option);
  return el("label", {}, `${label} `, el("select", { onchange }, chosen == null && el("option", { value: "", hidden: true }, "…"), options));
}

// It has a column for each of the generations.
function metricsTable(generations) {
  const names = [...new Set(generations.flatMap((g) => Object.keys(g.metrics ?? {})))];
  const column = (g) => ({ name: `gen ${g.id}`, value: (name) => g.metrics?.[name]?.score, show: (name) => figure(g.metrics?.[name]?.score, 3) });
  const tasks = { name: "Tasks", value: (name) => generations.at(-1).metrics?.[name]?.n };
  const columns = [{ name: "Name", value: (name) => name }, ...generations.map(column), tasks];
  return names.length > 0 && card("Metrics and slices, on validation", table(columns, names, { name: "metrics-" }));
}

function generationPage(run, base, generation, details, [view = generation.status === "failed" && details.log ? "log" : "diff", ...rest]) {
  const here = `${base}/gen/${generation.id}`;
  const diff = (patch) => (generation.is_made ? diffView(patch) : note("This edit is not finished. ", link(`${here}/chat`, "Follow its conversation"), "."));
  const views = {
    diff: ["Diff from its parent", () => diff(details.diffs.parent)],
    total: ["Diff from generation 0", () => diff(details.diffs.first)],
    chat: ["Conversation", () => conversationView(details.chat)],
    tasks: run.metric ? ["Attempts", () => attemptsView(details.tasks, here, run.metric)] : ["Tasks", () => tasksView(details.tasks, here, generation)],
  };
  const scripts = Object.entries(details.scripts).map(([name, text]) => (text == null ? note(`It deleted ${name}.`) : folded(name, el("pre", {}, text))));
  if (generation.changed_improver) views.self = ["Self-edit", () => [note(`What it changed in improver ${generation.given_improver}`), diff(details.diffs.self)]];
  if (details.outputs) views.outputs = ["Kept outputs", () => outputsView(details.outputs, run)];
  if (generation.notes || scripts.length) views.notes = ["Notebook", () => [el("pre", {}, generation.notes), scripts]];
  if (details.log) views.log = ["Editor's log", () => el("pre", {}, details.log)];
  const task = () => taskView(taskAt(details.tasks, rest), run.metric, generation.id, rest[0] === "test" ? 0 : generation.parent);
  const relative = (id) => link(`${base}/gen/${id}`, `gen ${id}`);
  const children = run.generations.filter((g) => g.parent === generation.id).map((g) => [relative(g.id), " "]);
  const choices = Object.entries(views).map(([name, [title]]) => [`${here}/${name}`, title, name === view]);
  const steering = run.directions.findLast((each) => each.first_generation <= generation.id)?.text;
  const content = el("div", { "data-key": [view, ...rest].join("/") }, Object.hasOwn(views, view) ? views[view][1]() : task());
  return [
    card(
      "",
      el("h1", {}, `Generation ${generation.id}`, generation.id === run.best && el("span", { class: "winner" }, " ★")),
      !generation.objections.length && faultsOf(generation) && el("pre", { class: "bad" }, faultsOf(generation)),
      generation.hypothesis && el("p", {}, prose(generation.hypothesis)),
      steering && generation.improver !== null && note(`Its editor was steered: ${steering}`),
      figures({
        Status: statusOf(generation),
        Validation: validationOf(generation),
        [run.metric ? "An attempt takes" : "A task takes"]: generation.per_task && `${generation.per_task}, ${generation.seconds_per_task.toFixed(1)} s`,
        "Run again": generation.second_look && `${scaleOf(run).score(generation.second_look.score)} on ${counted(generation.second_look.n, "task")}`,
        Trouble: generation.troubles,
        Spent: generation.spent_text,
        Parent: generation.parent != null && relative(generation.parent),
        "Combined with": generation.partner != null && relative(generation.partner),
        "Made by": run.improvers.length > 1 && generation.improver != null && `improver ${generation.improver}${generation.own_turn ? ", in its own turn" : ""}`,
      }),
      generation.starts_a_line && note("The leader had stalled, so this is a fresh start."),
      children.length > 0 && note("Children: ", children),
      generation.is_made && note(picker(run, "Compare with", null, (other) => `${base}/compare/${other}/${generation.id}`)),
      details.brief && note("In brief, to keep this file small: texts are cut, and only tasks that changed are listed."),
    ),
    challengesCard(generation),
    card("", tabs(choices), content),
    metricsTable([run.generations[generation.parent], generation].filter(Boolean)),
  ];
}

function twoGenerationsPage(run, base, [before, after], [old, fresh], [view, ...rest]) {
  const here = `${base}/compare/${before.id}/${after.id}`;
  const others = new Map(old.tasks.filter((t) => t.split === "val").map((t) => [t.position, t]));
  const shared = fresh.tasks
    .filter((t) => t.split === "val" && others.has(t.position))
    .map((t) => ({ ...t, before: others.get(t.position).score, attempts_before: others.get(t.position).attempts }));
  if (view === "task") return card("", el("h1", {}, link(here, `From generation ${before.id} to generation ${after.id}`)), taskView(taskAt(shared, rest), run.metric, after.id, before.id));
  const side = (g) => el("div", {}, el("h3", {}, link(`${base}/gen/${g.id}`, `Generation ${g.id}`)), g.hypothesis && el("p", {}, prose(g.hypothesis)), figures({ Status: statusOf(g), Validation: validationOf(g), "A task costs": g.per_task }));
  const changes = `Of the ${counted(shared.length, "validation task")} that both ran, generation ${after.id} fixed ${countOf(shared, "fixed")} and broke ${countOf(shared, "broke")}.`;
  return [
    card(
      "",
      el("h1", {}, `From generation ${before.id} to generation ${after.id}`),
      note(picker(run, "From", before.id, (id) => `${base}/compare/${id}/${after.id}`), " ", picker(run, "to", after.id, (id) => `${base}/compare/${before.id}/${id}`)),
      el("div", { class: "pair" }, side(before), side(after)),
    ),
    card("Diff", diffView(patchBetween(old.files, fresh.files))),
    metricsTable([before, after]),
    !run.metric && card("Tasks", old.brief || fresh.brief ? note(NO_ROOM) : [note(changes), tasksTable(shared, here, `gen ${before.id} answered`)]),
  ];
}
