"""The charts of progress, as SVG. matplotlib writes an editor's words into one as plain text."""

import io
import itertools
import re
import warnings
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, PercentFormatter

from regraft.progress import figures
from regraft.progress.text import one_line
from regraft.records import Json

# The page swaps INK for its own text colour, so that charts follow dark mode.
INK, GREY, ACCENT, RED = "#1c2330", "#8a93a3", "#e8710a", "#d9453b"
LARGE_DOTS_UP_TO, MOST_IDEAS = 60, 10  # generations
DWARFS = 10  # A first gain so many times the later ones runs off the scale, so that they show.
STYLE: Any = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color", "grid.color"), GREY),
    **dict.fromkeys(
        ("axes.spines.top", "axes.spines.right", "text.parse_math", "legend.frameon"), False
    ),
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "grid.alpha": 0.2,
    "svg.fonttype": "none",
    "svg.hashsalt": "regraft",
}


@matplotlib.rc_context(STYLE)
def search(run: Json, *, is_narrow: bool = False) -> str:
    """Draw every child, the best so far, and the ideas that took the lead."""
    ideas, width = _ideas(run), 3.8 if is_narrow else 9.2
    list_height = 0.22 * len(ideas) + 0.01
    figure = Figure(figsize=(width, 3.5 + list_height), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=[3.5, list_height])
    chart, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    axes = chart.subplots()
    _draw_best(axes, [run], by_spend=False)
    _draw_children(axes, run, ideas)
    chart.legend(loc="outside upper center", ncols=3 if is_narrow else 7, fontsize=8)
    for line, each in enumerate(ideas):
        height, style = 1 - (line + 0.5) / len(ideas), dict[str, Any](va="center", fontsize=9)
        below.text(0.4 / width, height, str(each["id"]), ha="right", color=ACCENT, **style)
        below.text(0.5 / width, height, _idea(each, 46 if is_narrow else 120), **style)
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def progress(runs: list[Json], by_spend: bool) -> str:
    figure = Figure(figsize=(4.6, 2.9), layout="constrained")
    _draw_best(figure.subplots(), runs, by_spend)
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def both_progress_plots(runs: list[Json]) -> str:
    figure = Figure(figsize=(9.2, 3.2), layout="constrained")
    for axes, by_spend in zip(figure.subplots(1, 2), (False, True), strict=True):
        _draw_best(axes, runs, by_spend)
    return _svg(figure)


def _merit(run: Json, generation: Json) -> float:
    return float(generation["val"]) * (-1 if run["metric"] and run["metric"]["minimize"] else 1)


def _leaders(run: Json) -> list[Json]:
    """Return each generation that was the best so far."""
    leaders: list[Json] = []
    for each in run["generations"]:
        is_in_the_running = each["could_win"] and not each["pruned"]
        if is_in_the_running and (not leaders or _merit(run, each) > _merit(run, leaders[-1])):
            leaders.append(each)
    return leaders


def _ideas(run: Json) -> list[Json]:
    """Return the leaders that gained most, in their order."""
    steps = list(itertools.pairwise(_leaders(run)))
    steps.sort(key=lambda step: _merit(run, step[0]) - _merit(run, step[1]))
    return sorted((new for _, new in steps[:MOST_IDEAS]), key=lambda each: each["id"])


def _idea(generation: Json, width: int) -> str:
    said = re.sub(r"(?is)^.*?hypothesis\**:[\s*]*", "", generation["hypothesis"] or "")
    said = said[:1].upper() + said[1:]
    return _plain(said or f"A change of {', '.join(generation['changed_files'])}", width)


def _plain(text: str, width: int) -> str:
    return "".join(filter(str.isprintable, one_line(text, width)))


