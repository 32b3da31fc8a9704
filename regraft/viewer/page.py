"""Put the page together, and write it out with its plot and its table."""

import base64
import hashlib
import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import jinja2

from regraft.archive.directory import read_run
from regraft.errors import InputError
from regraft.files.atomic import write_atomically
from regraft.files.spreadsheet import spreadsheet
from regraft.records import Json
from regraft.viewer import charts
from regraft.viewer.content import Details, arms, overview

ASSETS = Path(__file__).parent / "assets"
SCRIPTS = ("dom.js", "overview.js", "generation.js", "main.js")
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


def with_charts(facts: Json, number: int) -> Json:
    """Return the overview of the page's run of that number, with its charts."""
    drawn = [charts.lineage(facts, f"#/run/{number}/gen/"), *_progress_charts([facts])]
    return facts | {"charts": [_for_page(svg) for svg in drawn]}


def site(runs: list[Json], live: bool) -> Json:
    if (
        len({run["metric"] and (run["metric"]["name"], run["metric"]["minimize"]) for run in runs})
        > 1
    ):
        raise InputError("These runs seek different numbers, which do not compare. Name one kind.")
    compared = [_for_page(svg) for svg in _progress_charts(runs)] if len(runs) > 1 else []
    return {"runs": runs, "arms": arms(runs), "charts": compared, "live": live}


def render(data: Json, details: dict[str, Json]) -> bytes:
    """Its policy lets the page's own script run, and nothing load."""
    script = "\n".join((ASSETS / name).read_text("utf-8") for name in SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = jinja2.Environment(autoescape=True).from_string(
        (ASSETS / "page.html").read_text("utf-8")
    )
    style = (ASSETS / "style.css").read_text("utf-8")
    return template.render(
        data=data, details=details, script=script, digest=digest, style=style
    ).encode()


def write_report(paths: Sequence[Path], page: Path, *, with_extras: bool = True) -> list[Path]:
    """Returns the files written."""
    with ExitStack() as stack:
        runs = [stack.enter_context(read_run(path)) for path in paths]
        summaries = [with_charts(overview(run), number) for number, run in enumerate(runs)]
        details: dict[str, Json] = {}
        for number, (run, summary) in enumerate(zip(runs, summaries, strict=True)):
            source, room = Details(run), ROOM // len(runs)
            foremost = [summary["path"][-1], 0, *summary["path"]]
            for generation in dict.fromkeys([*foremost, *range(len(summary["generations"]))]):
                details[f"{number}-{generation}"] = shown = source.of(generation, room <= 0)
                room -= len(json.dumps(shown))
    files = {page: render(site(summaries, live=False), details)}
    if with_extras:
        rows = [
            [run["name"], run["label"], *(g[name] for name in COLUMNS)]
            for run in summaries
            for g in run["generations"]
        ]
        files[page.with_name("progress.svg")] = charts.both_progress_plots(summaries).encode()
        files[page.with_name("generations.csv")] = spreadsheet([["run", "label", *COLUMNS], *rows])
    for path, content in files.items():
        write_atomically(path, content)
    return list(files)


def _progress_charts(runs: list[Json]) -> list[str]:
    return [charts.progress(runs, by_spend) for by_spend in (False, True)]


def _for_page(svg: str) -> str:
    return svg.replace(charts.INK, "currentColor").replace(' target="_blank"', "")
