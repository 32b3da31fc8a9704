"""From format 2 to format 3.

A run that began in format 1 kept that format's rules under format 2. From here on it follows
today's, and its notes say what must be scored again and what a replay takes as recorded.
"""

import json
import re
import sqlite3
from collections import defaultdict
from statistics import fmean
from typing import Any

from regraft.records import Json

CORRECTED_SCORERS = ("exact", "contains", "numeric", "choice", "token_f1", "judge")
FINDINGS = {
    "better": "better",
    "worse": "worse",
    "no demonstrated gain": "no_gain",
    "cheaper, and not worse": "cheaper",
    "cheaper, but perhaps worse": "cheaper_perhaps_worse",
    "cheaper, but worse": "cheaper_but_worse",
    "no demonstrated saving": "no_saving",
    "better, but out of bounds": "better",
    "cheaper, but out of bounds": "cheaper",
}
# These say how a run was to be planned, and have no part in it afterwards.
ONLY_FOR_PLANNING = (
    *("domain", "goal", "split_seed", "editable", "meta_requirement", "agents_dir", "dry_run"),
    *("eval", "test_eval", "metric", "metric_pattern", "minimize", "maximize", "require"),
    *("input_column", "target_column", "extra_column", "file_column", "ignore_column", "lists"),
    *("no_header", "skip_incomplete", "rubric", "slice", "encoding", "keep_near_copies"),
    *("train_size", "val_size", "out"),
)
# The files that a released meta agent ran on. A migration cannot read a tree to find them.
OWN_FILES = re.compile(
    r"\.regraft/|meta_agent\.py|agent/(prompts/|tools/(configure|editor|try_agent)\.py"
    r"|(results|snapshot|trial)\.py)"
)
SHARED_FILES = re.compile(
    r"agent/(tools/__init__|base_agent|domain|files|llm|llm_withtools|small_model)\.py"
)


def upgrade_header(header: Json) -> Json:
    if not isinstance(settings := header.get("settings"), dict):
        return header
    return header | {
        "settings": {k: v for k, v in settings.items() if k not in ONLY_FOR_PLANNING},
        "options": {k: v for k, v in settings.items() if k in ONLY_FOR_PLANNING},
    }


def _end_the_modes(db: sqlite3.Connection) -> None:
    if not (domains := _note(db, "domains")):
        return  # It is a new run.
    if db.execute("SELECT 1 FROM generations WHERE id = 0 AND shown_rows = 'null'").fetchone():
        _leave_format_1(db, domains)
    if domains[0]["kind"] == "metric":
        _name_the_values(db)
    for number, text in db.execute("SELECT number, test FROM looks").fetchall():
        verdict = json.loads(text) and _as_a_record(json.loads(text))
        db.execute("UPDATE looks SET test = ? WHERE number = ?", [json.dumps(verdict), number])
    rescorings = _note(db, "rescorings") or []
    for spec in [*domains, *(before for each in rescorings for before in each[2])]:
        spec.pop("marks_as_in_format_1", None)
    _set_notes(db, domains=domains, rescorings=rescorings)


def _add_challenges(db: sqlite3.Connection) -> None:
    """Children were not challenged, intervals were narrower, and `contains` passed a list."""
    for column, default in (("objections", "[]"), ("review", "null"), ("acceptance", "null")):
        db.execute(f"ALTER TABLE generations ADD COLUMN {column} TEXT DEFAULT '{default}'")
    if not (domains := _note(db, "domains")):
        return
    judged = [n for (n,) in db.execute("SELECT id FROM generations WHERE status != 'pending'")]
    outdated = [spec["name"] for spec in domains if spec["scorer"] == "contains"]
    outdated += _note(db, "outdated_scorers") or []
    _set_notes(db, unchallenged=judged, outdated_scorers=list(dict.fromkeys(outdated)))


