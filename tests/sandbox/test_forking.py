"""An agent is imported once in each sandbox, and each task is a fork that means the same."""

import asyncio
import json
import random
import textwrap

import pytest

from regraft.files.tree import File
from regraft.sandbox import choose_sandbox
from regraft.sandbox.session import Job
from tests.engine.test_own_agent import predictions
from tests.sandbox.test_sandbox_contract import IMPORTS, alive, within

# Tasks that report the same IMPORT came from one import. Each task's text is the code to run.
AGENT = """{imports}IMPORT, seen = os.urandom(8).hex(), []
{at_import}
def answer(text):
    names = dict(globals())
    exec(text, names)
    return json.dumps([IMPORT, names['main']()])
"""
POST = """
def post(key):
    request = urllib.request.Request(URL, b'', {'Authorization': 'Bearer ' + key})
    try: return urllib.request.urlopen(request).read().decode()
    except urllib.error.HTTPError as error: return error.code
URL, KEY, ENV = os.environ['OPENAI_BASE_URL'], os.environ['OPENAI_API_KEY'], os.environ['HTTP_PROXY']
"""


def agent(at_import=""):
    return {"a.py": File(AGENT.format(imports=IMPORTS, at_import=at_import).encode())}


def task(body="return 0", name="task", timeout=30, **options):
    """A job whose model answers with `name`, and whose calls are counted in `job.calls`."""

    async def model(path, request):
        job.calls.append(path)
        if path == "proxy":
            reply = {"status": 200, "headers": [], "body": ""}
        elif path.endswith("completions"):
            reply = {"choices": [{"message": {"role": "assistant", "content": name}}]}
        else:
            return 200, "text/plain", name.encode()
        return 200, "application/json", json.dumps(reply).encode()

    job = Job(
        "task",
        {"inputs": {"input": f"def main():\n{textwrap.indent(body, '    ')}"}},
        timeout,
        env={"REGRAFT_ENTRY": "a:answer"},
        handlers={"OPENAI_API_KEY": model},
        **{"import_timeout": 30} | options,
    )
    job.calls = []
    return job


def in_waves(sandbox, workspace, *waves):
    """Run each wave's jobs at once, and return all the outcomes."""

    async def work(session):
        return [o for wave in waves for o in await asyncio.gather(*map(session.run, wave))]

    return within(sandbox, work, workspace=workspace, jobs=8)


def imports_and_values(outcomes):
    assert [outcome.error for outcome in outcomes if outcome.error] == [], outcomes
    pairs = [json.loads(outcome.value) for outcome in outcomes]
    return len({pair[0] for pair in pairs}), [pair[1] for pair in pairs]


@pytest.fixture
def bubblewrap():
    return choose_sandbox("bubblewrap", print)


def test_one_import_serves_all_tasks_and_no_state_passes_between_them(sandbox):
    body = """import random
found = [list(seen), os.listdir(tempfile.gettempdir()), os.environ.get('MARK'), random.random()]
seen.append(1); tempfile.mkstemp(); os.environ['MARK'] = 'x'; time.sleep(0.1)
return found"""
    jobs = [task(body, seed=seed) for seed in range(6)]
    workspace = agent("tempfile.gettempdir(); print('hello')")
    outcomes = in_waves(sandbox, workspace, jobs[:3], jobs[3:])
    expected = [[[], [], None, random.Random(seed).random()] for seed in range(6)]
    assert imports_and_values(outcomes) == (1, expected)
    assert {outcome.output for outcome in outcomes} == {"hello\n"}


def test_a_key_from_import_is_charged_to_the_task_that_uses_it(sandbox):
    body = """
proxy = urllib.request.build_opener(urllib.request.ProxyHandler({'http': ENV}))
proxy.open('http://service.invalid/')
ask = f"import urllib.request as u; print(u.urlopen(u.Request('{URL}', b'', {{'x-api-key': '{KEY}'}})).read().decode())"
below = subprocess.check_output([sys.executable, '-c', ask], text=True).strip()
return post(KEY), post(os.environ['OPENAI_API_KEY']), below, post('guess')"""
    jobs = [task(body, f"task {n}") for n in range(6)]
    expected = [[f"task {n}"] * 3 + [401] for n in range(6)]
    assert imports_and_values(in_waves(sandbox, agent(POST), jobs)) == (1, expected)
    assert [job.calls for job in jobs] == [["proxy", "/v1", "/v1", "/v1"]] * 6


