"""Put the page together, and write it out with its plot and its table."""

import base64
import hashlib
import itertools
import json
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import jinja2

from regraft.archive.directory import read_run
from regraft.errors import InputError
from regraft.experiments.arms import experiment, names_of
from regraft.files.atomic import write_atomically
from regraft.files.outputs import is_free_or_ours, refuse_to_overwrite
from regraft.files.spreadsheet import spreadsheet
from regraft.records import Json
from regraft.viewer import charts
from regraft.viewer.content import overview
from regraft.viewer.details import BRIEF, IN_A_FILE, Details
from regraft.viewer.tree import layout_of

ASSETS = Path(__file__).parent / "assets"
SCRIPTS = (
    "format",
    "dom",
    "table",
    "diff",
    "lineage",
    "tasks",
    "findings",
    "overview",
    "generation",
    "main",
)
ROOM = 20_000_000  # bytes of details in a file, after which the other generations come in brief
COLUMNS = (
    "id",
    "parent",
    "status",
    "reason",
    "val",
    "val_n",
    "cost_per_task",
    "tokens_per_task",
    "seconds_per_task",
)
# How the files of an earlier report are known. No other file is ever written over.
OUR_PAGE = re.compile(rb"<!doctype html>.{0,600}<title>regraft</title>\n<link rel=\"icon\"", re.S)
OUR_PLOT = re.compile(rb"<(\?xml|svg).*>(Spend on the search \(|regraft</dc:title>)", re.S)


class Report(NamedTuple):
    files: list[Path]
    content: Json  # what the page shows, with the arms and their differences


def pictures_of(run: Json) -> Json:
    """Return all that is drawn of one run. It changes only when a generation's status does."""
    drawn = {"wide": charts.search(run), "narrow": charts.search(run, is_narrow=True)}
    if run["tokens"]:
        drawn["by_spend"] = charts.progress([run], by_spend=True)
    parents = [generation["parent"] for generation in run["generations"]]
    return {"charts": _in_the_pages_ink(drawn), "tree": layout_of(parents, run["path"])}


def site(runs: list[Json], live: bool) -> Json:
    sought = {run["metric"] and (run["metric"]["name"], run["metric"]["minimize"]) for run in runs}
    if len(sought) > 1:
        raise InputError("These runs seek different numbers, which do not compare. Name one kind.")
    found = experiment([run["entry"] for run in runs])
    if any(run["cost_usd"] for run in runs) and not all(run["cost_usd"] for run in runs):
        found["notes"].append(
            "Spend is plotted in tokens, since some runs are free or have no price."
        )
    compared = {"by_generation": charts.progress(runs, by_spend=False)} if runs[1:] else {}
    if compared and any(run["tokens"] for run in runs):
        compared["by_spend"] = charts.progress(runs, by_spend=True)
    shown = [{name: value for name, value in run.items() if name != "entry"} for run in runs]
    return found | {"runs": shown, "charts": _in_the_pages_ink(compared), "live": live}


def render(data: Json, details: dict[str, Json]) -> bytes:
    """Its policy lets the page's own script run, and nothing load."""
    script = "\n".join((ASSETS / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = jinja2.Environment(autoescape=True).from_string(
        (ASSETS / "page.html").read_text("utf-8")
    )
    style = (ASSETS / "style.css").read_text("utf-8")
    return template.render(
        data=data, details=details, script=script, digest=digest, style=style
    ).encode()


def page_in(folder: Path) -> Path:
    """Return report.html, or if that is a file of the user's, a numbered name beside it."""
    numbered = (f"report-{number}.html" for number in itertools.count(2))
    places = map(folder.joinpath, itertools.chain(["report.html"], numbered))
    return next(place for place in places if is_free_or_ours(place, OUR_PAGE))


def write_report(paths: Sequence[Path], page: Path, *, with_extras: bool = True) -> Report:
    refuse_to_overwrite(page, OUR_PAGE, "--out")
    with ExitStack() as stack:
        runs = [stack.enter_context(read_run(path)) for path in paths]
        summaries = list(map(overview, runs, names_of(paths)))
        summaries = [summary | pictures_of(summary) for summary in summaries]
        details: dict[str, Json] = {}
        for number, (run, summary) in enumerate(zip(runs, summaries, strict=True)):
            source, room = Details(run), ROOM // len(runs)
            foremost = [summary["path"][-1], 0, *summary["path"]]
            for generation in dict.fromkeys([*foremost, *range(len(summary["generations"]))]):
                shown = source.of(generation, IN_A_FILE if room > 0 else BRIEF)
                details[f"{number}-{generation}"] = shown
                room -= len(json.dumps(shown))
    content = site(summaries, live=False)
    files = {page: render(content, details)}
    if with_extras:
        rows = [
            [run["name"], run["label"], *(g[name] for name in COLUMNS)]
            for run in summaries
            for g in run["generations"]
        ]
        header = ["run", "label", *COLUMNS]
        plot = charts.both_progress_plots(summaries) if runs[1:] else charts.search(summaries[0])
        files[_beside(page, "progress.svg", OUR_PLOT)] = plot.encode()
        our_table = re.compile(re.escape(spreadsheet([header])))
        files[_beside(page, "generations.csv", our_table)] = spreadsheet([header, *rows])
    for path, data in files.items():
        write_atomically(path, data)
    return Report(list(files), content)


def _beside(page: Path, name: str, mark: re.Pattern[bytes]) -> Path:
    """Return a place that is free, or whose file has the mark of an earlier report's."""
    numbered = (f"{page.stem}-{number}-{name}" for number in itertools.count(2))
    places = map(page.with_name, itertools.chain([name, f"{page.stem}-{name}"], numbered))
    return next(place for place in places if is_free_or_ours(place, mark))


def _in_the_pages_ink(drawn: dict[str, str]) -> dict[str, str]:
    return {name: svg.replace(charts.INK, "currentColor") for name, svg in drawn.items()}
