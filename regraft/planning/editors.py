"""Check the options that choose a coding tool, and mention one that the user could choose."""

from collections.abc import Iterator

from regraft.editors.programs import Program, installed
from regraft.errors import InputError
from regraft.gateway.defaults import has_any_key
from regraft.gateway.models import NO_MODEL
from regraft.settings import Settings
from regraft.settings.spec import RunSpec

FOR_A_META_AGENT = ("manual", "meta_model", "meta_command", "bare_prompt", "max_tool_calls")


def problems_with_the_editor(settings: Settings) -> Iterator[str]:
    for name in FOR_A_META_AGENT if settings.has_a_coding_tool else ():
        if getattr(settings, name) != getattr(Settings(), name):
            yield (
                f"--{name.replace('_', '-')} does not go with a coding tool, which has its own "
                "model and settings, and is bounded by --meta-timeout. Drop one of the two."
            )


def check_editor(spec: RunSpec) -> None:
    if spec.editor and spec.editor_command:
        raise InputError("--editor and --editor-command both name the editor. Drop one.")
    if not (program := Program.of(spec)):
        return
    calls_a_model = spec.task_model != NO_MODEL or spec.review_model not in (None, NO_MODEL)
    if (spec.budget or spec.token_budget) and not calls_a_model:
        raise InputError(
            f"A budget in money or tokens cannot cap {program.title}, whose calls regraft does not "
            "see, and this run calls no other model. Give --time-budget or --generations."
        )


def about_a_tool_at_hand(settings: Settings) -> str | None:
    is_chosen = settings.model or settings.meta_model or not settings.has_a_meta_model
    if is_chosen or has_any_key() or not (found := installed()):
        return None
    flags = " or ".join(f"--editor {name}" for name in found)
    return f"No API key is set. To edit with the coding tool that you have, add {flags}."
