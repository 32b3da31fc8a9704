"""regraft.api under a running event loop, as in a notebook."""

import asyncio
import json
import threading

import pytest

from regraft.api import InputError, Run, Settings, arun, resume, run
from tests.conftest import status
from tests.scripted import is_meta, set_level, sums


def settings(domain):
    return Settings(domain=domain, model="openai/x", generations=1, out="run")


def test_a_run_on_a_data_frame_under_an_event_loop_shows_its_progress(
    endpoint, data, capsys, few_rows
):
    import pandas

    frame = pandas.DataFrame(map(json.loads, data.read_text().splitlines()))
    endpoint.script = sums([set_level(9)])

    async def cell():
        return run(settings(frame), progress=True)

    result = asyncio.run(cell())
    assert list(pandas.DataFrame(result.generations)["val"]) == [0.2, 0.9]
    assert "gen 1 (from 0): val 0.90" in capsys.readouterr().err
    assert "What is" not in (result.path / "run.yaml").read_text()


def test_a_cancelled_run_on_a_list_of_rows_can_be_resumed(endpoint, data, few_rows):
    rows = [json.loads(line) for line in data.read_text().splitlines()]
    editing, cancelled, plain = threading.Event(), threading.Event(), sums([set_level(9)])

    def script(request):
        if is_meta(request):
            editing.set()
            cancelled.wait(60)
        return plain(request)

    async def cell():
        task = asyncio.create_task(arun(settings(rows)))
        await asyncio.to_thread(editing.wait, 60)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    endpoint.script = script
    asyncio.run(cell())
    cancelled.set()
    assert (status()["state"], status()["stop_reason"]) == ("stopped", "interrupted")
    assert resume("run").score == 0.9


def test_mistakes_are_input_errors(endpoint):
    with pytest.raises(InputError, match="The rows"):
        asyncio.run(arun(settings([{"a": 1, "b": 2, "c": 3}])))
    with pytest.raises(InputError, match="cannot change seed"):
        resume("run", seed=1)


def test_a_run_can_be_driven_by_ask_and_tell(endpoint, data):
    manual = Run.start(Settings(domain=[str(data)], model="openai/x", out="run"))
    checkout = manual.ask("edit")
    assert checkout.parent == 0 and "plus 1000" in checkout.briefing
    (checkout.folder / "agent/config.yaml").write_text("system_prompt: Work at level 9.\n")
    assert "It fixed 7 and broke 0" in manual.try_edit("edit")
    child = manual.tell("edit", "A higher level.")
    assert (child["id"], child["val"], child["leader"]) == (1, 0.9, 1)
    with pytest.raises(InputError, match="the same as generation 1"):
        manual.tell("edit", "Once more.")
    assert Run("run").ask("next", parent="best").parent == 1
    result = manual.finish()
    assert (result.best, result.score, result.gain) == (1, 0.9, True)
