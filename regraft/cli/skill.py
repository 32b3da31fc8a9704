"""regraft skill."""

import json
import shlex
from pathlib import Path

import click

from regraft import __version__
from regraft.cli import options
from regraft.cli.output import show
from regraft.errors import InputError

ABOUT = "Improve code from one sentence, and find out whether the gain is real."
MAKER = {"name": "regraft"}
MANIFESTS = {
    "plugin.json": {
        "name": "regraft",
        "version": __version__,
        "description": ABOUT,
        "author": MAKER,
    },
    "marketplace.json": {
        "name": "regraft",
        "description": ABOUT,
        "owner": MAKER,
        "plugins": [{"name": "regraft", "source": "./", "description": ABOUT}],
    },
}


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=options.PATH)
@click.option("--plugin", is_flag=True, help="Write it as a plugin for Claude Code.")
def skill(folder: Path, plugin: bool) -> None:
    """Write the SKILL.md that teaches a coding agent to use regraft.

    Claude Code looks in .claude/skills/regraft, and Codex in .agents/skills/regraft.
    """
    from regraft.files.atomic import write_atomically

    place = folder / "skills/regraft" if plugin else folder
    files = {place / "SKILL.md": Path(__file__).with_name("skill.md").read_bytes()}
    for name, manifest in MANIFESTS.items() if plugin else ():
        files[folder / ".claude-plugin" / name] = f"{json.dumps(manifest, indent=2)}\n".encode()
    for file, text in files.items():
        if file.exists() and file.read_bytes() != text:
            raise InputError(
                f"{file} exists, and has other text. Delete it, or name another folder."
            )
    for file, text in files.items():
        write_atomically(file, text)
    if not plugin:
        return show(f"Wrote {place / 'SKILL.md'}. Tell your coding agent what to improve with it.")
    show(f"Wrote the plugin to {folder}. Install it:")
    show(f"  claude plugin marketplace add {shlex.quote(str(folder.resolve()))}")
    show("  claude plugin install regraft@regraft")
