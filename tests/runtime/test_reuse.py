"""What is kept from one task or run for the next, to save time, and what never is."""

import os

import pytest

import rayflow
from tests.instances import is_gone, submit

pytestmark = pytest.mark.usefixtures("instance")


def test_tasks_that_ask_for_it_share_processes_and_keep_their_own_logs(tmp_path):
    run = submit(
        tmp_path,
        """
        @task(isolation="shared")
        def micro(number):
            print(f"<{number}>", end="")
            SEEN.append(number)
            return [os.getpid(), os.environ["AIRFLOW_CTX_TASK_ID"]]
        @task
        def alone():
            return [os.getpid(), SEEN]
        micro.expand(number=list(range(200))) >> alone()
        """,
        top="SEEN = []",
    ).wait()
    pids, names = zip(*(task.return_value for task in run.tasks if task.task_id == "micro"), strict=True)
    assert len(pids) == 200 and len(set(pids)) < 100 and set(names) == {"micro"}
    pid, seen = run.result("alone")
    assert pid not in pids and seen == []
    logs = [run.logs("micro", map_index=number) for number in (0, 77, 199)]
    assert [(log.count("<"), log.split(">")[0]) for log in logs] == [(1, "<0"), (1, "<77"), (1, "<199")]


@pytest.mark.parametrize(
    "misdeed",
    [
        "raise ValueError",
        "os._exit(1)",
        "time.sleep(600)",
        "threading.Thread(target=time.sleep, args=[600]).start()",
        "note('stray', subprocess.Popen(['setsid', 'sleep', '600']).pid)",
    ],
)
def test_a_shared_process_ends_with_a_task_that_fails_or_leaves_something_running(tmp_path, misdeed):
    run = submit(
        tmp_path,
        f"""
        @task(isolation="shared", execution_timeout=timedelta(seconds=1))
        def culprit():
            note("pid", os.getpid())
            {misdeed}
        @task(isolation="shared", trigger_rule="all_done")
        def after():
            return [os.path.exists(f"/proc/{{file.read_text().strip()}}") for file in HERE.glob("[ps]*[dy]")]
        culprit() >> after()
        """,
        top="import threading",
    ).wait()
    assert run.result("after") == [False] * (2 if "stray" in misdeed else 1)


@pytest.mark.parametrize("setup", ["pass", "signal.signal(signal.SIGCHLD, signal.SIG_IGN)"])
def test_a_daemon_is_ended_though_it_follows_many_quick_tasks(tmp_path, setup):
    run = submit(
        tmp_path,
        f"""
        @task
        def spawn():
            {setup}
            return int(subprocess.check_output("(setsid sleep 600 >/dev/null 2>&1 & echo $!)", shell=True))
        @task
        def look(pid):
            return os.path.exists(f"/proc/{{pid}}")
        chain(*(task(lambda: None, task_id=f"quick_{{n}}")() for n in range(45)), pid := spawn(), look(pid))
        """,
        top="from rayflow import chain",
    ).wait()
    assert run.result("look") is False and is_gone(run.result("spawn"))


SLOW_LIBRARY = """\
import importlib, os, time
for number in range(40):
    importlib.import_module(f"slow.part_{number}")
began = time.process_time()
while time.process_time() < began + 0.1:
    pass
MODE, PID = os.environ.get("MODE"), os.getpid()
"""
USES_IT = """\
{top}
import slow
import os, uuid
from rayflow import DAG, task
LOADED = uuid.uuid4().hex
with DAG("flow"):
    task(lambda: [slow.PID, slow.MODE, LOADED], task_id="look")()
"""


def runs_of_a_file_with_a_slow_library(folder, monkeypatch, top):
    (package := folder / "site-packages" / "slow").mkdir(parents=True)
    (package / "__init__.py").write_text(SLOW_LIBRARY)
    for number in range(40):
        (package / f"part_{number}.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    monkeypatch.setenv("MODE", "unset")
    monkeypatch.syspath_prepend(package.parent)
    (file := folder / "flow.py").write_text(USES_IT.format(top=top))
    dag = rayflow.load(file)["flow"]
    os.environ["MODE"] = "unset"
    while True:
        yield rayflow.submit(dag).wait().result("look")


def test_a_slow_library_is_imported_once_for_many_runs_until_it_is_upgraded(tmp_path, monkeypatch):
    runs = runs_of_a_file_with_a_slow_library(tmp_path, monkeypatch, "")
    pids, _, loads = zip(*(next(runs) for _ in range(4)), strict=True)
    assert pids[2] == pids[3] and len(set(loads)) == 4
    (tmp_path / "site-packages" / "slow-2.0.dist-info").mkdir()
    assert next(runs)[0] not in pids


def test_a_library_that_the_file_sets_up_first_is_imported_after_that(tmp_path, monkeypatch):
    runs = runs_of_a_file_with_a_slow_library(tmp_path, monkeypatch, "import os; os.environ['MODE'] = 'set'")
    assert [next(runs)[1] for _ in range(4)] == ["set"] * 4