def _draw_children(axes: Axes, run: Json, ideas: list[Json]) -> None:
    """One that is far worse than generation 0 sits at the edge, so that it flattens no other."""
    generations, leaders = run["generations"], _leaders(run)
    values = [each["val"] for each in generations if each["val"] is not None]
    if known := run["best_known"]:
        axes.axhline(known, color=GREY, linestyle="--", linewidth=1, label="Best known")
    if run["metric"] and leaders[1:]:
        first, second, best = (leaders[n]["val"] for n in (0, 1, -1))
        if 0 < DWARFS * abs(best - second) < abs(second - first):
            values.remove(first)
            edge, start = (0, float(first > best)), f"from {figures.figure(first, 4)}"
            frames: Any = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
            axes.annotate(start, edge, (8, 0), va="center", **frames)
            first = second
        # The nearer three quarters are always on the scale.
        usual = sorted(abs(value - first) for value in values)[3 * (len(values) - 1) // 4]
        reach = 2 * max(abs(best - first), usual)
        shown = [value for value in values if abs(value - first) <= reach] + [known or first]
        low, high = min(shown), max(shown)
        axes.set_ylim(low - (high - low) / 12, high + (high - low) / 12)
    (low, high), places = axes.get_ylim(), dict[str, list[tuple[int, float]]]()
    worst = high if run["metric"] and run["metric"]["minimize"] else low
    leading = {each["id"] for each in leaders}
    for each in generations:
        if (value := each["val"]) is None:
            kind, value = "No score", worst
        elif each["status"] in ("suspect", "rejected"):
            kind = "Ruled out"
        elif each["id"] in leading:
            kind = "Kept"
        else:
            kind = "Not kept" if low <= value <= high else "Off the scale"
        if each["status"] != "pending":
            places.setdefault(kind, []).append((each["id"], min(max(value, low), high)))
    size = 28 if len(generations) <= LARGE_DOTS_UP_TO else 8
    marks = {"Kept": ("o", ACCENT), "Not kept": ("o", GREY), "Ruled out": ("x", RED)}
    marks |= {"Off the scale": ("^" if worst == high else "v", GREY), "No score": ("|", GREY)}
    for kind, (marker, colour) in marks.items():
        if points := places.get(kind):
            x, y = zip(*points, strict=True)
            style: Any = {"marker": marker, "zorder": 4 if kind == "Kept" else 2, "clip_on": False}
            axes.scatter(x, y, size, color=colour, label=kind, **style)
    axes.set_ylim(low, high)
    for each in ideas:
        offset = (-5, -12) if worst == high else (-5, 5)
        place = each["id"], each["val"]
        axes.annotate(str(place[0]), place, offset, textcoords="offset points", ha="right")


def _draw_best(axes: Axes, runs: list[Json], by_spend: bool) -> None:
    labels = list(dict.fromkeys(run["label"] or run["name"] for run in runs))
    # Dollars and tokens cannot share an axis, and only tokens are known for every run.
    is_priced, metric = all(run["cost_usd"] for run in runs), runs[0]["metric"]
    unit, spent = ("US dollars", "search_dollars") if is_priced else ("tokens", "search_tokens")
    lines = {}
    for run in runs:
        generations, label = run["generations"], run["label"] or run["name"]
        x = [g["id"] for g in generations]
        if by_spend:
            x = list(itertools.accumulate(g[spent] for g in generations))
        if leaders := _leaders(run):
            colour = ACCENT if len(runs) == 1 else f"C{labels.index(label)}"
            places, best = [x[g["id"]] for g in leaders], [g["val"] for g in leaders]
            (lines[label],) = axes.step(
                [*places, x[-1]], [*best, best[-1]], where="post", color=colour, linewidth=2
            )
            lines[label].set_label("Best so far")
    if len(runs) > 1 and lines:
        axes.legend(lines.values(), [_plain(label, 24) for label in lines])
    name = _plain(metric["name"], 30) if metric else "Validation score"
    axes.set(
        ylabel=f"{name}\n({'lower' if metric and metric['minimize'] else 'higher'} is better)",
        xlabel=f"Spend on the search ({unit})" if by_spend else "Generation",
    )
    if not metric:
        axes.set_ylim(-0.02, 1.02)
    axes.grid(axis="y")
    in_figures = FuncFormatter(lambda value, _: figures.figure(value))
    axes.yaxis.set_major_formatter(in_figures if metric else PercentFormatter(1))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=not by_spend, min_n_ticks=1))
    if by_spend and not is_priced:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The reader's own fonts draw the text.
        metadata = dict.fromkeys(("Date", "Format", "Type")) | {"Creator": "regraft"}
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    return text.getvalue()[text.getvalue().index("<svg") :]
