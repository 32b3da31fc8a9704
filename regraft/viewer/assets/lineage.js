// The family tree. The runner lays it out. It is one stop for the Tab key, and the arrow keys move within it.

const SHADES = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]]; // from worst to best
const [COLUMN, ROW, RADIUS] = [40, 52, 15]; // pixels
const chosenDots = new Map(); // the generation that has the tree's tab stop, for each run
let showsWholeTree = false;

function shade(merit) {
  const place = Math.min(merit, 0.999) * (SHADES.length - 1);
  const [from, to] = SHADES.slice(Math.floor(place));
  return `rgb(${from.map((value, n) => Math.round(value + (to[n] - value) * (place % 1)))})`;
}

// Scroll the tree, and not the page, so that the chosen generation is in its middle.
function centreTheTree() {
  const [frame, dot] = [document.querySelector(".tree"), document.querySelector('.dot[tabindex="0"]')];
  if (!dot) return;
  const [outer, inner] = [frame.getBoundingClientRect(), dot.getBoundingClientRect()];
  frame.scrollBy(inner.x + RADIUS - outer.x - outer.width / 2, inner.y - outer.y - outer.height / 2);
}

function lineage(run, base) {
  const { generations, tree } = run;
  const { score } = scaleOf(run);
  // A colour goes by rank, so that one far-off value does not make all the others look alike.
  const values = [...new Set(generations.map((g) => g.val).filter((value) => value != null))].sort((a, b) => (run.metric?.minimize ? b - a : a - b));
  const merits = new Map(values.map((value, rank) => [value, values.length > 1 ? rank / (values.length - 1) : 1]));
  const children = generations.map(() => []);
  for (const g of generations.slice(1)) children[g.parent].push(g.id);
  const chosen = generations[chosenDots.get(base) ?? run.best ?? 0];
  const place = (id) => [(tree[id].column + 0.5) * COLUMN, (tree[id].row + 0.5) * ROW];
  const inWords = (g) => [`Generation ${g.id}`, g.id > 0 && `child of ${g.parent}`, statusOf(g), score(g.val)].filter(Boolean).join(", ");

  function dot(g) {
    const [[x, y], merit] = [place(g.id), merits.get(g.val)];
    const kinds = [run.path.includes(g.id) && "on-path", g.val == null && "no-score", ["suspect", "rejected"].includes(g.status) && "ruled-out"];
    const attributes = { href: addressOf(g, base), id: `dot-${g.id}`, class: ["dot", ...kinds].filter(Boolean).join(" "), "aria-label": inWords(g), tabindex: g === chosen ? "0" : "-1", "data-key": g.id };
    const isAnImprover = g.changed_improver && run.improvers.some((each) => each.id === g.id);
    const body = { x: x - RADIUS, y: y - RADIUS, width: 2 * RADIUS, height: 2 * RADIUS, rx: isAnImprover ? 4 : RADIUS, style: g.val != null && `fill: ${shade(merit)}` };
    const ink = g.val != null && `fill: ${merit > 0.45 ? "#000" : "#fff"}`;
    return drawn("a", attributes, drawn("title", {}, inWords(g)), drawn("rect", body), drawn("text", { x, y, style: ink }, g.id));
  }

  function edge(g) {
    const [[x, y], { under }] = [place(g.id), tree[g.id]];
    const [fromX, fromY] = place(under ?? g.parent);
    if (under != null) return drawn("path", { class: "siblings", d: `M${fromX} ${fromY}L${x} ${y}` });
    return drawn("path", { class: run.path.includes(g.id) && "on-path", d: `M${fromX} ${fromY}v${ROW / 2}H${x}V${y}` });
  }

  async function onkeydown(event) {
    const here = generations[Number(event.target.id.slice("dot-".length))];
    const siblings = [...(children[here.parent] ?? [0])].sort((a, b) => tree[a].column - tree[b].column || a - b);
    const heir = children[here.id].find((id) => run.path.includes(id)) ?? children[here.id].find((id) => children[id].length) ?? children[here.id][0];
    const moves = { ArrowUp: here.parent, ArrowDown: heir, ArrowLeft: siblings[siblings.indexOf(here.id) - 1], ArrowRight: siblings[siblings.indexOf(here.id) + 1], Home: 0, End: run.best };
    if (!Object.hasOwn(moves, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    chosenDots.set(base, moves[event.key] ?? here.id);
    document.getElementById(`dot-${chosenDots.get(base)}`).focus();
    await draw();
  }

  async function zoom() {
    showsWholeTree = !showsWholeTree;
    await draw();
    centreTheTree();
  }

  const [width, height] = [COLUMN * (Math.max(...tree.map((each) => each.column)) + 1), ROW * (Math.max(...tree.map((each) => each.row)) + 1)];
  const edges = generations.slice(1).sort((a, b) => run.path.includes(a.id) - run.path.includes(b.id)).map(edge);
  const picture = drawn("svg", { viewBox: `0 0 ${width} ${height}`, width, height, role: "group", "aria-label": "The family tree", onkeydown }, drawn("g", {}, edges), generations.map(dot));
  const scale = el("span", { class: "scale", style: `background: linear-gradient(to right, ${[0, 0.25, 0.5, 0.75, 1].map(shade)})` });
  return [
    el("p", { "aria-live": "polite" }, `${inWords(chosen)}. `, el("span", { class: "soft" }, short(chosen.hypothesis ?? "", 140))),
    el("div", { class: showsWholeTree ? "tree whole" : "tree", tabindex: "-1" }, picture),
    generations.length > 12 && el("button", { class: "plain", id: "zoom", onclick: zoom }, showsWholeTree ? "Look closer" : "Show the whole tree"),
    note(values.length > 1 && [score(values[0]), scale, score(values.at(-1)), ", by rank. "], "The orange line leads to the best. A square holds a new improver, a dashed dot has no score, and a red ring is ruled out. Dots on a grey band are siblings. The arrow keys move through the tree."),
  ];
}
