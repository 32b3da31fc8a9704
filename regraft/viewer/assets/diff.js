// Show a patch, and make one between any two generations, which an offline file cannot ask git for.

const NO_ROOM = "This file had no room for it. `regraft view` shows everything.";
const CONTEXT = 3; // lines
const MOST_PAIRS = 4_000_000; // of lines to compare. Beyond that, a changed stretch is shown whole.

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

// Return every line with " ", "-" or "+" before it, by their longest common subsequence.
function markedLines(old, fresh) {
  let [start, end] = [0, 0];
  while (start < Math.min(old.length, fresh.length) && old[start] === fresh[start]) start++;
  while (end < Math.min(old.length, fresh.length) - start && old.at(-1 - end) === fresh.at(-1 - end)) end++;
  const [a, b] = [old.slice(start, old.length - end), fresh.slice(start, fresh.length - end)];
  const isSmall = a.length * b.length <= MOST_PAIRS;
  const common = isSmall ? Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1)) : [];
  for (let i = common.length - 2; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const marked = old.slice(0, start).map((line) => ` ${line}`);
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (isSmall && a[i] === b[j]) {
      marked.push(` ${a[i++]}`);
      j++;
    } else if (j === b.length || (i < a.length && (!isSmall || common[i + 1][j] >= common[i][j + 1]))) {
      marked.push(`-${a[i++]}`);
    } else {
      marked.push(`+${b[j++]}`);
    }
  }
  return marked.concat(old.slice(old.length - end).map((line) => ` ${line}`));
}

// Each side maps the paths at which it differs from generation 0 to {first, own}, the two texts.
function patchBetween(before, after) {
  if (!before || !after) return null;
  const parts = [];
  for (const path of [...new Set([...Object.keys(before), ...Object.keys(after)])].sort()) {
    const at = (side) => (Object.hasOwn(side, path) ? side[path] : null);
    const [old, fresh] = [at(before) ? at(before).own : at(after).first, at(after) ? at(after).own : at(before).first];
    if (old === fresh) continue;
    const marked = markedLines(...[old, fresh].map((text) => (text ? text.replace(/\n$/, "").split("\n") : [])));
    const isNear = (n) => marked.slice(Math.max(0, n - CONTEXT), n + CONTEXT + 1).some((line) => line[0] !== " ");
    parts.push(`diff --git a/${path} b/${path}`);
    marked.forEach((line, n) => isNear(n) && parts.push(...(n && isNear(n - 1) ? [line] : ["@@", line])));
  }
  return parts.join("\n");
}
