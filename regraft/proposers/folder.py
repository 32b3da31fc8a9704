"""The proposer for an outside editor: a folder on this machine that somebody else edits."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from regraft.errors import InputError
from regraft.files.atomic import write_atomically
from regraft.files.changes import changed_paths
from regraft.files.tree import File, Tree, beneath, under, write_new_folder, write_tree
from regraft.guest import file_list
from regraft.progress.figures import some_of
from regraft.proposers.base import Proposal, ProposalRequest
from regraft.proposers.notebook import collect_page
from regraft.proposers.trial import TrialLog
from regraft.settings.schema import Strict, Whole, read_yaml, validated
from regraft.settings.spec import Limits
from regraft.workspace.edits import collect_edit
from regraft.workspace.folder import read_folder
from regraft.workspace.git import by_object_path, fresh_git_dir
from regraft.workspace.project import BORROWED, has_a_lent_editor
from regraft.workspace.rules import NOTEBOOK, KeepEverything

HOME = ".briefing"  # within the folder, and in no patch
BRIEFING, TICKET = f"{HOME}/README.md", f"{HOME}/checkout.json"
AS_GIVEN = "given"  # holds the notebook as it was. Others may add to it before this is submitted.
SECTIONS = {
    "facts": "# The facts",
    "program": "# Directions, from program.md",
    "grader": "# The grader",
    "scores": "# Results so far",
    "attempts": "",
    "kinds": "",
    "failures": "",
    "output": "",
    "profile": "",
    "notebook": "# The notebook",
    "folder": f"# More evidence, in {HOME}/",
}
OPENING = """\
Edit this folder as the directions below say.{warning}
Leave the meta agent ({meta_agent}) in working order."""
NO_SPECIAL_CASES = """ The verdict comes from new tasks or attempts, so
special cases for what you are shown earn nothing."""


class Ticket(Strict):
    """What a checkout remembers between commands."""

    parent: Whole
    commit: str | None  # the parent's, which tells one run's checkout from another's
    shown_rows: list[Whole]
    trials: TrialLog = TrialLog()

    @classmethod
    def read(cls, folder: Path) -> "Ticket":
        if not folder.exists():
            raise InputError(
                f"{folder} is not a checkout: it does not exist. Make one with `regraft checkout`."
            )
        if not (folder / TICKET).is_file():
            if top := next((p for p in folder.resolve().parents if (p / TICKET).is_file()), None):
                raise InputError(f"{folder} is inside the checkout {top}. Name that folder.")
            raise InputError(
                f"{folder} is not a checkout: it has no {TICKET}. Make one with "
                f"`regraft checkout RUN NEW_DIR`. If {HOME}/ was deleted, copy it back from a new "
                "checkout of the same --parent."
            )
        return validated(cls, read_yaml(folder / TICKET), str(folder / TICKET))

    def write(self, folder: Path) -> None:
        write_atomically(folder / TICKET, self.model_dump_json().encode())


def check_out(request: ProposalRequest, folder: Path) -> None:
    """Write what a meta agent would get: the parent, a new .git, and the evidence."""
    tree, evidence = request.files_to_edit(), request.evidence
    own = evidence.details() | under(AS_GIVEN, evidence.notebook)
    text = f"{_opening(request)}\n\n{briefing_of(request)}"
    briefing = {BRIEFING: File(text.encode())}
    write_new_folder(beneath(tree | under(HOME, own) | briefing, evidence.notebook), folder)
    if not (folder / ".git").exists():
        write_git(tree, folder)


def write_git(tree: Tree, folder: Path) -> None:
    excluded = {"info/exclude": File(f"/{HOME}/\n/{NOTEBOOK}/\n/.cache/\n".encode())}
    write_tree(fresh_git_dir(tree) | excluded, folder / ".git")
    write_tree(by_object_path(tree), folder / ".git" / "objects", File.as_git_object)


@dataclass
class FolderProposer:
    folder: Path
    hypothesis: str | None
    limits: Limits
    say: Callable[[str], None]

    async def propose(self, request: ProposalRequest) -> Proposal:
        root = str(self.folder)
        entries = file_list.list_files(root, lambda path: path != f"{HOME}/")

        async def list_files() -> list[file_list.Entry]:
            return entries

        async def read_files(wanted: list[file_list.Entry]) -> list[bytes]:
            return [file_list.read_file(root, path) for path, _, _ in wanted]

        edit = await collect_edit(list_files, read_files, request.tree, request.rules, self.limits)
        if not edit.problem:
            self._point_out_what_is_lost(entries, edit.tree, request)
            changed = changed_paths(request.tree, edit.tree)
            self.say(f"The edit changes: {some_of(changed, 20) or 'nothing'}")
        tried = Ticket.read(self.folder).trials.tried
        page = await collect_page(list_files, read_files, self._given_notebook(), self.say)
        return Proposal(edit, hypothesis=self.hypothesis, tried_rows=tried, page=page)

    def _given_notebook(self) -> Tree:
        given = self.folder / HOME / AS_GIVEN
        return read_folder(given, KeepEverything({})) if given.is_dir() else {}

    def _point_out_what_is_lost(
        self, entries: list[file_list.Entry], taken: Tree, request: ProposalRequest
    ) -> None:
        given, rules = request.files_to_edit(), request.rules
        found = {path for path, mode, _ in entries if mode != file_list.SPECIAL}
        found = {path for path in found if not path.startswith(f"{NOTEBOOK}/")}

        def is_changed(path: str) -> bool:
            if path not in found or path not in given:
                return True
            return file_list.read_file(str(self.folder), path) != given[path].data

        if reset := [
            p for p in sorted(found | given.keys()) if rules.protects(p) and is_changed(p)
        ]:
            self.say(
                f"These are protected or not `editable`, so they count as they were: "
                f"{some_of(reset)}"
            )
        if ignored := [
            p for p in sorted(found - taken.keys()) if not rules.protects(p) and is_changed(p)
        ]:
            self.say(f"These are ignored, so they are no part of the edit: {some_of(ignored)}")


def briefing_of(request: ProposalRequest) -> str:
    tree, texts = request.files_to_edit(), request.evidence.briefing()
    if program := tree.get("program.md") or tree.get(f"{BORROWED}/program.md"):
        texts["program"] = program.data.decode(errors="replace")
    parts = []
    for name, title in SECTIONS.items():
        if text := texts.get(name, "").strip():
            parts += [title, text]
    return "\n\n".join(filter(None, parts)).encode(errors="replace").decode() + "\n"


def _opening(request: ProposalRequest) -> str:
    tree, warning = request.tree, "" if request.heritage.solution else NO_SPECIAL_CASES
    place = f"`{BORROWED}/`" if has_a_lent_editor(tree) else "`meta_agent.py` and what it imports"
    return OPENING.format(meta_agent=place, warning=warning)
