"""What every sandbox must do. tests/sandbox/test_ray.py runs this file on a cluster too."""

import asyncio
import multiprocessing
import resource
import socket
import textwrap
import uuid
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from regraft.errors import Outage
from regraft.files.outside import Bind
from regraft.files.tree import File
from regraft.sandbox import choose_sandbox
from regraft.sandbox.base import Spec
from regraft.sandbox.session import Job, open_session
from regraft.settings.spec import Limits
from tests.conftest import ROOT, write
from tests.sandbox.conftest import RAY

LIMITS = Limits(memory_mb=200, processes=30, disk_mb=20, output_mb=1)
IMPORTS = "import glob, json, os, socket, subprocess, sys, tempfile, time, urllib.request\n"
BYSTANDER = "time.sleep(1.5)\ntempfile.TemporaryFile().write(bytes(10**6))\nreturn 'fine'"


@pytest.fixture
def isolating(sandbox):
    if sandbox.name == "none":
        pytest.skip("`none` promises no isolation")
    return sandbox


def job(body, timeout=30, **options):
    source = f"{IMPORTS}def main():\n{textwrap.indent(body, '    ')}"
    return Job(
        "script", {"source": source, "function": "main", "arguments": []}, timeout, **options
    )


def within(sandbox, work, **spec):
    async def main():
        defaults = {"workspace": {"a.txt": File(b"a")}, "jobs": 2, "limits": LIMITS}
        async with open_session(sandbox, Spec("contract", **defaults | spec)) as session:
            return await work(session)

    return asyncio.run(main())


def run(sandbox, body, **spec):
    outcome = within(sandbox, lambda session: session.run(job(body)), **spec)
    assert outcome.error is None, outcome
    return outcome.value


def alive(marker):
    for process in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in process.read_bytes():
                return True
        except OSError:
            continue
    return False


def test_files_arrive_and_come_back_exactly(sandbox):
    tree = {
        "d/é x.bin": File(bytes(range(256)) * 4000),
        "run.sh": File(b"echo hi", 0o100755),
        "l": File(b"run.sh", 0o120000),
    }

    async def work(session):
        await session.run(job("open('new', 'w').write(open('../given/g').read())"))
        entries = await session.list_files()
        return {
            p: File(data, mode)
            for (p, mode, _), data in zip(entries, await session.read_files(entries), strict=True)
        }

    assert within(sandbox, work, workspace=tree, given={"g": File(b"g")}, writable=True) == tree | {
        "new": File(b"g")
    }


def test_calls_reach_the_handler_of_their_token_only(sandbox):
    async def echo(path, body):
        return 200, "text/plain", path.encode() + b" %d" % len(body)

    body = """
def post(token):
    request = urllib.request.Request(os.environ['OPENAI_BASE_URL'] + '/x', bytes(3 * 10**6), {'Authorization': 'Bearer ' + token})
    try: return urllib.request.urlopen(request).read().decode()
    except urllib.error.HTTPError as error: return error.code
return post(os.environ['TOKEN']), post('guess')"""
    outcome = within(sandbox, lambda session: session.run(job(body, handlers={"TOKEN": echo})))
    assert outcome.value == ["/v1/x 3000000", 401]


def test_a_chunked_request_arrives_whole_and_a_broken_one_harms_nothing(sandbox):
    async def echo(path, body):
        return 200, "text/plain", body

    body = r"""
def post(chunks):
    port = urllib.parse.urlsplit(os.environ['OPENAI_BASE_URL']).port
    head = f"POST /x HTTP/1.1\r\nHost: a\r\nX-Api-Key: {os.environ['TOKEN']}\r\nTransfer-Encoding: Chunked\r\n\r\n"
    with socket.create_connection(('127.0.0.1', port)) as relay:
        relay.sendall(head.encode() + chunks)
        relay.shutdown(socket.SHUT_WR)
        return relay.makefile().read().partition('\n\n')[2]
return post(b'-1\r\n'), post(b'9\r\ncut'), post(b'2;note=1\r\nab\r\n1\r\nc\r\n0\r\nTrailer: x\r\n\r\n')"""
    outcome = within(sandbox, lambda session: session.run(job(body, handlers={"TOKEN": echo})))
    assert outcome.value == ["", "", "abc"]


