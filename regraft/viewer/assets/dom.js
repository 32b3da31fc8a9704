// Building blocks. Every string becomes a text node, so nothing that an agent wrote is markup.

function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value) node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child || child === 0) node.append(child);
  return node;
}

const link = (href, text) => el("a", { href }, text);
const note = (...text) => el("p", { class: "soft" }, text);
const card = (title, ...children) => el("section", {}, title && el("h2", {}, title), children);
const percent = (share) => (share == null ? "" : `${(100 * share).toFixed(1)}%`);
const points = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`;
const figure = (value, digits = 6) => {
  if (value == null) return "";
  const isTiny = value !== 0 && Math.abs(value) < 1e-4;
  const precision = Math.abs(value) >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return value.toLocaleString("en", isTiny ? { ...precision, notation: "scientific" } : precision);
};
const signed = (value) => `${value < 0 ? "−" : "+"}${figure(Math.abs(value), 4)}`;

// A run's scores are shares of its tasks, or a metric in its own units.
function scaleOf({ metric }) {
  const step = metric ? signed : points;
  return {
    score: metric ? figure : percent,
    change: (delta) => (delta == null ? "" : `${step(delta)}${metric ? "" : " points"}`),
    interval: (bounds) => (bounds ? bounds.map(step).join(" to ") : ""),
  };
}
const short = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

function figures(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return el("dl", {}, known.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))));
}

function tabs(choices) {
  const tab = ([href, text, current]) => el("a", { href, id: `tab-${href}`, "aria-current": current && "page" }, text);
  return el("nav", { class: "tabs" }, choices.map(tab));
}

function chart(svg, description) {
  const drawn = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  drawn.querySelector("style")?.remove();
  // The table reaches the same pages, without a thousand stops for the Tab key.
  drawn.querySelectorAll("a").forEach((dot) => dot.setAttribute("tabindex", "-1"));
  return el("figure", { role: "img", "aria-label": description }, drawn);
}

// Columns are {name, value, show, long}. The filter and the order are kept in the address.
function table(columns, rows, filterHint) {
  const query = new URLSearchParams(location.hash.split("?")[1]);
  const body = el("tbody", {});
  const entries = rows.map((row) => {
    const cells = columns.map((c) => el("td", { class: c.long && "long" }, (c.show ?? c.value)(row)));
    return { row, node: el("tr", {}, cells), text: cells.map((cell) => cell.textContent).join(" ").toLowerCase() };
  });
  const heads = columns.map((column) => {
    const reorder = () => change("sort", query.get("sort") === column.name ? `-${column.name}` : column.name);
    return el("th", { scope: "col" }, el("button", { id: `sort-${column.name}`, click: reorder }, column.name));
  });

  function change(name, value) {
    query.set(name, value);
    history.replaceState(null, "", `${location.hash.split("?")[0] || "#/"}?${query}`);
    fill();
  }

  function fill() {
    const order = query.get("sort") ?? "";
    const sign = order.startsWith("-") ? -1 : 1;
    const sorted = columns.find((column) => column.name === order.replace(/^-/, ""));
    const shown = entries.filter((entry) => entry.text.includes((query.get("q") ?? "").toLowerCase()));
    if (sorted) {
      shown.sort((one, other) => {
        const [a, b] = [sorted.value(one.row), sorted.value(other.row)];
        return (a == null) - (b == null) || sign * ((a > b) - (a < b));
      });
    }
    const direction = sign > 0 ? "ascending" : "descending";
    heads.forEach((head, n) => head.setAttribute("aria-sort", columns[n] === sorted ? direction : "none"));
    body.replaceChildren(...shown.map((entry) => entry.node));
  }

  fill();
  const box = { type: "search", id: "filter", placeholder: filterHint, "aria-label": filterHint, value: query.get("q") };
  return [
    filterHint && el("input", { ...box, input: (event) => change("q", event.target.value) }),
    el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, heads)), body)),
  ];
}
