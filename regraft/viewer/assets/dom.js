// Building blocks. Every string becomes a text node, so nothing that an agent wrote is markup.

const HANDLERS = ["onclick", "oninput", "onchange", "onkeydown"];

const el = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const drawn = (tag, attributes, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) node[name] = value;
    else if (value || value === 0) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

// Make `shown` look like `wanted`, and keep each node that can stay. So the reader keeps the focus,
// a selection, an open fold and every scroll position. A node with a data-key keeps it when others move.
function update(shown, wanted) {
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
    return;
  }
  for (const name of HANDLERS) shown[name] = wanted[name];
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, namespaceURI, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttributeNS(namespaceURI, name, value);
  }
  updateChildren(shown, [...wanted.childNodes]);
}

function updateChildren(parent, wantedChildren) {
  const kindOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const spare = new Map();
  for (const child of [...parent.childNodes].reverse()) {
    if (!spare.has(kindOf(child))) spare.set(kindOf(child), []);
    spare.get(kindOf(child)).push(child);
  }
  const children = wantedChildren.map((wanted) => {
    const kept = spare.get(kindOf(wanted))?.pop();
    if (kept) update(kept, wanted);
    return kept ?? wanted;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

const link = (href, text) => el("a", { href }, text);
// A sentence has its commands and names between backticks, as on the terminal.
const prose = (text) => (typeof text === "string" ? text.split(/`([^`\n]+)`/).map((part, n) => (n % 2 ? el("code", {}, part) : part)) : text);
const note = (...text) => el("p", { class: "soft" }, text.map(prose));
const card = (title, ...children) => el("section", { "data-key": title }, title && el("h2", {}, title), children);
const folded = (title, ...children) => el("details", {}, el("summary", {}, short(title, 200)), children);

function figures(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return el("dl", {}, known.map(([name, value]) => el("div", { "data-key": name }, el("dt", {}, name), el("dd", {}, value))));
}

function tabs(choices) {
  const tab = ([href, text, current]) => el("a", { href, id: `tab-${href}`, "aria-current": current && "page" }, text);
  return el("nav", { class: "tabs" }, choices.map(tab));
}

function chart(svg, description, kind) {
  const picture = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  for (const unseen of picture.querySelectorAll("style, metadata")) unseen.remove();
  return el("figure", { role: "img", "aria-label": description, class: kind }, picture);
}