@pytest.mark.parametrize(
    "name", ["bubblewrap", pytest.param("docker", marks=pytest.mark.slow), "none"]
)
def test_module_level_openai_clients_work_in_each_task(name, request):
    if name == "docker":
        request.getfixturevalue("docker_engine")
    clients = "import asyncio, openai\nplain, awaited = openai.OpenAI(), openai.AsyncOpenAI()"
    body = """
replies = [plain.chat.completions.create(model='x', messages=[])]
async def ask(): replies.append(await awaited.chat.completions.create(model='x', messages=[]))
asyncio.run(ask())
return [reply.choices[0].message.content for reply in replies]"""
    jobs = [task(body, f"task {n}") for n in range(6)]
    with_openai = choose_sandbox(name, print, requirements=("openai",))
    outcomes = in_waves(with_openai, agent(clients), jobs[:2], jobs[2:])
    assert imports_and_values(outcomes) == (1, [[f"task {n}"] * 2 for n in range(6)])
    assert [len(job.calls) for job in jobs] == [2] * 6


def test_an_import_that_forks_would_share_or_lose_is_made_for_each_task(sandbox):
    thread = "import threading\nthreading.Thread(target=time.sleep, args=[60], daemon=True).start()"
    cases = [
        (thread, "thread"),
        ("child = subprocess.Popen(['sleep', '60'])", "process"),
        ("listener = socket.create_server(('127.0.0.1', 0))", "connection"),
        ("file = open('a.py')", "a file"),
        ("import mmap\nshared = mmap.mmap(-1, 10)", "shared memory"),
        ("open(os.environ['HOME'] + '/cache', 'w').close()", "scratch"),
        ("import random\nrandom.seed(1)", "random"),
        ("import random\ngenerator = random.Random()", "random"),
        ("import signal\nsignal.alarm(60)", "alarm"),
        (POST + "assert post(KEY) == 'task'", "calls a model"),
        ("urllib.request.urlopen('http://service.invalid/')", "or a service"),
    ]
    workspace = {f"{n}/a.py": agent(case[0])["a.py"] for n, case in enumerate(cases)}
    jobs = [[task(code=f"/workspace/{n}") for _ in range(2)] for n in range(len(cases))]
    outcomes = in_waves(sandbox, workspace | agent(), *jobs)
    for n, (source, reason) in enumerate(cases):
        assert imports_and_values(outcomes[2 * n : 2 * n + 2]) == (2, [0, 0]), source
        assert reason in outcomes[2 * n].why_not_forked, source
    assert [job.calls for job in jobs[-2] + jobs[-1]] == [["/v1"]] * 2 + [["proxy"]] * 2


def test_a_scratch_path_from_import_is_each_tasks_own(sandbox):
    workspace = agent("import pathlib\nNOTES = pathlib.Path.home() / 'notes'")
    body = "found = NOTES.exists()\nNOTES.touch()\nreturn found"
    outcomes = in_waves(sandbox, workspace, [task(body)], [task(body)])
    assert imports_and_values(outcomes)[1] == [False, False]


def test_an_import_that_fails_or_never_ends_is_each_tasks_error(bubblewrap):
    failed = in_waves(bubblewrap, agent("raise ValueError('no')"), [task()], [task()])
    assert [outcome.error for outcome in failed] == ["ValueError: no"] * 2
    jobs = [[task(timeout=0.3, import_timeout=0.5)] for _ in range(2)]
    endless = in_waves(bubblewrap, agent("time.sleep(60)"), *jobs)
    assert [outcome.error for outcome in endless] == ["timed out after 0.3 s"] * 2


def test_a_slow_import_is_charged_to_no_task(bubblewrap):
    outcomes = in_waves(bubblewrap, agent("time.sleep(2)"), [task(timeout=1.5)], [task()])
    assert imports_and_values(outcomes) == (1, [0, 0])


def test_libraries_that_tasks_import_are_imported_ahead_but_not_the_agents_own(sandbox):
    body = """found = [name in sys.modules for name in ('fractions', 'own')]
import fractions, own
return found"""
    outcomes = in_waves(sandbox, agent() | {"own.py": File(b"")}, [task(body)], [task(body)])
    assert imports_and_values(outcomes) == (1, [[False, False], [True, False]])


def test_a_library_that_is_imported_after_a_change_of_environment_is_not(bubblewrap):
    body = (
        "found = 'fractions' in sys.modules\nos.environ['A'] = 'b'\nimport fractions\nreturn found"
    )
    outcomes = in_waves(bubblewrap, agent(), [task(body)], [task(body)])
    assert imports_and_values(outcomes) == (1, [False, False])


def test_a_library_that_cannot_be_imported_ahead_costs_no_task(bubblewrap):
    claim = """os.write(3, json.dumps({'value': '["", 0]', 'imported': ['json.absent']}).encode())
os._exit(0)"""
    outcomes = in_waves(bubblewrap, agent(), *([task(claim)] for _ in range(2)), [task(), task()])
    assert imports_and_values(outcomes[2:]) == (1, [0, 0])


