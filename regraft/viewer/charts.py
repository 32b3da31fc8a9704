"""The charts of progress, as SVG. No text from an agent goes into one."""

import io
import itertools
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, Formatter, FuncFormatter, MaxNLocator, PercentFormatter

from regraft.progress import figures
from regraft.records import Json

# The page swaps INK for its own text colour, so that charts follow dark mode.
INK, GREY, ACCENT = "#1c2330", "#8a93a3", "#e8710a"
LARGE_DOTS_UP_TO = 60  # generations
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
    # Dollars and tokens cannot share an axis, and only tokens are known for every run.
    is_priced, metric = all(run["cost_usd"] for run in runs), runs[0]["metric"]
    unit, spent = ("US dollars", "search_dollars") if is_priced else ("tokens", "search_tokens")
    better = min if metric and metric["minimize"] else max
    lines = {}
    for run in runs:
        generations, label = run["generations"], run["label"] or run["name"]
        x = (
            list(itertools.accumulate(g[spent] for g in generations))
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
                size, layer = (16, 3) if len(full) <= LARGE_DOTS_UP_TO else (3, 1)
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
    if by_spend and not is_priced:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _name(metric: Json | None) -> str:
    return metric["name"][:30] if metric else ""


def _formatter(metric: Json | None) -> Formatter:
    if metric:
        return FuncFormatter(lambda value, _: figures.figure(value))
    return PercentFormatter(1)


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text,
        format="svg",
        transparent=True,
        metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
    )
    return text.getvalue()[text.getvalue().index("<svg") :]