def test_a_sandbox_that_dies_while_starting_gets_one_more_try(sandbox, monkeypatch):
    start, fates = sandbox.start, ["dies", "lives", "dies", "dies", "lives"]

    async def unreliable(spec):
        channel = await start(spec)
        if fates.pop(0) == "dies":
            channel.reader = asyncio.StreamReader()
            channel.reader.feed_eof()
        return channel

    monkeypatch.setattr(sandbox, "start", unreliable)
    assert run(sandbox, "return 1") == 1
    with pytest.raises(Outage, match="did not start"):
        run(sandbox, "return 1")
    assert fates == ["lives"]


def test_an_outage_goes_to_the_runner_and_not_to_the_agent(sandbox):
    async def down(path, body):
        raise Outage("down")

    body = """
try: urllib.request.urlopen(urllib.request.Request(os.environ['OPENAI_BASE_URL'], b'', {'Authorization': 'Bearer ' + os.environ['T']}))
except Exception: return 'a made-up answer'"""
    with pytest.raises(Outage):
        within(sandbox, lambda session: session.run(job(body, handlers={"T": down})))


def test_the_environment_is_scrubbed_and_the_runners_packages_are_absent(sandbox, monkeypatch):
    monkeypatch.setenv("SOME_SECRET", "marker")
    body = "import importlib.util as u\nreturn dict(os.environ), [m for m in ('yaml', 'regraft', 'litellm') if u.find_spec(m)]"
    environment, modules = run(sandbox, body)
    assert "SOME_SECRET" not in environment and environment["PYTHONHASHSEED"] == "0"
    assert modules == ["yaml"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("while True: pass", "timed out"),
        ("os.kill(os.getpid(), 19)", "timed out"),
        ("x = []\nwhile True: x.append(b'x' * 10**7)", "emory"),
        (
            "import mmap\nm = mmap.mmap(-1, 300 << 20)\nfor i in range(0, 300 << 20, 4096): m[i] = 1\ntime.sleep(9)",
            "memory limit",
        ),
        (
            "for n in range(30):\n  open(f'{tempfile.gettempdir()}/{n}', 'wb').write(bytes(10**6))\ntime.sleep(9)",
            "space|disk limit",
        ),
        ("while True: print('x' * 1000)", "output limit"),
        (
            "for n in range(40): subprocess.Popen(['sleep', '9'])\ntime.sleep(9)",
            "process limit|unavailable",
        ),
        ("return 'x' * 2 * 10**6", "more than 1 MB"),
        ("os._exit(0)", "no result"),
    ],
    ids=["loop", "stop", "heap", "shared memory", "disk", "output", "processes", "result", "exit"],
)
def test_a_job_that_misbehaves_costs_only_itself(sandbox, body, reason):
    async def work(session):
        during = await asyncio.gather(
            session.run(job(body, 1 if reason == "timed out" else 8)), session.run(job(BYSTANDER))
        )
        return *during, await session.run(job("return 'fine'"))

    bad, during, after = within(sandbox, work)
    assert any(part in bad.error for part in reason.split("|")), bad
    assert (during.value, after.value) == ("fine", "fine")


def test_a_writable_workspace_has_a_disk_limit(sandbox):
    body = "for n in range(30): open(f'f{n}', 'wb').write(bytes(10**6))\ntime.sleep(9)"
    error = within(sandbox, lambda session: session.run(job(body)), writable=True).error
    assert "space" in error or "disk limit" in error


def test_daemons_die_with_their_job_and_jobs_with_their_sandbox(sandbox):
    marker = uuid.uuid4().hex
    daemon = f"subprocess.run(['setsid', '-f', 'sh', '-c', 'sleep 60; : {marker}'])\n"

    async def work(session):
        await session.run(job(daemon))
        assert not alive(marker)
        running = asyncio.create_task(session.run(job(daemon + "time.sleep(60)")))
        async with asyncio.timeout(20):
            while not alive(marker):
                await asyncio.sleep(0.05)
        running.cancel()

    within(sandbox, work)
    assert not alive(marker)


def test_each_task_has_its_own_scratch_folder_and_state(sandbox):
    body = "found = os.listdir(tempfile.gettempdir()), hasattr(json, 'mark')\ntempfile.mkstemp(); json.mark = 1\ntime.sleep(0.2)\nreturn found"

    async def work(session):
        return [
            *await asyncio.gather(session.run(job(body)), session.run(job(body))),
            await session.run(job(body)),
        ]

    assert [outcome.value for outcome in within(sandbox, work)] == [[[], False]] * 3


