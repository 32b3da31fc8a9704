// Routes: #/, #/run/R, and #/run/R/gen/N[/diff|total|chat|tasks|task/SPLIT/POSITION].

const POLL_MS = 2000;
const main = document.querySelector("main");
const embedded = (id) => JSON.parse(document.getElementById(id).textContent);
let data = embedded("data");
let latestDraw = 0;

async function fetched(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function pageFor([, number = "0", , id, ...view], isRoot) {
  if (isRoot && data.runs.length > 1) return ["Runs", comparisonPage(data)];
  const [run, base] = [data.runs[Number(number)], `#/run/${Number(number)}`];
  const generation = run?.generations[Number(id)];
  if (!run || (id && !generation)) return ["Not found", card("There is no such page", link("#/", "Back to the start"))];
  const trail = el("nav", {}, el("strong", {}, "regraft"), data.runs.length > 1 && link("#/", "All runs"), link(base, run.name));
  if (!generation) return [run.name, [trail, runPage(run, base)]];
  const key = `${Number(number)}-${generation.id}`;
  const details = data.live ? await fetched(`/details/${key}`) : embedded(`details-${key}`);
  return [`${run.name}, generation ${generation.id}`, [trail, generationPage(run, base, generation, details, view)]];
}

async function draw() {
  const ticket = ++latestDraw;
  const route = location.hash.split("?")[0].split("/").slice(1).filter(Boolean);
  const [title, content] = await pageFor(route, !route.length).catch((error) => ["Error", card("This page could not be loaded", error.message)]);
  if (ticket !== latestDraw) return;
  const focused = document.activeElement?.id;
  document.title = `${title} · regraft`;
  main.replaceChildren(...[content].flat(2));
  (document.getElementById(focused) ?? main).focus({ preventScroll: true });
}

async function follow() {
  const fresh = await fetched("/data").catch(() => data);
  const changed = JSON.stringify(fresh) !== JSON.stringify(data);
  // A reader who is in a generation, or has the focus on something, is left in peace.
  const busy = location.hash.includes("/gen/") || main.querySelector(":focus-visible");
  if (changed && !busy) {
    data = fresh;
    await draw();
  }
  setTimeout(follow, POLL_MS);
}

addEventListener("hashchange", () => draw().then(() => scrollTo(0, 0)));
draw();
if (data.live) setTimeout(follow, POLL_MS);