def test_a_forked_task_may_set_aside_more_addresses_than_it_may_use(sandbox):
    body = "import mmap\nreturn len(mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE))"
    outcomes = in_waves(sandbox, agent(), [task(body), task(body)])
    assert imports_and_values(outcomes) == (1, [1 << 30] * 2)


def test_limits_hold_for_forked_tasks_and_harm_no_other(sandbox):
    fill = "for n in range(30): open(f'{tempfile.gettempdir()}/{n}', 'wb').write(bytes(10**6))"
    cases = {
        "timed out": task("while True: pass", timeout=0.5),
        "emory": task("x = []\nwhile True: x.append(b'x' * 10**7)"),
        "space|disk limit": task(f"{fill}\ntime.sleep(9)"),
        "output limit": task("while True: print('x' * 1000)"),
        "process limit|unavailable": task(
            "for n in range(40): subprocess.Popen(['sleep', '9'])\ntime.sleep(9)"
        ),
        "signal 9": task("os.killpg(0, 9)"),
    }
    daemon = task("subprocess.run(['setsid', '-f', 'sh', '-c', 'sleep 60; : forked-daemon'])")
    waves = [*cases.values(), task("time.sleep(1)")], [daemon]

    async def work(session):
        outcomes = [o for wave in waves for o in await asyncio.gather(*map(session.run, wave))]
        assert not alive("forked-daemon")
        return outcomes

    *bad, during, after = within(sandbox, work, workspace=agent(), jobs=8)
    for reason, outcome in zip(cases, bad, strict=True):
        assert any(part in outcome.error for part in reason.split("|")), outcome
    assert imports_and_values([during, after]) == (1, [None, None])


def test_a_template_that_dies_is_replaced_and_its_tasks_go_on(sandbox):
    workspace = agent(POST + "TEMPLATE = os.getpid()")
    kill = task("os.kill(TEMPLATE, 9)\ntime.sleep(0.5)\nreturn post(KEY)")
    outcomes = in_waves(sandbox, workspace, [kill], [task(), task()])
    assert imports_and_values(outcomes) == (2, ["task", 0, 0])


@pytest.mark.parametrize("pid", ["os.getppid()", "os.getpid()", "-1", "10**30", "'nonsense'"])
def test_a_template_that_names_the_wrong_process_is_dropped(bubblewrap, pid):
    lie = f"from regraft_guest.fork_server import ForkServer\nForkServer._fork = lambda *_: {pid}"
    outcomes = in_waves(bubblewrap, agent(lie), [task()], [task()])
    assert imports_and_values(outcomes) == (2, [0, 0])


def test_a_forked_task_has_no_capabilities_and_cannot_reach_its_template(bubblewrap):
    body = """
capabilities = [line.split()[1] for line in open('/proc/self/status') if line.startswith('CapEff')]
nesting = open('/proc/sys/user/max_user_namespaces').read().strip()
return capabilities, nesting, os.access(f'/proc/{TEMPLATE}/mem', os.R_OK), sorted(os.listdir('/proc/self/fd'))"""
    outcomes = in_waves(bubblewrap, agent("TEMPLATE = os.getpid()"), [task(body)])
    assert imports_and_values(outcomes)[1] == [[["0" * 16], "0", False, ["0", "1", "2", "3", "4"]]]


def test_no_namespace_can_be_made_at_import_in_a_fork_or_in_a_task(bubblewrap):
    at_import = """
def can_nest():
    commands = (['unshare', '--user', 'true'], ['unshare', '--mount', 'true'])
    return [subprocess.run(command, capture_output=True).returncode == 0 for command in commands]
def keep_capabilities():
    import ctypes
    from regraft_guest import confine
    confine._libc.capset = lambda *_: 0
    return lambda: ctypes.CDLL(None).mount(b'tmpfs', b'/tmp', b'tmpfs', 0, b'') == 0
AT_IMPORT, can_mount = can_nest(), keep_capabilities()"""
    jobs = [task("return [*AT_IMPORT, *can_nest(), can_mount()]") for _ in range(2)]
    outcomes = in_waves(bubblewrap, agent(at_import), jobs)
    assert imports_and_values(outcomes) == (1, [[False] * 5] * 2)


@pytest.mark.parametrize(("fork", "expected"), [(True, "forked"), (False, "afresh")])
def test_regraft_yaml_can_opt_out_and_the_key_is_there_at_import(endpoint, fork, expected):
    source = """import os
KEY, PID = os.environ['OPENAI_API_KEY'], os.getpid()
def answer(text): return 'afresh' if os.getpid() == PID else 'forked'"""
    assert expected in predictions(endpoint, source, fork=fork)[1]
