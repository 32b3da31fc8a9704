"""The gen_N/ folders: a view of the database and the archive, for people and scripts."""

from collections.abc import Sequence

from regraft.archive.directory import RunDirectory
from regraft.files.atomic import staged, write_atomically
from regraft.files.spreadsheet import spreadsheet
from regraft.files.tree import File, Tree, json_file, parents, under, write_tree
from regraft.gateway.record import Record
from regraft.gateway.transcript import fenced, markdown
from regraft.records import SPLITS, Generation, Json, Result, Row, Split
from regraft.stats import scores
from regraft.workspace.git import Objects

RESULT_COLUMNS = (
    "prediction",
    "score",
    "error",
    "feedback",
    "seconds",
    "calls",
    "tokens",
    "cost",
    "repeat",
)


class GenerationFiles:
    def __init__(self, run: RunDirectory) -> None:
        self.run, self.objects, self.record = run, Objects(run.objects), Record(run.store.db)

    def write(self, generation: Generation) -> None:
        """Bring a generation's folder and tag up to date. No file is ever seen half-written."""
        if not generation.commit_id:
            return
        self.run.tag(generation.id, generation.commit_id)
        folder, files = self.run.path / f"gen_{generation.id}", self.files(generation)
        places = [folder, *(folder / parent for name in files for parent in parents(name))]
        if not folder.exists() or any(place.is_symlink() for place in places):
            with staged(folder) as draft:
                write_tree(files, draft)
            return
        for name, file in files.items():
            write_atomically(folder / name, file.data)

    def files(self, generation: Generation) -> Tree:
        files, measured = {"model_patch.diff": File(self.patch(generation))}, {}
        if generation.parent is not None:
            conversation = markdown(self.record.exchanges(generation.id, "meta"))
            if generation.has_an_outside_editor:
                conversation = (
                    f"## An outside editor's message\n\n{fenced(str(generation.hypothesis))}\n"
                )
            files["chat_history.md"] = File(conversation.encode())
            if output := self.run.store.edit_output(generation.id):
                files["meta_output.log"] = File(output.encode())
        for split in SPLITS:
            if results := self.run.store.results(generation.id, split):
                report = split_report(split, self.run.rows[split], results, self.run.spec.repeats)
                measured[split] = report["score"]
                files |= under(
                    f"eval/{split}", evaluation_files(self.run.rows[split], results, report)
                )
        spent = self.record.spent(generation.id)
        metadata = generation.as_json() | {"scores": measured, "commit": generation.commit_id}
        metadata |= {"tree": generation.tree_id, "cost_usd": spent.cost, "tokens": spent.tokens}
        return files | {"metadata.json": json_file(metadata)}

    def patch(self, generation: Generation) -> bytes:
        if generation.parent is None or not generation.changed:
            return b""
        return self.objects.diff(f"{generation.commit_id}^", str(generation.commit_id))


def split_report(
    split: Split, rows: Sequence[Row], results: Sequence[Result], repeats: int
) -> Json:
    """The score is that of the latest look at the test, and otherwise of the first set of attempts.

    A finalist's second set on validation is reported beside it.
    """
    shown = scores.in_set(results, scores.shown_set(split, results, repeats), repeats)
    report = {"split": split, **scores.summarise(rows, shown).as_json()}
    if split == "val" and (second := scores.in_set(results, 1, repeats)):
        report["confirmation"] = scores.summarise(rows, second).score
    return report


def evaluation_files(rows: Sequence[Row], results: Sequence[Result], report: Json) -> Tree:
    header = ["id", "domain", "input", "target", *RESULT_COLUMNS]
    table = [
        (row.id, row.domain, row.input, row.target, *(getattr(result, c) for c in RESULT_COLUMNS))
        for result in results
        for row in [rows[result.position]]
    ]
    return {
        "predictions.csv": File(spreadsheet([header, *table])),
        "report.json": json_file(report),
    }
