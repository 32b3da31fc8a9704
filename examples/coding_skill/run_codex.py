"""Start Codex in the current folder, on the task from stdin, with this repository's guidance."""

import os
import shutil
import tempfile
from pathlib import Path

import codex_cli_bin

REPOSITORY = Path(__file__).parent
SETTINGS = {
    "model_provider": "regraft",
    "model_providers.regraft.name": "regraft",
    "model_providers.regraft.base_url": os.environ["OPENAI_BASE_URL"],
    "model_providers.regraft.env_key": "OPENAI_API_KEY",
    "web_search": "disabled",
    "analytics.enabled": "false",
    "features.plugins": "false",
}


def main() -> None:
    # Codex reads both from its home, so the task's own folder stays as it was.
    home = os.environ["CODEX_HOME"] = tempfile.mkdtemp(prefix="codex-")
    shutil.copy(REPOSITORY / "AGENTS.md", home)
    shutil.copytree(REPOSITORY / "skills", Path(home, "skills"))
    codex = Path(codex_cli_bin.__path__[0], "bin", "codex")
    model = os.environ["REGRAFT_MODEL"].partition("/")[2]
    # Its own sandbox is off, since the task's environment is one already.
    flags = ["--model", model, "--sandbox", "danger-full-access", "--skip-git-repo-check"]
    flags += [f"--config={name}={value}" for name, value in SETTINGS.items()]
    os.execv(codex, [codex, "exec", *flags, "-"])


if __name__ == "__main__":
    main()
