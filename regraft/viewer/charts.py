"""The charts, as SVG. No text from an agent goes into one."""

import io
import itertools
from collections import defaultdict
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, Formatter, FuncFormatter, MaxNLocator, PercentFormatter

from regraft.progress import formatting
from regraft.records import Json

# The page swaps INK for its own text colour, so that charts follow dark mode.
INK, GREY, ACCENT = "#1c2330", "#8a93a3", "#e8710a"
LABELLED_UP_TO = 60  # generations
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
def lineage(run: Json, link: str) -> str:
    """Each dot links to `link` followed by its generation's number."""
    generations, metric = run["generations"], run["metric"]
    lanes = _lanes(generations, set(run["path"]))
    few, height = len(generations) <= LABELLED_UP_TO, max(lanes) + 1
    figure = Figure(figsize=(6.4, min(1.5 + 0.3 * height, 5)), layout="constrained")
    axes = figure.subplots()
    for on_path, colour, width in ((False, GREY, 1 if few else 0.4), (True, ACCENT, 2.5)):
        own = [g for g in generations[1:] if (g["id"] in run["path"]) == on_path]
        elbows = [
            [
                (g["parent"], lanes[g["parent"]]),
                (g["parent"], lanes[g["id"]]),
                (g["id"], lanes[g["id"]]),
            ]
            for g in own
        ]
        axes.add_collection(LineCollection(elbows, colors=colour, linewidths=width, zorder=1))
    size = max(14, min(170, 3500 / len(generations)))
    for scored in (False, True):
        own = [g for g in generations if (g["val"] is not None) == scored]
        look: Any = (
            {
                "c": [g["val"] for g in own],
                "norm": Normalize() if metric else Normalize(0, 1),
                "cmap": "viridis_r" if metric and metric["minimize"] else "viridis",
                "edgecolors": GREY,
                "linewidths": 0.6,
            }
            if scored
            else {"c": GREY, "marker": "X", "linewidths": 0}
        )
        dots = axes.scatter(
            [g["id"] for g in own], [lanes[g["id"]] for g in own], size, zorder=2, **look
        )
        dots.set_urls([f"{link}{g['id']}" for g in own])
    figure.colorbar(
        dots, label=_name(metric) or "Validation score", format=_formatter(metric), aspect=12
    )
    for g in (g for g in generations if few or g["id"] == run["best"]):
        name = f"{g['id']} ★" if g["id"] == run["best"] else str(g["id"])
        axes.annotate(name, (g["id"], lanes[g["id"]]), (5, 7), textcoords="offset points", size=9)
    axes.set(
        xlabel="Generation",
        yticks=[],
        ylim=(height - 0.4, -max(0.9, height / 16)),
        xlim=(-0.5, len(generations) * 1.02 - 0.4),
    )
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def progress(runs: list[Json], by_spend: bool) -> str:
    figure = Figure(figsize=(4.6, 2.9), layout="constrained")
    _draw_progress(figure.subplots(), runs, by_spend)
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def both_progress_plots(runs: list[Json]) -> str:
    figure = Figure(figsize=(9.2, 3.2), layout="constrained")
    for axes, by_spend in zip(figure.subplots(1, 2), (False, True), strict=True):
        _draw_progress(axes, runs, by_spend)
    return _svg(figure)


def _draw_progress(axes: Axes, runs: list[Json], by_spend: bool) -> None:
    labels = list(dict.fromkeys(run["label"] or run["name"] for run in runs))
    # Dollars and tokens cannot share an axis.
    unit, metric = runs[0]["spend_unit"], runs[0]["metric"]
    better = min if metric and metric["minimize"] else max
    lines = {}
    for run in (run for run in runs if not by_spend or run["spend_unit"] == unit):
        generations, label = run["generations"], run["label"] or run["name"]
        x = (
            list(itertools.accumulate(g["spent"] for g in generations))
            if by_spend
            else [g["id"] for g in generations]
        )
        full = [(x[g["id"]], g["val"]) for g in generations if g["could_win"]]
        if full:
            places, values = map(list, zip(*full, strict=True))
            best = list(itertools.accumulate(values, better))
            colour = ACCENT if len(runs) == 1 else f"C{labels.index(label)}"
            (lines[label],) = axes.step(
                [*places, x[-1]], [*best, best[-1]], where="post", color=colour, linewidth=2
            )
            if len(runs) == 1:
                size, layer = (16, 3) if len(full) <= LABELLED_UP_TO else (3, 1)
                axes.scatter(places, values, size, color=GREY, zorder=layer, clip_on=False)
    if len(runs) > 1 and lines:
        axes.legend(
            lines.values(), ["".join(filter(str.isprintable, label))[:24] for label in lines]
        )
    axes.set(
        ylabel=f"Best {_name(metric) or 'validation score'}",
        xlabel=f"Spend on the search ({unit})" if by_spend else "Generation",
    )
    if not metric:
        axes.set_ylim(-0.02, 1.02)
    axes.grid(axis="y")
    axes.yaxis.set_major_formatter(_formatter(metric))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=not by_spend, min_n_ticks=1))
    if by_spend and unit == "tokens":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _name(metric: Json | None) -> str:
    return metric["name"][:30] if metric else ""


def _formatter(metric: Json | None) -> Formatter:
    if metric:
        return FuncFormatter(lambda value, _: formatting.figure(value))
    return PercentFormatter(1)


def _lanes(generations: list[Json], path: set[int]) -> list[int]:
    """Give each branch a row. The winner's path runs straight along the top."""
    children = defaultdict(list)
    for generation in generations[1:]:
        children[generation["parent"]].append(generation["id"])
    lanes, last, pending = [0] * len(generations), 0, [(0, True)]
    while pending:
        number, continues = pending.pop()
        last += not continues
        lanes[number] = last
        ordered = sorted(children[number], key=lambda child: (child not in path, -child))
        pending += reversed([(child, place == 0) for place, child in enumerate(ordered)])
    return lanes


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text,
        format="svg",
        transparent=True,
        metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
    )
    return text.getvalue()[text.getvalue().index("<svg") :]
