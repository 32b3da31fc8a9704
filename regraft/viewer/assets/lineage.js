// The family tree, as a line for each parent with its children after it. It wraps, so it fits any screen.

const SHADES = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]]; // from worst to best
const MOST_LINES = 12; // Beyond this, the lines off the winner's path are folded.

function shade(merit) {
  const place = Math.min(merit, 0.999) * (SHADES.length - 1);
  const [from, to] = SHADES.slice(Math.floor(place));
  return `rgb(${from.map((value, n) => Math.round(value + (to[n] - value) * (place % 1)))})`;
}

function lineage(run, base) {
  const { score } = scaleOf(run);
  const values = run.generations.map((g) => g.val).filter((value) => value != null);
  const range = [Math.min(...values), Math.max(...values)];
  const [worst, best] = run.metric?.minimize ? range.reverse() : range;

  function dot(g) {
    const merit = best === worst ? 1 : (g.val - worst) / (best - worst);
    const attributes = {
      href: addressOf(g, base),
      class: `dot ${run.path.includes(g.id) ? "on-path" : ""} ${g.val == null ? "no-score" : ""}`,
      style: g.val != null && `background: ${shade(merit)}; color: ${merit > 0.45 ? "#000" : "#fff"}`,
      title: `Generation ${g.id}: ${statusOf(g)} ${score(g.val)}`,
      tabindex: "-1", // The table reaches the same pages, without a thousand stops for the Tab key.
    };
    return el("a", attributes, g.id, g.id === run.best && "★");
  }

  const children = run.generations.map(() => []);
  for (const g of run.generations.slice(1)) children[g.parent].push(g);
  const line = (g) => el("div", { class: "family", "data-key": `of ${g.id}` }, dot(g), children[g.id].length > 0 && "→", el("div", {}, children[g.id].map(dot)));
  const parents = run.generations.filter((g) => !g.id || children[g.id].length);
  const aside = parents.length > MOST_LINES ? parents.filter((g) => !run.path.includes(g.id)) : [];
  const scale = el("span", { class: "scale", style: `background: linear-gradient(to right, ${[0, 0.25, 0.5, 0.75, 1].map(shade)})` });
  return [
    el("div", { class: "lineage" }, parents.filter((g) => !aside.includes(g)).map(line), aside.length > 0 && folded(`${counted(aside.length, "other parent")}`, aside.map(line))),
    note(values.length > 1 && [score(worst), scale, score(best), ". "], "Each line has a parent and its children. Rings lead to the best one. A dashed dot has no score."),
  ];
}
