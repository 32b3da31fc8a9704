// A table that can be filtered and sorted. Both are kept in the address, under the table's own name.

// A column is {name, value, show, most, cut}. `most` shortens a long text, which is still searched whole.
// `keywords` gives a row's own words, such as "broke". A filter that is one of `allKeywords` matches those alone.
function table(columns, rows, { name = "", hint, key, moreText, keywords, allKeywords = [] } = {}) {
  const query = new URLSearchParams(location.hash.split("?")[1]);
  const [filter, order] = [query.get(`${name}q`) ?? "", query.get(`${name}sort`) ?? ""];
  const sorted = columns.find((column) => column.name === order.replace(/^-/, ""));
  const sign = order.startsWith("-") ? -1 : 1;

  function change(setting, value) {
    query.set(name + setting, value);
    history.replaceState(history.state, "", `${location.hash.split("?")[0] || "#/"}?${query}`);
    draw();
  }

  function cell(column, row) {
    const content = (column.show ?? column.value)(row);
    return el("td", { class: column.most && "long" }, column.most ? (column.cut ?? short)(content ?? "", column.most) : content);
  }

  function matches({ row, node }) {
    const plain = (text) => text.toLowerCase().replaceAll("_", " "); // The terminal has raced_out, and the page has "raced out".
    const wanted = plain(filter).trim();
    if (allKeywords.includes(wanted)) return keywords(row).includes(wanted);
    const texts = [...node.children].map((td, n) => (columns[n].most ? columns[n].value(row) : td.textContent));
    return !wanted || plain([...texts, moreText?.(row)].join(" ")).includes(wanted);
  }

  function head(column) {
    const direction = column !== sorted ? "none" : sign > 0 ? "ascending" : "descending";
    const onclick = () => change("sort", order === column.name ? `-${column.name}` : column.name);
    return el("th", { scope: "col", "aria-sort": direction }, el("button", { onclick }, column.name));
  }

  const entry = (row, place) => ({ row, node: el("tr", { "data-key": `row ${key?.(row) ?? place}` }, columns.map((column) => cell(column, row))) });
  const shown = rows.map(entry).filter(matches);
  if (sorted) {
    shown.sort((one, other) => {
      const [a, b] = [sorted.value(one.row), sorted.value(other.row)];
      return (a == null) - (b == null) || sign * ((a > b) - (a < b));
    });
  }
  const box = { type: "search", id: `${name}filter`, placeholder: hint, "aria-label": hint, value: filter };
  const body = el("tbody", {}, shown.map(({ node }) => node));
  return [
    hint && el("input", { ...box, oninput: (event) => change("q", event.target.value) }),
    el("div", { class: "scroll", "data-key": `table ${name}` }, el("table", {}, el("thead", {}, el("tr", {}, columns.map(head))), body)),
    !shown.length && note(rows.length ? `No matches for "${filter}".` : "There is nothing here yet."),
  ];
}