def test_in_a_crowd_each_job_gets_its_own_request_whole(sandbox):
    """The larger requests overfill a pipe."""

    async def work(session):
        bodies = [f"time.sleep(1)\nreturn len('{'x' * 10_000 * n}')" for n in range(20)]
        return await asyncio.gather(*(session.run(job(body)) for body in bodies))

    outcomes = within(sandbox, work, jobs=20)
    assert [outcome.value for outcome in outcomes] == [10_000 * n for n in range(20)]


def errors_of_50_jobs_with_100_open_files():
    async def work(session):
        return await asyncio.gather(*(session.run(job("time.sleep(2)")) for _ in range(50)))

    sandbox = choose_sandbox("bubblewrap", print)
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    return [outcome.error for outcome in within(sandbox, work, jobs=50) if outcome.error]


def test_a_low_limit_on_open_files_does_not_cap_the_jobs():
    # A new process, since this one may already hold more connections than that from other tests.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(errors_of_50_jobs_with_100_open_files).result() == []


def test_a_job_gets_an_event_loop_of_its_own_and_libraries_as_they_are(sandbox):
    body = """import asyncio, importlib.machinery, yaml
loader = importlib.machinery.SourceFileLoader
answer = asyncio.run(asyncio.sleep(0, 'ran'))
return answer, yaml.safe_load.__module__, loader.get_code.__name__"""
    assert run(sandbox, body) == ["ran", "yaml", "get_code"]


def test_the_tree_and_the_system_are_read_only(isolating):
    body = """
done = []
for attempt in ('echo x > a.txt', 'chmod 777 a.txt', 'touch b', 'touch /given/b', 'touch /usr/b', 'touch /b', 'touch /opt/agent/b', 'test -w /proc/sys/kernel/hostname'):
    if not subprocess.run(['sh', '-c', attempt]).returncode: done.append(attempt)
return done, os.getuid() != 0, [l.split()[1] for l in open('/proc/self/status') if l.startswith('CapEff')]"""
    assert run(isolating, body) == [[], True, ["0" * 16]]


def test_the_hosts_files_processes_and_network_are_out_of_reach(isolating, tmp_path):
    (tmp_path / "secret").write_text("x")
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"""
seen = [p for p in {[str(tmp_path / "secret"), str(ROOT), pytest.__file__, "/etc/shadow"]} if os.access(p, os.R_OK)]
refused = socket.socket().connect_ex({server.getsockname()}) != 0
routes = open('/proc/net/route').read().splitlines()[1:]
return seen, refused, routes, len(glob.glob('/proc/[0-9]*')) < 6"""
        assert run(isolating, body) == [[], True, [], True]


def test_a_job_cannot_speak_for_the_supervisor(isolating):
    body = """
opened = []
for path in glob.glob(f'/proc/{os.getppid()}/fd/*') + [f'/proc/{os.getppid()}/mem']:
    try: opened.append(open(path, 'wb').name)
    except OSError: pass
return opened, sorted(os.listdir('/proc/self/fd'))"""
    assert run(isolating, body) == [[], ["0", "1", "2", "3", "4"]]


def test_the_clock_stops_while_it_is_paused(sandbox):
    paused = job("time.sleep(1.5)\nreturn 'in time'", timeout=1)

    async def work(session):
        with paused.clock.paused():
            return await session.run(paused)

    assert within(sandbox, work).value == "in time"


@pytest.mark.skipif(bool(RAY), reason="about this machine's mounts")
def test_bubblewrap_hides_the_runners_files_even_inside_a_system_folder():
    sandbox, folder = choose_sandbox("bubblewrap", print), Path("/usr/share")
    look = "return len(os.listdir('/usr/share'))"
    assert run(sandbox, look) > 0 == run(sandbox, look, hidden=(folder,))


def test_an_outside_folder_is_read_only_and_what_is_covered_is_empty(isolating, tmp_path):
    write(tmp_path, {"kit/open": "free", "kit/token": "MARK", "kit/run/rows": "MARK"})
    (tmp_path / "kit").chmod(0o777)
    binds = (
        Bind(str(tmp_path / "kit"), "/data/kit", True),
        Bind(None, "/data/kit/run", True),
        Bind(None, "/data/kit/token", False),
    )
    look = (
        "texts = [open(f'/data/kit/{name}').read() for name in ('open', 'token')]\n"
        "return texts, os.listdir('/data/kit/run'), os.access('/data/kit', os.W_OK)"
    )
    assert run(isolating, look, binds=binds) == [["free", ""], [], False]