def _add_improvers(db: sqlite3.Connection) -> None:
    """A child was made by its parent's meta agent, or by the first if that was frozen."""
    for column in (
        *("improver INTEGER", "given_improver INTEGER DEFAULT 0", "self_edit TEXT DEFAULT '[]'"),
        *(
            "task_edit TEXT DEFAULT '[]'",
            "is_own_turn INTEGER DEFAULT 0",
            "edit_tokens INTEGER DEFAULT 0",
        ),
    ):
        db.execute(f"ALTER TABLE generations ADD COLUMN {column}")
    db.execute("CREATE TABLE notebook (generation INTEGER PRIMARY KEY, page TEXT)")
    held = {0: 0}
    query = "SELECT id, parent, changed, submitted_after FROM generations WHERE id ORDER BY id"
    for number, parent, changed, submitted_after in db.execute(query).fetchall():
        task_edit = [path for path in json.loads(changed) if not OWN_FILES.match(path)]
        self_edit = [p for p in json.loads(changed) if OWN_FILES.match(p) or SHARED_FILES.match(p)]
        held[number] = number if self_edit else held[parent]
        (is_frozen,) = db.execute("SELECT is_set('freeze_meta')").fetchone()
        improver = None if submitted_after is not None else 0 if is_frozen else held[parent]
        db.execute(
            "UPDATE generations SET improver = ?, given_improver = ?, self_edit = ?, "
            "task_edit = ?, edit_tokens = (SELECT total(tokens) FROM calls "
            "WHERE generation = generations.id AND step = 'meta') WHERE id = ?",
            [improver, held[parent], json.dumps(self_edit), json.dumps(task_edit), number],
        )


def _add_artifacts(db: sqlite3.Connection) -> None:
    db.execute("""
        CREATE TABLE artifacts (
            generation INTEGER PRIMARY KEY, split TEXT, seed INTEGER, value REAL, merit REAL,
            files BLOB
        )""")


def _add_tools_and_pruning(db: sqlite3.Connection) -> None:
    for column in ("was_unconfined", "is_pruned"):
        db.execute(f"ALTER TABLE generations ADD COLUMN {column} INTEGER DEFAULT 0")


def _add_lines_and_stages(db: sqlite3.Connection) -> None:
    """A metric's children were repeated by another rule, and its verdict had one stage."""
    db.execute("ALTER TABLE generations ADD COLUMN starts_a_line INTEGER DEFAULT 0")
    db.execute("ALTER TABLE generations ADD COLUMN partner INTEGER")
    db.execute("ALTER TABLE looks ADD COLUMN sizes TEXT DEFAULT '[]'")
    if (domains := _note(db, "domains")) and domains[0]["kind"] == "metric":
        (generations,) = db.execute("SELECT count(*) FROM generations").fetchone()
        _set_notes(db, older_rules={"generations": generations, "verdicts": 0})


def _leave_format_1(db: sqlite3.Connection, domains: list[Json]) -> None:
    models = _note(db, "models") or {}
    for facts in models.values():
        facts.pop("role_name", None)
    (generations,) = db.execute("SELECT count(*) FROM generations").fetchone()
    (verdicts,) = db.execute("SELECT count(*) FROM looks WHERE test != 'null'").fetchone()
    _set_notes(
        db,
        models=models,
        older_rules={"generations": generations, "verdicts": verdicts},
        outdated_scorers=[
            spec["name"]
            for spec in domains
            if spec.get("marks_as_in_format_1") and spec["scorer"] in CORRECTED_SCORERS
        ],
        outdated_meta_agent=True,  # It reads files that an editor is no longer given.
    )
    # Each editor was shown all of its parent's training results.
    db.execute("""
        UPDATE generations SET shown_rows = (
            SELECT json_group_array(position) FROM results
            WHERE generation = parent AND split = 'train' AND commit_id IS NOT NULL
        ) WHERE shown_rows = 'null'""")
    # All looks shared the first set of attempts. One that is unfinished gets a set of its own.
    db.execute("UPDATE looks SET attempt_set = 0 WHERE attempt_set IS NULL AND test != 'null'")
    db.execute("UPDATE looks SET attempt_set = number + 1 WHERE attempt_set IS NULL")
    for number, best, text in db.execute("SELECT number, best, test FROM looks").fetchall()[-1:]:
        if (verdict := json.loads(text)) and "sides" not in verdict:
            detailed = json.dumps(verdict | _details_of(db, best))
            db.execute("UPDATE looks SET test = ? WHERE number = ?", [detailed, number])


