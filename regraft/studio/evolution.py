"""Between specialists and runs: `regraft run --agent`, and taking its winner back."""

import shlex
from pathlib import Path

from regraft.archive.directory import read_run
from regraft.errors import InputError
from regraft.files.changes import changed_paths
from regraft.files.tree import File, Tree
from regraft.search.lookup import find_generation
from regraft.settings import Settings
from regraft.studio.drafts import checks_for
from regraft.studio.library import Library
from regraft.studio.proposals import review
from regraft.studio.session import StudioSession
from regraft.studio.specialist import Specialist
from regraft.workspace.git import Objects
from regraft.workspace.improver import CONFIG


def for_a_run(settings: Settings) -> tuple[Settings, Tree]:
    """Return the settings and the files that make generation 0 the specialist."""
    if not settings.agent:
        return settings, {}
    library = Library(Path(settings.agents_dir))
    agent = library.get(settings.agent)
    if "domain" not in settings.model_fields_set:
        files = [library.path(agent.name, name) for name in ("cases.jsonl", "checks.jsonl")]
        if not (found := [file for file in files if file.exists()]):
            raise InputError(
                f"{agent.name} has no tasks yet. Give --domain, or have a model write some with "
                f"`regraft agent evaluate {agent.name}`."
            )
        settings = settings.model_copy(
            update={"domain": [str(found[0])], "scorer": settings.scorer or "judge"}
        )
    return settings, {CONFIG: File(agent.as_yaml())}


def winning_config(path: Path, agent: Specialist) -> Specialist:
    with read_run(path) as run:
        first, best = (
            Objects(run.objects).read(str(find_generation(run, n).commit_id)) for n in ("0", "best")
        )
    if run.spec.agent != agent.name:
        raise InputError(
            f"{path} did not evolve {agent.name}. "
            f"Start one with `regraft run --agent {agent.name}`."
        )
    if code := [changed for changed in changed_paths(first, best) if changed != CONFIG]:
        raise InputError(
            f"The winner also changed {code[0]}, and a specialist is a config alone. "
            f"Take the whole agent with `regraft export {shlex.quote(str(path))} best DIR`."
        )
    return Specialist.parse(best.get(CONFIG, File(b"")).data, f"the winner's {CONFIG}").with_(
        name=agent.name
    )


async def adopt(
    studio: StudioSession, agent: Specialist, winner: Specialist, unattended: bool
) -> bool:
    checks = await checks_for(studio, agent)
    scores = await studio.score(agent, checks), await studio.score(winner, checks)
    return await review(studio, agent, winner, "adopt a run's winner", scores, unattended)
