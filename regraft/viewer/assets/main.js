// Routes: #/, #/run/R, #/run/R/compare/A/B and #/run/R/gen/N[/VIEW]. The last two may end in /task/SPLIT/POSITION.

const POLL_MS = 1500;
const PATIENCE_MS = 20_000; // for one answer from the server
const main = document.querySelector("main");
const banner = document.querySelector("#banner");
const embedded = (id) => JSON.parse(document.getElementById(id).textContent);
const loaded = new Map(); // the details of a few generations, each with the version that they are of
const seenStopped = new Set(); // runs, by number
let data = embedded("data");
let isConnected = true;
let latestDraw = 0;
let shownPath;

const currentRoute = () => location.hash.split("?")[0].split("/").slice(1).filter(Boolean);
const controlsLike = (href) => [...main.querySelectorAll("a, select")].filter((control) => control.getAttribute("href") === href);

async function fetched(path, patience) {
  const response = await fetch(path, patience && { signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// If the server is gone, the details that were loaded before stay.
async function detailsOf(number, generation) {
  const key = `${number}-${generation.id}`;
  if (loaded.get(key)?.version !== generation.version) {
    try {
      const details = data.live ? await fetched(`details/${key}`) : embedded(`details-${key}`);
      if (loaded.size > 8) loaded.clear();
      loaded.set(key, { version: generation.version, details });
    } catch (error) {
      if (!loaded.has(key)) throw error;
    }
  }
  return loaded.get(key).details;
}

async function pageFor(route) {
  if (!route.length && data.runs.length > 1) return ["Runs", comparisonPage(data)];
  const [, place = "0", kind, ...rest] = route;
  const [number, base] = [Number(place), `#/run/${Number(place)}`];
  const run = data.runs[number];
  const wanted = kind === "compare" ? [rest[0], rest[1]] : kind ? [rest[0]] : [];
  const generations = wanted.map((id) => run?.generations[Number(id)]);
  if (!run || generations.includes(undefined)) return ["Not found", card("There is no such page", link("#/", "Back to the start"))];
  const trail = el("nav", {}, el("strong", {}, "regraft"), data.runs.length > 1 && link("#/", "All runs"), link(base, run.name));
  if (!kind) return [run.name, [trail, runPage(run, base)]];
  const details = await Promise.all(generations.map((generation) => detailsOf(number, generation)));
  const page = kind === "compare" ? twoGenerationsPage(run, base, generations, details, rest.slice(2)) : generationPage(run, base, generations[0], details[0], rest.slice(1));
  return [`${run.name}, generation ${wanted.join(" and ")}`, [trail, page]];
}

// Say whatever makes the figures below less than current, or that the run is going again.
function news(route) {
  if (!isConnected) return ["bad", "The connection to `regraft view` is lost, so these figures may be old. If you started it again, open the new address that it printed."];
  const number = Number(route[1] ?? 0);
  const run = (route.length || data.runs.length === 1) && data.runs[number];
  if (!run) return ["bad", data.runs.map((each) => each.problem).filter(Boolean).join(" ")];
  if (run.problem) return ["bad", run.problem];
  if (run.state === "stopped") return ["bad", run.stop_text];
  if (run.state === "finished") return ["", ""];
  return ["good", !data.live ? "The run was still going when this file was written." : seenStopped.has(number) ? "The run is going again." : "The run is going, and this page follows it."];
}

async function draw() {
  const ticket = ++latestDraw;
  const route = currentRoute();
  const path = route.join("/");
  data.runs.forEach((run, number) => run.state !== "running" && seenStopped.add(number));
  const [tone, text] = news(route);
  banner.className = tone;
  updateChildren(banner, [...el("p", {}, prose(text)).childNodes]);
  const [title, content] = await pageFor(route).catch((error) => ["Error", card("This page could not be loaded", error.message)]);
  if (ticket !== latestDraw) return;
  document.title = `${title} · regraft`;
  const nodes = [content].flat(Infinity).filter(Boolean);
  if (path === shownPath) return updateChildren(main, nodes);
  const focused = document.activeElement?.id;
  main.replaceChildren(...nodes);
  shownPath = path;
  centreTheTree();
  const before = history.state?.focus;
  const left = before && (document.getElementById(before.id) ?? controlsLike(before.href)[before.place]);
  (left ?? document.getElementById(focused) ?? main).focus({ preventScroll: true });
  scrollTo(0, history.state?.scroll ?? 0);
}

async function follow() {
  const fresh = await fetched("data", PATIENCE_MS).catch(() => null);
  const hasChanged = Boolean(fresh) !== isConnected || (fresh && JSON.stringify(fresh) !== JSON.stringify(data));
  [data, isConnected] = [fresh ?? data, Boolean(fresh)];
  setTimeout(follow, POLL_MS);
  if (hasChanged) await draw();
}

// The browser would go back to its place before the page is there, so the place and the focus are kept here.
function keepPlace(event) {
  if (currentRoute().join("/") !== shownPath) return;
  const control = event.target.closest?.("a, select");
  const href = control?.getAttribute("href");
  if (control?.matches(".dot")) chosenDots.set(href.split("/gen/")[0], Number(control.dataset.key));
  const focus = control ? { id: control.id, href, place: controlsLike(href).indexOf(control) } : history.state?.focus;
  history.replaceState({ scroll: scrollY, focus }, "");
}

history.scrollRestoration = "manual";
for (const event of ["click", "change", "scrollend"]) addEventListener(event, keepPlace, true);
addEventListener("hashchange", () => {
  shownPath = null;
  draw();
});
draw();
if (data.live) setTimeout(follow, POLL_MS);