def _details_of(db: sqlite3.Connection, best: int) -> Json:
    """Format 1 stored a verdict's figures alone."""
    sides, tasks = {}, []
    for name, generation in (("baseline", 0), ("best", best)):
        query = "SELECT position, score, error, cost, tokens FROM results WHERE generation = ?"
        found = db.execute(f"{query} AND split = 'test'", [generation]).fetchall()
        positions, scores, errors, costs, tokens = zip(*found, strict=True)
        by_task = defaultdict(list)
        for position, score in zip(positions, scores, strict=True):
            by_task[position].append(score)
        tasks.append({position: fmean(own) for position, own in by_task.items()})
        sides[name] = {
            "crashed": sum(map(bool, errors)),
            "unscored": 0,
            "flagged": {},
            "cost_per_task": None if None in costs else fmean(costs),
            "tokens_per_task": fmean(tokens),
        }
    changes = [tasks[1][position] - before for position, before in tasks[0].items()]
    is_graded = any(change not in (-1, 0, 1) for change in changes)
    graded = "t interval with a made-up full win and full loss"
    return {
        "fixed": sum(change > 0 for change in changes),
        "broken": sum(change < 0 for change in changes),
        "sides": sides,
        "left_out": [],
        "no_model": [],
        "method": graded if is_graded else "Tango's score interval",
        "comparison": 1,
    }


def _name_the_values(db: sqlite3.Connection) -> None:
    """Format 2 kept an attempt's numbers and units as JSON in its prediction."""
    query = "SELECT rowid, prediction FROM results ORDER BY generation DESC, split = 'train'"
    units: Json = {}
    for row, prediction in db.execute(query).fetchall():
        numbers = json.loads(prediction)
        units = numbers.pop("units:", {})  # The last is generation 0's first attempt.
        db.execute("UPDATE results SET metrics = ? WHERE rowid = ?", [json.dumps(numbers), row])
    forms = {name: [unit] for name, unit in units.items()}
    _set_notes(db, printed_forms={"search": forms, "test": forms})
    for number, text in db.execute("SELECT id, summary FROM generations").fetchall():
        if summary := json.loads(text):
            numbers = summary.pop("numbers").items()
            summary["metrics"] = {name: {"score": v, "n": summary["n"]} for name, v in numbers}
            db.execute(
                "UPDATE generations SET summary = ? WHERE id = ?", [json.dumps(summary), number]
            )


def _as_a_record(shown: Json) -> Json:
    """A verdict was stored as `status --json` shows it, with its finding only in words."""
    record = {name: shown[name] for name in ("baseline", "best", "delta", "ci95", "n")}
    record |= {"finding": FINDINGS[shown["verdict"]], "saving": shown.get("saving")}
    record["domains"] = {name: _as_a_record(v) for name, v in shown.get("domains", {}).items()}
    if metric := shown.get("metric"):
        record["measured"] = metric | {"metric": metric}
    if "sides" in shown:
        record["details"] = shown | shown["sides"]
    return record


def _note(db: sqlite3.Connection, name: str) -> Any:
    found = db.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
    return found and json.loads(found[0])


def _set_notes(db: sqlite3.Connection, **values: object) -> None:
    notes = [(name, json.dumps(value)) for name, value in values.items()]
    db.executemany("REPLACE INTO notes VALUES (?, ?)", notes)


STEPS = [
    _end_the_modes,
    _add_challenges,
    _add_improvers,
    _add_artifacts,
    _add_tools_and_pruning,
    _add_lines_and_stages,
]
